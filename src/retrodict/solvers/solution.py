"""An optimum, and how near to it is near enough."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .problem import Problem

#: The default gap at which large problems stop, in nats a datum.
GAP_PER_DATUM = 1 / 20_000


@dataclass(frozen=True)
class Solution:
    problem: Problem
    alpha: float
    slope: Array
    multiplier: Array
    hidden: Array
    prediction: Array
    chi2: float
    entropy: float
    #: An upper bound on how far the objective is above its minimum, in nats.
    gap: float
    converged: bool
    steps: int
    iterations: int

    @classmethod
    def guessed(
        cls, problem: Problem, alpha: float, slope: Array, multiplier: Array, hidden: Array
    ) -> Solution:
        """A place for `solve` to start from, of which nothing else is known."""
        unknown = np.zeros(()), np.nan, np.nan, np.inf
        return cls(problem, alpha, slope, multiplier, hidden, *unknown, False, 0, 0)


def default_tolerance(problem: Problem) -> float:
    count = problem.likelihood.count
    if problem.solver != "iterative":
        return 1e-10 * max(count, 100)
    # Small problems are cheap to finish off.
    return count * GAP_PER_DATUM * min(1, count / 50_000) ** 2
