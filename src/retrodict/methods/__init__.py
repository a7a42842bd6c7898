"""Recipes that lead from a response and a likelihood to an outcome."""

from collections.abc import Callable

from ..inference import Outcome
from ..likelihoods import Likelihood
from ..operators import Convolution
from .mem import mem
from .options import Options
from .wiener import wiener

METHODS: dict[str, Callable[[Convolution, Likelihood, Options], Outcome]] = {
    "mem": mem,
    "wiener": wiener,
}

__all__ = ["METHODS", "Options"]
