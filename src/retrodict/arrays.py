"""Arrays and transforms: the only module that knows which FFT runs, and on how many threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Lock
from typing import Any, TypeVar

import ducc0
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]
_T = TypeVar("_T")

# Below this many elements, waking a second thread costs more than it saves.
_THREADED_SIZE = 150_000
_BLOCK = 65_536


def as_numbers(values: ArrayLike, name: str) -> Array:
    """A native float64 or complex128 copy, with NaN where a masked array is masked."""
    try:
        array: Any = np.ma.asarray(values)
    except ValueError:
        raise ValueError(f"The {name} must be a rectangular array of numbers.") from None
    if array.dtype.kind not in "biufc":
        raise ValueError(f"The {name} must hold numbers, not {array.dtype.name} values.")
    kind = np.complex128 if array.dtype.kind == "c" else np.float64
    numbers = np.array(array.data, dtype=kind, order="C", subok=False)
    if np.ma.is_masked(array):
        numbers[array.mask] = np.nan
    return numbers


def as_real(values: ArrayLike, name: str) -> Array:
    numbers = as_numbers(values, name)
    if np.iscomplexobj(numbers):
        raise ValueError(f"The {name} must be real, not complex.")
    return numbers


def as_map(values: ArrayLike, shape: Shape, name: str) -> Array:
    """A real number, or a real array of the data's shape."""
    numbers = as_real(values, name)
    if numbers.size == 1:
        return numbers.reshape(())
    if numbers.shape != shape:
        raise ValueError(f"The {name} has shape {numbers.shape}, but the data have shape {shape}.")
    return numbers


def as_floats(x: Array) -> Array:
    """Single precision stays single; all else becomes double."""
    return x if x.dtype == np.float32 else np.asarray(x, dtype=np.float64)


def dot(a: Array, b: Array) -> float:
    """The real inner product, summed in double precision."""
    # Row by row: one long BLAS call would sum float32 in float32, and wake threads that then spin.
    return float(np.sum(np.vecdot(a, b).real, dtype=np.float64))


