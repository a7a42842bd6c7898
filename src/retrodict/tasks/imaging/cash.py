"""From a fit to Gaussian data that stand for counts, to the optimum of Cash's likelihood."""

from dataclasses import replace

import numpy as np

from ...inference import DerivativeFit, Fit, Outcome
from ...likelihoods import PoissonNoise
from ...methods.compact import Span
from ...solvers import Traces, solve
from .calibration import Calibration
from .counts import Bins

_MOST_SCORINGS = 20
# In nats.
_SETTLED = 0.005


def by_cash(outcome: Outcome, bins: Bins, span: Span, found: Calibration) -> Outcome:
    """Each member at the optimum of the counts' own likelihood, by Fisher's scoring.

    The view's weights come from the pilot. With them held, the data are moved until their pull on
    the fit is that of the counts.
    """
    if outcome.members:
        members = tuple((w, by_cash(one, bins, span, found)) for w, one in outcome.members)
        return replace(outcome, fit=members[0][1].fit, members=members)
    fit, weights = outcome.fit, found.weights
    scale, solution, drift = weights.scales[bins.group], fit.solution, 0.0
    can_move = (
        outcome.detected and fit.problem.prior.is_positive and not isinstance(fit, DerivativeFit)
    )
    for _ in range(_MOST_SCORINGS):
        problem = solution.problem
        prediction = span.response.apply(problem.signal(solution.hidden)[problem.frame])
        if not can_move:
            break
        ratio = (weights.deviation / (scale * bins.deviation(prediction))) ** 2
        data = found.compressed(prediction + ratio * (bins.observed - prediction))
        shift = (data - problem.likelihood.data) * problem.likelihood.root_weight(data)
        last, drift = drift, float(shift @ shift) / 2
        if drift < _SETTLED:
            break
        # Steps that do not shrink are swinging to and fro.
        moved = problem.likelihood.nudged(shift * (0.5 if 0 < last < 4 * drift else 1))
        solution = solve(problem.with_likelihood(moved), solution.alpha, solution, _SETTLED)
    if can_move:
        is_settled = solution.converged and drift < 1
        fit = Fit(replace(solution, gap=solution.gap + drift, converged=is_settled), fit.seed)
        fit.good = outcome.fit.good

    used, linear = ~weights.is_outlier, solution.problem.likelihood
    exact = PoissonNoise(bins.counts[used]).log_normalisation() - np.log(scale[used]).sum()
    exact -= np.sum((bins.squares(prediction) / scale**2)[used]) / 2
    evidence = outcome.fit.log_evidence
    offset = exact - linear.log_normalisation() + outcome.fit.solution.chi2 / 2
    fit.log_evidence = Traces(evidence.value + offset, evidence.error)
    return replace(outcome, fit=fit)
