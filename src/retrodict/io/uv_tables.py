"""Which columns of a table are u, v, the visibilities, their errors and their groups."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..arrays import Array
from .angles import angle_in, angle_unit
from .curves import ERROR_WORDS, words_of
from .faults import option
from .observations import SKY_FRAMES, Pointing, Visibilities
from .roles import check_offers
from .selection import Detectors, NoMatchError, among_detectors, listed
from .tables import Key, Table

# A heading takes the first role that one of its words names, so "V real" is no coordinate.
_ROLES = {
    "sigma": (*ERROR_WORDS, "sig", "sigamp", "isigma", "visamperr", "noise", "rms"),
    "weight": ("weight", "weights", "wt", "wgt"),
    "re": ("re", "real"),
    "im": ("im", "imag", "imaginary"),
    "amplitude": ("amplitude", "amp", "iamp", "visamp", "abs", "modulus"),
    "phase": ("phase", "iphase", "visphi", "phi", "arg"),
    "u": ("u", "uu", "ucoord"),
    "v": ("v", "vv", "vcoord"),
    "group": ("group", "detector", "det", "baseline", "subcollimator", "collimator", "label"),
}
_FORMS = [("re", "im"), ("amplitude", "phase")], [("sigma",), ("weight",)]
_STATION = re.compile(r"(t|ant|antenna|station)[ _]?[12]", re.I)
_WAVELENGTHS = re.compile(r"([kMG]?)\s?(?i:lambdas?|wavelengths?|\N{GREEK SMALL LETTER LAMDA})")
_INVERSE = re.compile(r"(?i)^(?:1|cycles?)?\s?(?:/|per |inv )|(?:\^|\*\*)?[({]?-1[)}]?$|⁻¹$")


def table_visibilities(
    table: Table,
    columns: Mapping[str, Key] | None = None,
    unit: str | None = None,
    phase_unit: str | None = None,
    detectors: Detectors | None = None,
    **pointing: Any,
) -> Visibilities:
    places = _places(table, columns or {})
    finite = np.where(np.isfinite(table.values), table.values, np.nan)
    found = {role: finite[:, index] for role, index in places.items()}
    if "re" in found:
        values = found["re"] + 1j * found["im"]
    else:
        phases = _radians(found["phase"], _unit(table, places["phase"], in_name=True), phase_unit)
        values = found["amplitude"] * np.exp(1j * phases)
    sigma = found.get("sigma")
    if "weight" in found:
        sigma = np.where(found["weight"] > 0, found["weight"], np.nan) ** -0.5
    is_empty = (found["u"] == 0) & (found["v"] == 0) & (values == 0)
    if sigma is None:
        values[is_empty] = np.nan
    else:
        sigma = np.where((sigma > 0) & ~is_empty, sigma, np.nan)

    stated = unit or _shared_unit(table, places, "u", "v", in_name=True)
    scale, unit, is_eastward = _scale(stated)
    is_eastward |= pointing.get("frame") in SKY_FRAMES
    u, v = found["u"] * scale * (-1 if is_eastward else 1), found["v"] * scale
    pointing["flux_unit"] = _shared_unit(table, places, "re", "im", "amplitude", "sigma")
    groups = _groups(table, places)
    chosen = _chosen(groups, detectors)
    notes = ["The table's u is taken to point east; the image's x runs west."] * is_eastward
    notes += ["No column of the table is named as sigma or weight."] * (sigma is None)
    return Visibilities(
        u[chosen],
        v[chosen],
        values[chosen],
        None if sigma is None else sigma[chosen],
        None if groups is None else groups[chosen],
        Pointing(unit, **pointing),
        notes=tuple(notes),
    )


def _places(table: Table, given: Mapping[str, Key]) -> dict[str, int]:
    """For each role that is used, where its column is."""
    if unknown := given.keys() - _ROLES.keys():
        raise ValueError(f"a column's role is one of {', '.join(_ROLES)}, not {min(unknown)!r}")
    places = {role: table.index(key, text=role == "group") for role, key in given.items()}
    offers: dict[str, list[int]] = {role: [i] for role, i in places.items()}
    for index, name in enumerate(table.names):
        role = _role(name)
        if role and role not in places and index not in places.values():
            offers.setdefault(role, []).append(index)
    # Of two forms, the one that was named wins; then the more complete; then the first.
    pair, errors = (
        max(forms, key=lambda form: (len(given.keys() & form), len(offers.keys() & form)))
        for forms in _FORMS
    )
    used = ["u", "v", *pair, *(role for role in (*errors, "group") if role in offers)]
    if unused := given.keys() - {*used}:
        raise ValueError(f"the columns of {' and '.join(used[2:])} leave no use for {min(unused)}")
    check_offers(table, offers, used)
    return {role: table.index(offers[role][0] + 1, text=role == "group") for role in used}


def _role(name: str) -> str | None:
    words = {*words_of(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name))}
    roles = [role for role, names in _ROLES.items() if words & {*names}]
    if roles[:1] == ["sigma"] and roles[1:2] in (["phase"], ["u"]):
        return None
    return roles[0] if roles else None


def _unit(table: Table, index: int, *, in_name: bool) -> str:
    """`in_name` also takes what follows the name's first word, as in u_per_arcsec."""
    rest = re.sub(r"^[^\W_]+|_", " ", table.names[index]).strip(" ()[]")
    return table.units[index] or rest * in_name


