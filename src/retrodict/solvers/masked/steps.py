"""Conjugate gradients that stop on the error of the map.

The residual says little of it: the data weigh a million times more on some modes than the prior
does on those under the mask, which are the last to settle.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np

from ...arrays import Array, dot
from ..krylov import Linear

# The map is looked at whenever the number of steps has grown by this factor, and this many.
_GROWTH, _LEAST = 1.04, 2
# Progress is measured over this many looks, and compared with that of the stretch before.
_STRETCH = 5
# The error in units of the posterior's own width may be so many tolerances, up to a limit.
_SLACK, _MOST_SLACK = 5.0, 0.05
# Convergence is not quite steady, so the forecast is raised by this factor.
_SAFETY = 1.6


@dataclass(frozen=True)
class Solved:
    x: Array
    iterations: int
    #: The estimated rms error of the map over its rms.
    error: float
    #: How far the objective is estimated to be above its minimum, in nats.
    gap: float
    converged: bool


def solve_for_map(
    multiply: Linear, precondition: Linear, b: Array, scale: Array, tolerance: float, limit: int
) -> Solved:
    """M^-1 b for M >= I, until `scale * x` is within `tolerance` of its limit, relatively."""
    x, residual, direction = np.zeros_like(b), b.copy(), np.zeros_like(b)
    # At each look: the step, the map, and the nats gained since the look before.
    looks = deque([(0, x.astype(np.float32), 0.0)], maxlen=2 * _STRETCH + 1)
    unit = scale / scale.max()
    previous = to_move = to_gain = np.inf
    gained, allowed = 0.0, min(_SLACK * tolerance, _MOST_SLACK)
    for step in range(1, limit + 1):
        descent = precondition(residual)
        current = dot(residual, descent)
        direction *= current / previous
        direction += descent
        image = multiply(direction)
        length = current / (dot(direction, image) or 1)
        x += length * direction
        residual -= length * image
        previous, gained = current, gained + length * current / 2
        shown = unit * x
        size = dot(shown, shown) ** 0.5 or 1.0
        # As M >= I, the residual bounds both. That is of use only where the steps are nearly exact.
        gap = dot(residual, residual) / 2
        error = (2 * gap) ** 0.5 / size
        if step >= max(_GROWTH * looks[-1][0], looks[-1][0] + _LEAST):
            looks.append((step, shown.astype(np.float32), gained))
            gained = 0.0
        if len(looks) == looks.maxlen and not gained:
            steps, maps, gains = zip(*looks, strict=True)
            spans = np.diff(steps[::_STRETCH])
            moves = np.linalg.norm(np.diff(maps[::_STRETCH], axis=0), axis=1)
            to_move = _remainder(moves, spans)
            to_gain = _remainder(np.reshape(gains[1:], (2, -1)).sum(axis=1), spans)
        error, gap = min(error, to_move / size), min(gap, to_gain)
        # The map can stall while the steps are busy with the data, which the gap then shows.
        if error <= tolerance and 2 * gap <= allowed**2 * dot(x, x):
            return Solved(x, step, error, gap, True)
        if not current > 0:  # rounding has taken over
            break
    return Solved(x, step, error, gap, False)


def _remainder(progress: Array, spans: Array) -> float:
    """What is still to come, if progress goes on slowing as it did between two stretches."""
    before, after = progress / spans
    if not 0 < after < before:
        return np.inf
    rate = np.log(before / after) / spans.mean()
    # The first steps slow much faster than the later ones, so never less than the last stretch.
    return float(progress[1] * max(_SAFETY / np.expm1(rate * spans[1]), 1))
