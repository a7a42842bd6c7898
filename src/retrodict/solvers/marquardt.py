"""Levenberg and Marquardt's method, for the few settings of a parametric source."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array


class Damping(NamedTuple):
    first: float
    #: Its factors after a step that failed, and after one that served.
    rise: float
    fall: float
    most: float


def minimise[Trial: tuple[Any, ...]](
    settings: Array,
    evaluate: Callable[[Array], Trial],
    linearise: Callable[[Array, Trial], tuple[Array, Array]],
    confine: Callable[[Array], Array],
    settled: Callable[[float], float],
    schedule: Damping,
    most_steps: int,
) -> tuple[Array, Trial, Array]:
    """The best settings, their trial, and the curvature before the last step.

    A trial starts with its cost. `linearise` gives the curvature and the way down, and `settled`
    the gain, at that cost, under which to stop.
    """
    best, damping = evaluate(settings), schedule.first
    for _ in range(most_steps):
        curvature, descent = linearise(settings, best)
        while True:
            step = np.linalg.solve(curvature + damping * np.diag(curvature.diagonal()), descent)
            trial = evaluate(moved := confine(settings + step.reshape(settings.shape)))
            if trial[0] < best[0] or damping > schedule.most:
                break
            damping *= schedule.rise
        gain, damping = best[0] - trial[0], damping / schedule.fall
        if gain > 0:
            settings, best = moved, trial
        if gain < settled(best[0]):
            break
    return settings, best, curvature
