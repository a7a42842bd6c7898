"""Keeping a positive fit from adding flux."""

import numpy as np

from ..solvers import Solution, solve
from .glance import Glance

# A smaller share of the flux than this is not worth another solve.
_TOLERANCE = 0.005
_MOST_SOLVES = 5
_DEEPEST = 200.0


def with_flux_kept(solution: Solution, glance: Glance) -> Solution:
    """Lower the model where it is faint, until the residuals sum to zero within their noise.

    Faint light lets a positive field follow the noise upwards only. Lowering its model by n e-folds
    charges each unit of flux there alpha n more, and leaves bright sources alone.
    """
    problem, likelihood = solution.problem, solution.problem.likelihood
    weight = likelihood.expected_weight(solution.prediction)
    model = problem.prior.model[glance.blur.frame]
    # Where the model is blank nothing can give way, and that noise must not be taken from sources.
    used = (weight > glance.typical_weight / 100) & (model > model.min())
    if not used.any():
        return solution
    observed = likelihood.observed()[used]
    noise = float(np.sqrt(np.sum(1 / weight[used]))) / observed.size
    allowed = max(noise, _TOLERANCE * abs(observed.mean() - float(problem.offset)))

    def excess(fit: Solution) -> float:
        return float(fit.prediction[used].mean() - observed.mean())

    depths, excesses = [0.0], [excess(solution)]
    if excesses[0] <= allowed:
        return solution
    faint = np.exp(-problem.prior.model * np.sqrt(glance.typical_weight))
    # The excess falls this fast at most, which it does if every pixel is faint and well measured.
    steepest = solution.alpha / glance.typical_weight
    slope = min(steepest, excesses[0])
    while abs(excesses[-1]) > allowed and len(depths) <= _MOST_SOLVES and depths[-1] < _DEEPEST:
        depths.append(float(np.clip(depths[-1] + excesses[-1] / slope, 0, _DEEPEST)))
        lowered = problem.with_model(problem.prior.model * np.exp(-depths[-1] * faint))
        trial = solve(lowered, solution.alpha, solution)
        if not trial.converged or abs(excess(trial)) > 0.97 * abs(excesses[-1]):
            break
        solution = trial
        excesses.append(excess(trial))
        slope = (excesses[-2] - excesses[-1]) / (depths[-1] - depths[-2])
    return solution
