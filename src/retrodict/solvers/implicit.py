"""Gaussian data, however many, as two hidden fields and two numbers, without loss.

Every vector that Newton's method forms among the white data is a d + B x, for a number a and a
field x. It is held as (a, x) and as its products with d and with B's columns, for which only
d.d, B^T d and B^T B are needed. The data themselves are then never visited.
"""

from math import prod

import numpy as np

from ..arrays import Array, dot
from ..likelihoods import GaussianNoise
from ..operators import Operator
from ..operators.normal import Normal


class ImplicitForward(Operator):
    """Its output is [coefficients or products, (the data's, then each element's)]."""

    def __init__(self, normal: Normal, pulled: Array) -> None:
        self._normal, self._pulled = normal, pulled
        self.input_shape, self.output_shape = pulled.shape, (2, 1 + prod(pulled.shape))

    def apply(self, x: Array) -> Array:
        return _vector(0.0, x, dot(self._pulled, x), self._normal.apply(x))

    def adjoint(self, y: Array) -> Array:
        return y[1, 1:].reshape(self.input_shape).copy()

    def normal(self, weight: Array) -> Normal:
        return self._normal


class ImplicitNoise(GaussianNoise):
    """`square` is d.d and `pulled` is B^T d, for `count` white data."""

    def __init__(self, square: float, pulled: Array, count: int) -> None:
        super().__init__(_vector(1.0, np.zeros(pulled.shape), square, pulled), 1.0)
        self._count = count

    @property
    def count(self) -> int:
        return self._count

    def misfit(self, r: Array) -> float:
        return _half_square(self.data - r)

    def gap(self, r: Array, u: Array) -> float:
        return _half_square(self.data - r - u)


def _vector(share: float, field: Array, with_data: float, with_columns: Array) -> Array:
    return np.array([np.r_[share, field.ravel()], np.r_[with_data, with_columns.ravel()]])


def _half_square(vector: Array) -> float:
    return max(dot(*vector), 0.0) / 2
