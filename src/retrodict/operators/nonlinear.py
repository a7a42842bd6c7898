"""The contract for a response that is not linear, and a test for those that users write."""

from abc import ABC, abstractmethod
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, Shape, as_map, as_numbers
from .adapters import as_operator
from .base import Operator
from .check import check_adjoint
from .pointwise import Reshape


class NonlinearResponse(ABC):
    """A smooth map from real signals of `input_shape` to data of `output_shape`.

    A subclass sets the two shapes and writes `value` and `linearise`, which must not change their
    argument.
    """

    input_shape: Shape
    output_shape: Shape

    @abstractmethod
    def value(self, signal: Array) -> Array:
        """The data that `signal` would give without noise."""

    @abstractmethod
    def linearise(self, signal: Array) -> Any:
        """The derivative of `value` at `signal`: an operator, or a matrix between flat arrays."""


def value_of(response: NonlinearResponse, signal: Array) -> Array:
    value = as_numbers(response.value(signal), "response's value")
    if value.shape != tuple(response.output_shape):
        raise ValueError(
            f"The response's value has shape {value.shape}, "
            f"but its output_shape is {response.output_shape}."
        )
    return value


def derivative_of(response: NonlinearResponse, signal: Array) -> Operator:
    """The linearisation, between the response's own shapes."""
    found = as_operator(response.linearise(signal))
    takes, gives = tuple(response.input_shape), tuple(response.output_shape)
    if (prod(found.input_shape), prod(found.output_shape)) != (prod(takes), prod(gives)):
        raise ValueError(
            f"The response's linearisation takes shape {found.input_shape} to "
            f"{found.output_shape}, but must take {takes} to {gives}."
        )
    return Reshape(found.output_shape, gives) @ found @ Reshape(takes, found.input_shape)


def check_response(
    response: NonlinearResponse, signal: ArrayLike, *, tolerance: float = 1e-4, seed: int = 0
) -> None:
    """Raise ValueError unless the linearisation at `signal` is the derivative of the value.

    It must also pass `check_adjoint`, and neither method may change its argument.
    """
    shape = tuple(response.input_shape)
    point = np.broadcast_to(as_map(signal, shape, "signal"), shape).copy()
    passed = point.copy()
    if not np.isfinite(value_of(response, passed)).all():
        raise ValueError("The response's value is not finite at this signal.")
    derivative = derivative_of(response, passed)
    if not np.array_equal(passed, point):
        raise ValueError("The response changes its input.")
    check_adjoint(derivative, seed=seed)

    sizes = np.where(point == 0, abs(point).max() or 1, abs(point))
    direction = sizes * np.random.default_rng(seed).standard_normal(shape)
    claimed = derivative.apply(direction)

    def mismatch(step: float) -> float:
        ahead, behind = (value_of(response, point + s * direction) for s in (step, -step))
        measured = (ahead - behind) / (2 * step)
        size = max(np.linalg.norm(measured), np.linalg.norm(claimed)) or 1
        return float(np.nan_to_num(np.linalg.norm(measured - claimed) / size, nan=1))

    # Curvature spoils long steps and rounding short ones, so the best of several is judged.
    if (least := min(map(mismatch, np.logspace(-2, -7, 6)))) > tolerance:
        raise ValueError(
            f"The linearisation is not the derivative of the value: they differ by {least:.2%}."
        )
