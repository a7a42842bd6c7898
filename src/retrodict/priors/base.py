"""The contract that every separable prior keeps."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, as_numbers, dot, namespace
from ..operators import Operator, as_operator


class Prior(ABC):
    """A potential S that treats each element of h alone, a model m, a basis L and an offset.

    Solvers describe h by the slope p = -dS/dh, which is unbounded and does not underflow.
    """

    name: ClassVar[str]
    #: Whether h is always positive.
    is_positive: ClassVar[bool] = False
    #: Whether S is quadratic, so that the posterior is exactly Gaussian under Gaussian noise.
    is_quadratic: ClassVar[bool] = False

    def __init__(self, model: ArrayLike, basis: Any = None, offset: ArrayLike = 0.0) -> None:
        self.model = as_numbers(model, "model", stay=True)
        self.basis: Operator | None = None if basis is None else as_operator(basis)
        self.offset = as_numbers(offset, "offset")
        if not (np.isfinite(self.model).all() and np.isfinite(self.offset).all()):
            raise ValueError(f"The {self.name} prior holds NaN or infinite values.")

    def with_model(self, model: ArrayLike) -> Self:
        other = copy(self)
        other.model = namespace(model).asarray(model)
        return other

    @abstractmethod
    def hidden(self, p: Array) -> Array:
        """h at the slope p."""

    @abstractmethod
    def slope(self, h: Array) -> Array:
        """The inverse of `hidden`."""

    @abstractmethod
    def metric(self, h: Array) -> Array:
        """mu = dh/dp."""

    @abstractmethod
    def conjugate(self, p: Array) -> float:
        """The convex conjugate of -S."""

    def entropy(self, p: Array, h: Array) -> float:
        """S, from a slope and the hidden field that it gives."""
        return self.conjugate(p) - dot(p, h)

    def advance(self, p: Array, h: Array, step: Array, slight: Array) -> Array:
        """The slope after a Newton step. A change in h below `slight` hardly touches the data."""
        return p + step
