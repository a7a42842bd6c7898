"""The Gaussian prior, which gives the Wiener filter."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, dot, quotient
from .base import Prior


class GaussianPrior(Prior):
    """S = -sum h² / (2 variance), so that at alpha = 1 the signal's covariance is L variance L^T.

    `variance` is a number or a map; for a vector signal it may be a full covariance, singular or
    not. A complex variance makes h complex, and gives the variances of its two parts.
    `offset` is the signal's mean.
    """

    name = "Gaussian"
    is_quadratic = True

    def __init__(
        self, variance: ArrayLike = 1.0, basis: Any = None, offset: ArrayLike = 0.0
    ) -> None:
        super().__init__(variance, basis, offset)

    def hidden(self, p: Array) -> Array:
        return self.model * p

    def slope(self, h: Array) -> Array:
        return quotient(h, self.model)

    def metric(self, h: Array) -> Array:
        return np.broadcast_to(self.model, h.shape)

    def conjugate(self, p: Array) -> float:
        return dot(p, self.hidden(p)) / 2
