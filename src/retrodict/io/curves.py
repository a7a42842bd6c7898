"""Which columns of a table are x, y and sigma."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike

import numpy as np

from ..arrays import Array
from .faults import option
from .instruments import Facts, instrument_of
from .tables import Key, Table, read_table

# Each in order of preference, so that a time wins over a channel number beside it.
_CHANNEL = ("channel", "chan", "ch", "bin")
_X = ("x", "time", "t", "lag", "delay", "tau", "energy", "wavelength", "wavenumber", "frequency")
_Y = ("y", "counts", "count", "signal", "intensity", "amplitude", "data", "value", "real")
ERROR_WORDS = (
    "sigma", "\N{GREEK SMALL LETTER SIGMA}", "error", "errors", "err", "std", "stdev", "stddev",
    "sd", "deviation", "uncertainty", "dy", "yerr",
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Curve:
    """Empty cells stay in place as NaN, in `x` too."""

    x: Array
    #: [point], or [curve, point] if a list of columns or "all" was asked for.
    y: Array
    #: Of the shape of `y`.
    sigma: Array | None
    x_name: str
    x_unit: str
    y_names: tuple[str, ...]
    #: What the instrument's header states.
    facts: Facts


def read_curve(
    name: str | PathLike[str],
    x: Key | None = None,
    y: Key | Sequence[Key] | None = None,
    sigma: Key | Sequence[Key] | None = None,
    *,
    decimal: str | None = None,
    block: Key | None = None,
) -> Curve:
    """Columns go by name or by number from 1; the rest are found by name, or else by order."""
    return curve_of(read_table(name, block=block, decimal=decimal), name, x, y, sigma)


def curve_of(
    table: Table,
    name: str | PathLike[str],
    x: Key | None = None,
    y: Key | Sequence[Key] | None = None,
    sigma: Key | Sequence[Key] | None = None,
) -> Curve:
    is_all = isinstance(y, str) and y == "all"
    ys, sigmas = _places(table, None if is_all else y), _places(table, sigma)
    x_place = None if x is None else table.index(x)
    if x_place in ys:
        raise ValueError(f"Column {x!r} cannot be both x and y.")
    free = [i for i in table.numeric if i not in (x_place, *ys, *sigmas)]
    errors = [i for i in free if _is_error(table.names[i])]
    free = [i for i in free if i not in errors]
    if x_place is None:
        x_place = _x_among(table, free, has_y=bool(ys))
    counters = [i for i in free if i < (x_place or 0) and _counts_rows(table.values[:, i])]
    free = [i for i in free if i not in (x_place, *counters)]
    if is_all:  # a correlator fills its unused channels with zeros
        ys = [i for i in free if np.nan_to_num(table.values[:, i]).any()]
    elif not ys:
        # If the column that is named as y is empty, another must not stand in for it.
        ys = (_called(table, free, _Y) or ([] if _called(table, table.empty, _Y) else free))[:1]
    if not ys:
        raise ValueError(f"{name} has no column left for y: the columns are {table.listing}.")
    if sigma is None:
        sigmas = _errors_of(table, ys, errors)
    if len(sigmas) not in (0, 1, len(ys)):
        raise ValueError(f"There are {len(sigmas)} columns for sigma, but {len(ys)} for y.")

    instrument = instrument_of(table.header, ys)
    if x_place is None:
        positions = instrument.first_channel + np.arange(len(table.values), dtype=float)
        x_name, x_unit = "channel", ""
    else:
        positions = table.values[:, x_place].copy()
        x_name, x_unit = table.names[x_place], table.units[x_place]
    is_channel = x_name.casefold() in _CHANNEL or (not x_name and _counts_rows(positions))
    if instrument.calibration and is_channel:
        positions = np.polynomial.polynomial.polyval(positions, instrument.calibration)
        x_name, x_unit = instrument.x_name, instrument.x_unit
    elif not x_name and not instrument.calibration:
        x_name, x_unit = instrument.x_name, instrument.x_unit
    values = table.values.T[ys if is_all or np.ndim(np.array(y)) else ys[0]].copy()
    deviations = np.resize(table.values.T[sigmas], values.shape) if sigmas else None
    y_names = tuple(table.names[i] or f"column {i + 1}" for i in ys)
    return Curve(positions, values, deviations, x_name or "x", x_unit, y_names, instrument.facts)


def _places(table: Table, keys: Key | Sequence[Key] | None) -> list[int]:
    return [] if keys is None else [table.index(key) for key in np.array(keys, object, ndmin=1)]


def _x_among(table: Table, free: Sequence[int], *, has_y: bool) -> int | None:
    """None stands for the channel number."""
    if len(free) + has_y < 2:
        if not has_y and _called(table, free, (*_X, *_CHANNEL)):
            return free[0]  # so that the lack of y is reported
        return None
    if named := _called(table, free, _X):
        return named[0]
    for index, name in enumerate(table.names):
        if name.casefold() in _X and index not in table.numeric:
            raise ValueError(
                f"Column {name!r} holds no plain numbers, so give {option('x')} as another."
            )
    if named := _called(table, free, _CHANNEL):
        return named[0]
    y_place = [] if has_y else _called(table, free, _Y)[:1]
    first, *rest = (i for i in free if i not in y_place)
    if _counts_rows(table.values[:, first]) and len(rest) + len(y_place) + has_y > 1:
        following = table.values[:, rest[0]]
        if (np.diff(following[np.isfinite(following)]) > 0).all():
            return rest[0]
    return first


def _errors_of(table: Table, ys: Sequence[int], errors: Sequence[int]) -> list[int]:
    """For each y, the errors that bear its name, or else plain ones: the next, or the only."""
    subjects = {i: {*words_of(table.names[i])} - {*ERROR_WORDS} for i in errors}
    plain = [i for i in errors if subjects[i] <= {"standard", "dev", "of"}]
    found = []
    for place in ys:
        own = [i for i in errors if subjects[i] == {*words_of(table.names[place])}]
        own += [i for i in plain if i == place + 1 or len(plain) == len(ys) == 1]
        found += own[:1]
    return found if len(found) == len(ys) else []


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def _is_error(name: str) -> bool:
    return bool({*words_of(name)} & {*ERROR_WORDS})


def _called(table: Table, among: Sequence[int], names: Sequence[str]) -> list[int]:
    """Columns whose whole name is one of `names`, and then those with one as a word in theirs."""
    whole = [i for name in names for i in among if table.names[i].casefold() == name]
    return whole or [i for i in among if {*words_of(table.names[i])} & {n for n in names if n[1:]}]


def _counts_rows(column: Array) -> bool:
    return bool(column[0] in (0, 1) and (np.diff(column) == 1).all())
