"""The quickest way to the optimum that a problem's structure allows."""

from dataclasses import replace

import numpy as np

from ..arrays import add_scaled, dot, multiply_by, scaled
from ..likelihoods import GaussianNoise
from ..operators import Convolution
from .filling import Filling
from .newton import newton, typical_curvature
from .problem import Problem
from .separable import solve_separately
from .solution import Solution, default_tolerance


def solve(
    problem: Problem,
    alpha: float,
    start: Solution | None = None,
    tolerance: float | None = None,
    effort: int | None = None,
    *,
    slack: float = 0.0,
) -> Solution:
    """Minimise chi²/2 - alpha S until the gap is under `tolerance` nats, or `effort` runs out.

    A fit that is sure to be poor may stop at a gap of `slack` times its excess over n / 2.
    """
    noise = problem.likelihood
    is_separable = problem.solver == "modes" and not problem.prior.is_positive
    if is_separable and isinstance(noise, GaussianNoise):
        return _solve_by_modes(problem, noise, alpha)
    if problem.is_fillable:
        start = _solve_by_filling(problem, alpha, tolerance or default_tolerance(problem))
        if start.converged:
            return start
    curvature = None  # for counts it changes with each step
    if isinstance(noise, GaussianNoise):
        curvature = typical_curvature(problem, noise.root_weight(problem.base))
    effort = effort or problem.max_iterations
    if problem.is_coarse and (tolerance or np.inf) >= default_tolerance(problem):
        rough = newton(problem, alpha, start, tolerance, effort, slack, curvature, np.float32)
        if rough.converged or rough.iterations >= effort:
            return rough
        fine = newton(problem, alpha, rough, tolerance, effort - rough.iterations, slack, curvature)
        steps, iterations = rough.steps + fine.steps, rough.iterations + fine.iterations
        return replace(fine, steps=steps, iterations=iterations)
    small = problem.implicit()
    if small is None:
        return newton(problem, alpha, start, tolerance, effort, slack, curvature)
    start = start and replace(start, multiplier=np.zeros(small.forward.output_shape))
    found = newton(small, alpha, start, tolerance, effort, slack, curvature)
    prediction = problem.predict(found.hidden)
    residuals = noise.residuals(prediction)
    u, chi2 = noise.root_weight(prediction) * residuals, dot(residuals, residuals)
    return replace(found, problem=problem, multiplier=u, prediction=prediction, chi2=chi2)


def _solve_by_modes(problem: Problem, likelihood: GaussianNoise, alpha: float) -> Solution:
    root_weight = likelihood.root_weight(problem.base)
    weight = root_weight**2
    normal = problem.forward.normal_diagonal(weight)
    assert normal is not None
    misses = likelihood.data - problem.base
    misses *= weight
    pulled = problem.forward.adjoint(misses)
    slope, hidden, entropy = solve_separately(problem.prior, alpha, normal, pulled)
    prediction = problem.predict(hidden)
    u = np.subtract(likelihood.data, prediction, out=misses)
    u *= root_weight
    chi2 = dot(u, u)
    u *= root_weight
    return Solution(problem, alpha, slope, u, hidden, prediction, chi2, entropy, 0.0, True, 1, 0)


def _solve_by_filling(problem: Problem, alpha: float, tolerance: float) -> Solution:
    blur, noise, model = problem.forward, problem.likelihood, float(problem.prior.model)
    assert isinstance(blur, Convolution)
    root_weight = noise.root_weight(problem.base)
    unit = float(root_weight.max())
    filling = Filling(blur, unit**2 * model / alpha, noise.valid)
    x, gap, passes = filling.solve(white := noise.residuals(problem.base), tolerance)
    slope = filling.hidden(x)
    multiply_by(slope, unit / alpha)
    u, hidden = scaled(x[blur.inside], root_weight), scaled(slope, model)
    # The holes' own predictions are not among the filled data that are kept.
    if root_weight.ndim:
        prediction = problem.predict(hidden)
    else:
        prediction = scaled(x[blur.inside], -1 / unit, out=white)
        add_scaled(prediction, noise.data, None)
    fields = slope, u, hidden, prediction
    chi2, entropy = dot(u, u) / unit**2, -dot(slope, hidden) / 2
    return Solution(problem, alpha, *fields, chi2, entropy, gap, gap <= tolerance, 1, passes)
