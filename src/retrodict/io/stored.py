"""Arrays that stay in their files, and are read and written a window at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np

from .. import memory
from ..arrays import Array, Shape
from .faults import reading
from .sizes import check_holds, check_shape

#: A slice for each axis, with its start and its stop given.
Window = tuple[slice, ...]
#: The elements that are read or written at a time.
SLAB = 2**22


class Windowed(Protocol):
    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __getitem__(self, window: Window, /) -> Array: ...


@dataclass(frozen=True)
class Stored:
    """It holds no open file, and so can be sent to another process."""

    path: Path
    kind: str
    shape: Shape
    dtype: np.dtype[Any]
    #: Of a window; or of None, for the whole.
    read: Callable[[Window | None], Array]

    def __post_init__(self) -> None:
        check_shape(self.shape)
        if self.dtype.kind not in "biufc":
            raise ValueError(f"it holds values of type {self.dtype}, not plain numbers")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, window: Window) -> Array:
        with reading(self.path, self.kind):
            return self.read(window)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # Most readers hold a second copy for a moment, to scale it or to swap its bytes.
        needed = 2 * prod(self.shape) * self.dtype.itemsize
        memory.require(needed, f"reading {self.path}, of shape {self.shape},")
        with reading(self.path, self.kind):
            return np.asarray(self.read(None), dtype)


def check_length(path: Path, offset: int, shape: Shape, itemsize: int) -> None:
    check_holds(path.stat().st_size, offset + prod(shape) * itemsize, f"the shape {shape}")


def shape_of(window: Window) -> Shape:
    return tuple(part.stop - part.start for part in window)


def windows(shape: Shape, side: Shape) -> Iterator[Window]:
    """Boxes that cover the shape, in C order."""
    lines = zip(shape, side, strict=True)
    return product(*([slice(i, min(i + s, n)) for i in range(0, n, s)] for n, s in lines))


def slabs(shape: Shape, unit: Shape | None = None) -> Iterator[Window]:
    """Windows of whole `unit`s. With no unit, each is one run of a C-ordered array."""
    side = list(unit or (1,) * len(shape))
    for axis in reversed(range(len(shape))):
        side[axis] = min(side[axis] * max(SLAB // prod(side), 1), shape[axis])
        if side[axis] < shape[axis]:
            break
    return windows(shape, tuple(side))


def read_raw(path: Path, offset: int, dtype: Any, shape: Shape, window: Window) -> Array:
    """From a C-ordered array at `offset`. Only one plane's rows are mapped at a time."""
    part = np.empty(shape_of(window), dtype)
    corner, ahead = [one.start for one in window], max(len(shape) - 2, 0)
    with path.open("rb") as file:
        for plane in np.ndindex(part.shape[:ahead]):
            first = [*np.add(plane, corner[:ahead]).astype(int), corner[ahead], 0][: len(shape)]
            start = offset + int(np.ravel_multi_index(first, shape)) * part.itemsize
            rows = np.memmap(file, dtype, "r", start, (part.shape[ahead], *shape[ahead + 1 :]))
            part[plane] = rows[(slice(None), *window[ahead + 1 :])]
    return part


def write_raw(file: BinaryIO, values: Windowed, dtype: Any) -> None:
    for window in slabs(values.shape):
        np.asarray(values[window], dtype).tofile(file)
