"""What users give, as arrays of numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .devices import Array, Shape, is_on_gpu, namespace, to_host
from .units import in_unit


def as_numbers(values: ArrayLike, name: str, *, stay: bool = False) -> Array:
    """A native float64 or complex128 copy on the host, with NaN where a masked array is masked.

    With `stay`, an array on a GPU is left there, and one that is read-only is not copied.
    """
    given: Any = in_unit(values, "", name)
    if stay and is_on_gpu(given):
        return given.astype(np.result_type(given.dtype, float), copy=False)
    try:
        array: Any = np.ma.asarray(to_host(given))
    except ValueError:
        raise ValueError(f"The {name} must be a rectangular array of numbers.") from None
    if array.dtype.kind not in "biufc":
        raise ValueError(f"The {name} must hold numbers, not {array.dtype.name} values.")
    kind, is_masked = complex if array.dtype.kind == "c" else float, np.ma.is_masked(array)
    may_share = stay and not (is_masked or array.flags.writeable)
    numbers: Array = (np.asarray if may_share else np.array)(array.data, kind, order="C")
    if is_masked:
        numbers[array.mask] = np.nan
    return numbers


def as_real(values: ArrayLike, name: str, *, stay: bool = False) -> Array:
    numbers = as_numbers(values, name, stay=stay)
    if np.iscomplexobj(numbers):
        raise ValueError(f"The {name} must be real, not complex.")
    return numbers


def as_map(values: ArrayLike, shape: Shape, name: str, *, stay: bool = False) -> Array:
    """A real number, or a real array of the data's shape."""
    numbers = as_real(values, name, stay=stay)
    if numbers.size == 1:
        return numbers.reshape(())
    if numbers.shape != shape:
        raise ValueError(f"The {name} has shape {numbers.shape}, but the data have shape {shape}.")
    return numbers


def as_floats(x: Array) -> Array:
    """Single precision stays single; all else becomes double."""
    return x if x.dtype == np.float32 else namespace(x).asarray(x, dtype=np.float64)


def thinned(x: Array, about: int) -> Array:
    """Roughly `about` of its elements, or all of fewer. An odd stride follows no column."""
    return x.ravel()[:: x.size // about | 1]


def is_uniform(x: Array) -> bool:
    return not any(x.strides) or not np.ptp(x)
