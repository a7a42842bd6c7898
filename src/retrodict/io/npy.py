"""NumPy's .npy files."""

from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from ..arrays import Array, Shape
from .stored import Stored, Window, Windowed, check_length, read_raw, write_raw

NEVER_UNPICKLED = "it holds pickled objects, which are never loaded"
# In bytes. NumPy reads all that is claimed before it applies its own, lower, limit.
_LONGEST_HEADER = 2**16


def open_npy(path: Path) -> Stored:
    with path.open("rb") as file:
        start = BytesIO(file.read(_LONGEST_HEADER))
    is_first = npy.read_magic(start) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
    shape, is_fortran, dtype = read_header(start)
    offset = start.tell()
    if dtype.hasobject:
        raise ValueError(NEVER_UNPICKLED)
    check_length(path, offset, shape, dtype.itemsize)
    read = partial(_read, path.absolute(), offset, dtype, shape, is_fortran)
    return Stored(path, "NumPy", shape, dtype, read)


def write_npy(path: Path, values: Windowed) -> None:
    header = {"descr": values.dtype.str, "fortran_order": False, "shape": values.shape}
    with path.open("wb") as file:
        npy.write_array_header_1_0(file, header)
        write_raw(file, values, values.dtype)


def _read(
    path: Path, offset: int, dtype: np.dtype, shape: Shape, is_fortran: bool, window: Window | None
) -> Array:
    if window is None:
        return np.load(path, allow_pickle=False)
    if is_fortran:
        return read_raw(path, offset, dtype, shape[::-1], window[::-1]).T
    return read_raw(path, offset, dtype, shape, window)
