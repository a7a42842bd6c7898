"""The uncertainty of an outcome, which for a blend is that of a mixture of its members."""

from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np

from ..arrays import Array, dot, host_size
from ..solvers import Solution, Traces
from .derivatives import DerivativeFit, DerivativeUncertainty
from .fit import Fit
from .outcome import Outcome
from .uncertainty import HiddenUncertainty, Uncertainty, draws_for

Members = Sequence[tuple[float, Outcome]]


class AveragedFit(Fit):
    """An average over a prior's settings, whose members are fitted only if errors are asked for."""

    def __init__(
        self,
        solution: Solution,
        seed: int,
        good: float,
        log_evidence: float,
        members: Callable[[], Members],
    ) -> None:
        super().__init__(solution, seed)
        self.good, self.log_evidence, self.members = Traces(good), Traces(log_evidence), members


def uncertainty_of(outcome: Outcome) -> Uncertainty:
    if outcome.members:
        return Mixture(outcome.signal, lambda: outcome.members)
    if isinstance(outcome.fit, AveragedFit):
        return Mixture(outcome.signal, outcome.fit.members)
    if isinstance(outcome.fit, DerivativeFit):
        return DerivativeUncertainty(outcome.fit)
    return HiddenUncertainty(outcome.fit, outcome.least_variance)


class Mixture(Uncertainty):
    """The members' own errors, and their scatter about the blend."""

    def __init__(self, mean: Array, members: Callable[[], Members]) -> None:
        self._mean, self._size, self._members = mean, host_size(mean), members
        self.draws = draws_for(mean.size)

    @cached_property
    def _parts(self) -> list[tuple[float, Array, Uncertainty]]:
        return [(w, one.signal, uncertainty_of(one)) for w, one in self._members()]

    @cached_property
    def variance(self) -> Array:
        mean = self._mean
        return reduce(np.add, (w * (own.variance + (s - mean) ** 2) for w, s, own in self._parts))

    def variance_of_sum(self, weights: Array) -> float:
        return sum(
            w * (own.variance_of_sum(weights) + dot(weights, s - self._mean) ** 2)
            for w, s, own in self._parts
        )

    def sample(self, index: int) -> Array:
        # Steps of the golden ratio share out any run of samples nearly in proportion.
        edges = np.cumsum([w for w, _, _ in self._parts])[:-1]
        return self._parts[np.searchsorted(edges, index * 0.618034 % 1)][2].sample(index)
