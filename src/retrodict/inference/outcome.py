"""Plain records of what a method found and chose."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, reduce

import numpy as np

from ..arrays import Array
from ..solvers import Solution
from .fit import Fit

Choices = Mapping[str, str | float | int | bool | tuple[str, ...] | tuple[float, ...]]


@dataclass(frozen=True)
class AlphaPath:
    """The fits made while choosing alpha, largest alpha first."""

    alpha: Array
    chi2: Array
    entropy: Array
    good: Array
    #: What the rule looked at: a risk to minimise, or a difference to bring to zero.
    criterion: Array


@dataclass(frozen=True)
class Outcome:
    fit: Fit
    method: str
    #: The rule that set alpha, or "fixed".
    rule: str
    path: AlphaPath | None = None
    #: The factor by which the given errors were multiplied; the error itself if none was given.
    noise_scale: float = 1.0
    detected: bool = True
    choices: Choices = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    #: A floor under each hidden element's prior variance, for the error bars alone.
    least_variance: Array | float = 0.0
    #: What one unit of each hidden field is, in the signal's units.
    quanta: Array | None = None
    #: Each element's kernel width, where that varies.
    widths: Array | None = None
    #: If this is a blend, its members and their weights. `fit` is then the leading member's.
    members: tuple[tuple[float, Outcome], ...] = ()

    @cached_property
    def signal(self) -> Array:
        if self.members:
            return reduce(np.add, (weight * member.signal for weight, member in self.members))
        return self.fit.problem.signal(self.fit.solution.hidden)

    @property
    def solutions(self) -> list[tuple[float, Solution]]:
        return [(weight, one.fit.solution) for weight, one in self.members or [(1.0, self)]]

    @property
    def hidden(self) -> Array:
        hidden = self.fit.solution.hidden
        return hidden if self.quanta is None else hidden * self.quanta

    @property
    def chi2(self) -> float:
        if not self.members:
            return self.fit.solution.chi2
        return 2 * self.fit.problem.likelihood.misfit(self.prediction)

    @cached_property
    def prediction(self) -> Array:
        if not self.members:
            return self.fit.solution.prediction
        return reduce(np.add, (weight * solution.prediction for weight, solution in self.solutions))
