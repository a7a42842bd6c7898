"""UVFITS: random groups, with AIPS's tables of antennas, frequencies and sources."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import memory
from ..arrays import Array
from .angles import angle_in
from .dates import DAY, JULIAN_DATE_OF_1970, interval_text, iso
from .observations import Pointing, Visibilities
from .selection import NoMatchError, Span, in_span, in_time, listed

# The codes of the STOKES axis. Total intensity is the mean of any one set.
_INTENSITIES = {1: "I"}, {-1: "RR", -2: "LL"}, {-5: "XX", -6: "YY"}
_FLUX_UNITS = {"JY": "Jy", "UNCALIB": ""}


def uvfits_visibilities(
    hdus: Any,
    time: Any = None,
    frequency: Span | None = None,
    source: str | None = None,
    exclude: str | Sequence[str] | None = None,
) -> list[Visibilities]:
    """One for each source, with a row for each record, IF and channel."""
    header = hdus[0].header
    if any("NCP" in name for name in hdus[0].data.parnames):
        raise ValueError("its baselines are in the NCP projection, and only SIN is supported")
    u, v = _parameter(hdus, "UU"), _parameter(hdus, "VV")
    cube, stokes = _cube(hdus[0])
    hertz, widths = _frequencies(hdus, cube.shape[1:3])
    pairs, baseline = _baselines(hdus)
    times, (sources, source_of) = _times(hdus), _sources(hdus)

    names = np.array(["-".join(pair) for pair in pairs])
    records = in_time(np.c_[times, times], time) & ~_excluded(pairs, exclude)[baseline]
    edges = np.stack([hertz - widths / 2, hertz + widths / 2], -1).reshape(-1, 2) / 1e9
    channels = in_span(edges, frequency, "frequency").reshape(hertz.shape)
    setup = _setups(hdus)
    found = []
    for number, (target, centre, equinox) in sources.items():
        if source is not None and source.casefold() != target.casefold():
            continue
        chosen = (records & (source_of == number))[:, None, None] & channels[setup]
        count, remedy = int(chosen.sum()), "choose a time or a frequency"
        memory.require(300 * count, f"reading {count} visibilities", remedy)
        record, band, channel = np.nonzero(chosen)
        if not len(record):
            continue
        values, sigma, notes = _intensity(cube[record, band, channel], stokes)
        if (is_auto := np.array([a == b for a, b in pairs])[baseline[record]]).any():
            (values if sigma is None else sigma)[is_auto] = np.nan
            notes.append(f"{is_auto.sum()} rows are autocorrelations, and count as flagged.")
        own_hertz = hertz[setup[record], band, channel]
        span = times[record].min(), times[record].max()
        pointing, more = _pointing(header, target, centre, equinox, span, own_hertz.mean())
        # From seconds to cycles a milliarcsecond. u points east, and our x west.
        scale = own_hertz * angle_in("mas", "rad")
        gigahertz = f"{own_hertz.mean() / 1e9:.5g} GHz"
        label = ", ".join(filter(None, [target, interval_text(*np.round(span)), gigahertz]))
        rows = -u[record] * scale, v[record] * scale, values, sigma, names[baseline[record]]
        found.append(Visibilities(*rows, pointing, label, (*notes, *more)))
    if not found:
        raise NoMatchError(
            f"{listed([repr(name) for name, *_ in sources.values()])}; "
            f"{edges.min():.6g}-{edges.max():.6g} GHz; "
            f"{interval_text(*np.round([times.min(), times.max()]))}; "
            f"and the stations {listed(_stations(pairs))}"
        )
    return found


def _parameter(hdus: Any, name: str, default: float | None = None) -> Array:
    """Parameters that share a name add up, as the two halves of a date do."""
    groups = hdus[0].data
    own = [
        i
        for i, text in enumerate(groups.parnames)
        if text.upper().strip("_ ").split("-")[0] == name
    ]
    if own:
        return np.sum([np.asarray(groups.par(i), float) for i in own], axis=0)
    if default is None:
        raise ValueError(f"its groups have no parameter {name}")
    return np.full(len(groups), default)


def _tables(hdus: Any, name: str) -> list[Any]:
    return [hdu for hdu in hdus[1:] if hdu.name == f"AIPS {name}"]


def _axes(header: Any) -> dict[str, int]:
    """The FITS number of each, by name. Some writers leave out the name of the IF axis."""
    numbers = range(2, header["NAXIS"] + 1)
    return {header.get(f"CTYPE{n}", "IF").split("-")[0].strip().upper(): n for n in numbers}


def _cube(hdu: Any) -> tuple[Array, list[int]]:
    """[record, IF, channel, Stokes, (real, imaginary, weight)], and the Stokes codes."""
    header, axes, values = hdu.header, _axes(hdu.header), hdu.data.data
    if missing := {"COMPLEX", "STOKES", "FREQ"} - {*axes}:
        raise ValueError(f"its groups have no {min(missing)} axis")
    order = [axes[name] for name in ("IF", "FREQ", "STOKES", "COMPLEX") if name in axes]
    values = np.moveaxis(values, [1 - n for n in order], range(-len(order), 0))
    sizes = [1] * (4 - len(order)) + list(values.shape[-len(order) :])
    if values.size != len(values) * np.prod(sizes):
        raise ValueError("it holds several phase centres along its RA or DEC axis")
    n = axes["STOKES"]
    steps = np.arange(1, sizes[2] + 1) - header.get(f"CRPIX{n}", 1)
    codes = header[f"CRVAL{n}"] + steps * header.get(f"CDELT{n}", 1)
    return values.reshape(len(values), *sizes), np.rint(codes).astype(int).tolist()


def _frequencies(hdus: Any, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """Each channel's middle and width in Hz, as [set-up, IF, channel]."""
    header = hdus[0].header
    n = _axes(header)["FREQ"]
    offsets, widths = np.zeros((1, 1, 1)), np.full((1, 1, 1), header.get(f"CDELT{n}", 0.0))
    if tables := _tables(hdus, "FQ"):
        offsets, widths, sides = (
            tables[0].data[name].astype(float).reshape(-1, shape[0], 1)
            for name in ("IF FREQ", "CH WIDTH", "SIDEBAND")
        )
        # Writers mark a lower sideband by either sign, or by both.
        widths = np.where(sides < 0, -abs(widths), widths)
    elif shape[0] > 1:
        raise ValueError("it has several IFs, but no table of their frequencies")
    steps = np.arange(1, shape[1] + 1) - header.get(f"CRPIX{n}", 1)
    return header[f"CRVAL{n}"] + offsets + steps * widths, abs(widths)


