"""Keeping a positive fit from adding flux: faint light lets it follow the noise upwards only."""

from typing import Any

import numpy as np

from ..arrays import Array, summed
from ..solvers import Solution, solve
from .glance import Glance

# A smaller share of the flux than this is not worth another solve.
_TOLERANCE = 0.005
_MOST_SOLVES = 5
_DEEPEST = 200.0


class _Excess:
    """By how much a prediction's mean exceeds that of the data in `region`."""

    def __init__(self, glance: Glance, weight: Array, region: Array | bool, floor: float) -> None:
        # Only a blur's data add up to the flux.
        is_blur = glance.response is glance.blur
        self._used = (weight > glance.typical_weight / 100) & (region if is_blur else False)
        self._observed, self.allowed = 0.0, np.inf
        self._count = int(np.count_nonzero(self._used))
        if self._count:
            self._observed = _total(glance.likelihood.observed(), self._used) / self._count
            noise = _variance(weight, self._used) ** 0.5 / self._count
            self.allowed = max(noise, _TOLERANCE * abs(self._observed - floor))

    def __call__(self, prediction: Array) -> float:
        if self.allowed == np.inf:
            return 0.0
        return _total(prediction, self._used) / self._count - self._observed


@summed
def _total(xp: Any, values: Array, used: Array) -> Array:
    return values * used


@summed
def _variance(xp: Any, weight: Array, used: Array) -> Array:
    return used / xp.where(used, weight, 1)


class FluxBalance:
    """For fits that go in rounds: a charge on each unit of flux, raised while there is too much."""

    def __init__(self, glance: Glance, floor: float | None) -> None:
        self.is_needed = floor is not None and glance.floor.is_sky
        self._excess = _Excess(glance, glance.data_weight, self.is_needed, floor or 0)
        # Beyond this the sky is empty, and only sources are left to pay.
        self._most = 2 * glance.floor.error

    def is_met(self, prediction: Array) -> bool:
        return self._excess(prediction) <= self._excess.allowed

    def raised(self, fall: float, prediction: Array) -> float:
        """The next charge, as the `fall` that it would cause in a flat and unbounded signal."""
        return float(
            np.clip(fall + self._excess(prediction) - self._excess.allowed / 2, 0, self._most)
        )


def with_flux_kept(solution: Solution, glance: Glance) -> Solution:
    """Lower the model where it is faint, until the residuals sum to zero within their noise.

    Lowering it by n e-folds charges each unit of flux there alpha n more, and leaves bright sources
    alone.
    """
    problem = solution.problem
    weight = problem.likelihood.expected_weight(solution.prediction)
    model = problem.prior.model[glance.blur.frame]
    # Where the model is blank nothing can give way, and that noise must not be taken from sources.
    excess = _Excess(glance, weight, model > model.min(), float(problem.offset))

    depths, excesses = [0.0], [excess(solution.prediction)]
    if excesses[0] <= excess.allowed:
        return solution
    given = problem.prior.model.astype(float, copy=False)
    faint = np.exp(-given * np.sqrt(glance.typical_weight))
    # The excess falls this fast at most, which it does if every pixel is faint and well measured.
    steepest = solution.alpha / glance.typical_weight
    slope = min(steepest, excesses[0])
    while (
        abs(excesses[-1]) > excess.allowed and len(depths) <= _MOST_SOLVES and depths[-1] < _DEEPEST
    ):
        depths.append(float(np.clip(depths[-1] + excesses[-1] / slope, 0, _DEEPEST)))
        lowered = problem.with_model(given * np.exp(-depths[-1] * faint))
        trial = solve(lowered, solution.alpha, solution)
        if not trial.converged or abs(excess(trial.prediction)) > 0.97 * abs(excesses[-1]):
            break
        solution = trial
        excesses.append(excess(trial.prediction))
        slope = (excesses[-2] - excesses[-1]) / (depths[-1] - depths[-2])
    return solution
