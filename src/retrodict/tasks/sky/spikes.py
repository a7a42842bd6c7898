"""Lone pixels that no sky could give. Transformed with the rest, one would spoil every mode."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Array, quotient
from .pixels import Pixels

# A spike's height over the range of its neighbours. A source 1.5 pixels wide has under 5.
_SHARP = 20.0
# A narrower source shows in other maps too, by at least this.
_ECHO = 2.0
# Pixels in a row over which the usual step from one to the next is measured.
_STRETCH = 256
_FEWEST_NEIGHBOURS = 5


def find_spikes(maps: Sequence[Array], gaps: Array, pixels: Pixels) -> Array:
    """The flat pixels that stand alone in just one of the maps. All are in the user's layout."""
    is_seen = ~gaps.ravel() if gaps.any() else slice(None)
    suspects = np.unique(np.concatenate([_beside_steps(one.ravel()[is_seen]) for one in maps]))
    if not len(suspects):
        return suspects
    suspects = np.arange(gaps.size)[is_seen][suspects]
    near = pixels.neighbours(suspects)
    is_known = (near >= 0) & ~gaps.ravel()[near]
    is_judged = is_known.sum(axis=1) >= _FEWEST_NEIGHBOURS
    suspects, near, is_known = suspects[is_judged], near[is_judged], is_known[is_judged]
    sharpness = np.array([_sharpness(one.ravel(), suspects, near, is_known) for one in maps])
    return suspects[(sharpness > _SHARP).any(axis=0) & ((sharpness > _ECHO).sum(axis=0) == 1)]


def _beside_steps(line: Array) -> Array:
    """The places on either side of each step that is far larger than those round it."""
    steps = np.diff(line)
    if not len(np.abs(steps, out=steps)):
        return np.zeros(0, int)
    starts = np.arange(0, max(len(steps) - _STRETCH, 1), _STRETCH)
    lengths = np.diff(starts, append=len(steps))
    limits = _SHARP * np.add.reduceat(steps, starts) / lengths
    if not (np.maximum.reduceat(steps, starts) > limits).any():
        return np.zeros(0, int)
    places = np.flatnonzero(steps > np.repeat(limits.astype(steps.dtype), lengths))
    return np.r_[places, places + 1]


def _sharpness(values: Array, places: Array, near: Array, is_known: Array) -> Array:
    around = values[near].astype(float)
    low = around.min(axis=1, initial=np.inf, where=is_known)
    high = around.max(axis=1, initial=-np.inf, where=is_known)
    return quotient(abs(values[places] - (low + high) / 2), high - low)
