"""Quick fits by non-negative least squares, from which the data's faults are read."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from ...arrays import Array
from ...solvers.tall import triangle_of
from ..curves import Points
from .kernel import Kernel

# In ln(rate). Two neighbours then mimic any rate between them to a few parts in a million.
_SPACING = 0.01
# Beyond this many points, neighbours are averaged before the fit.
_LONG = 3000


@dataclass(frozen=True)
class Sketch:
    """One quick fit. Its arrays cover every point, used or not."""

    chi2: float
    #: The sum of exponentials, before any square, sign or baseline.
    decay: Array
    fit: Array
    #: The decay, as weights on the kernel's basis.
    weights: Array


@dataclass(frozen=True)
class Pilot:
    points: Points
    kernel: Kernel
    has_baseline: bool
    is_squared: bool
    #: The time of the flash, or the instrument response's shift.
    origin: float
    sigma: Array
    used: Array
    #: Of the amplitudes: 1, -1, or 0 for either.
    sign: int = 1
    fastest: float = np.inf

    def starting(self, first: int) -> Pilot:
        """Without the points between time zero and point `first`, which becomes the origin."""
        x = self.points.x
        used = self.used & ((x < 0) | (np.arange(len(x)) >= first))
        return replace(self, origin=float(x[first]), used=used)

    def sketch(self) -> Sketch:
        x, y, sigma = (values[self.used] for values in (self.points.x, self.points.y, self.sigma))
        if len(x) > _LONG:
            starts, weight = self.kernel.stretches(x, self.origin), (sigma.min() / sigma) ** 2
            total, *sums = np.add.reduceat([weight, weight * x, weight * y], starts, axis=1)
            x, y, sigma = sums[0] / total, sums[1] / total, sigma.min() / np.sqrt(total)
        weights, level = self._fitted(x, y, sigma)
        decay = self.kernel.curve(self.points.x, self.origin, weights)
        fit = (decay**2 if self.is_squared else decay) + level
        chi2 = float(np.sum(((self.points.y - fit)[self.used] / self.sigma[self.used]) ** 2))
        return Sketch(chi2, decay if self.is_squared else decay * (self.sign or 1), fit, weights)

    def _fitted(self, x: Array, y: Array, sigma: Array) -> tuple[Array, float]:
        """The weights on the basis, and the baseline."""
        footprints = self.kernel.at(x, self.origin)
        assert footprints.basis is not None
        low, high = footprints.bounds[0]
        grid = np.arange(low, np.clip(np.log(self.fastest), low + _SPACING, high), _SPACING)
        curves = footprints.along(grid) * (self.sign or 1)
        if not self.is_squared:
            return self._solved(footprints.basis, curves, y, sigma)

        tail = self.points.y[-max(len(self.points.y) // 10, 1) :]
        decay = np.sqrt((y - np.median(tail) * self.has_baseline).clip(0))
        for _ in range(4):  # Gauss-Newton
            basis = 2 * decay[:, None] * footprints.basis
            weights, level = self._solved(basis, curves, y + decay**2, sigma)
            decay = footprints.basis @ weights
        return weights, level

    def _solved(self, basis: Array, curves: Array, y: Array, sigma: Array) -> tuple[Array, float]:
        white = np.column_stack([np.ones(len(y)), basis, y]) / sigma[:, None]
        triangle = triangle_of(white if self.has_baseline else white[:, 1:])
        # The first row is the baseline's, which can always be met.
        rest = triangle[1:, 1:] if self.has_baseline else triangle
        matrix, wanted = rest[:, :-1] @ curves, rest[:, -1]
        size, reach = np.linalg.norm(wanted) or 1, np.linalg.norm(matrix, axis=0).max() or 1
        if self.sign:
            amplitudes = nnls(matrix / reach, wanted / size, maxiter=10_000)[0]
        else:
            faintest = 0.1 / max(size, 10)
            amplitudes = np.linalg.lstsq(matrix / reach, wanted / size, rcond=faintest)[0]
        amplitudes *= size / reach
        weights, level = curves @ amplitudes, 0.0
        if self.has_baseline:
            level = (triangle[0, -1] - triangle[0, 1:-1] @ weights) / triangle[0, 0]
        return weights, level
