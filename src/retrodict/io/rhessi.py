"""RHESSI's visibility files and calibrated event lists, as its IDL software writes them."""

import re
from typing import Any

import numpy as np

from .. import memory
from ..arrays import Array
from .dates import interval_text, iso, seconds_of
from .observations import Collimators, Pointing, Visibilities
from .selection import Detectors, NoMatchError, Span, among_detectors, in_span, in_time, listed

# Of the nine grids, in arcseconds and radians, as sunkit-instruments gives them.
_PITCHES = 4.52467, 7.85160, 13.5751, 23.5542, 40.7241, 70.5309, 122.164, 211.609, 366.646
_ORIENTATIONS = 3.53547, 2.75007, 3.53569, 2.74962, 3.92596, 2.35647, 0.786083, 0.00140674, 1.57147
_EPOCH = seconds_of("1979-01-01")
# The spacecraft's clock counts in these, in seconds.
_TICK = 2.0**-20


def tables_with(hdus: Any, column: str) -> list[Any]:
    names = [getattr(getattr(hdu, "columns", None), "names", []) for hdu in hdus]
    return [hdu.data for hdu, own in zip(hdus, names, strict=True) if column in map(str.upper, own)]


def rhessi_visibilities(
    hdus: Any, detectors: Detectors | None = None, energy: Span | None = None, time: Any = None
) -> list[Visibilities]:
    """One for each interval and band, in order of time and then of energy."""
    rows = tables_with(hdus, "OBSVIS")[0]
    memory.require(750 * len(rows), f"reading {len(rows)} visibilities")
    numbers = rows["ISC"].astype(int) + 1
    times, bands = rows["TRANGE"].astype(float) + _EPOCH, _as_typed(rows["ERANGE"])
    chosen = among_detectors(numbers, detectors) & in_span(bands, energy, "energy")
    chosen &= in_time(times, time)
    if not chosen.any():
        intervals = [interval_text(*edges) for edges in np.unique(times, axis=0)]
        raise NoMatchError(
            f"{_detectors_text(numbers)}; {listed([*map(_band_text, np.unique(bands, axis=0))])}; "
            f"and {listed(intervals)}"
        )
    rows = rows[chosen]
    keys, which = np.unique(np.c_[times, bands][chosen], axis=0, return_inverse=True)
    return [_one_band(rows[which.ravel() == i], key[:2], key[2:]) for i, key in enumerate(keys)]


def rhessi_counts(hdus: Any, detectors: Detectors | None) -> tuple[Array, Collimators]:
    tables, control, info = tables_with(hdus, "MODAMP"), hdus[1].data, hdus[2].data
    numbers = np.flatnonzero(control["DET_INDEX_MASK"][0]) + 1
    if len(numbers) != len(tables):
        raise ValueError(
            f"it names {len(numbers)} detectors but holds {len(tables)} tables of counts, "
            "so it is cut short or holds higher harmonics"
        )
    chosen = among_detectors(numbers, detectors)
    if not chosen.any():
        raise NoMatchError(_detectors_text(numbers))
    tables = [table for table, is_chosen in zip(tables, chosen, strict=True) if is_chosen]
    grid = np.repeat(numbers[chosen] - 1, [len(table) for table in tables])

    def column(name: str) -> Array:
        return np.concatenate([table[name] for table in tables], dtype=float)

    # Live time is counted in bins, whose length differs between the detectors.
    bins = _TICK * float(control["TIME_BIN_MIN"][0]) * control["TIME_BIN_DEF"][0].astype(float)
    efficiency = info["CBE_DET_EFF$$REL"][0]
    exposure = column("LIVETIME") * bins[grid] * column("FLUX_VAR") * column("GRIDTRAN")
    header = hdus[0].header
    times = np.array([seconds_of(header[name]) for name in ("DATE_OBS", "DATE_END")])
    band = np.array([header["ENERGY_L"], header["ENERGY_H"]], float)
    return column("COUNT"), Collimators(
        pitch=np.array(_PITCHES)[grid],
        angle=column("ROLL_ANGLE") - (np.pi / 2 - np.array(_ORIENTATIONS)[grid]),
        phase=column("PHASE_MAP_CTR"),
        amplitude=column("MODAMP"),
        exposure=np.where((exposure > 0) & (column("GAP") == 0), exposure * efficiency[grid], 0),
        background=column("BACKGROUND"),
        groups=_names(grid + 1),
        pointing=_pointing(info["USED_XYOFFSET"][0], times, band, "count s-1"),
        label=_label(times, band),
    )


def _one_band(rows: Any, times: Array, band: Array) -> Visibilities:
    u, v, sigma, centres = (rows[name].astype(float) for name in ("U", "V", "SIGAMP", "XYOFFSET"))
    values = rows["OBSVIS"].astype(complex)
    # A fit that failed leaves a row of zeros.
    is_sound = (sigma > 0) & (values != 0)
    first, notes = int(is_sound.argmax()), []
    if (shifts := np.where(is_sound[:, None], centres - centres[first], 0)).any():
        values *= np.exp(2j * np.pi * (u * shifts[:, 0] + v * shifts[:, 1]))
        notes.append("The rows had different phase centres, and were all referred to the first.")
    unit = _flux_unit(rows["UNITS"][first]) if "UNITS" in map(str.upper, rows.names) else ""
    return Visibilities(
        u,
        v,
        values,
        np.where(is_sound, sigma, np.nan),
        _names(rows["ISC"] + 1),
        _pointing(centres[first], times, band, unit),
        _label(times, band),
        tuple(notes),
    )


def _pointing(centre: Any, times: Array, band: Any, flux_unit: str) -> Pointing:
    # Its orbit is low: from there, the limb lies within 0.05 arcseconds of where Earth sees it.
    return Pointing(
        "arcsec", "sun", centre, iso(times[0]), iso(times[1]), "earth", flux_unit, band,
        telescope="RHESSI", target="Sun",
    )  # fmt: skip


def _flux_unit(text: str) -> str:
    """From IDL's markup for plots, as in "Photons cm!u-2!n s!u-1!n"."""
    plain = " ".join(re.sub(r"!\w", "", text).split())
    return re.sub(r"(?i)^(photon|count|electron)s?", lambda match: match[1].lower(), plain)


def _as_typed(values: Array) -> Array:
    """Single precision turns 6.3 keV into 6.30000019."""
    return values.astype(float).round(4)


def _names(numbers: Array) -> Array:
    return np.char.add("detector ", numbers.astype("U2"))


def _detectors_text(numbers: Array) -> str:
    return "detectors " + ", ".join(map(str, np.unique(numbers)))


def _band_text(band: Array) -> str:
    return f"{band[0]:g}-{band[1]:g} keV"


def _label(times: Array, band: Array) -> str:
    return f"{interval_text(*times)}, {_band_text(band)}"
