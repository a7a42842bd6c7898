"""The contract that every operator keeps, and composition."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from math import prod
from typing import overload

import numpy as np

from ..arrays import Array, Shape
from .normal import Normal, Through


class Operator(ABC):
    """A linear map from arrays of `input_shape` to arrays of `output_shape`.

    A subclass sets the two shapes and writes `apply` and `adjoint`, which must not change their
    argument. The rest is optional structure that solvers exploit.
    """

    input_shape: Shape
    output_shape: Shape
    #: Whether a real input can give a complex output.
    is_complex: bool = False
    #: Whether a non-negative input always gives a non-negative output.
    keeps_sign: bool = False
    #: Whether the matrix is already stored, so that `matrix` costs nothing.
    is_stored: bool = False
    #: The part of the input that results show; the rest is a margin that only lends light.
    frame: tuple[slice, ...] = ()
    #: Where its inputs and outputs lie.
    device: str = "cpu"

    @abstractmethod
    def apply(self, x: Array) -> Array: ...

    @abstractmethod
    def adjoint(self, y: Array) -> Array:
        """The map with Re <y, apply(x)> = Re <adjoint(y), x>."""

    def matrix(self) -> Array:
        """The dense matrix between flattened arrays, built from whichever side is shorter."""
        if prod(self.input_shape) <= prod(self.output_shape):
            return np.array(list(_on_unit_vectors(self.apply, self.input_shape))).T
        return np.array(list(_on_unit_vectors(self.adjoint, self.output_shape))).conj()

    def spread(self, variance: Array) -> Array:
        """The variance of each output, for independent inputs of the given variance."""
        rows = _on_unit_vectors(self.adjoint, self.output_shape)
        spread = [abs(row) ** 2 @ variance.ravel() for row in rows]
        return np.reshape(spread, self.output_shape)

    def normal_diagonal(self, weight: Array) -> Array | None:
        """The diagonal of A^T diag(weight) A if that matrix has nothing off it, otherwise None."""
        return None

    def normal(self, weight: Array) -> Normal | None:
        """A^T diag(weight) A, if there is a quicker way to apply it than through the data."""
        return None

    def carry(self, normal: Normal) -> Normal:
        """The normal operator of whatever follows this one, as seen from this one's input."""
        return Through(normal, self.apply, self.adjoint)

    def after(self, inner: Operator) -> Operator:
        """This operator applied to the output of `inner`. Overridden where the two fuse."""
        return inner.before(self)

    def before(self, outer: Operator) -> Operator:
        """The mirror of `after`, tried when `outer` knows no way to fuse."""
        return Composition(outer, self)

    @overload
    def __matmul__(self, other: Operator) -> Operator: ...
    @overload
    def __matmul__(self, other: Array) -> Array: ...
    def __matmul__(self, other: Operator | Array) -> Operator | Array:
        given = other.output_shape if isinstance(other, Operator) else np.shape(other)
        if tuple(given) != tuple(self.input_shape):
            raise ValueError(
                f"{type(self).__name__} takes arrays of shape {self.input_shape}, not {given}."
            )
        return self.after(other) if isinstance(other, Operator) else self.apply(np.asarray(other))


class Composition(Operator):
    """outer(inner(x))."""

    def __init__(self, outer: Operator, inner: Operator) -> None:
        self.outer, self.inner = outer, inner
        self.input_shape, self.output_shape = inner.input_shape, outer.output_shape
        self.is_complex = outer.is_complex or inner.is_complex
        self.keeps_sign = outer.keeps_sign and inner.keeps_sign
        self.is_stored, self.device = outer.is_stored or inner.is_stored, outer.device
        self.frame = inner.frame or (outer.frame if inner.input_shape == outer.input_shape else ())

    def apply(self, x: Array) -> Array:
        return self.outer.apply(self.inner.apply(x))

    def adjoint(self, y: Array) -> Array:
        return self.inner.adjoint(self.outer.adjoint(y))

    def normal(self, weight: Array) -> Normal | None:
        outer = self.outer.normal(weight)
        return outer and self.inner.carry(outer)

    def matrix(self) -> Array:
        if self.outer.is_stored and prod(self.output_shape) >= prod(self.inner.output_shape):
            return self.outer.matrix() @ self.inner.matrix()
        return super().matrix()


def _on_unit_vectors(function: Callable[[Array], Array], shape: Shape) -> Iterator[Array]:
    for index in range(prod(shape)):
        unit = np.zeros(shape)
        unit.flat[index] = 1
        yield function(unit).ravel()