def cores() -> int:
    return int(ducc0.misc.thread_pool_size())


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products. NumPy's and SciPy's idle threads would spin against each other."""
    import scipy.linalg  # noqa: F401  (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def map_on_cores(function: Callable[[int], _T], count: int, size: int) -> Iterator[_T]:
    """`function` of 0 .. count - 1, side by side if arrays of `size` are too small to share out."""
    if size >= _THREADED_SIZE or size < 10_000 or count == 1:  # tiny arrays only queue for the GIL
        yield from map(function, range(count))
        return
    with ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(function, range(count))


def in_blocks(function: Callable[..., _T], *arrays: Array) -> list[_T]:
    """`function` of matching flat pieces that fit the cache, on all cores. Numbers pass whole.

    The last array has the full shape. Those that `function` writes to must be contiguous.
    """
    shape = arrays[-1].shape
    flat = [a if a.shape == shape or not a.ndim else np.broadcast_to(a, shape) for a in arrays]
    flat = [a.reshape(-1) if a.ndim else a for a in flat]

    def piece(index: int) -> _T:
        return function(*(a[index * _BLOCK :][:_BLOCK] if a.ndim else a for a in flat))

    return list(map_on_cores(piece, -(-arrays[-1].size // _BLOCK), _BLOCK))


def fast_length(length: int) -> int:
    return int(ducc0.fft.good_size(length, True))


def rfft(x: Array, ndim: int) -> Array:
    """The half-spectrum over the last `ndim` axes."""
    return ducc0.fft.r2c(x, _axes(x, ndim), nthreads=_threads(x))


def irfft(modes: Array, shape: Sequence[int], out: Array | None = None) -> Array:
    """The inverse of `rfft`. It overwrites `modes`."""
    axes = _axes(modes, len(shape))
    return ducc0.fft.c2r(
        modes,
        axes,
        lastsize=shape[-1],
        forward=False,
        inorm=2,
        out=out,
        nthreads=_threads(modes),
        allow_overwriting_input=True,
    )


def filtered(x: Array, transfer: Array) -> Array:
    """x through a periodic filter on its last axes, given by its half-spectrum."""
    modes = rfft(x, transfer.ndim)
    modes *= transfer
    return irfft(modes, x.shape[-transfer.ndim :])


def padded_filtered(image: Array, transfer: Array, grid: Shape) -> Array:
    """As `filtered`, for an image in the corner of a larger grid. Empty rows cost nothing."""
    (rows, columns), threads = image.shape, _threads(transfer)
    lines, modes = (
        np.zeros((rows, grid[1]), transfer.dtype),
        np.zeros(transfer.shape, np.result_type(transfer, 1j)),
    )
    lines[:, :columns] = image
    ducc0.fft.r2c(lines, [1], out=modes[:rows], nthreads=threads)
    ducc0.fft.c2c(modes, [0], out=modes, nthreads=threads)
    modes *= transfer
    ducc0.fft.c2c(modes, [0], forward=False, inorm=2, out=modes, nthreads=threads)
    ducc0.fft.c2r(modes[:rows], [1], grid[1], False, inorm=2, out=lines, nthreads=threads)
    return lines[:, :columns]


class ScatteredTransform:
    """The sum of x exp(+2 pi i f . (index - n // 2)) at each frequency f, in cycles a pixel."""

    def __init__(self, frequencies: Array, shape: Shape, precision: float) -> None:
        self._settings, self._lock = (frequencies, shape, precision), Lock()
        is_large = len(frequencies) + np.prod(shape) >= _THREADED_SIZE
        self._plan = ducc0.nufft.plan(
            nu2u=True,
            coord=frequencies,
            grid_shape=shape,
            epsilon=precision,
            nthreads=0 if is_large else 1,
            periodicity=1.0,
        )

    def apply(self, x: Array) -> Array:
        with self._lock:  # two threads in one plan crash it
            return np.asarray(self._plan.u2nu(forward=False, grid=x.astype(complex)))

    def adjoint(self, y: Array) -> Array:
        with self._lock:
            return np.asarray(self._plan.nu2u(forward=True, points=np.asarray(y, complex)).real)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._settings


def mode_mean(values: Array, grid: Shape) -> float:
    """The mean over the whole spectrum of an even function, given on the half-spectrum."""
    unpaired = values[..., 0].sum() + (0 if grid[-1] % 2 else values[..., -1].sum())
    return float(2 * values.sum() - unpaired) * values.shape[-1] / (values.size * grid[-1])


def unitary_fft(x: Array, ndim: int, *, forward: bool = True) -> Array:
    return ducc0.fft.c2c(x, _axes(x, ndim), forward, inorm=1, nthreads=_threads(x))


def cosine_transform(x: Array, ndim: int, *, forward: bool = True) -> Array:
    """The orthonormal DCT-II over the last `ndim` axes, or its inverse, in place."""
    kind = 2 if forward else 3
    return ducc0.fft.dct(x, kind, _axes(x, ndim), inorm=1, out=x, nthreads=_threads(x))


def half_spectrum_frequencies(grid: Shape) -> list[Array]:
    """Radians a pixel along each axis, shaped to broadcast against `rfft`'s result."""
    lines = [*map(np.fft.fftfreq, grid[:-1]), np.fft.rfftfreq(grid[-1])]
    return [2 * np.pi * line for line in np.ix_(*lines)]


def cosine_frequencies(shape: Shape) -> list[Array]:
    """Radians a pixel along each axis, shaped to broadcast against `cosine_transform`'s result."""
    return list(np.ix_(*(np.pi * np.arange(n) / n for n in shape)))


def _axes(x: Array, ndim: int) -> list[int]:
    return list(range(x.ndim - ndim, x.ndim))


def _threads(x: Array) -> int:
    return 0 if x.size >= _THREADED_SIZE else 1  # 0: all that the process may use
