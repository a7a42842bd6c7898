"""Gauss and Newton's method: a non-linear response, solved as a run of linear problems.

Each keeps the prior exact, so a positive field stays so. The step to its optimum is shortened until
the true objective falls.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Array
from ..likelihoods import GaussianNoise, Likelihood
from ..operators import Identity, Parts
from ..operators.nonlinear import NonlinearResponse, derivative_of, value_of
from ..priors import Prior
from .dispatch import solve
from .newton import at_model
from .problem import MAX_ITERATIONS, Problem, Solver
from .solution import Solution, default_tolerance

_MOST_STEPS, _MOST_HALVINGS = 100, 20
# The share of the promised fall that a step must deliver.
_SUFFICIENT = 0.1
# In nats: a fit that can go no further is still good if it is promised no more than this.
_ACCEPTABLE = 0.1


@dataclass(frozen=True)
class NonlinearProblem:
    response: NonlinearResponse
    likelihood: Likelihood
    prior: Prior
    solver: Solver = "auto"
    max_iterations: int = MAX_ITERATIONS
    #: A factor on Gaussian errors.
    noise_scale: float = 1.0

    def model_signal(self) -> Array:
        shape = tuple(self.response.input_shape)
        plain = Problem(Identity(shape), GaussianNoise(np.zeros(shape), 1), self.prior, "iterative")
        _require_real(plain)
        return plain.signal(at_model(plain, 1.0).hidden)

    def linearised(self, signal: Array) -> Problem:
        """The linear problem whose prediction and slope are the true ones at `signal`."""
        value = value_of(self.response, signal)
        if not np.isfinite(value).all():
            raise ValueError(
                "The response's value is not finite at the prior's model, where the fit starts: "
                "give the prior another model or offset."
            )
        derivative = derivative_of(self.response, signal)
        problem = Problem(derivative, self.likelihood, self.prior, self.solver, self.max_iterations)
        _require_real(problem)
        problem.base = problem.base + self._standard(problem, value - derivative.apply(signal))
        problem.likelihood = problem.likelihood.confined()
        if self.noise_scale != 1:
            assert isinstance(problem.likelihood, GaussianNoise)
            problem.likelihood = problem.likelihood.scaled(self.noise_scale)
        return problem

    def misfit(self, linear: Problem, hidden: Array) -> float:
        """Half of the true chi², for a hidden field of one of the linearised problems."""
        with np.errstate(all="ignore"):  # a trial step may leave the response's domain
            value = value_of(self.response, linear.signal(hidden))
        if not np.isfinite(value).all():
            return np.inf
        return linear.likelihood.misfit(self._standard(linear, value))

    def _standard(self, linear: Problem, values: Array) -> Array:
        """As solvers see the data: real and independent."""
        whiten, _ = self.likelihood.standardise(Identity(linear.data_shape))
        white = whiten.apply(values.reshape(linear.data_shape))
        return Parts.split(white) if linear.has_complex_data else white.real


def solve_nonlinear(
    problem: NonlinearProblem,
    alpha: float,
    start: Array | None = None,
    tolerance: float | None = None,
) -> Solution:
    """The optimum nearest the hidden field `start`, or the model, on the problem linearised there.

    Its gap is that of the linear problem, so it says nothing of other optima.
    """
    linear = problem.linearised(problem.model_signal())
    point, prior = at_model(linear, alpha), linear.prior
    aim = max(default_tolerance(linear), 1e-7) if tolerance is None else tolerance
    if start is not None:
        linear = problem.linearised(linear.signal(start))
        point = _moved(point, linear, start)
    iterations, gap = 0, np.inf
    for steps in range(1, _MOST_STEPS + 1):  # noqa: B007
        target = solve(linear, alpha, point, aim / 2)
        iterations += target.iterations
        promised = max(_objective(point) - _objective(target), 0)
        gap = promised + target.gap
        if promised <= aim / 2 or iterations >= problem.max_iterations:
            break
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            hidden = (1 - length) * point.hidden + length * target.hidden
            entropy = prior.entropy(prior.slope(hidden), hidden)
            reached = problem.misfit(linear, hidden) - alpha * entropy
            if reached <= _objective(point) - _SUFFICIENT * length * promised:
                break
        else:
            break
        linear = problem.linearised(linear.signal(hidden))
        point = _moved(target, linear, hidden)
    converged = bool(gap <= max(aim, _ACCEPTABLE))
    return replace(point, gap=gap, converged=converged, steps=steps, iterations=iterations)


def _moved(solution: Solution, linear: Problem, hidden: Array) -> Solution:
    slope, prediction = linear.prior.slope(hidden), linear.predict(hidden)
    return replace(
        solution,
        problem=linear,
        slope=slope,
        hidden=hidden,
        prediction=prediction,
        chi2=2 * linear.likelihood.misfit(prediction),
        entropy=linear.prior.entropy(slope, hidden),
    )


def _objective(solution: Solution) -> float:
    return solution.chi2 / 2 - solution.alpha * solution.entropy


def _require_real(problem: Problem) -> None:
    if problem.is_complex:
        raise ValueError(
            "A non-linear response needs a real signal, and a complex linearisation if its data "
            "are complex."
        )
