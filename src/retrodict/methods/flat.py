"""The answer when nothing is detected."""

import numpy as np

from ..inference import Fit, Outcome
from ..priors import Entropy, GaussianPrior, Prior
from ..solvers import Problem, at_model
from .study import Study


def flat_outcome(study: Study, method: str, *, signed: bool = False) -> Outcome:
    """A flat signal, whose errors are those of the strongest white field that could have hidden."""
    glance, seed = study.whole, study.options.seed
    positive = not signed and study.bound.positive and study.bound.offsets[0] >= 0
    weight = float(glance.weight.mean())
    error = float(glance.weight.sum()) ** -0.5
    # Its evidence against no field is about the sum of lambda² / 4: make that a few nats.
    variance = float(np.sqrt(12 / np.sum(glance.power**2))) / weight
    prior: Prior = GaussianPrior(variance, offset=glance.level)
    alpha = 1.0
    if positive:
        level = max(glance.level, 1e-6 * error)
        prior, alpha = Entropy(level), level / variance
    problem = Problem(glance.response, glance.likelihood, prior, "iterative")
    fit = Fit(at_model(problem, alpha), seed)
    return Outcome(fit, method, "detection limit", detected=False, choices={"prior": prior.name})
