"""The public functions, and the result that they return."""

from .assemble import ConvergenceWarning
from .deconvolve import deconvolve
from .infer import infer
from .posterior import Posterior
from .storage import load

__all__ = ["ConvergenceWarning", "Posterior", "deconvolve", "infer", "load"]
