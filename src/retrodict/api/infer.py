"""Inference for any response and likelihood, under a given prior or by one of the methods."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from .. import inference
from ..likelihoods import GaussianNoise, Likelihood, PoissonNoise
from ..methods import METHODS, Options, check_options
from ..operators import Operator, Parts, Reshape, as_operator
from ..priors import GaussianPrior, Prior
from ..solvers import MAX_ITERATIONS, Problem, Solver
from ..tasks.layout import Layout
from .assemble import assemble
from .posterior import Posterior


def infer(
    response: Any,
    likelihood: Likelihood,
    prior: Prior | None = None,
    alpha: float | str = "auto",
    *,
    method: str | None = None,
    shape: Sequence[int] | None = None,
    solver: Solver = "auto",
    max_iterations: int = MAX_ITERATIONS,
    seed: int = 0,
    **settings: Any,
) -> Posterior:
    """The posterior of s, given data = response s + noise.

    Parameters
    ----------
    response
        An Operator, an array, a sparse matrix, or a SciPy or PyLops linear operator.
    likelihood
        GaussianNoise or PoissonNoise.
    prior
        GaussianPrior, Entropy or SignedEntropy. Without one, `method` learns a prior from the data.
    alpha
        The prior's weight: a number, or the rule "classic", "historic" or "risk". "auto" takes a
        Gaussian prior at its word (alpha = 1), and means "risk" for an entropy.
    method
        Any of `deconvolve`'s, by default "auto". The signal must be real, on a grid of one to
        three axes.
    shape
        The signal's, if the response takes it as a vector.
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
    response = _shaped(as_operator(response), shape)
    if prior is None:
        if solver != "auto":
            raise ValueError("A method chooses its own solver: give a prior to choose one.")
        options = Options(alpha, max_iterations=max_iterations, seed=seed, **settings)
        outcome = _by_method(response, likelihood, method or "auto", options)
    elif method or settings:
        raise ValueError("Give either a prior, or a method and its settings, not both.")
    else:
        problem = Problem(response, likelihood, prior, solver, max_iterations)
        choices = {"prior": prior.name, "solver": problem.solver}
        outcome = replace(inference.infer(problem, alpha, seed), choices=choices)

    noise = "poisson" if isinstance(likelihood, PoissonNoise) else "gaussian"
    outcome = replace(outcome, choices={"noise": noise, **outcome.choices})
    problem, missing = outcome.fit.problem, ~likelihood.valid
    layout = Layout(np.empty(problem.basis.output_shape[problem.is_complex :])[problem.frame].shape)
    post = assemble([outcome], layout, likelihood.data, missing, np.zeros_like(missing))
    if prior is None and np.iscomplexobj(likelihood.data):  # the method saw their two parts
        post = replace(post, residuals=Parts.join(post.residuals))
    return post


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
    real, scale, notes = plain.likelihood, 1.0, tuple[str, ...]()
    if isinstance(real, GaussianNoise):
        if real.fit_scale is not False:
            white = inference.infer(Problem(plain.forward, real, GaussianPrior()), "risk")
            scale, notes = white.noise_scale, white.notes
        real = real.scaled(scale)
    else:
        real = likelihood
    outcome = METHODS[method](plain.forward, real, options)
    return replace(outcome, noise_scale=scale, notes=(*notes, *outcome.notes))
