"""The orthonormal DCT-II in place, from one real FFT, by Makhoul's shuffle.

CuPy's own takes a complex FFT along each axis in turn, and is several times slower.
"""

from collections.abc import Callable
from functools import lru_cache, reduce
from typing import Any

import numpy as np

from .devices import Array, Shape, namespace
from .fusion import mapped


def to_cosines(x: Array, ndim: int, rfft: Callable[[Array, int], Array]) -> Array:
    xp, field = namespace(x), x.shape[-ndim:]
    modes = rfft(_gathered(x, _shuffles(field, xp)[0]), ndim)
    for axis in range(-ndim, -1):
        factors = _factors(x.shape[axis], axis, modes.dtype, xp)
        modes = _with_mirror(modes, axis, x.shape[axis], *factors[:2])
    half, (own, mirror, *_) = modes.shape[-1], _factors(field[-1], -1, modes.dtype, xp)
    _twice_real(modes, own[:half], out=x[..., :half])
    if field[-1] > half:
        _twice_real(modes[..., field[-1] - half : 0 : -1], mirror[half:], out=x[..., half:])
    return x


def from_cosines(x: Array, ndim: int, irfft: Callable[[Array, Shape], Array]) -> Array:
    xp, field, modes = namespace(x), x.shape[-ndim:], x
    for axis in range(-1, -ndim - 1, -1):
        length = field[axis] // 2 + 1 if axis == -1 else field[axis]
        factors = _factors(field[axis], axis, np.result_type(x.dtype, np.complex64), xp)
        modes = _with_mirror(modes, axis, length, *factors[2:])
    return _gathered(irfft(modes, field), _shuffles(field, xp)[1], x)


def _gathered(x: Array, order: Array, out: Array | None = None) -> Array:
    return x.reshape(*x.shape[: -order.ndim], -1).take(order, axis=-1, out=out)


def _with_mirror(x: Array, axis: int, length: int, own: Array, mirror: Array) -> Array:
    """own[k] x[k] + mirror[k] x[-k], for k up to `length`."""
    shape, behind = list(x.shape), (slice(None),) * (-1 - axis)
    shape[axis], last = length, x.shape[axis] - length
    out = namespace(x).empty(shape, own.dtype)
    sides = (slice(1), slice(1)), (slice(1, length), slice(None, last, -1))
    for here, there in sides[: 1 + (length > 1)]:
        at, opposite = (..., here, *behind), (..., there, *behind)
        _pair(x[at], x[opposite], own[here], mirror[here], out=out[at])
    return out


@mapped
def _pair(xp: Any, x: Array, opposite: Array, own: Array, mirror: Array) -> Array:
    return own * x + mirror * opposite


@mapped
def _twice_real(xp: Any, x: Array, factor: Array) -> Array:
    product = x * factor
    return xp.real(product + product)


@lru_cache(32)
def _factors(length: int, axis: int, dtype: Any, xp: Any) -> list[Array]:
    """On an element and on its mirror image: forwards, and then backwards."""
    k = np.arange(length).reshape(-1, *[1] * (-1 - axis))
    turn, norm = np.exp(-0.5j * np.pi * k / length), np.sqrt((1 + (k > 0)) / length)
    forwards, backwards = norm * turn / 2, turn.conj() / norm
    factors = forwards, forwards.conj(), backwards, -1j * backwards * (k > 0)
    return [xp.asarray(factor.astype(dtype)) for factor in factors]


@lru_cache(4)
def _shuffles(field: Shape, xp: Any) -> list[Array]:
    """Flat indices that put the even elements first and the odd ones after them, reversed; and
    those that undo it."""
    lines = [np.r_[0:n:2, np.arange(1, n, 2)[::-1]] for n in field]
    strides = np.cumprod([1, *field[:0:-1]])[::-1]
    kind = np.int32 if np.prod(field) < 2**31 else np.int64
    return [
        reduce(
            np.add, xp.ix_(*(xp.asarray(i * s, kind) for i, s in zip(own, strides, strict=True)))
        )
        for own in (lines, map(np.argsort, lines))
    ]
