"""Rules for alpha behind a non-linear response: each is applied to the latest linearisation."""

from dataclasses import replace
from math import log

from ..solvers.nonlinear import NonlinearProblem, solve_nonlinear
from .fit import Fit
from .infer import check_alpha, infer
from .outcome import Outcome

_MOST_ROUNDS = 12
# In the logarithms of alpha and of the noise's scale.
_SETTLED = 0.03


def infer_nonlinear(problem: NonlinearProblem, alpha: float | str, seed: int = 0) -> Outcome:
    check_alpha(alpha)
    signal, hidden = problem.model_signal(), None
    outcome: Outcome | None = None
    for _ in range(_MOST_ROUNDS):
        last, outcome = outcome, infer(problem.linearised(signal), alpha, seed)
        if last is None and not outcome.detected:
            return outcome
        scaled = replace(problem, noise_scale=outcome.noise_scale)
        solution = solve_nonlinear(scaled, outcome.fit.solution.alpha, hidden)
        outcome = replace(outcome, fit=Fit(solution, seed), detected=True)
        signal, hidden = outcome.signal, solution.hidden
        is_given = outcome.rule == "fixed" and not problem.likelihood.fit_scale
        if is_given or (last and _change(last, outcome) < _SETTLED):
            return outcome
    assert outcome is not None
    note = "Alpha or the noise's scale was still changing from one linearisation to the next."
    return replace(outcome, notes=(*outcome.notes, note))


def _change(a: Outcome, b: Outcome) -> float:
    ratios = a.fit.solution.alpha / b.fit.solution.alpha, a.noise_scale / b.noise_scale
    return max(abs(log(ratio)) for ratio in ratios)
