"""Units of brightness, as microkelvin of CMB temperature."""

import re

from ...arrays import Array
from .emission import Band, rayleigh_jeans

ARCMIN = 0.017453292519943295 / 60
_PREFIXES = {"": 1.0, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3, "M": 1e6}
_TEMPERATURE = re.compile(
    r"(?P<prefix>[num]?)k(?:elvin)?"
    r"(?:t?cmb|thermo(?:dynamic)?|(?P<rj>rj|rayleighjeans|antenna|brightness|b))?"
)
_INTENSITY = re.compile(r"(?P<prefix>[mkM]?)(?i:jy(?:/sr|sr1))")
# 2 k / c^2, in janskys a steradian, for each microkelvin and square gigahertz.
_JANSKYS = 0.030723584


def in_microkelvin(unit: str, band: Band, ghz: float) -> float:
    """What one `unit` is in a channel of nominal frequency `ghz`.

    Over a wide band, Rayleigh-Jeans units are for a constant brightness temperature, and
    intensities for constant frequency times intensity, as IRAS and Planck quote them.
    """
    text = re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]|micro|^mu", "u", str(unit))
    text = re.sub(r"[\s_,.()^-]", "", text.replace("milli", "m"))
    if found := _TEMPERATURE.fullmatch(text.lower()):
        kind = band.weights @ (1 / rayleigh_jeans(band.ghz)) if found["rj"] else 1
        return float(round(1e6 * _PREFIXES[found["prefix"]], 9) * kind)
    if found := _INTENSITY.fullmatch(text):
        return float(_PREFIXES[found["prefix"]] * band.weights @ (ghz / band.ghz / slope(band.ghz)))
    raise ValueError(
        f"The unit {unit!r} is unknown: use K, mK or uK, with _CMB or _RJ after it, or MJy/sr."
    )


def slope(ghz: Array) -> Array:
    """The intensity of a microkelvin of CMB temperature, in janskys a steradian."""
    return _JANSKYS * ghz**2 * rayleigh_jeans(ghz)
