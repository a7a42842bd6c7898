"""Choosing among the priors, or blending them.

Each prior that can suit the data learns its own settings on the patches. The blend with the least
estimated risk then says which of them are worth fitting to all the data.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from ..arrays import Array
from ..inference import Outcome
from .edge import edge
from .glance import Glance
from .mem import mem_candidate
from .multiscale import points_instead_of
from .options import Options
from .risk import Assessment
from .study import Candidate, Study
from .tuning import Tuning
from .wavelet import wavelet

# Positive fields can win only where light comes in sources, which skew the detail by more than
# this. Photographs lie under 0.8, and fields of galaxies or filaments over 1.8.
_SOURCES = 1.0
# A member must lower the risk by this share of the error that the noise causes, to earn its fit.
_WORTH = 0.015
# Weights go in steps, so that the solvers' tolerances cannot show in the choice.
_STEPS = 10


@dataclass(frozen=True)
class Blend(Tuning):
    #: Each with its weight, the heaviest first.
    members: tuple[tuple[float, Tuning], ...]
    patches: int
    reason: str

    def fit(self, glance: Glance, options: Options) -> Outcome:
        members = tuple((weight, tuning.fit(glance, options)) for weight, tuning in self.members)
        leader = members[0][1]
        choices = {
            "members": tuple(member.method for _, member in members),
            "weights": tuple(weight for weight, _ in members),
            **leader.choices,
            "patches": self.patches,
        }
        blended = members if members[1:] else ()
        return replace(leader, choices=choices, notes=(self.reason,), members=blended)

    @property
    def fields(self) -> int:
        return sum(tuning.fields for _, tuning in self.members)

    def for_other_data(self) -> Self:
        return replace(self, members=tuple((w, one.for_other_data()) for w, one in self.members))


def auto(study: Study) -> Blend:
    candidates = _candidates(study)
    assessments = [candidate.assessment for candidate in candidates.values()]
    ranked = sorted(zip(blend(assessments).tolist(), candidates, strict=True), reverse=True)
    members = tuple((weight, candidates[name].tuning) for weight, name in ranked if weight)
    best = min(assessments, key=lambda one: one.risk)
    notes = [candidate.finding for candidate in candidates.values()]
    if len(candidates) > 1:
        risks = ", ".join(
            f"{name} {(one.assessment.risk - best.risk) / (best.noise or 1):.2f}"
            for name, one in candidates.items()
        )
        notes.append(
            f"This {'blend' if members[1:] else 'prior'} has the least estimated error. "
            f"Each prior's excess risk, in units of the error that noise causes: {risks}."
        )
    return Blend(members, len(study.patches.places), " ".join(notes))


def _candidates(study: Study) -> dict[str, Candidate]:
    candidates = {}
    if study.bound.positive and study.patches.glance.skewness > _SOURCES:
        candidates["mem"] = mem_candidate(study)
        # Any share of another prior would spread the points again, and risk cannot see that.
        if points := points_instead_of(candidates["mem"], study):
            return {"multiscale": points}
    candidates["edge"] = edge(study)
    # Wavelets know nothing of edges, or of a floor. If the PSF is a little wrong they would win by
    # ringing below it.
    is_floored = study.options.positive or study.bound.is_near or "mem" in candidates
    if candidates["edge"].character == "soft" and not is_floored:
        candidates["wavelet"] = wavelet(study)
    return candidates


def blend(members: Sequence[Assessment]) -> Array:
    """The weights, of unit sum, with the least risk."""
    steps = np.array(list(product(range(_STEPS + 1), repeat=len(members))))
    weights = steps[steps.sum(axis=1) == _STEPS] / _STEPS
    distances = np.array([[a.distance(b) for a in members] for b in members])
    best = min(members, key=lambda one: one.risk)
    # A lead that is within its own error says little, and then an even blend is safest.
    leads = np.array([(one.risk - best.risk, one.doubt(best)) for one in members]).T
    excess = leads[0] ** 3 / np.maximum(leads[0] ** 2 + leads[1] ** 2, 1e-300)
    risks = weights @ excess - np.vecdot(weights @ distances, weights) / 2
    price = _WORTH * min(one.noise for one in members)
    return weights[np.argmin(risks + price * np.count_nonzero(weights, axis=1))]
