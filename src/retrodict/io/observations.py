"""What an interferometer or a modulation collimator recorded, and where it was pointing.

Image coordinates are (x, y) from the phase centre, in the pointing's unit.
"""

from dataclasses import dataclass, field

from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Pointing:
    """The phase centre's place in the world, and the units of angle and flux."""

    unit: str = ""


@dataclass(frozen=True)
class Visibilities:
    """values = sum of I exp(+2 pi i (u x + v y)), with u and v in cycles a unit of angle."""

    u: ArrayLike
    v: ArrayLike
    values: ArrayLike
    #: Of the real and of the imaginary part. A row is flagged if it is not positive and finite.
    sigma: ArrayLike | None = None
    #: Each row's detector or baseline, by name. The noise scale is fitted for each.
    groups: ArrayLike | None = None
    pointing: Pointing = field(default_factory=Pointing)
    #: Which interval and band these are, where a file holds several.
    label: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Collimators:
    """How each bin of counts saw the sky. Every entry is a number, or has one value a bin.

    A bin's mean count is background + exposure x the sum over the image of
    I [1 + amplitude cos(2 pi (x cos angle - y sin angle) / pitch + phase)].
    """

    pitch: ArrayLike
    #: In radians, as is the phase.
    angle: ArrayLike
    phase: ArrayLike = 0.0
    amplitude: ArrayLike = 1.0
    #: The counts from a unit of flux, without modulation. A bin is left out if it is not positive.
    exposure: ArrayLike = 1.0
    background: ArrayLike = 0.0
    #: Each bin's detector, by name; by default there is one for each pitch.
    groups: ArrayLike | None = None
    pointing: Pointing = field(default_factory=Pointing)
    label: str = ""
    notes: tuple[str, ...] = ()
