"""The FITS header of a grid round a phase centre, and the coordinates that it gives back."""

from dataclasses import dataclass
from typing import Any

import erfa
import numpy as np
from astropy import units
from astropy.io import fits

from .angles import angle_in
from .dates import DAY, JULIAN_DATE_OF_1970, iso, seconds_of
from .fits import card_text, metadata_from
from .metadata import Metadata
from .observations import SKY_FRAMES, Pointing

# The IAU's north pole of the Sun, as right ascension and declination, and its nominal radius.
_SOLAR_POLE = np.radians([286.13, 63.87])
_SOLAR_RADIUS = 695.7e6
_EQUINOX = {"fk5": 2000.0, "fk4": 1950.0}


@dataclass(frozen=True)
class World:
    """The coordinates in which positions are given and reported. On the sky they are offsets."""

    unit: str
    flux_unit: str
    #: Where the phase centre is.
    origin: tuple[float, float]
    labels: tuple[str, str]
    is_sky: bool
    #: The radius of the Sun's disc, where the observer is known.
    limb: float | None = None


def grid_metadata(
    pointing: Pointing, shape: tuple[int, ...], pixel: float, centre: tuple[float, ...]
) -> Metadata:
    """The reference pixel is at the phase centre, where the plane of the image touches the sky."""
    frame, unit, values = pointing.frame, pointing.unit, np.array(pointing.phase_centre)
    kinds, steps = ("", ""), np.array([pixel, pixel])
    if frame == "sun":
        scale, unit, kinds = angle_in(unit, "arcsec"), "arcsec", ("HPLN-TAN", "HPLT-TAN")
        values, steps = values * scale, steps * scale
    elif frame in SKY_FRAMES:
        unit, kinds, steps = "deg", ("RA---SIN", "DEC--SIN"), steps * angle_in(unit, "deg")
        steps[0] *= -1
    cards: dict[str, Any] = {}
    for axis, size in enumerate(reversed(shape)):
        cards |= {
            f"CTYPE{axis + 1}": kinds[axis],
            f"CUNIT{axis + 1}": unit,
            f"CRPIX{axis + 1}": (size + 1) / 2 - centre[axis] / pixel,
            f"CRVAL{axis + 1}": values[axis],
            f"CDELT{axis + 1}": steps[axis],
        }
    if frame in SKY_FRAMES:
        cards |= {"RADESYS": frame.upper(), "EQUINOX": _EQUINOX.get(frame, "")}
    cards |= {"BUNIT": _per_pixel(pointing.flux_unit), "RDFLUX": pointing.flux_unit}
    cards |= {"RDANGLE": pointing.unit, "OBJECT": pointing.target}
    cards |= {"TELESCOP": pointing.telescope, "INSTRUME": pointing.telescope}
    cards |= _band(pointing) | _dates(pointing)
    header = fits.Header()
    header.update(
        {k: card_text(v) if isinstance(v, str) else v for k, v in cards.items() if v != ""}
    )
    return metadata_from(header)


def world_of(metadata: Metadata) -> World:
    header = fits.Header.fromstring(metadata.header)
    unit, flux_unit = (
        header.get(name, "").encode().decode("unicode_escape") for name in ("RDANGLE", "RDFLUX")
    )
    kind, x, y = header.get("CTYPE1", ""), header.get("CRVAL1", 0.0), header.get("CRVAL2", 0.0)
    if kind.startswith("RA"):
        labels = "West of the phase centre", "North of the phase centre"
        return World(unit, flux_unit, (0.0, 0.0), labels, is_sky=True)
    if kind.startswith("HPLN"):
        scale, distance = angle_in("arcsec", unit), header.get("DSUN_OBS")
        limb = distance and float(np.arcsin(_SOLAR_RADIUS / distance)) * angle_in("rad", unit)
        origin, labels = (x * scale, y * scale), ("Solar x", "Solar y")
        return World(unit, flux_unit, origin, labels, is_sky=False, limb=limb)
    return World(unit, flux_unit, (x, y), ("x", "y"), is_sky=False)


def _per_pixel(flux_unit: str) -> str:
    """Empty if FITS has no such unit."""
    try:
        name = units.Unit(flux_unit).to_string("fits")
    except ValueError:
        return ""
    # Radio astronomy's programs know only the first form.
    return name and (f"{name}/pixel" if name.isalpha() else f"{name} pixel-1")


def _band(pointing: Pointing) -> dict[str, Any]:
    cards: dict[str, Any] = {"FREQ": pointing.frequency or ""}
    if pointing.energy:
        low, high = pointing.energy
        cards |= {"ENERGY_L": low, "ENERGY_H": high}
        # sunpy would turn a WAVEUNIT of keV into kev, but reads this comment as it is.
        cards["WAVELNTH"] = (low + high) / 2, "[keV] the middle of the band"
    return cards


def _dates(pointing: Pointing) -> dict[str, Any]:
    """With the observer, whose place depends on them."""
    if not pointing.date:
        return {}
    start, end = seconds_of(pointing.date), seconds_of(pointing.end or pointing.date)
    cards: dict[str, Any] = {}
    moments = {"OBS": start, "BEG": start, "AVG": (start + end) / 2, "END": end}
    for name in moments if pointing.end else ["OBS"]:
        # wcslib warns of a date that comes without its modified Julian date.
        cards |= {f"DATE-{name}": iso(moments[name]), f"MJD-{name}": moments[name] / DAY + 40587}
    if observer := pointing.observer:
        longitude, latitude, au = _earth(moments["AVG"]) if isinstance(observer, str) else observer
        cards |= {"HGLN_OBS": longitude, "HGLT_OBS": latitude, "DSUN_OBS": au * erfa.DAU}
        cards["RSUN_REF"] = _SOLAR_RADIUS
    return cards


def _earth(seconds: float) -> tuple[float, float, float]:
    """In Stonyhurst coordinates. The minute between UTC and the ephemeris's time is negligible."""
    place = erfa.epv00(JULIAN_DATE_OF_1970, seconds / DAY)[0]["p"]
    au = float(np.linalg.norm(place))
    return 0.0, float(np.degrees(np.arcsin(place @ erfa.s2c(*_SOLAR_POLE) / au))), au
