"""What a method chose, apart from the data that it chose on, so that other data can share it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..inference import Outcome
from ..likelihoods import Likelihood
from ..operators import Convolution
from .glance import Gist, Glance
from .options import Options


@dataclass(frozen=True)
class Tuning(ABC):
    #: The fit that the choices ended on, which spares work if the same data are fitted again.
    start: Any = field(default=None, kw_only=True)

    @abstractmethod
    def fit(self, glance: Glance, options: Options) -> Outcome: ...

    @property
    def fields(self) -> int:
        """How many hidden fields a fit holds."""
        return 1

    def for_other_data(self) -> Self:
        return replace(self, start=None)


@dataclass(frozen=True)
class Lesson:
    """All that is needed to fit each part of large data with one prior. It is small."""

    tuning: Tuning
    gist: Gist
    #: The number that a rule found, or "auto" where the tuning holds it.
    alpha: float | str
    rule: str

    def fit(self, blur: Convolution, likelihood: Likelihood, options: Options) -> Outcome:
        glance = Glance(blur, likelihood, self.gist)
        return replace(self.tuning.fit(glance, replace(options, alpha=self.alpha)), rule=self.rule)


@dataclass(frozen=True, kw_only=True)
class Rehearsal(Outcome):
    """A fit to the patches alone."""

    lesson: Lesson
