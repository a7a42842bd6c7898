"""Visibilities and bins of counts alike, as rows that each sample one spatial frequency."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Array, Shape, as_real, to_host
from ...operators import Operator


@dataclass(frozen=True)
class Grid:
    shape: Shape
    pixel: float
    #: (x, y) of its middle, from the phase centre.
    centre: tuple[float, float]
    #: Where the iterations run.
    device: str = "cpu"


@dataclass(frozen=True)
class Sampled(ABC):
    """Every field has an entry for each row. Real arrays of data are [part, row], or [row]."""

    u: Array
    v: Array
    #: An index into the groups' names.
    group: Array
    is_usable: Array

    #: Whether `deviation` depends on the prediction.
    is_counts: ClassVar[bool] = False

    def select(self, rows: Array) -> Self:
        """`rows` is a mask."""
        if rows.all():
            return self
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    @property
    def length(self) -> Array:
        return np.hypot(self.u, self.v)

    def is_held(self, pixel: float) -> Array:
        """Whether a fringe spans two pixels or more along both axes."""
        return np.maximum(abs(self.u), abs(self.v)) * pixel <= 0.5 + 1e-9

    def cells(self, grid: Grid) -> int:
        """How many of the grid's Fourier cells hold a row or its mirror image."""
        height, width = grid.shape
        down, across = np.rint(self.v * grid.pixel * height), np.rint(self.u * grid.pixel * width)
        return 2 * len(np.unique(abs(down * (2 * width + 1) + across)))

    @property
    def shows_light(self) -> bool:
        """Whether there is plainly a source, even if no matched filter finds it."""
        return False

    @abstractmethod
    def response(self, grid: Grid) -> Operator: ...

    @property
    @abstractmethod
    def observed(self) -> Array:
        """In the prediction's units."""

    @abstractmethod
    def deviation(self, prediction: Array | None) -> Array:
        """Each row's, before any scaling."""

    @abstractmethod
    def squares(self, prediction: Array) -> Array:
        """Each row's chi², or its deviance."""

    @abstractmethod
    def suspects(self) -> Array:
        """Rows so far out that they would wreck a first fit."""

    @abstractmethod
    def back_projection(self, response: Operator, weight: Array) -> Array:
        """Scaled so that a point source's peak is about its flux."""


def column(values: ArrayLike, count: int, name: str) -> Array:
    numbers = as_real(values, name)
    if numbers.size != 1 and numbers.size != count:
        raise ValueError(f"The {name} has {numbers.size} values, but there are {count} rows.")
    return np.broadcast_to(numbers.ravel(), count)


def grouped(labels: ArrayLike | None, count: int) -> tuple[Array, Array]:
    """The groups' names, and each row's index into them."""
    if labels is None:
        return np.array(["all"]), np.zeros(count, int)
    if np.size(labels) != count:
        raise ValueError(f"There are {np.size(labels)} group labels, but {count} rows.")
    return np.unique(np.ravel(to_host(labels)).astype(str), return_inverse=True)
