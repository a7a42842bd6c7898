"""Several hidden fields, each with a filter, an alpha and a model of its own.

alpha S(h; m) = S(alpha h; alpha m). So each field is counted in its own quantum, 1 / alpha, and the
solver sees one prior with alpha = 1.
"""

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import (
    Array,
    beside,
    block_length,
    filtered,
    is_uniform,
    mode_mean,
    quotient,
    thinned,
    to_host,
)
from ..inference import Fit, Outcome, infer
from ..inference.outcome import Choices
from ..likelihoods import Likelihood
from ..operators import Bank
from ..priors import Prior
from ..solvers import Problem, Solution, solve
from .glance import Glance
from .options import Options
from .smoothing import gaussian_transfer

# While a prior is still being learned, a fit may be this many nats a datum from its optimum;
# and this many at the end.
_ROUGH, _FINE = 1 / 2000, 1 / 10_000
_ROUND_EFFORT = 600
_STAGES = 1000.0, 100.0, 10.0
# As if each field had already made this many good measurements at its present alpha.
_INERTIA = 3
_SAMPLE = 30_000


@dataclass(frozen=True)
class Fitted:
    solution: Solution
    #: 1 / alpha for each field, or for each element of each.
    quanta: Array

    @cached_property
    def typical_quanta(self) -> Array:
        """One for each field, shaped to broadcast against the fields."""
        medians = [np.median(thinned(own, 300_000)) for own in self.quanta]
        return np.stack(medians).reshape(-1, *[1] * (self.quanta.ndim - 1))

    @cached_property
    def hidden(self) -> Array:
        """In the signal's units."""
        return self.solution.hidden * self.quanta

    @cached_property
    def variance(self) -> Array:
        """The prior's, at the optimum."""
        return self.solution.problem.prior.metric(self.solution.hidden) * self.quanta**2

    @property
    def signal(self) -> Array:
        return self.solution.problem.signal(self.solution.hidden)


