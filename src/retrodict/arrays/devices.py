"""Where an array lies: on the host, as NumPy's, or on a GPU, as CuPy's.

NumPy's functions pass a CuPy array on to CuPy. So only what makes an array needs `namespace`.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


def is_on_gpu(x: Any) -> bool:
    return type(x) is not np.ndarray and isinstance(
        x, getattr(sys.modules.get("cupy"), "ndarray", ())
    )


def namespace(x: Any) -> Any:
    return sys.modules["cupy"] if is_on_gpu(x) else np


def scipy_for(x: Any, name: str) -> Any:
    """SciPy's module of that name, or CuPy's version of it."""
    return import_module(f"cupyx.scipy.{name}" if is_on_gpu(x) else f"scipy.{name}")


def to_host(x: Any) -> Any:
    return x.get() if is_on_gpu(x) else x


def to_device(x: Any, device: str | None) -> Array:
    return sys.modules["cupy"].asarray(x) if device == "cuda" else np.asarray(to_host(x))


def device_of(x: Any) -> str:
    return "cuda" if is_on_gpu(x) else "cpu"


def beside(x: Any, other: Any) -> Array:
    """x as an array, where the other is."""
    return to_device(x, device_of(other))


def generator(seed: int | Sequence[int], like: Array) -> Any:
    """Random numbers that are made where they are used. Each device has a stream of its own."""
    if not is_on_gpu(like):
        return np.random.default_rng(seed)
    random = namespace(like).random
    return random.Generator(random.Philox4x3210(seed))  # far quicker to seed than the default


def require_gpu() -> int:
    """The bytes that are free on it."""
    try:
        import cupy
    except ImportError:
        raise ValueError('The cuda device needs CuPy: install "retrodict[cuda]".') from None
    if not cupy.is_available():
        raise ValueError("The cuda device needs an NVIDIA GPU and its driver; CuPy finds none.")
    return int(cupy.cuda.runtime.memGetInfo()[0] + cupy.get_default_memory_pool().free_bytes())
