"""The answer when nothing is detected."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..inference import Fit, Outcome
from ..priors import Entropy, GaussianPrior, Prior
from ..solvers import Problem, at_model
from .glance import Glance
from .options import Options
from .study import Study
from .tuning import Tuning


@dataclass(frozen=True)
class Flat(Tuning):
    """A flat signal, whose errors are those of the strongest white field that could have hidden."""

    method: str
    level: float
    positive: bool

    @classmethod
    def of(cls, study: Study, method: str, *, signed: bool = False) -> Self:
        glance = study.whole
        if signed or not study.bound.positive or study.bound.offsets[0] < 0:
            return cls(method, glance.level, False)
        return cls(method, max(glance.level, 1e-6 * float(glance.weight.sum()) ** -0.5), True)

    def fit(self, glance: Glance, options: Options) -> Outcome:
        # Its evidence against no field is about the sum of lambda² / 4: make that a few nats.
        variance = float(np.sqrt(12 / np.sum(glance.power**2)) / glance.weight.mean())
        prior: Prior = GaussianPrior(variance, offset=self.level)
        alpha = 1.0
        if self.positive:
            prior, alpha = Entropy(self.level), self.level / variance
        problem = Problem(glance.response, glance.likelihood, prior, "iterative")
        fit, choices = Fit(at_model(problem, alpha), options.seed), {"prior": prior.name}
        return Outcome(fit, self.method, "detection limit", detected=False, choices=choices)
