"""Inference for any response, likelihood and prior."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import inference
from ..likelihoods import Likelihood, PoissonNoise
from ..priors import Prior
from ..solvers import MAX_ITERATIONS, Problem, Solver
from ..tasks.layout import Layout
from .assemble import assemble
from .posterior import Posterior


def infer(
    response: Any,
    likelihood: Likelihood,
    prior: Prior,
    alpha: float | str = "auto",
    *,
    solver: Solver = "auto",
    max_iterations: int = MAX_ITERATIONS,
    seed: int = 0,
) -> Posterior:
    """The posterior of s, given data = response s + noise.

    Parameters
    ----------
    response
        An Operator, an array, a sparse matrix, or a SciPy or PyLops linear operator.
    likelihood
        GaussianNoise or PoissonNoise.
    prior
        GaussianPrior, Entropy or SignedEntropy.
    alpha
        The prior's weight: a number, or the rule "classic", "historic" or "risk". "auto" takes a
        Gaussian prior at its word (alpha = 1), and means "risk" for an entropy.
    solver
        "modes", "dense" or "iterative"; by default the first that the structure allows.
    max_iterations
        Conjugate-gradient iterations after which a fit is given up as not converged.
    seed
        For the random probes and samples.
    """
    if not isinstance(likelihood, Likelihood) or not isinstance(prior, Prior):
        raise ValueError("infer takes a response, a likelihood and a prior, in that order.")
    problem = Problem(response, likelihood, prior, solver, max_iterations)
    outcome = inference.infer(problem, alpha, seed)
    noise = "poisson" if isinstance(likelihood, PoissonNoise) else "gaussian"
    choices = {"noise": noise, "prior": prior.name, "solver": problem.solver}
    shape = np.empty(problem.basis.output_shape[problem.is_complex :])[problem.frame].shape
    missing = ~likelihood.valid
    outcomes = [replace(outcome, choices=choices)]
    return assemble(outcomes, Layout(shape), likelihood.data, missing, np.zeros_like(missing))
