"""The map's grid, and where on it each galaxy lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arrays import Array
from ...io.metadata import Metadata
from ...io.observations import Pointing
from ..imaging.grid import check_grid

_GALAXIES_A_PIXEL, _FEWEST, _MOST = 2.0, 16, 256
_SMALLEST, _LARGEST = 8, 2048
# In degrees. Beyond this the sky is not flat.
_WIDEST = 20.0


@dataclass(frozen=True)
class Field:
    shape: tuple[int, ...]
    pixel: float
    #: The map's middle: x and y, or right ascension and declination.
    centre: tuple[float, ...]
    unit: str
    is_sky: bool

    @cached_property
    def metadata(self) -> Metadata:
        middle = self.centre[0], self.centre[1]
        frame: dict[str, Any] = {"frame": "icrs"} if self.is_sky else {}
        pointing = Pointing(self.unit, phase_centre=middle, **frame)
        return pointing.metadata(self.shape, self.pixel, (0, 0))

    @cached_property
    def wcs(self) -> Any:
        from astropy.wcs import WCS

        from ...io.fits import image_header

        return WCS(image_header(self.metadata), naxis=2)

    def pixels(self, x: Any, y: Any) -> Array:
        """(row, column) along a first axis."""
        if self.is_sky:
            return np.array(self.wcs.world_to_pixel_values(x, y)[::-1])
        sides = zip((y, x), self.centre[::-1], self.shape, strict=True)
        return np.array([(own - middle) / self.pixel + (n - 1) / 2 for own, middle, n in sides])

    def place(self, row: float, column: float) -> tuple[float, ...]:
        """The inverse of `pixels`."""
        if self.is_sky:
            return tuple(map(float, self.wcs.pixel_to_world_values(column, row)))
        offsets = np.array([column, row]) - (np.array(self.shape[::-1]) - 1) / 2
        return tuple(map(float, self.centre + self.pixel * offsets))

    def turns(self, x: Array, y: Array) -> Array:
        """The factor that takes an ellipticity from the local west and north to the map's axes."""
        if not self.is_sky:
            return np.ones(len(x))
        step = np.where(y > 0, -1e-4, 1e-4)
        up, across = self.pixels(x, y + step) - self.pixels(x, y)
        return np.exp(-2j * np.arctan2(across, up))


def choose_field(
    x: Array,
    y: Array,
    unit: str,
    is_sky: bool,
    shape: int | Sequence[int] | None,
    pixel: float | None,
    centre: Sequence[float] | None,
) -> Field:
    """Whatever is not given is set to hold the galaxies, at about two a pixel."""
    middle: tuple[float, ...]
    sides, middle = check_grid(shape, pixel, (0, 0) if centre is None else centre)
    if is_sky and abs(middle[1]) > 90:
        raise ValueError(f"On the sky the centre is (ra, dec) in degrees, not {centre}.")
    if centre is None:
        middle = _median_direction(x, y) if is_sky else (0.0, 0.0)
    plane = Field((1, 1), 1.0, middle, unit, is_sky)
    places = plane.pixels(x, y)
    if not (is_seen := np.isfinite(places).all(axis=0)).any():
        raise ValueError(f"No galaxy lies near the centre, {centre}.")
    low, high = _bounds(places[:, is_seen])
    if not (high > low).all():
        raise ValueError("The galaxies lie on a line, or at one place, and cover no field.")
    spans = high - low
    if centre is None:
        middle = plane.place(*(low + high) / 2)
    else:
        spans = 2 * np.maximum(high, -low)
    if pixel is None and sides:
        pixel = float(np.max(spans / sides)) * (1 + 1e-3)
    elif pixel is None:
        even = np.sqrt(_GALAXIES_A_PIXEL * np.prod(high - low) / len(x))
        pixel = float(f"{np.clip(even, spans.max() / _MOST, spans.max() / _FEWEST):.2g}")
    sides = sides or tuple(max(int(span / pixel) + 1, _SMALLEST) for span in spans)
    if not _SMALLEST <= min(sides) <= max(sides) <= _LARGEST:
        raise ValueError(
            f"A map has {_SMALLEST} to {_LARGEST} pixels a side, not {sides}: "
            "check the shape, the pixel's unit and the centre."
        )
    if is_sky and max(sides) * pixel > 60 * _WIDEST:
        raise ValueError(
            f"The map would be {max(sides) * pixel / 60:.0f} degrees wide, but the sky is flat "
            f"only up to {_WIDEST:.0f}: give a centre, a shape and a pixel for a part of it."
        )
    return Field(tuple(sides), float(pixel), tuple(map(float, middle)), unit, is_sky)


def _median_direction(ra: Array, dec: Array) -> tuple[float, ...]:
    import erfa

    middle = np.median(erfa.s2c(np.radians(ra), np.radians(dec)), axis=0)
    longitude, latitude = np.degrees(erfa.c2s(middle))
    return longitude % 360, latitude


def _bounds(places: Array) -> tuple[Array, Array]:
    """A few stray positions, such as 0 or -99 for unknown, must not set the field."""
    low, high = np.quantile(places, [0.02, 0.98], axis=1, keepdims=True)
    near = places[:, (abs(places - (low + high) / 2) <= 1.5 * (high - low)).all(axis=0)]
    return near.min(axis=1), near.max(axis=1)
