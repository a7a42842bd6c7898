"""The uncertainty of an outcome, which for a blend is that of a mixture of its members."""

from functools import cached_property

import numpy as np

from ..arrays import Array, dot
from .derivatives import DerivativeFit, DerivativeUncertainty
from .outcome import Outcome
from .uncertainty import HiddenUncertainty, Uncertainty


def uncertainty_of(outcome: Outcome) -> Uncertainty:
    if outcome.members:
        return Mixture(outcome)
    if isinstance(outcome.fit, DerivativeFit):
        return DerivativeUncertainty(outcome.fit)
    return HiddenUncertainty(outcome.fit, outcome.least_variance)


class Mixture(Uncertainty):
    """The members' own errors, and their scatter about the blend."""

    def __init__(self, blend: Outcome) -> None:
        self._blend, self._size = blend, blend.signal.size
        self._parts = [(w, one.signal, uncertainty_of(one)) for w, one in blend.members]
        self.draws = self._parts[0][2].draws

    @cached_property
    def variance(self) -> Array:
        mean = self._blend.signal
        return np.asarray(sum(w * (own.variance + (s - mean) ** 2) for w, s, own in self._parts))

    def variance_of_sum(self, weights: Array) -> float:
        return sum(
            w * (own.variance_of_sum(weights) + dot(weights, s - self._blend.signal) ** 2)
            for w, s, own in self._parts
        )

    def sample(self, index: int) -> Array:
        # Steps of the golden ratio share out any run of samples nearly in proportion.
        edges = np.cumsum([w for w, _, _ in self._parts])[:-1]
        return self._parts[np.searchsorted(edges, index * 0.618034 % 1)][2].sample(index)