def _shared_unit(
    table: Table, places: Mapping[str, int], *roles: str, in_name: bool = False
) -> str:
    units = {
        r: own for r in roles if r in places and (own := _unit(table, places[r], in_name=in_name))
    }
    if len({*units.values()}) > 1:
        stated = " and ".join(f"{role} is in {unit}" for role, unit in units.items())
        raise ValueError(f"{stated}, but they must have one unit")
    return next(iter(units.values()), "")


def _scale(stated: str) -> tuple[float, str, bool]:
    """What turns u into cycles a unit, that unit, and whether u is a radio baseline."""
    if match := _WAVELENGTHS.fullmatch(stated):
        return 1000 ** " kMG".index(match[1] or " ") * angle_in("mas", "rad"), "mas", True
    unit = _INVERSE.sub("", stated).strip()
    try:
        return 1.0, unit and angle_unit(unit), False
    except ValueError:
        if unit == stated:
            raise ValueError(
                f"u and v are in {stated!r}, but they must be in wavelengths or in cycles a unit "
                f"of angle: give {option('unit')} as one such as lambda, Mlambda or 1/arcsec"
            ) from None
    return 1.0, unit, False


def _radians(phases: Array, stated: str, unit: str | None) -> Array:
    words = words_of(stated)
    if unit:
        return phases * angle_in(unit, "rad")
    if {*words} & {"rad", "radian", "radians"}:
        return phases
    if {*words} & {"d", "deg", "degree", "degrees"} or np.nanmax(abs(phases)) > 6.3:
        return np.radians(phases)
    raise ValueError(
        f"its phases may be degrees or radians, so give {option('phase_unit')} as deg or rad"
    )


def _groups(table: Table, places: Mapping[str, int]) -> Array | None:
    if "group" in places:
        labels = table.labels(places["group"] + 1)
        if places["group"] not in table.numeric:
            return labels
        return np.char.add(f"{table.names[places['group']] or 'group'} ", labels)
    stations = [i + 1 for i, name in enumerate(table.names) if _STATION.fullmatch(name)]
    if len(stations) != 2:
        return None
    first, second = np.sort([table.labels(number) for number in stations], axis=0)
    return np.char.add(np.char.add(first, "-"), second)


def _chosen(groups: Array | None, detectors: Detectors | None) -> Array | slice:
    """A detector is the last number in a group's name, so 10 takes STIX's 10a, 10b and 10c."""
    if detectors is None:
        return slice(None)
    if groups is None:
        raise ValueError("it has no column of detectors to choose from")
    names, which = np.unique(groups, return_inverse=True)
    numbers = np.array([int([-1, *re.findall(r"\d+", name)][-1]) for name in names])
    chosen = among_detectors(numbers, detectors)[which]
    if not chosen.any():
        raise NoMatchError(listed(names[np.argsort(numbers, stable=True)].tolist()))
    return chosen
