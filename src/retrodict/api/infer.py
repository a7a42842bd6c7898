"""Inference for any response and likelihood, under a given prior or by one of the methods."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from .. import inference, memory
from ..arrays.units import in_unit, unit_of, unit_product
from ..inference.nonlinear import infer_nonlinear
from ..likelihoods import GaussianNoise, Likelihood, PoissonNoise
from ..methods import METHODS, Options, check_options
from ..methods.matrix import by_continuum
from ..operators import NonlinearResponse, Operator, Parts, Reshape, as_operator
from ..priors import GaussianPrior, Prior
from ..solvers import MAX_ITERATIONS, Problem, Solver
from ..solvers.nonlinear import NonlinearProblem
from ..solvers.problem import is_small
from ..tasks.layout import Layout
from ..tasks.noise.leverage import gross_outliers
from .assemble import assemble
from .posterior import Posterior
from .result import in_unit_of
from .settings import recorded

# In bytes: a datum; an unknown, under a prior or a method; an entry of a matrix that is factored.
_A_DATUM, _AN_UNKNOWN, _A_METHODS_UNKNOWN, _AN_ENTRY = 300, 360, 1100, 75
_A_COVARIANCE = 50


@recorded
def infer(
    response: Any,
    likelihood: Likelihood,
    prior: Prior | None = None,
    alpha: float | str = "auto",
    *,
    method: str | None = None,
    shape: Sequence[int] | None = None,
    outliers: bool | None = None,
    solver: Solver = "auto",
    max_iterations: int = MAX_ITERATIONS,
    seed: int = 0,
    **settings: Any,
) -> Posterior:
    """The posterior of s, given data = response s + noise.

    Parameters
    ----------
    response
        An Operator, an array, a sparse matrix, or a SciPy or PyLops linear operator; or a
        NonlinearResponse, which needs a prior.
    likelihood
        GaussianNoise or PoissonNoise.
    prior
        GaussianPrior, Entropy or SignedEntropy. Without one, `method` learns a prior from the data.
    alpha
        The prior's weight: a number, or the rule "classic", "historic" or "risk". "auto" takes a
        Gaussian prior at its word (alpha = 1), and means "risk" for an entropy.
    method
        Any of `deconvolve`'s, by default "auto". The signal must be real, on a grid of one to
        three axes. On one axis, behind a badly conditioned matrix, "auto" and "mem" give a
        continuum: maximum entropy, averaged by evidence over its kernel, alpha and model.
    shape
        The signal's, if the response takes it as a vector.
    outliers
        Whether to leave out real data that miss every possible fit by 20 errors. The response must
        be small enough for the dense solver, and have more data than it has modes. By default they
        are sought behind a matrix, unless a prior is given.
    solver
        For a given prior: "modes", "dense" or "iterative"; by default the first that the structure
        allows.
    max_iterations
        Conjugate-gradient iterations after which a fit is given up as not converged.
    seed
        For the random probes and samples.
    settings
        The method's own, as in `deconvolve`: `width`, `positive`, `spectrum` or `kernel`.
    """
    if not isinstance(likelihood, Likelihood) or not isinstance(prior, Prior | None):
        raise ValueError("infer takes a response, a likelihood and a prior, in that order.")
    if unknown := settings.keys() - {"width", "positive", "spectrum", "kernel"}:
        raise ValueError(f"infer has no option {min(unknown)!r}.")
    unit = unit_product((likelihood.unit, 1), (unit_of(response), -1))
    response = in_unit(response, unit_of(response), "response")
    if not isinstance(response, NonlinearResponse):
        if isinstance(response, np.ndarray):
            memory.require(9 * response.size, f"a copy of a matrix of {response.size} entries")
        response = _shaped(as_operator(response), shape)
    elif prior is None or shape is not None or outliers:
        raise ValueError("A non-linear response needs a prior, and takes no shape or outliers.")
    _require_memory(response, likelihood, prior, solver)
    data, missing = likelihood.data, ~likelihood.valid
    if outliers is None:
        outliers = prior is None and getattr(response, "is_stored", False)
    gross = gross_outliers(response, likelihood) if outliers else np.zeros_like(missing)
    if gross.any():
        likelihood = likelihood.without(gross)
    if prior is None:
        if solver != "auto":
            raise ValueError("A method chooses its own solver: give a prior to choose one.")
        options = Options(alpha, max_iterations=max_iterations, seed=seed, **settings)
        outcome = _by_method(response, likelihood, method or "auto", options)
    elif method or settings:
        raise ValueError("Give either a prior, or a method and its settings, not both.")
    else:
        stated = response, likelihood, prior, solver, max_iterations
        if isinstance(response, NonlinearResponse):
            outcome = infer_nonlinear(NonlinearProblem(*stated), alpha, seed)
        else:
            outcome = inference.infer(Problem(*stated), alpha, seed)
        choices = {"prior": prior.name, "solver": outcome.fit.problem.solver}
        outcome = replace(outcome, choices=choices)

    noise = "poisson" if isinstance(likelihood, PoissonNoise) else "gaussian"
    outcome = replace(outcome, choices={"noise": noise, **outcome.choices})
    problem = outcome.fit.problem
    layout = Layout(np.empty(problem.basis.output_shape[problem.is_complex :])[problem.frame].shape)
    post = assemble([outcome], layout, data, missing, gross)
    if prior is None and np.iscomplexobj(likelihood.data):  # the method saw their two parts
        post = replace(post, residuals=Parts.join(post.residuals))
    return in_unit_of(post, unit)


def _require_memory(
    response: Operator | NonlinearResponse, likelihood: Likelihood, prior: Prior | None, solver: str
) -> None:
    basis = getattr(prior, "basis", None)
    data, unknowns = likelihood.data.size, prod((basis or response).input_shape)
    needed = _A_DATUM * data + (_A_METHODS_UNKNOWN if prior is None else _AN_UNKNOWN) * unknowns
    is_factored = solver == "auto" and isinstance(response, Operator) and is_small(response)
    if is_factored or solver == "dense":
        needed += _AN_ENTRY * data * unknowns
    if getattr(likelihood, "covariance", None) is not None:
        needed += _A_COVARIANCE * data**2
    memory.require(needed, f"solving for {unknowns} unknowns from {data} data")


def _shaped(response: Operator, shape: Sequence[int] | None) -> Operator:
    if shape is None:
        return response
    if prod(shape) != prod(response.input_shape):
        raise ValueError(
            f"The response takes {prod(response.input_shape)} elements, not shape {tuple(shape)}."
        )
    return response @ Reshape(tuple(shape), response.input_shape)


def _by_method(
    response: Operator, likelihood: Likelihood, method: str, options: Options
) -> inference.Outcome:
    check_options(method, options)
    # This makes the data real and independent, as methods expect.
    plain = Problem(response, likelihood, GaussianPrior(), "iterative")
    if plain.is_complex:
        raise ValueError("A method needs a real signal: give a SignedEntropy prior instead.")
    real = plain.likelihood if isinstance(likelihood, GaussianNoise) else likelihood
    if outcome := by_continuum(plain.forward, real, method, options):
        return outcome
    scale, notes = 1.0, tuple[str, ...]()
    if isinstance(real, GaussianNoise):
        if real.fit_scale is not False:
            white = inference.infer(Problem(plain.forward, real, GaussianPrior()), "risk")
            scale, notes = white.noise_scale, white.notes
        real = real.scaled(scale)
    outcome = METHODS[method](plain.forward, real, options)
    return replace(outcome, noise_scale=scale, notes=(*notes, *outcome.notes))
