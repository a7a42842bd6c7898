"""The uncertainty of a mass map, which is measured from its rim."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...arrays import Array, dot
from ...inference.mixture import Mixture
from ...inference.uncertainty import HiddenUncertainty
from .recipes import Candidate
from .view import View

# A model that the evidence has lowered is itself in doubt. So the errors take each blob's prior
# variance to be at least this share of its error squared; the second, if nothing was detected.
_DOUBT, _LIMIT = 0.01, 1.0
_MOST_DRAWS = 48


class Errors(HiddenUncertainty):
    """Of one candidate's map: its fields' and, as if independent, its haloes'."""

    def __init__(self, view: View, candidate: Candidate, doubt: float) -> None:
        fields = candidate.fields
        ratios = np.divide([view.mass_error(w) for w in fields.widths], fields.basis.gains)
        super().__init__(fields.fit, np.repeat(doubt * ratios**2, np.diff(fields.basis.starts)))
        self.draws = min(self.draws, _MOST_DRAWS)
        self._view, self._rim = view, view.response.shear.rim
        self.mean = view.levelled(fields.signal)
        changes = candidate.haloes.deviations if candidate.haloes else ()
        self._changes = np.reshape(list(map(view.levelled, changes)), (-1, *self.mean.shape))

    @cached_property
    def variance(self) -> Array:
        system = self._system
        pulled = system.variance * self._basis.adjoint(self._rim)
        seen = system.to_data(pulled)
        measured = system.variance * system.to_hidden(system.solve(seen, 1e-8 * dot(seen, seen)))
        with_rim = self._basis.apply(pulled - measured)
        whole = super().variance - 2 * with_rim + dot(self._rim, with_rim)
        return whole[self._view.frame].clip(0) + np.sum(self._changes**2, axis=0)

    def variance_of_sum(self, weights: Array) -> float:
        whole = -weights.sum() * self._rim
        whole[self._view.frame] += weights
        changes = np.tensordot(self._changes, weights)
        return super().variance_of_sum(whole) + float(changes @ changes)

    def sample(self, index: int) -> Array:
        amounts = np.random.default_rng([self._view.seed, index, 2]).normal(size=len(self._changes))
        blobs = self._view.levelled(self._basis.apply(self._deviation(index)))
        return self.mean + blobs + np.tensordot(amounts, self._changes, 1)


class Blend(Mixture):
    def __init__(
        self, view: View, members: Sequence[tuple[float, Candidate]], detected: bool
    ) -> None:
        doubt = _DOUBT if detected else _LIMIT
        errors = [(weight, Errors(view, candidate, doubt)) for weight, candidate in members]
        self.mean = np.sum([weight * own.mean for weight, own in errors], axis=0)
        super().__init__(self.mean, tuple)
        self._parts = [(weight, own.mean, own) for weight, own in errors]
