"""From a problem and a rule for alpha to an outcome, fitting the errors' scale if need be."""

from dataclasses import replace
from math import exp, log, sqrt

import numpy as np

from ..arrays import Array, dot, generator
from ..likelihoods import GaussianNoise, PoissonNoise
from ..solvers import Problem, Solution, at_model, solve
from .detection import MARGIN, source_log_odds
from .fit import Fit
from .outcome import AlphaPath, Outcome
from .search import Criterion, Score, Stop, Walk

RULES = ("classic", "historic", "risk")
#: Errors that are right to this factor are kept, however many data could refute them.
SCALE_TOLERANCE = 1.1


def check_alpha(alpha: float | str) -> None:
    if alpha not in ("auto", *RULES) and (isinstance(alpha, str) or not 0 < alpha < np.inf):
        raise ValueError(
            f"Alpha must be a positive number or one of auto, {', '.join(RULES)}; not {alpha!r}."
        )


def infer(
    problem: Problem, alpha: float | str, seed: int = 0, guess: float | None = None
) -> Outcome:
    """`guess` is an alpha near the answer, from which a rule's search may start."""
    check_alpha(alpha)
    if alpha == "auto":
        alpha = 1.0 if problem.prior.is_quadratic else "risk"
    name = "wiener" if problem.prior.is_quadratic else "mem"
    fit_scale = problem.likelihood.fit_scale
    if not fit_scale:
        outcome = _with_errors_as_given(problem, alpha, name, seed, guess)
        if fit_scale is False or not isinstance(alpha, str):
            return outcome
        # The historic rule forces chi² = n whatever the errors, so it cannot test them.
        judge = outcome.fit
        if outcome.rule == "historic":
            judge = _with_errors_as_given(problem, "risk", name, seed, guess).fit
        if not refutes(judge.solution.chi2, judge.freedom, problem.likelihood.count):
            return outcome

    assert isinstance(problem.likelihood, GaussianNoise)
    scale, guess = _fitted_scale(problem, alpha, seed)
    rescaled = problem.with_likelihood(problem.likelihood.scaled(scale))
    outcome = _with_errors_as_given(rescaled, alpha, name, seed, guess)
    notes = () if fit_scale else (scale_note(scale),)
    return replace(outcome, noise_scale=scale, notes=notes + outcome.notes)


def scale_note(scale: float) -> str:
    return f"The data refute the given errors, which were multiplied by {scale:.3g}."


def _with_errors_as_given(
    problem: Problem, alpha: float | str, name: str, seed: int, guess: float | None
) -> Outcome:
    if not isinstance(alpha, str):
        return Outcome(Fit(solve(problem, float(alpha)), seed), name, "fixed")
    top = stiffest(problem)
    stop, path = _follow(problem, alpha, seed, top, guess, free_scale=False)
    rule, notes = alpha, []
    if stop is None:
        rule = "risk"
        notes.append(f"The {alpha} rule has no root for these data, so risk set alpha.")
        stop, path = _follow(problem, rule, seed, top, guess, free_scale=False)
        assert stop is not None
    fit = Fit(stop.solution, seed)
    if guess is None and not _is_detected(fit, top):
        silent = Fit(at_model(problem, stop.solution.alpha), seed)
        return Outcome(silent, name, rule, path, detected=False)
    return Outcome(fit, name, rule, path, notes=tuple(notes))


def _follow(
    problem: Problem, rule: str, seed: int, top: float, guess: float | None, *, free_scale: bool
) -> tuple[Stop | None, AlphaPath]:
    start = at_model(problem, exp(top))
    walk = Walk(problem, _criterion(rule, free_scale), seed, start=start, relative=free_scale)
    stop: Stop | None
    if rule != "risk":
        stop = walk.root(top if guess is None else log(guess), top)
    elif guess is None:
        stop = walk.descend_to_minimum(top)
    else:
        stop = walk.polish(walk.step_to_minimum(log(guess), -np.inf, top), top)
    return stop, walk.path()


def _criterion(rule: str, free_scale: bool) -> Criterion:
    def criterion(fit: Fit) -> Score:
        solution, good, count = fit.solution, fit.good.value, fit.problem.likelihood.count
        variance = _noise_variance(fit) if free_scale else 1
        if rule == "risk":
            if free_scale:
                return Score(variance / fit.freedom, good)
            return Score(solution.chi2 + 2 * good, good, indifference=fit.good.error / 10)
        if rule == "classic":
            return Score(-2 * solution.alpha * solution.entropy / variance - good, good)
        return Score(solution.chi2 - count, good)

    return criterion


