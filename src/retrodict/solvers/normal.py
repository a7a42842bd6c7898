"""The matrix-free solver for operators that apply A^T W A without passing through their data.

M^-1 b = b - B z, where (I + K) z = B^T b and K = B^T B. The elements of greatest variance, which
hold K's large eigenvalues, are eliminated exactly. Conjugate gradients solve for the rest, whose
Schur complement is near the identity if the source is compact.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from ..arrays import Array, Cholesky, beside, dot, to_device
from ..operators import Operator
from ..operators.normal import Normal
from .krylov import as_form, conjugate_gradients, log_quadrature
from .system import System, Traces, probes

# The elimination should cost about as much as a dozen of the iterations that it saves.
_FEWEST, _MOST, _PER_ROOT = 600, 3000, 6
# Problems that come here have hundreds of good measurements, which so few give to a tenth.
_PROBES = 2
_LARGE, _SAFE_GAIN = 20_000, 1e8


class NormalSystem(System):
    is_exact = False

    def __init__(
        self, forward: Operator, root_weight: Array, variance: Array, normal: Normal, limit: int
    ) -> None:
        super().__init__(forward, root_weight, variance)
        self._normal, self._limit = normal, limit
        self._root = np.sqrt(to_device(variance, normal.device))
        size = int(np.clip(_PER_ROOT * variance.size**0.5, _FEWEST, _MOST))
        known = beside(np.flatnonzero(normal.is_tabulated), self._root)
        if size < len(known):
            known = np.sort(known[np.argpartition(-self._root.ravel()[known], size)[:size]])
        self._bright = known

    def solve(self, b: Array, tolerance: float) -> Array:
        pulled = self._root * beside(self.to_hidden(b), self._root)
        left = self._faint(pulled - self._gain(self._eliminated(pulled)))
        # The residual of M is B times that of this system.
        raised = self._faint(self._gain(left))
        magnified = 1 + dot(raised, raised) / (dot(left, raised) or 1)
        size = dot(left, left) ** 0.5 or 1.0
        z, iterations = conjugate_gradients(
            as_form(self._multiply_faint),
            as_form(np.copy),
            (left / size).astype(self._scaled_root.dtype),
            tolerance / magnified / size**2,
            self._limit,
            smooth=True,
        )
        self.iterations += iterations + 1
        z = z.astype(float) * size
        z += self._eliminated(pulled - self._gain(z))
        return b - self.to_data(beside(self._root * z, b))

    def probes(self, seed: int) -> Iterator[Array]:
        return islice(super().probes(seed), _PROBES)

    def log_determinant(self, seed: int) -> Traces:
        signs = islice(probes(self._faint(np.ones_like(self._root, bool)), seed), _PROBES)
        kind = self._scaled_root.dtype
        terms = [log_quadrature(self._multiply_faint, z.astype(kind)) for z in signs]
        return Traces.from_probes(terms, self._factor.log_determinant if len(self._bright) else 0)

    def _multiply_faint(self, z: Array) -> Array:
        """By the Schur complement: this is one iteration's work."""
        root = self._scaled_root
        image = root * self._normal.relative(root * z)
        if len(self._bright):
            held = self._eliminated(image)
            held.ravel()[self._bright] *= root.ravel()[self._bright]
            image -= root * self._normal.relative(held)
        image += z
        return self._faint(image)

    def _gain(self, z: Array) -> Array:
        return self._root * self._normal.apply(self._root * z)

    @cached_property
    def _scaled_root(self) -> Array:
        """In single precision, if that is worth having and its rounding is lost beside 1."""
        root = self._root * self._normal.size**0.5
        if root.size < _LARGE or root.max() ** 2 > _SAFE_GAIN:
            return root
        # Subnormal numbers would slow every product tenfold.
        return root.clip(1e-12).astype(np.float32)

    def _faint(self, z: Array) -> Array:
        z = z.astype(z.dtype, order="C", copy=False)
        z.ravel()[self._bright] = 0
        return z

    def _eliminated(self, pulled: Array) -> Array:
        """The solution, were there none but the bright elements."""
        z = np.zeros_like(pulled, order="C")
        if len(self._bright):
            z.ravel()[self._bright] = self._factor.solve(pulled.ravel()[self._bright])
        return z

    @cached_property
    def _factor(self) -> Cholesky:
        block, root = self._normal.block(self._bright), self._root.ravel()[self._bright]
        block *= root
        block *= root[:, None]
        # The beam's own error must not make the matrix indefinite.
        np.fill_diagonal(block, 1 + block.diagonal() * (1 + 1e-10))
        return Cholesky(block)
