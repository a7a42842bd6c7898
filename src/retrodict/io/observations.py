"""What an interferometer or a modulation collimator recorded, and where it was pointing.

Image coordinates are (x, y) from the phase centre, in the pointing's unit.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import as_real
from ..arrays.units import settle_units
from .angles import angle_in
from .dates import iso, seconds_of
from .metadata import Metadata

SKY_FRAMES = ("icrs", "fk5", "fk4")


@dataclass(frozen=True)
class Pointing:
    """The phase centre's place in the world, and the units of angle and flux.

    On the Sun and on the sky alike, x runs west and y north.
    """

    #: Of angle, such as "arcsec" or "mas".
    unit: str = ""
    #: "sun" for helioprojective coordinates; "icrs", "fk5" or "fk4"; or "" for plain ones.
    frame: str = ""
    #: (x, y) in `unit`; on the sky, right ascension and declination in degrees.
    phase_centre: tuple[float, float] = (0.0, 0.0)
    #: The start and the end in UTC: ISO text, a datetime or an astropy Time.
    date: Any = ""
    end: Any = ""
    #: "earth", or Stonyhurst longitude and latitude in degrees and the Sun's distance in au.
    observer: str | tuple[float, float, float] = ""
    flux_unit: str = ""
    #: The band in keV, or its middle in Hz.
    energy: tuple[float, float] | None = None
    frequency: float | None = None
    telescope: str = ""
    target: str = ""

    def __post_init__(self) -> None:
        if self.frame not in ("", "sun", *SKY_FRAMES):
            raise ValueError(f"The frame must be sun, icrs, fk5 or fk4, not {self.frame!r}.")
        if self.frame:
            angle_in(self.unit, "deg")
        place = "deg" if self.frame in SKY_FRAMES else self.unit
        settle_units(self, phase_centre=place, energy="keV", frequency="Hz")
        tidy: dict[str, Any] = {
            name: iso(seconds_of(when))
            for name in ("date", "end")
            if str(when := getattr(self, name) or "")
        }
        tidy["phase_centre"] = _numbers(self.phase_centre, 2, "phase centre")
        if self.frame in SKY_FRAMES and abs(tidy["phase_centre"][1]) > 90:
            raise ValueError("The phase centre's declination must be within 90 degrees of zero.")
        if self.energy is not None:
            tidy["energy"] = _numbers(self.energy, 2, "energy band")
        if not isinstance(self.observer, str):
            tidy["observer"] = _numbers(self.observer, 3, "observer")
            if not (abs(tidy["observer"][1]) <= 90 and 0.005 < tidy["observer"][2] < 1000):
                raise ValueError("The observer needs a latitude in degrees, and a distance in au.")
        elif self.observer not in ("", "earth"):
            raise ValueError(
                f"The observer is earth, or longitude, latitude and au, not {self.observer!r}."
            )
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if self.observer and not (self.date and self.frame == "sun"):
            raise ValueError("An observer needs a date, and the frame sun.")

    def metadata(self, shape: tuple[int, ...], pixel: float, centre: ArrayLike) -> Metadata:
        """For a grid of (rows, columns), whose middle is at `centre` from the phase centre."""
        from .world import grid_metadata

        return grid_metadata(self, shape, float(pixel), _numbers(centre, 2, "centre"))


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


def _numbers(values: ArrayLike, count: int, name: str) -> tuple[float, ...]:
    numbers = as_real(values, name)
    if numbers.shape != (count,) or not np.isfinite(numbers).all():
        raise ValueError(f"The {name} must be {count} finite numbers, not {numbers.tolist()}.")
    return tuple(numbers.tolist())