def _fitted_scale(problem: Problem, alpha: float | str, seed: int) -> tuple[float, float | None]:
    """The factor on the errors; and the alpha that goes with it, if there is plainly a signal.

    A fit at the weight a to errors of scale 1 is the fit at alpha = a / scale² to the true ones.
    """
    top = stiffest(problem)
    stop = None
    if not isinstance(alpha, str):
        wanted = alpha

        def mismatch(fit: Fit) -> Score:
            return Score(log(fit.solution.alpha / wanted / _noise_variance(fit)), fit.good.value)

        start = at_model(problem, exp(top))
        first = log(wanted * _noise_variance(Fit(start, seed)))
        walk = Walk(problem, mismatch, seed, start=start, relative=True)
        stop = walk.root(first, first + 10)
    elif alpha == "classic":
        stop, _ = _follow(problem, alpha, seed, top, None, free_scale=True)
    if stop is None:
        stop, _ = _follow(problem, "risk", seed, top, None, free_scale=True)
        assert stop is not None
    variance = _noise_variance(Fit(stop.solution, seed))
    is_clear = _is_clear(stop.solution, stop.good, variance)
    return sqrt(variance), stop.solution.alpha / variance if is_clear else None


def _noise_variance(fit: Fit) -> float:
    likelihood = fit.problem.likelihood
    # A perfect fit still leaves rounding.
    rounding = 1e-20 * (2 * likelihood.misfit(0 * fit.solution.prediction) or 1)
    return max(fit.solution.chi2, rounding) / fit.freedom


def refutes(chi2: float, freedom: float, count: float) -> bool:
    """Whether chi² is too far from its degrees of freedom for `count` data's errors to stand."""
    is_large = not SCALE_TOLERANCE**-2 <= chi2 / freedom <= SCALE_TOLERANCE**2
    return is_large and abs(chi2 - freedom) > 3 * sqrt(2 * count)


def overdispersion(likelihood: PoissonNoise, prediction: Array) -> float:
    """How much more widely than Poisson's the counts scatter about a fit; 1 unless that is plain.

    Pearson's chi², unlike the deviance, has the same mean however few the counts are.
    """
    is_lit = likelihood.deviation(prediction) * likelihood.exposure > 1
    chi2, count = float(np.sum(likelihood.residuals(prediction)[is_lit] ** 2)), int(is_lit.sum())
    return sqrt(chi2 / count) if chi2 > count > 20 and refutes(chi2, count, 1.5 * count) else 1.0


def stiffest(problem: Problem) -> float:
    """ln of an alpha so large that the fit has barely left the model."""
    model = at_model(problem, 1.0)
    system = Fit(model, 0).system
    probe = next(system.probes(0))
    pulled = system.to_hidden(probe)
    trace = dot(pulled, system.variance * pulled)  # G, at large alpha, is this over alpha
    top = 10 * trace
    if not problem.prior.is_quadratic:
        likelihood = problem.likelihood
        root_weight, pull = likelihood.linearise(model.prediction, model.multiplier)
        slope = problem.forward.adjoint(model.multiplier + root_weight * pull)
        top = max(top, float(abs(slope).max()))
    return log(top or 1.0)


def _is_clear(solution: Solution, good: float, variance: float = 1) -> bool:
    """Whether chi² fell by more than noise could give. Laplace's evidence may not show it, being
    too low where alpha m < 1."""
    fall = (at_model(solution.problem, solution.alpha).chi2 - solution.chi2) / variance
    return fall > 2 * good + 8 * sqrt(good + 2)


def _is_detected(fit: Fit, top: float) -> bool:
    """Whether this prior, or one lone element, has more evidence than the model."""
    if _is_clear(fit.solution, fit.good.value):
        return True
    model = at_model(fit.problem, exp(top))
    own = fit.problem.likelihood.log_normalisation() - model.chi2 / 2
    return fit.log_evidence.value > own + MARGIN or _lone_element_odds(model) > MARGIN


def _lone_element_odds(model: Solution) -> float:
    likelihood, forward = model.problem.likelihood, model.problem.forward
    root_weight = np.sqrt(likelihood.expected_weight(model.prediction))
    score = forward.adjoint(root_weight * likelihood.residuals(model.prediction))
    rng, draws = generator(0, score), 200
    noises = (root_weight * rng.standard_normal(root_weight.shape) for _ in range(draws))
    scatter = np.sqrt(sum(forward.adjoint(noise) ** 2 for noise in noises) / draws)
    seen = scatter > 1e-6 * scatter.max()
    return source_log_odds(score[seen] / scatter[seen])
