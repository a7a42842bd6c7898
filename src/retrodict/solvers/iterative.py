"""The matrix-free solver: preconditioned conjugate gradients, and traces from random probes."""

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import Array, dot
from ..operators import Blurring, Convolution, Operator
from .holes import HoleFiller
from .krylov import Linear, conjugate_gradients, log_quadrature
from .preconditioner import BlurPreconditioner
from .system import System, Traces


class IterativeSystem(System):
    """Convolutions are iterated in single precision. Newton's method works in double precision
    outside, and so corrects the rounding as it goes."""

    is_exact = False

    def __init__(
        self,
        forward: Operator,
        root_weight: Array,
        variance: Array,
        holes: HoleFiller | None,
        limit: int,
    ) -> None:
        super().__init__(forward, root_weight, variance)
        self._limit = limit
        self._precondition: Linear = np.copy
        self._dtype: DTypeLike = np.float64
        # Other operators may hand back their argument, which must then not be overwritten.
        self._is_fresh = isinstance(forward, Blurring)
        if isinstance(forward, Blurring):
            preconditioner = BlurPreconditioner(forward, root_weight, variance, holes)
            self._precondition, self._dtype = preconditioner, preconditioner.dtype
        # Moving the weights' size into the variance cancels the units, which float32 cannot hold.
        unit = float(root_weight.max()) or 1.0
        self._root_weight = (root_weight / unit).astype(self._dtype) if root_weight.ndim else None
        self._variance = (variance * unit**2).astype(self._dtype)
        # Subnormal numbers would slow every product tenfold.
        self._variance[self._variance < 1e-20 * self._variance.max()] = 0

    def solve_step(self, b: Array, tolerance: float) -> Array:
        return self.solve(b, tolerance, smooth=True)

    def solve(self, b: Array, tolerance: float, *, smooth: bool = False) -> Array:
        size = dot(b, b) ** 0.5 or 1.0
        unit = np.divide(b, size, out=np.empty(b.shape, self._dtype))
        x, iterations = conjugate_gradients(
            self._multiply,
            self._precondition,
            unit,
            tolerance / size**2,
            self._limit,
            smooth=smooth,
        )
        self.iterations += iterations
        return np.multiply(x, size, dtype=np.float64)

    def log_determinant(self, seed: int) -> Traces:
        probes = (probe.astype(self._dtype) for probe in self.probes(seed))
        multiply: Linear = self._multiply
        known = 0.0
        # A red spectrum spreads M over many decades, which the preconditioner's filter takes out.
        is_red = not (isinstance(self.forward, Convolution) and np.ptp(self.variance))
        if isinstance(self._precondition, BlurPreconditioner) and is_red:
            multiply, known = self._precondition.whitened(multiply)
        return Traces.from_probes([log_quadrature(multiply, probe) for probe in probes], known)

    def _multiply(self, x: Array) -> Array:
        weight, owned = self._root_weight, self._is_fresh
        hidden = self.forward.adjoint(x if weight is None else x * weight)
        image = self.forward.apply(np.multiply(hidden, self._variance, hidden if owned else None))
        if weight is not None:
            image = np.multiply(image, weight, image if owned else None)
        return image + x
