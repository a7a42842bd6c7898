"""Units of angle, as people write them."""

import re

_SPELLINGS = {
    '"': "arcsec", "asec": "arcsec", "arcsecs": "arcsec", "arcseconds": "arcsec",
    "'": "arcmin", "degrees": "deg", "radians": "rad", "muas": "uas",
}  # fmt: skip


def angle_unit(text: str) -> str:
    """Its usual name."""
    from astropy import units

    name = re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", text.strip().casefold())
    unit = units.Unit(_SPELLINGS.get(name, name), parse_strict="silent")
    if not (isinstance(unit, units.NamedUnit) and unit.is_equivalent(units.rad)):
        raise ValueError(f"The unit of angle must be one such as arcsec or mas, not {text!r}.")
    return str(unit)


def angle_in(unit: str, other: str) -> float:
    """How many of `other` make one `unit`."""
    from astropy import units

    return float(units.Unit(angle_unit(unit)).to(angle_unit(other)))
