"""The model to which entropy falls back, taken from the data."""

import numpy as np

from ..arrays import Array
from ..solvers import Solution, solve
from .glance import Glance

# The model is smoothed over this many times the resolution.
_SCALE = 2.0
# The model of blank sky, in units of the smoothed data's noise.
_BLANK = 0.01
# A smaller share of the flux than this is not worth another solve.
_FLUX_TOLERANCE = 0.005


def broad_model(glance: Glance, offset: float, resolution: Array, *, positive: bool) -> Array:
    """The data's broad shape. A mean of logarithms keeps a star from raising the sky round it."""
    mean, error = glance.smoothed(resolution)
    mean -= offset
    if positive:
        # Noise alone is shrunk towards the floor: a model that followed it would add flux.
        size = np.maximum(mean * np.clip(mean / (3 * error), 0, 1), _BLANK * error)
    else:
        size = np.hypot(mean, error) / 2
    return np.exp(glance.smooth(np.log(size), _SCALE * resolution))


def with_flux_balanced(solution: Solution, glance: Glance) -> Solution:
    """Scale the model until the residuals sum to zero, within their noise.

    A positive field can follow the noise up but not down, which adds flux on a blank sky.
    """
    total_weight, original = float(glance.weight.sum()), solution.problem
    # In flux a pixel, as is the deficit: the multipliers are the weighted residuals.
    noise = total_weight**-0.5
    allowed = max(noise, _FLUX_TOLERANCE * abs(glance.level - float(original.offset)))
    logs, deficits = [0.0], [float(solution.multiplier.sum()) / total_weight]
    while abs(deficits[-1]) > allowed and len(logs) < 5 and solution.converged:
        step = np.sign(deficits[-1])
        if len(logs) > 1:
            slope = (deficits[-1] - deficits[-2]) / (logs[-1] - logs[-2])
            wanted = deficits[-1] - 0.5 * allowed * step
            step = np.clip(-wanted / slope, -2, 2) if slope < 0 else step
        logs.append(logs[-1] + step)
        scaled = original.with_model(original.prior.model * np.exp(logs[-1]))
        trial = solve(scaled, solution.alpha, solution)
        if not trial.converged:
            break
        solution = trial
        deficits.append(float(solution.multiplier.sum()) / total_weight)
    return solution
