"""Sharing work among the processor's cores."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache
from itertools import pairwise, product, starmap
from math import prod
from typing import Any

import ducc0
import numpy as np

from .devices import Array, Shape, is_on_gpu

#: Below this many elements, waking a second thread costs more than it saves.
THREADED_SIZE = 150_000
#: Below this many, cutting an array into blocks does.
WHOLE_SIZE = 2 * THREADED_SIZE
# A few arrays of so many bytes fit a core's cache.
_BLOCK = 262_144
# More would only queue for the interpreter between one short operation and the next.
_MOST_THREADS = 8
_is_sharing = ContextVar("is_sharing", default=False)


def cores() -> int:
    return int(ducc0.misc.thread_pool_size())


def threads_for(x: Array) -> int:
    """As ducc0 counts them: 0 is all that the process may use."""
    return 0 if x.size >= THREADED_SIZE and not _is_sharing.get() else 1


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products. NumPy's and SciPy's idle threads would spin against each other."""
    import scipy.linalg  # noqa: F401  (only a library that is loaded can be limited)
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas"):
        yield


def map_on_cores[T](function: Callable[[int], T], count: int, size: int) -> Iterator[T]:
    """`function` of 0 .. count - 1, side by side if arrays of `size` are too small to share out."""
    if size >= THREADED_SIZE or size < 10_000 or count == 1:  # tiny arrays only queue for the GIL
        yield from map(function, range(count))
        return
    with ThreadPoolExecutor(cores()) as pool:
        yield from pool.map(function, range(count))


def host_size(x: Array) -> int:
    """For `map_on_cores`. A GPU gains nothing from a second thread."""
    return 0 if is_on_gpu(x) else x.size


def block_length(x: Array, on_host: int) -> int:
    """A GPU has no cache to fit, and a cost for each call."""
    return 1024 * on_host if is_on_gpu(x) else on_host


def share_out[T](function: Callable[[int], T], count: int) -> list[T]:
    """`function` of 0 .. count - 1, by the caller and by whichever standing threads are free."""
    results: list[Any] = [None] * count
    indices = iter(range(count))

    def work() -> None:
        _is_sharing.set(True)
        for index in indices:
            results[index] = function(index)

    threads = 1 if _is_sharing.get() else min(cores(), count, _MOST_THREADS)
    helpers = [_standing().submit(copy_context().run, work) for _ in range(threads - 1)]
    copy_context().run(work)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def in_blocks[T](function: Callable[..., T], *arrays: Any) -> list[T]:
    """`function` of matching pieces that fit the cache, on all cores. Numbers pass whole.

    The first array has the full shape, and the others broadcast to it. A GPU takes them whole.
    """
    first = arrays[0]
    if first.size < WHOLE_SIZE or is_on_gpu(first):
        return [function(*arrays)]
    shape, blocks = first.shape, _blocks(first.shape, _BLOCK // first.itemsize)
    is_cut = [bool(getattr(one, "ndim", 0)) for one in arrays]
    whole = [
        (np.broadcast_to(one, shape) if cut and one.shape != shape else one, cut)
        for one, cut in zip(arrays, is_cut, strict=True)
    ]

    def piece(index: int) -> T:
        return function(*[one[blocks[index]] if cut else one for one, cut in whole])

    return share_out(piece, len(blocks))


@lru_cache(32)
def _blocks(shape: Shape, most: int) -> list[Any]:
    axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= most)
    count = -(-shape[axis] // (most // prod(shape[axis + 1 :])))
    edges = [index * shape[axis] // count for index in range(count + 1)]
    return list(product(*map(range, shape[:axis]), starmap(slice, pairwise(edges))))


@cache
def _standing() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS - 1, "retrodict")


if hasattr(os, "register_at_fork"):  # a child process has none of its parent's threads
    os.register_at_fork(after_in_child=_standing.cache_clear)
