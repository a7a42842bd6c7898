"""The optimum at one alpha, and the linear algebra round it."""

from .newton import Solution, at_model, default_tolerance, solve
from .problem import MAX_ITERATIONS, Problem, Solver
from .splitting import Splitting
from .system import System, Traces

__all__ = [
    "MAX_ITERATIONS",
    "Problem",
    "Solution",
    "Solver",
    "Splitting",
    "System",
    "Traces",
    "at_model",
    "default_tolerance",
    "solve",
]