class Fields:
    def __init__(self, glance: Glance, filters: Array, prior: type[Prior], offset: float) -> None:
        self.glance, self.filters, self.offset = glance, filters, offset
        self._prior, blur = prior, glance.blur
        self._identity = blur.input_filter(np.ones_like(filters[0]), keeps_sign=True)
        self.shape = (len(filters), *blur.input_shape)
        self._frequencies = blur.frequencies()
        self._shares, self._powers = _grouped(filters**2, blur.total_power)
        #: The error of one element of each field, were it alone.
        self.errors = self.column(
            [mode_mean(f**2 * glance.normal_power, blur.grid) ** -0.5 for f in filters]
        )

    def column(self, values: Array | list[float]) -> Array:
        return beside(values, self.filters).reshape((-1, *[1] * (len(self.shape) - 1)))

    def smooth(self, values: Array, width: float) -> Array:
        """Positive values under a Gaussian, whose `width` is in units of the PSF's."""
        transfer = gaussian_transfer(self._frequencies, width * self.glance.psf_widths)
        return filtered(values, transfer).clip(0)

    def fit(
        self,
        likelihood: Likelihood,
        quanta: Array,
        model: Array,
        last: Fitted | None,
        slack: float = 1.0,
    ) -> Fitted:
        """A rough fit, or `slack` times rougher still. `model` is in the signal's units."""
        gains = [q[(*[0] * q.ndim, ...)] if is_uniform(q) else q for q in quanta]
        basis = Bank(self._identity, self.filters, gains, keeps_sign=self._prior.is_positive)
        prior = self._prior(model / quanta, basis, self.offset)
        problem = Problem(
            self.glance.response, likelihood, prior, self.glance.solver, _ROUND_EFFORT
        )
        start = None
        if last is None:
            # From a flat start, very precise data are met far sooner by stages.
            for alpha in _STAGES:
                start = solve(problem, alpha, start, 20 * alpha * _ROUGH * likelihood.count)
        else:
            hidden = last.hidden / quanta
            start = replace(last.solution, problem=problem, slope=problem.prior.slope(hidden))
        return Fitted(solve(problem, 1.0, start, slack * _ROUGH * likelihood.count), quanta)

    def precision(self, variances: Array, noise: Array, fields: slice = slice(None)) -> Array:
        """The inverse variance with which the data measure an element of each field.

        The fields' `variances` and the `noise` are taken to hold all round each place.
        """
        unit = float(np.median(thinned(noise, 1000)))
        terms = np.vstack([variances.reshape(len(variances), -1), noise.ravel()]) / unit
        powers = np.vstack([self._powers, np.ones_like(self._shares)]).T.astype(np.float32)
        gains = (self._powers[fields] * self._shares).astype(np.float32)
        blocks = np.array_split(
            terms.astype(np.float32), 1 + noise.size // block_length(noise, 4096), axis=1
        )
        found = np.hstack([gains @ (1 / (powers @ block)) for block in blocks])
        return found.reshape(-1, *noise.shape).astype(float) / unit

    def noise(self, prediction: Array | None) -> Array:
        """The variance of the blurred data about each place."""
        glance = self.glance
        weight = glance.blurred_weight
        if prediction is not None and glance.response is glance.blur:
            weight = np.minimum(glance.likelihood.expected_weight(prediction), 30 * weight)
        if glance.blur.has_exposures:
            weight = weight.mean(axis=0)
        if is_uniform(weight):
            return np.broadcast_to(1 / weight.flat[0], self.shape[1:])
        seen = glance.blur.extend(weight > 0)
        variance = quotient(1, glance.blur.extend(weight))
        slight = 1e-3 / glance.typical_weight
        return (self.smooth(variance, 0.7) + slight) / (self.smooth(seen * 1.0, 0.7) + 1e-3)

    def balanced(self, fitted: Fitted, variances: Array) -> Array:
        """The quanta at which each field would meet the classic rule, -2 alpha S = G."""
        solution, inside = fitted.solution, self.glance.blur.inside
        seen = np.flatnonzero(self.glance.weight)
        some = thinned(seen, _SAMPLE)

        def sampled(values: Array) -> Array:
            return values[inside].reshape(-1, self.glance.weight.size)[:, some]

        noise = sampled(self.noise(solution.prediction))[0]
        good = (self.precision(sampled(variances), noise) * sampled(fitted.variance)).mean(axis=1)
        prior = solution.problem.prior
        entropy = [
            prior.with_model(model).entropy(slope, hidden)
            for model, slope, hidden in zip(
                np.broadcast_to(prior.model, self.shape),
                solution.slope,
                solution.hidden,
                strict=True,
            )
        ]
        ratio = (_INERTIA - 2 * np.array(entropy)) / (_INERTIA + to_host(good) * seen.size)
        return fitted.typical_quanta * self.column(ratio.clip(0.2, 4))


def outcome_of(fitted: Fitted, method: str, options: Options, choices: Choices) -> Outcome:
    """A user's alpha, or that of a rule, multiplies each field's learned one."""
    problem = copy(fitted.solution.problem)
    problem.max_iterations = options.max_iterations
    solution = solve(problem, 1.0, fitted.solution, _FINE * problem.likelihood.count)
    outcome = Outcome(Fit(solution, options.seed), method, "evidence")
    if options.alpha != "auto":
        outcome = infer(solution.problem, options.alpha, options.seed, guess=1.0)
    alphas = outcome.fit.solution.alpha / fitted.typical_quanta.ravel()
    described: Choices = {
        "prior": problem.prior.name,
        **choices,
        "alphas": tuple(alphas.tolist()),
        "offset": float(problem.offset),
    }
    return replace(outcome, method=method, choices=described, quanta=fitted.quanta)


def _grouped(filters: Array, power: Array) -> tuple[Array, Array]:
    """Modes that look alike, merged: each group's share of all, and each field's power in it."""
    keys = np.minimum(-2 * np.log10(power / power.max() + 1e-30), 16).astype(int)
    shape = np.stack([f / f.max() for f in filters])
    keys = keys * 64 + np.minimum(-4 * np.log10(shape[-1] + 1e-30), 8).astype(int)
    keys += 9 * (shape > 0.3).sum(axis=0).clip(0, 6)
    counts = np.bincount(keys.ravel())
    used = counts > 0
    sums = np.stack([np.bincount(keys.ravel(), (f * power).ravel())[used] for f in filters])
    return counts[used] / keys.size, sums / counts[used]
