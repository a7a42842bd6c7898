"""M = I + B^T B for modes of unit prior variance, where B = N^(-1/2) Y diag(amplitude).

An unknown monopole and dipole are projected out of N^-1, which is exact for a flat prior on them.
"""

import numpy as np

from ...arrays import Array, one_blas_thread
from ...operators.harmonics import Sphere
from ...operators.rings import weighted_products
from ..krylov import log_quadrature
from ..system import Traces, probes
from .patches import FAINT, Patches
from .steps import Solved, solve_for_map

# Up to the first band limit all of M is factored. No rows beyond the second ever are.
_ALL_DENSE, _MOST_DENSE = 20, 60
# Otherwise the dense rows end at this times the root of lmax. The factoring goes as the sixth
# power of that, and so keeps pace with the transforms.
_DENSE = 1.6
# Patches double the cost of a step, and repay that above this signal-to-noise power.
_STIFF = 300.0


class MaskedSystem:
    """`weight` is each pixel's inverse variance, and `amplitude` the data's rms by multipole."""

    def __init__(self, sphere: Sphere, weight: Array, amplitude: Array, *, dipole: bool) -> None:
        self.sphere, self.weight, self.root_weight = sphere, weight, np.sqrt(weight)
        self._amplitude = sphere.each_mode(amplitude)
        density = weight / sphere.areas
        # The mean by weight, since the deepest parts set the largest eigenvalues.
        typical = np.average(density, weights=weight)
        signal = amplitude**2 * typical
        self._diagonal = sphere.each_mode(1 / (1 + signal))

        with one_blas_thread():
            self._templates, sizes = _templates(sphere, self.root_weight, 4 * dipole)
            #: Twice the log of the volume that the data leave to the monopole and dipole.
            self.log_offsets = float(np.log(2 * np.pi / sizes**2).sum())
            pulled = [
                self._amplitude * sphere.adjoint(self.root_weight * t) for t in self._templates
            ]
            self._ignored = np.reshape(pulled, (len(pulled), self._amplitude.size))
            split = min(round(_DENSE * sphere.lmax**0.5), _MOST_DENSE)
            self._is_dense = sphere.lmax <= _ALL_DENSE
            self._root = self._inverse_root(sphere.lmax if self._is_dense else split)
            self._patches = None
            is_masked = density.min() < FAINT * typical
            if is_masked and not self._is_dense and signal[split:].max() > _STIFF:
                band = max(np.flatnonzero(signal > 1)[-1], _ALL_DENSE)
                self._patches = Patches(
                    sphere, density / typical, signal[: band + 1], dipole=dipole
                )
        self._single_root = self._root.astype(np.float32)

    def cleaned(self, whitened: Array) -> Array:
        """Without the monopole and dipole."""
        return np.asarray(whitened - (self._templates @ whitened) @ self._templates)

    def to_data(self, x: Array) -> Array:
        return self.cleaned(self.root_weight * self.sphere.apply(self._amplitude * x))

    def to_modes(self, whitened: Array) -> Array:
        return self._amplitude * self.sphere.adjoint(self.root_weight * self.cleaned(whitened))

    def multiply(self, x: Array) -> Array:
        image = self.sphere.apply(self._amplitude * x)
        image *= self.weight
        modes = self.sphere.adjoint(image)
        modes *= self._amplitude
        modes -= (self._ignored @ x) @ self._ignored
        modes += x
        return modes

    def solve(self, b: Array, scale: Array, tolerance: float, limit: int) -> Solved:
        return solve_for_map(self.multiply, self._precondition, b, scale, tolerance, limit)

    def log_determinant(self, seed: int) -> Traces:
        """ln det M: exact for the dense rows, and by probes for what whitening leaves."""
        count, root = len(self._root), np.sqrt(self._diagonal)
        known = -2 * float(np.log(self._root.diagonal()).sum() + np.log(root[count:]).sum())
        if self._is_dense:
            return Traces(known)

        def whitened(z: Array) -> Array:
            image = self.multiply(np.r_[self._root @ z[:count], root[count:] * z[count:]])
            return np.asarray(np.r_[image[:count] @ self._root, root[count:] * image[count:]])

        signs = probes(np.ones(root.shape, bool), seed)
        return Traces.from_probes([log_quadrature(whitened, probe) for probe in signs], known)

    def _precondition(self, residual: Array) -> Array:
        from scipy.linalg.blas import strmv

        if self._is_dense:
            return np.asarray(self._root @ (residual @ self._root))
        root, total = self._single_root, self._diagonal * residual
        half = strmv(root, residual[: len(root)].astype(np.float32), trans=1)
        total[: len(root)] += strmv(root, half)
        if self._patches:
            self._patches.add(residual, total)
        return total

    def _inverse_root(self, lmax: int) -> Array:
        """Upper triangular U, where U U^T inverts the rows and columns of M up to `lmax`."""
        from scipy.linalg.lapack import dpotrf, dtrtri

        matrix = weighted_products(self.sphere, self.weight, lmax)
        amplitude, ignored = self._amplitude[: len(matrix)], self._ignored[:, : len(matrix)]
        matrix *= amplitude
        matrix *= amplitude[:, None]
        matrix -= ignored.T @ ignored
        matrix.flat[:: len(matrix) + 1] += 1
        root, failure = dpotrf(matrix.T, overwrite_a=True)
        if failure:
            raise ValueError(
                "The noise is too small beside the spectrum for double precision: "
                "are the two in the same unit?"
            )
        return np.asarray(dtrtri(root, overwrite_c=True)[0])


def _templates(sphere: Sphere, root_weight: Array, count: int) -> tuple[Array, Array]:
    """Orthonormal rows that span the first modes' whitened maps, and their singular values."""
    lowest = sphere.up_to(1)
    maps = [root_weight * lowest.apply(mode) for mode in np.eye(4)[:count]]
    vectors, sizes, _ = np.linalg.svd(np.reshape(maps, (count, root_weight.size)).T, False)
    # Data on one circle cannot tell the monopole from the dipole along its axis.
    is_seen = sizes > 1e-10 * sizes.max(initial=0)
    return np.ascontiguousarray(vectors.T[is_seen]), sizes[is_seen]
