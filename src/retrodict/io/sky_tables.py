"""The tables that describe a sky's channels: the instrument, bandpasses, beams and spectra."""

import re
from collections.abc import Sequence

import numpy as np

from ..arrays import Array
from .curves import words_of
from .tables import Table

_FREQUENCY = ("frequency", "frequencies", "freq", "nu", "\N{GREEK SMALL LETTER NU}", "ghz")
_MULTIPOLE = ("l", "ell", "\N{SCRIPT SMALL L}", "multipole")
# For each option of `separate`: the words that name its column, and its unit.
_CHANNELS = {
    "frequencies": (_FREQUENCY, "GHz"),
    "fwhm": (("fwhm", "resolution"), "arcmin"),
    "depth": (("depth",), "uK arcmin"),
}
_UNIT_IN_NAME = re.compile(r"[ _]([kMGT]?Hz|arcmin|arcsec|deg)$", re.IGNORECASE)
_SPELLINGS = {name.lower(): name for name in ("Hz", "kHz", "MHz", "GHz", "THz", "mK", "uK", "nK")}
_MOST_MULTIPOLES = 10**6


def channel_options(table: Table) -> dict[str, Array]:
    """From a row for each channel: its frequency, and its beam and depth if they are named."""
    options = {}
    for name, (words, unit) in _CHANNELS.items():
        places = _named(table, words)
        if len(places) > 1 or (name == "frequencies" and not places):
            raise ValueError(f"one column must be named as {words[0]}: they are {table.listing}")
        for place in places:
            options[name] = _in_unit(table, place, unit)
            if not np.isfinite(options[name]).all():
                raise ValueError(f"column {table.names[place]!r} has an empty cell")
    return options


def bandpass_of(table: Table) -> Array:
    """(GHz, transmission), from the column named as frequency or the first, and the next."""
    first = (_named(table, _FREQUENCY) or table.unlabelled)[0]
    others = [place for place in table.unlabelled if place != first]
    if not others:
        raise ValueError("a bandpass needs columns of frequency and transmission")
    return _whole_rows([_in_unit(table, first, "GHz"), table.values[:, others[0]]])


def by_multipole(table: Table) -> Array:
    """[column, l] for every l from zero. The table's own l may have gaps."""
    places, named = table.unlabelled, _named(table, _MULTIPOLE, is_whole=True)
    # healpy's files have no column of l.
    if not named and (len(places) == 1 or table.names[0].upper() == "TEMPERATURE"):
        return table.values.T[places]
    first = (named or places)[0]
    ell, *columns = _whole_rows(table.values.T[[first, *(p for p in places if p != first)]])
    is_rising = len(ell) > 1 and (np.diff(ell) > 0).all()
    if not (columns and is_rising and ell[0] >= 0 and 2 <= ell[-1] < _MOST_MULTIPOLES):
        raise ValueError("its first column, or one named l, must be multipoles that increase")
    return np.array([np.interp(np.arange(int(ell[-1]) + 1), ell, one) for one in columns])


def _named(table: Table, words: Sequence[str], *, is_whole: bool = False) -> list[int]:
    own = {place: words_of(table.names[place]) for place in table.numeric}
    return [p for p, each in own.items() if {*each} & {*words} and not (is_whole and each[1:])]


def _in_unit(table: Table, place: int, wanted: str) -> Array:
    """A column whose heading states no unit is taken to be in `wanted`."""
    from astropy import units

    in_name = _UNIT_IN_NAME.search(table.names[place])
    stated = table.units[place] or (in_name[1] if in_name else wanted)
    plain = re.sub("[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]", "u", stated.casefold())
    words = re.split(r"[ .*\N{MIDDLE DOT}]+|-(?!\d)", plain.replace("'", " arcmin").strip())
    try:
        unit = units.Unit(" ".join(_SPELLINGS.get(word, word) for word in words))
        return unit.to(wanted, table.values[:, place], units.spectral())
    except ValueError:
        raise ValueError(
            f"column {table.names[place]!r} is in {stated}, but must be in a unit such as {wanted}"
        ) from None


def _whole_rows(columns: Sequence[Array] | Array) -> Array:
    values = np.array(columns)
    return values[:, ~np.isnan(values).any(axis=0)]
