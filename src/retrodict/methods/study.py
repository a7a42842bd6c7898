"""What the methods share while they make their choices, and what each of them offers to `auto`."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

from ..likelihoods import Likelihood
from ..operators import Operator
from .floor import Bound, find_bound
from .options import Options
from .patches import Patches, representative
from .risk import Assessment, RestorationRisk
from .surrogate import glance_at
from .tuning import Tuning


class Study:
    def __init__(self, response: Operator, likelihood: Likelihood, options: Options) -> None:
        self.options = options
        self.whole = glance_at(response, likelihood, options.seed, options.rough)

    @cached_property
    def patches(self) -> Patches:
        return representative(self.whole, self.options.strip)

    @property
    def shows_structure(self) -> bool:
        """The patches are the busier part, and usually spare a look at the whole."""
        return self.patches.glance.shows_structure or self.whole.shows_structure

    def with_gaussian_noise(self) -> Study:
        other = copy(self)
        other.__dict__ = {"options": self.options, "whole": self.whole.with_gaussian_noise()}
        return other

    @cached_property
    def risk(self) -> RestorationRisk:
        return RestorationRisk(self.patches, self.options.seed)

    @cached_property
    def bound(self) -> Bound:
        return find_bound(self.whole, self.options.positive)


@dataclass(frozen=True)
class Candidate:
    """A prior that has been tuned on the patches."""

    assessment: Assessment
    #: What it found the signal to be like: in a word, and in a sentence for the user.
    character: str
    finding: str
    tuning: Tuning
