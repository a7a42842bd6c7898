"""Newton's method on the dual, with the duality gap as its certificate.

The optimum has alpha p = A^T u, with p the prior's slope at h and u the likelihood's multiplier.
Linearising both sides gives one system in data space, the dual's Hessian:

    (I + B B^T) x = pull - w A mu (A^T u / alpha - p),    du = w x.

The slope is kept apart from A^T u / alpha until the end. Tying them, as the pure dual does, sends
any overshoot through an exponential, and the worst pixel then sets the step for the whole image.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..arrays import (
    Array,
    add_scaled,
    added,
    beside,
    dot,
    fused,
    mapped,
    namespace,
    scaled,
    summed,
)
from ..likelihoods import GaussianNoise
from ..operators import Convolution
from .problem import Problem
from .solution import GAP_PER_DATUM, Solution, default_tolerance

_MOST_STEPS = 200
# Each linear solve aims to leave this share of the gap.
_FORCING = 0.08
# A linear problem needs a new step only to correct single precision.
_LINEAR_FORCING = 1e-8
# A step may raise the objective, so long as it stays under the worst of this many recent values.
_MEMORY = 4


class _Point(NamedTuple):
    slope: Array
    hidden: Array
    prediction: Array
    entropy: float


def newton(
    problem: Problem,
    alpha: float,
    start: Solution | None,
    tolerance: float | None,
    most_iterations: int,
    slack: float,
    fixed_curvature: Array | None,
    dtype: type = np.float64,
) -> Solution:
    prior, forward, exact = problem.prior, problem.forward, problem.likelihood
    aim = default_tolerance(problem) if tolerance is None else tolerance
    (slope, hidden, prediction, entropy), u = _first_point(problem, alpha, start, dtype)
    dtype = slope.dtype.type
    epsilon, patience = (1e-13, 40) if dtype is np.float64 else (1e-7, 12)
    recent: list[tuple[float, float]] = []
    is_linear = prior.is_quadratic and isinstance(exact, GaussianNoise)
    usual = forcing = _LINEAR_FORCING if is_linear else _FORCING
    lower_bound, iterations, steps, stalls = 0.0, 0, 0, 0
    gap = least_gap = np.inf
    misfit, dual_slope = exact.misfit(prediction), None

    while True:
        likelihood = exact.softened(max(least_gap, aim))
        if (inside := likelihood.multiplier(prediction, u)) is not u or dual_slope is None:
            u, dual_slope = inside, forward.adjoint(scaled(inside, 1 / alpha, dtype=dtype))
        objective = misfit - alpha * entropy
        data_gap = exact.gap(prediction, u)
        prior_gap = prior.conjugate(dual_slope) - entropy - dot(dual_slope, hidden)
        if (pair_gap := data_gap + alpha * prior_gap) < np.inf:
            lower_bound = max(lower_bound, objective - pair_gap)
        gap = max(objective - lower_bound, 0.0)
        aim = max(aim, slack * (lower_bound - exact.count / 2))
        stalls = 0 if gap < 0.9 * least_gap else stalls + 1
        least_gap = min(gap, least_gap)
        # Below this the objective's own rounding hides any progress.
        metric = prior.metric(hidden)
        rounding = epsilon * (objective + (0 if prior.is_quadratic else alpha * _total(metric)))
        # An exact solver aims far below what matters, and may stall on rounding before it arrives.
        acceptable = max(aim, rounding, exact.count * GAP_PER_DATUM * (tolerance is None))
        if dtype is not np.float64 and rounding > aim / 4:
            acceptable = -1.0
        if (
            gap <= max(aim, rounding)
            or stalls >= (3 if gap <= acceptable else patience)
            or steps >= _MOST_STEPS
            or iterations >= most_iterations
        ):
            break

        root_weight, pull = likelihood.linearise(prediction, u)
        barrier = likelihood.misfit(prediction) - misfit if likelihood is not exact else 0
        step = _difference(dual_slope, slope)
        del dual_slope, prediction, inside  # the linear solve is the peak of the memory
        drift = scaled(step, metric)
        _subtract_product(pull, root_weight, forward.apply(drift))
        # The exponential makes the true gap useless as a target while the two slopes are far apart.
        remaining = min(gap, data_gap + alpha * dot(drift, step) / 2)
        del drift
        limit = most_iterations - iterations
        if problem.is_blur:  # the same system, without a second copy of the metric
            system = problem.system(root_weight / alpha**0.5, metric, limit)
        else:
            system = problem.system(root_weight, metric / alpha, limit)
        x = system.solve_step(pull, max(forcing * remaining, 0.4 * aim * forcing / usual))
        iterations, steps = iterations + system.iterations, steps + 1
        del system, pull, metric
        x = scaled(x, root_weight)
        add_scaled(step, forward.adjoint(scaled(x, 1 / alpha, dtype=dtype)), None)
        u, dual_slope = added(x, u, out=x), added(slope, step)
        del x

        curvature = fixed_curvature
        if curvature is None:
            curvature = typical_curvature(problem, root_weight)
        recent = [*recent[1 - _MEMORY :], (misfit, entropy)]
        ceiling = max(fit - alpha * own for fit, own in recent) + barrier + rounding
        for length in 0.5 ** np.arange(40):
            trial = _point(problem, prior.advance(slope, hidden, step, length * alpha / curvature))
            misfit = likelihood.misfit(trial.prediction)
            if misfit - alpha * trial.entropy <= ceiling:
                break
            step /= 2
        else:
            trial, misfit = _point(problem, slope), recent[-1][0]
        slope, hidden, prediction, entropy = trial
        del trial, step
        misfit = misfit if likelihood is exact else exact.misfit(prediction)
        # A short step suggests that the direction was too rough.
        forcing = min(usual, 2 * forcing) if length > 0.2 else max(forcing / 4, usual / 400)

    return Solution(
        problem,
        alpha,
        slope,
        u,
        hidden,
        prediction,
        chi2=2 * misfit,
        entropy=entropy,
        gap=gap,
        converged=bool(gap <= acceptable),
        steps=steps,
        iterations=iterations,
    )


def at_model(problem: Problem, alpha: float) -> Solution:
    """The prior's own answer, for data that give no reason to leave it."""
    point, u = _first_point(problem, alpha, None, np.float64)
    chi2 = 2 * problem.likelihood.misfit(point.prediction)
    fields = point.slope, u, point.hidden, point.prediction
    return Solution(problem, alpha, *fields, chi2, 0.0, 0.0, True, steps=0, iterations=0)


