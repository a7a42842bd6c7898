"""Gaussian smoothing, with mirrors at the edges."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..arrays import Array, Part, cosine_frequencies, cosine_sweep, fused, mapped


def gaussian_transfer(frequencies: list[Array], widths: Array) -> Array:
    """The transform of the discrete Gaussian, which is positive at any width."""
    return reduce(np.multiply, _lines(frequencies, widths))


def smoothed(
    values: Array,
    widths: Array | float,
    less: Array | float = 0.0,
    weight: Array | None = None,
    plus: float = 0.0,
) -> Array:
    """Of weight * (values - less), which keeps its flux; and then `plus` is added.

    `widths` are deviations in pixels: one for each of the last axes, or a number for all axes.
    """
    values = values.astype(float, copy=False)
    widths = np.asarray(widths) if np.ndim(widths) else np.full(values.ndim, widths)
    lines = _lines(cosine_frequencies(values.shape[-len(widths) :], values), widths)
    steps = _Steps((values, less, weight), lines, plus, values.ndim > len(widths))
    return cosine_sweep(values, len(widths), steps)[0]


def _lines(frequencies: list[Array], widths: Array) -> list[Array]:
    return [np.exp(w**2 * (np.cos(k) - 1)) for k, w in zip(frequencies, widths, strict=True)]


@dataclass
class _Steps:
    terms: tuple[Any, ...]
    lines: list[Array]
    plus: float
    has_frames: bool

    def enter(self, part: Part, out: Array) -> None:
        _weighted(*map(part, self.terms), out=out)

    def in_modes(self, part: Part, modes: Array) -> None:
        _multiply(modes, *map(part, self.lines))

    def leave(self, part: Part, result: Array, out: Array) -> float:
        if self.plus:
            out += self.plus
        return 0.0


@mapped
def _weighted(xp: Any, values: Array, less: Array | float, weight: Array | None) -> Array:
    return values - less if weight is None else (values - less) * weight


@fused
def _multiply(xp: Any, modes: Array, *factors: Array) -> None:
    for factor in factors:
        modes *= factor
