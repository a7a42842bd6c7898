"""Formulas, element by element, that cross memory once however many steps they have.

A kernel takes the array namespace and then its arrays, numbers and Nones. The first is an array of
the full shape. On the CPU it runs on blocks that fit the cache; on a GPU, CuPy compiles it. So it
may use only operators, universal functions, `where` and `clip`, and may branch only on a None.
"""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any

import numpy as np

from .devices import Array, is_on_gpu, namespace
from .threads import WHOLE_SIZE, in_blocks

Kernel = Callable[..., Any]


def fused(kernel: Kernel) -> Callable[..., list[float]]:
    """For a kernel that writes in place. It may return a tuple of terms, each an array or a pair
    to be multiplied, and then the call gives the sum of each."""

    def on_block(*arguments: Any) -> list[float]:
        if (terms := kernel(np, *arguments)) is None:
            return []
        return [_dot(*term) if type(term) is tuple else float(term.sum()) for term in terms]

    @wraps(kernel)
    def run(first: Array, *rest: Any) -> list[float]:
        if type(first) is np.ndarray and first.size < WHOLE_SIZE:
            return on_block(first, *_weak(first, rest))
        if is_on_gpu(first):
            terms = _compiled(kernel)(first, *_typed(first, rest))
            return [float(term.sum()) for term in terms or ()]
        blocks = in_blocks(on_block, first, *_weak(first, rest))
        return [sum(each) for each in zip(*blocks, strict=True)]

    return run


def mapped(formula: Kernel) -> Callable[..., Array]:
    """For a formula that returns an array. That has the type of the first, or else is `out`."""

    @fused
    @wraps(formula)
    def store(xp: Any, out: Array, first: Array | None, *rest: Any) -> None:
        out[...] = formula(xp, out if first is None else first, *rest)

    @wraps(formula)
    def run(first: Array, *rest: Any, out: Array | None = None, dtype: Any = None) -> Array:
        if out is None and type(first) is np.ndarray and 1 < first.size < WHOLE_SIZE:
            result = formula(np, first, *_weak(first, rest))
            return result.astype(dtype or first.dtype, "C", copy=result is first)
        if out is None:
            out = namespace(first).empty(first.shape, dtype or first.dtype)
        store(out, None if first is out else first, *rest)
        return out

    return run


def summed(formula: Kernel) -> Callable[..., float]:
    """For a formula that returns one term."""
    terms = fused(wraps(formula)(lambda *arguments: (formula(*arguments),)))
    return wraps(formula)(lambda *arguments: terms(*arguments)[0])


def dot(a: Array, b: Array) -> float:
    """The real inner product. Long sums of single-precision terms keep their accuracy."""
    if is_on_gpu(a):
        return float((a.conj() * b).real.sum())
    is_whole = a.size < WHOLE_SIZE or a.shape != b.shape
    return _dot(a, b) if is_whole else sum(in_blocks(_dot, a, b))


@mapped
def scaled(xp: Any, x: Array, factor: Array | float | None) -> Array:
    return x if factor is None else x * factor


@mapped
def added(xp: Any, a: Array, b: Array) -> Array:
    return a + b


@fused
def multiply_by(xp: Any, x: Array, factor: Array | float) -> None:
    x *= factor


@fused
def add_scaled(xp: Any, x: Array, y: Array | float, factor: Array | float | None) -> None:
    x += y if factor is None else y * factor


def quotient(top: Array | float, bottom: Array) -> Array:
    """Zero where `bottom` is not positive."""
    if is_on_gpu(bottom):
        return np.where(bottom > 0, top / bottom, 0)
    return np.divide(top, bottom, np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def _dot(a: Array, b: Array) -> float:
    # Row by row: one long BLAS call would sum float32 in float32, and wake threads that then spin.
    return float(np.add.reduce(np.vecdot(a, b).real, None, np.float64))


@cache
def _compiled(kernel: Kernel) -> Kernel:
    import cupy

    def with_products(*arguments: Any) -> tuple[Array, ...] | None:
        terms = kernel(cupy, *arguments)
        return terms and tuple(t[0] * t[1] if isinstance(t, tuple) else t for t in terms)

    return cupy.fuse(kernel_name=f"retrodict_{kernel.__name__.strip('_<>')}")(with_products)


def _weak(first: Array, rest: Sequence[Any]) -> Sequence[Any]:
    """With Python's numbers for NumPy's, which would turn single precision into double."""
    if not first.ndim:
        return rest
    return [one.item() if getattr(one, "ndim", 1) == 0 else one for one in rest]


def _typed(first: Array, rest: Sequence[Any]) -> Sequence[Any]:
    """With its numbers in the arrays' precision, which a compiled kernel must know."""
    is_double = any(
        is_on_gpu(one) and one.ndim and one.dtype.char in "dD" for one in (first, *rest)
    )
    number = np.float64 if is_double or not first.ndim else np.float32
    return [number(one) if isinstance(one, float | int) else one for one in rest]
