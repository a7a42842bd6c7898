"""The per-mode solver, for when the data measure each hidden element separately."""

import numpy as np

from ..arrays import Array
from ..operators import Operator
from .system import System, Traces


class ModeSystem(System):
    """A^T W A is the diagonal matrix `normal`, so Woodbury's identity inverts M mode by mode."""

    def __init__(
        self, forward: Operator, root_weight: Array, variance: Array, normal: Array
    ) -> None:
        super().__init__(forward, root_weight, variance)
        self._eigenvalues = normal * variance
        self._posterior = variance / (1 + self._eigenvalues)

    def good(self, seed: int) -> Traces:
        return Traces(float(np.sum(self._eigenvalues / (1 + self._eigenvalues))))

    def log_determinant(self, seed: int) -> Traces:
        return Traces(float(np.log1p(self._eigenvalues).sum()))

    def solve(self, b: Array, tolerance: float) -> Array:
        x = self._invert(b)
        # The subtraction loses a digit for each decade of lambda; one refinement wins them back.
        return x + self._invert(b - self.multiply(x)) if self._eigenvalues.max() > 1e6 else x

    def posterior_variance(self, basis: Operator) -> Array:
        return basis.spread(self._posterior)

    def _invert(self, b: Array) -> Array:
        return b - self.to_data(self._posterior * self.to_hidden(b))
