"""Plain records of what a method found and chose."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..arrays import Array
from .fit import Fit

Choices = Mapping[str, str | float | int | bool]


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
    least_variance: float = 0.0
