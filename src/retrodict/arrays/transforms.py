"""Fourier and cosine transforms: ducc0's on the CPU, and cuFFT's on a GPU."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import ducc0
import numpy as np

from .cosines import from_cosines, to_cosines
from .devices import Array, Shape, beside, is_on_gpu, namespace, scipy_for
from .fusion import multiply_by
from .threads import THREADED_SIZE, threads_for


def fast_length(length: int) -> int:
    return int(ducc0.fft.good_size(length, True))


def rfft(x: Array, ndim: int, out: Array | None = None) -> Array:
    """The half-spectrum over the last `ndim` axes. Only the CPU can use `out`."""
    if is_on_gpu(x):
        is_aligned = x.data.ptr % (2 * x.itemsize) == 0  # type: ignore[attr-defined]
        return scipy_for(x, "fft").rfftn(x if is_aligned else x.copy(), axes=_axes(x, ndim))
    return ducc0.fft.r2c(x, _axes(x, ndim), out=out, nthreads=threads_for(x))


def irfft(modes: Array, shape: Sequence[int], out: Array | None = None) -> Array:
    """The inverse of `rfft`. It overwrites `modes`."""
    axes = _axes(modes, len(shape))
    if is_on_gpu(modes):
        x = scipy_for(modes, "fft").irfftn(modes, tuple(shape), axes, overwrite_x=True)
        if out is not None:
            out[...] = x
        return x if out is None else out
    return ducc0.fft.c2r(
        modes,
        axes,
        lastsize=shape[-1],
        forward=False,
        inorm=2,
        out=out,
        nthreads=threads_for(modes),
        allow_overwriting_input=True,
    )


def filtered(x: Array, transfer: Array) -> Array:
    """x through a periodic filter on its last axes, given by its half-spectrum."""
    modes = rfft(x, transfer.ndim)
    multiply_by(modes, transfer)
    return irfft(modes, x.shape[-transfer.ndim :])


def padded_filtered(image: Array, transfer: Array, grid: Shape) -> Array:
    """As `filtered`, for an image in the corner of a larger grid. Empty rows cost nothing."""
    (rows, columns), threads = image.shape, threads_for(transfer)
    if is_on_gpu(image):
        padded = namespace(image).zeros(grid, image.dtype)
        padded[:rows, :columns] = image
        return filtered(padded, transfer)[:rows, :columns]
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
        is_large = len(frequencies) + np.prod(shape) >= THREADED_SIZE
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
    if is_on_gpu(x):
        return (np.fft.fftn if forward else np.fft.ifftn)(x, axes=_axes(x, ndim), norm="ortho")
    return ducc0.fft.c2c(x, _axes(x, ndim), forward, inorm=1, nthreads=threads_for(x))


def cosine_transform(x: Array, ndim: int, *, forward: bool = True) -> Array:
    """The orthonormal DCT-II over the last `ndim` axes, or its inverse, in place."""
    if is_on_gpu(x):
        return to_cosines(x, ndim, rfft) if forward else from_cosines(x, ndim, irfft)
    kind = 2 if forward else 3
    return ducc0.fft.dct(x, kind, _axes(x, ndim), inorm=1, out=x, nthreads=threads_for(x))


def cosine_workspace(like: Array, dtype: Any) -> Array:
    """An empty array, padded so that a power of two in its shape does not halve a DCT's speed."""
    if is_on_gpu(like) or like.size < THREADED_SIZE:
        return namespace(like).empty(like.shape, dtype)
    *ahead, length = like.shape
    return np.empty((*ahead, length + 16 * (length % 64 == 0)), dtype)[..., :length]


def half_spectrum_frequencies(grid: Shape, like: Any = None) -> list[Array]:
    """Radians a pixel along each axis, shaped to broadcast against `rfft`'s result."""
    lines = [*map(np.fft.fftfreq, grid[:-1]), np.fft.rfftfreq(grid[-1])]
    return [beside(2 * np.pi * line, like) for line in np.ix_(*lines)]


def cosine_frequencies(shape: Shape, like: Any = None) -> list[Array]:
    """Radians a pixel along each axis, shaped to broadcast against `cosine_transform`'s result."""
    return [beside(line, like) for line in np.ix_(*(np.pi * np.arange(n) / n for n in shape))]


def _axes(x: Array, ndim: int) -> tuple[int, ...]:
    return tuple(range(x.ndim - ndim, x.ndim))
