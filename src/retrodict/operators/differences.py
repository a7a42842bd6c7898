"""Derivatives, as differences between neighbours on a periodic grid."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from ..arrays import Array, Shape, half_spectrum_frequencies, namespace
from .base import Operator


class Differences(Operator):
    """The slope along each of the last `ndim` axes and, in a plane, along its two diagonals."""

    def __init__(self, shape: Shape, ndim: int) -> None:
        self.grid = shape[-ndim:]
        long = np.eye(ndim, dtype=int)[[n > 1 for n in self.grid]]
        diagonals = [long[0] + long[1], long[0] - long[1]] if len(long) == 2 else []
        self.steps = [*long, *diagonals] or [np.ones(ndim, int)]
        self.input_shape, self.output_shape = shape, (len(self.steps), *shape)

    def apply(self, x: Array) -> Array:
        y = namespace(x).empty(self.output_shape, x.dtype)
        for slope, step in zip(y, self.steps, strict=True):
            for here, ahead in pairs(self.grid, step):
                np.subtract(x[ahead], x[here], out=slope[here])
            if (length := float(np.linalg.norm(step))) != 1:
                slope /= length
        return y

    def adjoint(self, y: Array) -> Array:
        x = np.zeros_like(y[0])
        for slope, step in zip(y, self.steps, strict=True):
            length = float(np.linalg.norm(step))
            scaled = slope if length == 1 else slope / length
            x -= scaled
            for here, ahead in pairs(self.grid, step):
                x[ahead] += scaled[here]
        return x

    def power(self, like: Array | None = None) -> Array:
        """The half-spectrum of D^T D, for each direction."""
        frequencies = half_spectrum_frequencies(self.grid, like)
        phases = [sum(n * k for n, k in zip(step, frequencies, strict=True)) for step in self.steps]
        return np.stack(
            [
                (2 - 2 * np.cos(k)) / (step @ step)
                for k, step in zip(phases, self.steps, strict=True)
            ]
        )


def pairs(grid: Shape, step: Array) -> Iterator[tuple[Any, Any]]:
    """Indices of the blocks that make up the grid, each with the block one `step` further on."""
    choices = [
        [(slice(0, n - s), slice(s, n)), (slice(n - s, n), slice(0, s))][: 1 + (s > 0)]
        for n, s in zip(grid, (step % grid).tolist(), strict=True)
    ]
    for blocks in product(*choices):
        here, ahead = zip(*blocks, strict=True)
        yield (..., *here), (..., *ahead)