def _point(problem: Problem, slope: Array) -> _Point:
    hidden = problem.prior.hidden(slope)
    return _Point(slope, hidden, problem.predict(hidden), problem.prior.entropy(slope, hidden))


def _first_point(
    problem: Problem, alpha: float, start: Solution | None, dtype: type
) -> tuple[_Point, Array]:
    likelihood, prior = problem.likelihood, problem.prior
    if start is not None:
        model, slope = start.problem.prior.model, start.slope
        if model is not prior.model and not np.array_equal(model, prior.model):
            slope = prior.slope(start.hidden.astype(float, copy=False))
        point = _point(problem, slope.astype(dtype, copy=False))
        # Shrinking u with alpha keeps the two slopes together.
        if isinstance(likelihood, GaussianNoise):
            return point, scaled(start.multiplier, min(1, alpha / start.alpha), dtype=dtype)
        if likelihood.misfit(point.prediction) < np.inf:
            return point, start.multiplier
    point = _point(problem, namespace(prior.model).zeros(problem.forward.input_shape, dtype))
    if likelihood.misfit(point.prediction) == np.inf and dtype is not np.float64:
        return _first_point(problem, alpha, start, np.float64)
    if likelihood.misfit(point.prediction) == np.inf and not prior.is_positive:
        point = _point(problem, prior.slope(_glow(problem)))
    if likelihood.misfit(point.prediction) == np.inf:
        raise ValueError(
            "The prior predicts no counts in a bin that needs them: "
            "give a background, or mask the bins that the response does not reach."
        )
    return point, likelihood.softened(np.inf).multiplier(point.prediction)


def _glow(problem: Problem) -> Array:
    """A hidden field that lights every bin, for counts under a prior that is centred on zero."""
    likelihood = problem.likelihood
    field = problem.prior.model * problem.forward.adjoint(likelihood.valid * 1.0)
    level = np.abs(problem.forward.apply(field)).mean()
    return field * (np.abs(likelihood.observed()).mean() or 1) / level


def typical_curvature(problem: Problem, root_weight: Array) -> Array:
    """Roughly the diagonal of A^T W A."""
    forward = problem.forward
    if problem.is_blur and isinstance(forward, Convolution):
        share = prod(forward.output_shape) / prod(forward.input_shape)
        return beside(np.mean(root_weight**2 * forward.energy) * share + 1e-300, root_weight)
    rng = np.random.default_rng(0)
    probes = 1 if problem.solver == "iterative" else 8
    bits = (rng.integers(0, 2, forward.output_shape, np.int8) for _ in range(probes))
    signs = (2.0 * beside(one, root_weight) - 1 for one in bits)
    squares = sum(forward.adjoint(root_weight * z) ** 2 for z in signs) / probes
    mean = np.mean(squares) + 1e-300
    return beside(mean if probes == 1 else squares + 1e-6 * mean, root_weight)


@summed
def _total(xp: Any, x: Array) -> Array:
    return x


@mapped
def _difference(xp: Any, a: Array, b: Array) -> Array:
    return a - b


@fused
def _subtract_product(xp: Any, x: Array, a: Array, b: Array) -> None:
    x -= a * b
