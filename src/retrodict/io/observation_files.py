"""Reading visibilities and modulated counts, from whichever kind of file holds them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from astropy.io import fits

from ..arrays import Array
from .faults import check_file, naming
from .fits_files import largest_table, opened
from .images import format_of
from .observations import Collimators, Visibilities
from .rhessi import rhessi_counts, rhessi_visibilities, tables_with
from .selection import Detectors, NoMatchError, Span
from .tables import Key, fits_table, read_table
from .uv_tables import table_visibilities
from .uvfits import uvfits_visibilities

_RHESSI, _UVFITS, _COUNTS, _TABLE = "RHESSI visibilities", "UVFITS", "RHESSI counts", "a table"
_OPTIONS = {
    _RHESSI: "detectors energy time",
    _UVFITS: "time frequency source exclude",
    _TABLE: "detectors columns unit phase_unit frame phase_centre date observer decimal block",
}


def read_visibilities(
    path: str | PathLike[str],
    *,
    detectors: Detectors | None = None,
    energy: Span | None = None,
    time: Any = None,
    frequency: Span | None = None,
    source: str | None = None,
    exclude: str | Sequence[str] | None = None,
    columns: Mapping[str, Key] | None = None,
    unit: str | None = None,
    phase_unit: str | None = None,
    flux_unit: str | None = None,
    frame: str | None = None,
    phase_centre: tuple[float, float] | None = None,
    date: Any = None,
    observer: str | tuple[float, float, float] | None = None,
    decimal: str | None = None,
    block: Key | None = None,
) -> list[Visibilities]:
    """Those in a RHESSI file, a UVFITS file or a table: one for each interval, band or source.

    Flagged rows stay in place, with a sigma of NaN. Nothing is averaged but the two hands of
    polarisation.

    Parameters
    ----------
    detectors
        Numbers from 1, or text such as "3-9".
    energy, frequency
        In keV and GHz: a value, (low, high) or "12-25". It takes the bands that it overlaps.
    time
        In UTC, with or without the date: a moment, (start, end) or "START/END".
    source, exclude
        For UVFITS: the one source to read, and stations or baselines to leave out.
    columns
        For a table: the name or number of u, v, re, im, amplitude, phase, sigma, weight or group.
    unit, phase_unit
        Of a table's u and v, such as "1/arcsec" or "Mlambda", and of its phases.
    flux_unit
        In place of the file's.
    frame, phase_centre, date, observer
        A table's `Pointing`.
    decimal, block
        As for `read_table`.
    """
    given: dict[str, Any] = {"detectors": detectors, "energy": energy, "time": time}
    given |= {"frequency": frequency, "source": source, "exclude": exclude, "columns": columns}
    given |= {"unit": unit, "phase_unit": phase_unit, "frame": frame, "date": date}
    given |= {"phase_centre": phase_centre, "observer": observer}
    options = {name: value for name, value in given.items() if value is not None}
    layout = {name: v for name, v in (("decimal", decimal), ("block", block)) if v is not None}
    path = Path(path)
    if _is_fits(path):
        with _explained(path, options), _opened(path, 6) as hdus:
            kind = _kind(hdus)
            if kind not in _OPTIONS:
                hint = ", which the counts command and read_counts take" * (kind == _COUNTS)
                raise ValueError(f"it holds no visibilities, but {kind}{hint}")
            _check_options(options | layout, kind)
            if kind == _TABLE:
                found = [table_visibilities(fits_table(largest_table(hdus)), **options)]
            else:
                read: Any = uvfits_visibilities if kind == _UVFITS else rhessi_visibilities
                found = read(hdus, **options)
    else:
        table = read_table(path, block=block, decimal=decimal)
        with _explained(path, options):
            _check_options(options, _TABLE)
            found = [table_visibilities(table, **options)]
    return found if flux_unit is None else [_in_unit(one, flux_unit) for one in found]


def read_counts(
    path: str | PathLike[str], *, detectors: Detectors | None = None
) -> tuple[Array, Collimators]:
    """The bins of a RHESSI calibrated event list. Those in gaps have an exposure of zero."""
    path = Path(path)
    is_fits = _is_fits(path)
    with _explained(path, {"detectors": detectors}):
        if not is_fits:
            raise ValueError("it is not FITS, as a RHESSI calibrated event list is")
        with _opened(path, 5) as hdus:
            if (kind := _kind(hdus)) != _COUNTS:
                hint = ", which the visibilities command and read_visibilities take"
                raise ValueError(f"it holds no counts, but {kind}{hint * (kind in _OPTIONS)}")
            return rhessi_counts(hdus, detectors)


def _is_fits(path: Path) -> bool:
    """By its start too, since radio astronomers give UVFITS files many endings."""
    if path.is_dir():
        raise ValueError(f"Cannot read {path}: it is a folder. Export a Measurement Set as UVFITS.")
    check_file(path)
    if (kind := format_of(path)) in ("PNG", "TIFF"):
        raise ValueError(f"Cannot read {path}: it is an image, not visibilities or counts.")
    with path.open("rb") as file:
        return kind == "FITS" or ".uvf" in path.name.lower() or file.read(9) == b"SIMPLE  ="


def _kind(hdus: Any) -> str:
    if any(hdu.name == "UV_DATA" for hdu in hdus):
        raise ValueError("it is FITS-IDI, so calibrate it and export it as UVFITS")
    if hdus[0].header.get("GROUPS"):
        return _UVFITS
    for column, kind in ("OBSVIS", _RHESSI), ("MODAMP", _COUNTS):
        if tables_with(hdus, column):
            return kind
    if any(hdu.is_image and hdu.shape for hdu in hdus):
        return "an image"
    return "nothing" if largest_table(hdus) is None else _TABLE


def _check_options(options: Mapping[str, Any], kind: str) -> None:
    own = _OPTIONS[kind].split()
    if foreign := [name for name in options if name not in own]:
        raise ValueError(f"{foreign[0]} is no option for {kind}; these are: {', '.join(own)}")


def _in_unit(observed: Visibilities, flux_unit: str) -> Visibilities:
    notes = tuple(note for note in observed.notes if "flux_unit" not in note)
    return replace(observed, pointing=replace(observed.pointing, flux_unit=flux_unit), notes=notes)


@contextmanager
def _opened(path: Path, times: float) -> Iterator[Any]:
    with opened(path, times) as hdus:
        try:
            yield hdus
        except KeyError as error:
            raise ValueError(f"it lacks a column or a card ({error.args[0].strip('.')})") from error
        except (OSError, IndexError, TypeError, AttributeError, fits.VerifyError) as error:
            raise ValueError("it is damaged, or is laid out in an unknown way") from error


@contextmanager
def _explained(path: Path, options: Mapping[str, Any]) -> Iterator[None]:
    with naming(path):
        try:
            yield
            return
        except NoMatchError as error:
            held = str(error)
    choices = "detectors", "energy", "time", "frequency", "source", "exclude"
    asked = " and ".join(f"{name} {options[name]}" for name in choices if name in options)
    raise ValueError(f"Nothing in {path} matches {asked}: it holds {held}.")