def _setups(hdus: Any) -> Array:
    """Each record's row in the table of frequencies."""
    tables = _tables(hdus, "FQ")
    if not tables or len(tables[0].data) == 1:
        return np.zeros(len(hdus[0].data), int)
    return (_parameter(hdus, "FREQSEL", 1)[:, None] == tables[0].data["FRQSEL"]).argmax(axis=1)


def _baselines(hdus: Any) -> tuple[list[tuple[str, str]], Array]:
    """The pairs of stations, and which of them each record has."""
    if "ANTENNA1" in hdus[0].data.parnames:
        first, second = _parameter(hdus, "ANTENNA1"), _parameter(hdus, "ANTENNA2")
        array = _parameter(hdus, "SUBARRAY", 1)
    else:
        whole, hundredths = np.divmod(np.rint(100 * _parameter(hdus, "BASELINE")), 100)
        # Miriad's form, for more than 255 antennas.
        is_large, array = whole > 65536, hundredths + 1
        first, second = np.divmod(whole - 65536 * is_large, np.where(is_large, 2048, 256))
    sizes = (128, 4096, 4096)
    numbers = np.array([array, np.minimum(first, second), np.maximum(first, second)], int)
    codes, which = np.unique(np.ravel_multi_index(tuple(numbers), sizes), return_inverse=True)
    names = {
        (table.ver, number): str(name).split("\0")[0].strip()
        for table in _tables(hdus, "AN")
        for number, name in zip(table.data["NOSTA"], table.data["ANNAME"], strict=True)
    }
    return [
        (names.get((array, a)) or str(a), names.get((array, b)) or str(b))
        for array, a, b in np.transpose(np.unravel_index(codes, sizes))
    ], which


def _stations(pairs: Sequence[tuple[str, str]]) -> list[str]:
    return sorted({name for pair in pairs for name in pair})


