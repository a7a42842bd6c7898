"""The matrix-free solver: preconditioned conjugate gradients, and traces from random probes."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..arrays import Array, dot, mapped, multiply_by, scaled
from ..operators import Bank, Blurring, Convolution, Operator
from ..operators.gram import Gram
from .holes import HoleFiller
from .krylov import Form, Linear, as_form, conjugate_gradients, log_quadrature
from .preconditioner import BlurPreconditioner
from .system import System, Traces


class IterativeSystem(System):
    """Convolutions are iterated in single precision. Newton's method corrects the rounding as it
    goes."""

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
        self._precondition: Form = as_form(np.copy)
        self._dtype: DTypeLike = np.float64
        if isinstance(forward, Blurring):
            preconditioner = BlurPreconditioner(forward, root_weight, variance, holes)
            self._precondition, self._dtype = preconditioner, preconditioner.dtype
        # Moving the weights' size into the variance cancels the units, which float32 cannot hold.
        unit = float(root_weight.max()) or 1.0
        weight = scaled(root_weight, 1 / unit, dtype=self._dtype) if root_weight.ndim else None
        factor: float | None = unit**2
        if not variance.dtype == self._dtype == np.float32:
            least = 1e-20 * float(variance.max())
            variance, factor = _cut(variance, least, factor, dtype=self._dtype), None
        self._multiply: Form
        if isinstance(forward, Convolution | Bank):
            self._multiply = Gram(forward, weight, variance, factor)
        else:
            self._multiply = partial(_multiplied, forward, weight, scaled(variance, factor))

    def solve_step(self, b: Array, tolerance: float) -> Array:
        return self._solve(b, tolerance, is_step=True)

    def solve(self, b: Array, tolerance: float) -> Array:
        return self._solve(b, tolerance, is_step=False)

    def log_determinant(self, seed: int) -> Traces:
        probes = (probe.astype(self._dtype) for probe in self.probes(seed))
        multiply: Linear = lambda x: self._multiply(x)[0]  # noqa: E731
        known = 0.0
        # A red spectrum spreads M over many decades, which the preconditioner's filter takes out.
        is_red = not (isinstance(self.forward, Convolution) and np.ptp(self.variance))
        if isinstance(self._precondition, BlurPreconditioner) and is_red:
            multiply, known = self._precondition.whitened(multiply)
        return Traces.from_probes([log_quadrature(multiply, probe) for probe in probes], known)

    def _solve(self, b: Array, tolerance: float, *, is_step: bool) -> Array:
        size, is_spare = dot(b, b) ** 0.5 or 1.0, is_step and b.dtype == self._dtype
        x, iterations = conjugate_gradients(
            self._multiply,
            self._precondition,
            scaled(b, 1 / size, out=b if is_spare else None, dtype=self._dtype),
            tolerance / size**2,
            self._limit,
            smooth=is_step,
        )
        self.iterations += iterations
        x = x.astype(b.dtype, copy=False)
        multiply_by(x, size)
        return x


def _multiplied(
    forward: Operator, weight: Array | None, variance: Array, x: Array
) -> tuple[Array, float]:
    hidden = forward.adjoint(x if weight is None else x * weight)
    image = scaled(forward.apply(hidden * variance), weight, dtype=x.dtype)
    image += x
    return image, dot(x, image)


@mapped
def _cut(xp: Any, variance: Array, least: float, factor: float) -> Array:
    """Subnormal numbers would slow every product tenfold."""
    return xp.where(variance < least, 0, variance * factor)
