"""The optimum at one alpha, and the linear algebra round it."""

from .dispatch import solve
from .newton import at_model
from .problem import MAX_ITERATIONS, Problem, Solver
from .solution import Solution, default_tolerance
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
