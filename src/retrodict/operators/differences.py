"""Derivatives, as differences between neighbours on a periodic grid."""

from typing import Any

import numpy as np

from ..arrays import Array, Shape, fused, half_spectrum_frequencies, namespace, scaled
from .base import Operator


class Differences(Operator):
    """The slope along each of the last `ndim` axes and, in a plane, along its two diagonals."""

    def __init__(self, shape: Shape, ndim: int) -> None:
        self.grid = shape[-ndim:]
        long = np.eye(ndim, dtype=int)[[n > 1 for n in self.grid]]
        diagonals = [long[0] + long[1], long[0] - long[1]] if len(long) == 2 else []
        self.steps = [*long, *diagonals] or [np.ones(ndim, int)]
        self.input_shape, self.output_shape = shape, (len(self.steps), *shape)
        self._scales = [1 / float(np.linalg.norm(step)) for step in self.steps]
        self._ahead, self._behind = (
            [shift(self.grid, s * one) for one in self.steps] for s in (1, -1)
        )
        self._here = shift(self.grid, 0 * self.steps[0])

    def apply(self, x: Array) -> Array:
        y = namespace(x).zeros(self.output_shape, x.dtype)
        self.blend_into(y, None, x, 1.0)
        return y

    def adjoint(self, y: Array) -> Array:
        return self.add_adjoint(np.zeros_like(y[0]), y)

    def blend_into(self, y: Array, kept: Array | None, x: Array, factor: float) -> None:
        """y becomes kept y + factor D x."""
        wide = with_halo(x, len(self.grid), factor)
        for index, (ahead, scale) in enumerate(zip(self._ahead, self._scales, strict=True)):
            own = kept if kept is None or not kept.ndim else kept[index]
            _add_slope(y[index], wide[ahead], wide[self._here], None if scale == 1 else scale, own)

    def add_adjoint(self, x: Array, y: Array, factor: Array | None = None) -> Array:
        """x gains D^T (factor y), in place."""
        wide = with_halo(y, len(self.grid), factor)
        for own, behind, scale in zip(wide, self._behind, self._scales, strict=True):
            _add_slope(x, own[behind], own[self._here], None if scale == 1 else scale, None)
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


def with_halo(x: Array, ndim: int, factor: Array | float | None = None) -> Array:
    """factor x, with one more element at each end of its last axes, from the other end."""
    wide: Any = namespace(x).empty((*x.shape[:-ndim], *(n + 2 for n in x.shape[-ndim:])), x.dtype)
    scaled(x, factor, out=wide[(..., *[slice(1, -1)] * ndim)])
    for axis in range(ndim):
        rest: Any = (slice(None),) * axis
        wide[..., 0, *rest], wide[..., -1, *rest] = wide[..., -2, *rest], wide[..., 1, *rest]
    return wide


def shift(grid: Shape, step: Array) -> Any:
    """The index, in an array with a halo, of the elements that lie one `step` on."""
    return (..., *(slice(1 + s, 1 + s + n) for n, s in zip(grid, step.tolist(), strict=True)))


@fused
def _add_slope(xp: Any, y: Array, ahead: Array, here: Array, scale: Any, kept: Any) -> None:
    if kept is not None:
        y *= kept
    change = ahead - here
    if scale is not None:
        change *= scale
    y += change