def _excluded(pairs: Sequence[tuple[str, str]], exclude: str | Sequence[str] | None) -> Array:
    names = exclude.split(",") if isinstance(exclude, str) else exclude or ()
    known = [{n.casefold() for n in (a, b, f"{a}-{b}", f"{b}-{a}")} for a, b in pairs]
    excluded = np.zeros(len(pairs), bool)
    for name in names:
        if not any(own := [name.strip().casefold() in spellings for spellings in known]):
            raise ValueError(
                f"it has no station or baseline {name!r}: "
                f"its stations are {listed(_stations(pairs))}"
            )
        excluded |= own
    return excluded


def _times(hdus: Any) -> Array:
    seconds = (_parameter(hdus, "DATE") - JULIAN_DATE_OF_1970) * DAY
    for table in _tables(hdus, "AN")[:1]:
        if table.header.get("TIMSYS", table.header.get("TIMESYS")) == "IAT":
            seconds -= table.header.get("IATUTC", 0)
    return seconds


def _sources(hdus: Any) -> tuple[dict[int, tuple[str, Any, Any]], Array]:
    """Each one's name, phase centre and equinox by its number, and each record's number."""
    header, axes, tables = hdus[0].header, _axes(hdus[0].header), _tables(hdus, "SU")
    numbers = np.rint(_parameter(hdus, "SOURCE", 0)).astype(int)
    if tables and numbers.any():
        return {
            int(row["ID. NO."]): (
                row["SOURCE"].strip(),
                (row["RAEPO"], row["DECEPO"]),
                row["EPOCH"],
            )
            for row in tables[0].data
        }, numbers
    if np.ptp(numbers):
        raise ValueError("it holds several sources, but no table of them")
    centre = [header.get(f"CRVAL{axes.get(n)}", header.get(f"OBS{n}")) for n in ("RA", "DEC")]
    equinox = header.get("EQUINOX", header.get("EPOCH", 2000))
    return {numbers[0]: (str(header.get("OBJECT", "")), centre, equinox)}, numbers


def _intensity(cube: Array, stokes: Sequence[int]) -> tuple[Array, Array | None, list[str]]:
    """Stokes I and its error, from [row, Stokes, part]. A weight is 1 / sigma² of each part."""
    hands = next((own for own in _INTENSITIES if own.keys() & {*stokes}), None)
    if hands is None:
        raise ValueError("it holds neither Stokes I nor a parallel hand (RR, LL, XX or YY)")
    parts = cube[:, [stokes.index(code) for code in hands if code in stokes]].astype(float)
    has_weights = parts.shape[-1] > 2
    weights = parts[..., 2] if has_weights else np.ones(parts.shape[:2])
    is_sound = (weights > 0) & np.isfinite(parts).all(axis=-1)
    count = is_sound.sum(axis=1)
    # The plain mean: one weighted by the noise would let the other Stokes parameter in.
    shares = is_sound / np.maximum(count, 1)[:, None]
    real, imaginary = (np.sum(shares * np.where(is_sound, parts[..., i], 0), 1) for i in (0, 1))
    values = real + 1j * imaginary
    sigma = np.sqrt(np.sum(shares**2 / np.where(is_sound, weights, 1), axis=1))
    (sigma if has_weights else values)[values == 0] = np.nan
    notes = []
    if len(hands) > 1 and (lone := np.count_nonzero(count == 1)):
        first, second = hands.values()
        notes.append(
            f"{lone} rows have only one of {first} and {second}, which is taken as Stokes I."
        )
    return values, sigma if has_weights else None, notes


def _pointing(
    header: Any, target: str, centre: Any, equinox: Any, span: tuple[float, float], hertz: float
) -> tuple[Pointing, list[str]]:
    frame = {"2000": "fk5", "1950": "fk4"}.get(str(equinox).strip("JB ").removesuffix(".0"), "")
    frame = "icrs" if str(header.get("RADESYS")).upper() == "ICRS" else frame
    unit, notes = str(header.get("BUNIT", "")).strip(), []
    if not frame or None in centre:
        frame, centre = "", (0, 0)
        notes.append("The file gives no J2000 or B1950 position, so coordinates are offsets only.")
    if unit.upper() == "UNCALIB":
        notes.append("The file's unit is UNCALIB. If its values are in Jy, give that as flux_unit.")
    flux_unit = _FLUX_UNITS.get(unit.upper(), unit)
    return Pointing(
        "mas", frame, centre, iso(span[0]), iso(span[1]), flux_unit=flux_unit,
        frequency=float(hertz), telescope=str(header.get("TELESCOP", "")), target=target,
    ), notes  # fmt: skip
