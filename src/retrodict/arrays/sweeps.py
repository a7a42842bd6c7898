"""Chains of transforms and products, in which the products cost no trip to memory.

A large array is swept in slabs, each transformed along its own axes while it is in the cache; and
then in bundles of lines along the first axis. A stack of small frames is shared out by frames.
A GPU takes everything whole.

The products are the caller's `steps`. Each gets a piece of the work, and a function that cuts the
matching part from any array that broadcasts against the whole.
"""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any, Protocol

import ducc0
import numpy as np

from .devices import Array, Shape, is_on_gpu, namespace
from .threads import THREADED_SIZE, WHOLE_SIZE, cores, share_out
from .transforms import cosine_transform, cosine_workspace, irfft, rfft

Part = Callable[[Any], Any]

_PIECE = 524_288  # bytes
# Fewer lines than this would not fill the transform's vector registers.
_LINES = 32


class Ends(Protocol):
    #: Whether the axis just ahead of the transformed ones holds frames that no step mixes.
    has_frames: bool

    def enter(self, part: Part, out: Array) -> None:
        """Write the input."""

    def leave(self, part: Part, result: Array, out: Array) -> float:
        """Write the output, which may be the same array as `result`; and give any sum over it."""


class CosineSteps(Ends, Protocol):
    def in_modes(self, part: Part, modes: Array) -> None: ...


class FourierSteps(Ends, Protocol):
    def split(self, part: Part, modes: Array) -> Array:
        """From the input's half-spectrum to those of the fields."""

    def in_fields(self, part: Part, fields: Array) -> None: ...

    def merge(self, part: Part, modes: Array) -> Array:
        """The reverse of `split`."""


def cosine_sweep(like: Array, ndim: int, steps: CosineSteps) -> tuple[Array, float]:
    """Into the cosine modes and back. The input and the output are `like` that array."""
    room = cosine_workspace(like, like.dtype)

    def begin(part: Part, axes: int = ndim - 1) -> None:
        steps.enter(part, part(room))
        cosine_transform(part(room), axes)

    def along_first(part: Part) -> None:
        steps.in_modes(part, modes := ducc0.fft.dct(part(room), 2, [room.ndim - ndim], inorm=1))
        ducc0.fft.dct(modes, 3, [room.ndim - ndim], inorm=1, out=part(room))

    def end(part: Part, axes: int = ndim - 1) -> float:
        result = cosine_transform(part(room), axes, forward=False)
        return steps.leave(part, result, result)

    def whole(part: Part) -> float:
        begin(part, ndim)
        steps.in_modes(part, part(room))
        return end(part, ndim)

    if not _is_large(room, ndim):
        return room, sum(_by_frames(whole, room, ndim, steps.has_frames))
    _in_pieces(begin, room, ndim, 0)
    _in_pieces(along_first, room, ndim, 1)
    return room, sum(_in_pieces(end, room, ndim, 0))


def fourier_sweep(
    like: Array, fields_shape: Shape, window: tuple[slice, ...], steps: FourierSteps
) -> tuple[Array, float]:
    """From a `window` on the grid, by Fourier modes to the fields, and back the same way."""
    xp, ndim = namespace(like), len(window)
    grid, out = fields_shape[-ndim:], xp.empty(like.shape, like.dtype)

    def begin(part: Part, axes: int) -> Array:
        padded = xp.zeros(part(out).shape[:-axes] + grid[-axes:], like.dtype)
        inside: Any = (..., *window[-axes:])
        steps.enter(part, padded[inside])
        return padded

    def among_fields(part: Part, modes: Array, axes: int) -> Array:
        steps.in_fields(part, fields := irfft(modes, grid[-axes:]))
        return fields

    def end(part: Part, modes: Array, axes: int) -> float:
        inside: Any = (..., *window[-axes:])
        return steps.leave(part, irfft(modes, grid[-axes:])[inside], part(out))

    def whole(part: Part) -> float:
        fields = among_fields(part, steps.split(part, rfft(begin(part, ndim), ndim)), ndim)
        return end(part, steps.merge(part, rfft(fields, ndim)), ndim)

    if not _is_large(out, ndim):
        return out, sum(_by_frames(whole, out, ndim, steps.has_frames))

    half, kind = (*grid[:-1], grid[-1] // 2 + 1), np.result_type(like.dtype, np.complex64)
    outer = np.empty(like.shape[:-ndim] + half, kind)
    is_alike = like.shape[:-ndim] == fields_shape[:-ndim]
    inner = outer if is_alike else np.empty(fields_shape[:-ndim] + half, kind)
    rest, rows = ndim - 1, np.moveaxis(outer, -ndim, 0)
    rows[: window[0].start] = rows[window[0].stop :] = 0
    seen = np.moveaxis(rows[window[0]], 0, -ndim)

    def along_first(step: Any, source: Array, target: Array, part: Part) -> None:
        modes = step(part, ducc0.fft.c2c(part(source), [source.ndim - ndim]))
        ducc0.fft.c2c(modes, [modes.ndim - ndim], False, inorm=2, out=part(target))

    def first(part: Part) -> None:
        rfft(begin(part, rest), rest, part(seen))

    def middle(part: Part) -> None:
        rfft(among_fields(part, part(inner), rest), rest, part(inner))

    _in_pieces(first, out, ndim, 0)
    _in_pieces(partial(along_first, steps.split, outer, inner), inner, ndim, 1)
    _in_pieces(middle, inner, ndim, 0)
    _in_pieces(partial(along_first, steps.merge, inner, outer), inner, ndim, 1)
    return out, sum(_in_pieces(lambda part: end(part, part(seen), rest), out, ndim, 0))


def _is_large(x: Array, ndim: int) -> bool:
    return ndim > 1 and not is_on_gpu(x) and prod(x.shape[-ndim:]) >= WHOLE_SIZE


def _by_frames[T](function: Callable[[Part], T], x: Array, ndim: int, has_frames: bool) -> list[T]:
    if not has_frames or is_on_gpu(x) or 4 * x.size < THREADED_SIZE:
        return [function(lambda whole: whole)]
    length = x.shape[-ndim - 1]
    return _cut(function, -ndim - 1, length, -(-length // min(cores(), 4)))


def _in_pieces[T](function: Callable[[Part], T], x: Array, ndim: int, axis: int) -> list[T]:
    length = x.shape[axis - ndim]
    width = max(_PIECE * length // (x.size * x.itemsize), 1)
    if ndim == 2:
        width = max(width // _LINES, 1) * _LINES
    return _cut(function, axis - ndim, length, width)


def _cut[T](function: Callable[[Part], T], axis: int, length: int, width: int) -> list[T]:
    def piece(index: int) -> T:
        where = (..., slice(index * width, (index + 1) * width), *[slice(None)] * (-1 - axis))
        return function(lambda x: x[where] if np.ndim(x) >= -axis and x.shape[axis] > 1 else x)

    return share_out(piece, -(-length // width))
