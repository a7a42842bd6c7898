"""Reading the shapes of galaxies: a catalogue as a table, or a grid of shear as FITS images."""

import operator
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import memory
from ..arrays import Array, as_real
from .angles import angle_in, angle_unit
from .faults import naming, option, reading
from .images import format_of
from .roles import check_offers
from .tables import Key, Table, fits_table, read_table

# Whole names, in lower case and without punctuation.
_ROLES = {
    "ra": ("ra", "raj2000", "radeg", "alphaj2000", "rightascension"),
    "dec": ("dec", "decj2000", "dej2000", "decdeg", "deltaj2000", "declination"),
    "x": ("x",),
    "y": ("y",),
    "e1": ("e1", "g1", "gamma1", "shear1"),
    "e2": ("e2", "g2", "gamma2", "shear2"),
    "sigma": ("sigma", "sigmae"),
    "weight": ("weight", "weights", "w", "wt", "ngal"),
    "redshift": ("redshift", "z", "zb", "zphot", "photoz"),
}
_COMPARISONS = {
    "<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne,
    "<": operator.lt, ">": operator.gt, "=": operator.eq,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Shapes:
    """Ellipticities at places. On the sky, e1 and e2 are in axes that point west and north."""

    #: Right ascension and declination in degrees, if `is_sky`.
    x: ArrayLike
    y: ArrayLike
    e1: ArrayLike
    e2: ArrayLike
    sigma: ArrayLike | None = None
    weight: ArrayLike | None = None
    redshift: ArrayLike | None = None
    is_sky: bool = False
    #: Of x and y, and of a map's pixel; "" if it is not known.
    unit: str = "arcmin"
    #: For cells of a grid: its shape and its pixel, which the map takes by default.
    grid: tuple[tuple[int, ...], float] | None = None
    notes: tuple[str, ...] = ()


def on_grid(e1: ArrayLike, e2: ArrayLike, pixel: float, **others: Any) -> Shapes:
    """The cells of images [y, x], about (0, 0)."""
    shape = np.shape(e1)
    if len(shape) != 2:
        raise ValueError(f"Without positions, e1 and e2 must be images, not of shape {shape}.")
    y, x = (np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2) * pixel
    return Shapes(x, y, e1, e2, grid=(shape, pixel), **others)


def read_shear(
    name: str | PathLike[str],
    *,
    columns: Mapping[str, Key] | None = None,
    where: str | Sequence[str] = (),
    unit: str | None = None,
    cell: float | None = None,
    grid_centre: tuple[float, float] | None = None,
    east: bool = False,
    block: Key | None = None,
    decimal: str | None = None,
) -> Shapes:
    """A catalogue in a FITS table or any table that `read_table` takes, or a FITS grid of shear.

    Parameters
    ----------
    columns
        The column, or a grid's extension, for any of ra, dec, x, y, e1, e2, sigma, weight and
        redshift that its name does not show. "none" leaves one out.
    where
        Conditions that each row must meet, such as "prob = 0" and "24 < mag < 28.5".
    unit
        Of the positions, in place of the file's.
    cell, grid_centre, east
        For a grid without world coordinates: a cell's side in arcminutes; the right ascension and
        declination of its middle; and whether its columns run east.
    block, decimal
        As in `read_table`.
    """
    path = Path(name)
    if unknown := (columns or {}).keys() - _ROLES.keys():
        raise ValueError(f"A column's role is one of {', '.join(_ROLES)}, not {min(unknown)!r}.")
    held = _fits(path) if format_of(path) == "FITS" else None
    table, images = held or (read_table(name, block=block, decimal=decimal), [])
    with naming(path):
        places = _places(table, columns or {}, has_positions=not images)
        chosen = _chosen(table, [where] if isinstance(where, str) else where)
        found = {role: table.values[:, index] for role, index in places.items()}
        if images:
            found["e1"] = np.where(chosen, found["e1"], np.nan)
            return _cells(found, images[places["e1"]], cell, grid_centre, east)
        if cell is not None or grid_centre is not None or east:
            raise ValueError("it is a catalogue, but cell, grid_centre and east describe a grid")
        shapes = _galaxies({r: v[chosen] for r, v in found.items()}, table, places, unit)
    note = f"{chosen.sum()} of the file's {chosen.size} rows meet the conditions."
    return replace(shapes, notes=(note,) if where else ())


def _fits(path: Path) -> tuple[Table, list[Any]]:
    """Its table; or else the images as columns, with the header of each."""
    from .fits_files import largest_table, opened

    with reading(path, "FITS"), opened(path, 6) as hdus:
        if (rows := largest_table(hdus)) is not None:
            return fits_table(rows), []
        images = [hdu for hdu in hdus if hdu.is_image and len(hdu.shape) == 2]
        if not images:
            raise ValueError("it holds no table, and no 2-D image")
        if len({image.shape for image in images}) > 1:
            sizes = ", ".join(f"{image.name} is {image.shape}" for image in images)
            raise ValueError(f"its images are of unlike size: {sizes}")
        memory.require(24 * len(images) * prod(images[0].shape), "it")
        numbers = np.column_stack([as_real(np.ravel(one.data), "grid") for one in images])
    names = tuple(image.name for image in images)
    return Table(names, ("",) * len(names), numbers), [image.header for image in images]


def _places(table: Table, given: Mapping[str, Key], *, has_positions: bool) -> dict[str, int]:
    """For each role that is used, where its column is."""
    places = {role: table.index(key) for role, key in given.items() if key != "none"}
    plain = [re.sub(r"[\W_]", "", name.casefold()) for name in table.names]
    offers = {role: [i for i, name in enumerate(plain) if name in _ROLES[role]] for role in _ROLES}
    offers = {r: [i for i in own if i not in places.values()] for r, own in offers.items()}
    offers |= {role: [places[role]] if role in places else [] for role in given}
    is_flat = places.keys() & {"x", "y"} or (offers["x"] and not (offers["ra"] or offers["dec"]))
    needed = [*(("x", "y") if is_flat else ("ra", "dec"))] * has_positions + ["e1", "e2"]
    used = needed + [role for role in ("sigma", "weight", "redshift") if offers[role]]
    check_offers(table, offers, used)
    if {"sigma", "weight"} <= {*used}:
        raise ValueError(
            f"it has both errors and weights: give sigma=none or weight=none in {option('columns')}"
        )
    return {role: table.index(offers[role][0] + 1) for role in used}


def _chosen(table: Table, conditions: Sequence[str]) -> Array:
    def term(text: str) -> Array | float:
        try:
            return float(text)
        except ValueError:
            return table.column(text)

    chosen = np.ones(len(table.values), bool)
    for condition in conditions:
        parts = [part.strip() for part in re.split(f"({'|'.join(_COMPARISONS)})", condition)]
        if len(parts) < 3 or not all(parts):
            raise ValueError(f"a condition is one such as 24 < mag < 28.5, not {condition!r}")
        for left, sign, right in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            chosen &= _COMPARISONS[sign](term(left), term(right))
    if not chosen.any():
        raise ValueError(f"no row meets {' and '.join(conditions)}")
    return chosen


def _galaxies(
    found: dict[str, Any], table: Table, places: Mapping[str, int], unit: str | None
) -> Shapes:
    is_sky = "ra" in found
    axes = ("ra", "dec") if is_sky else ("x", "y")
    units = [unit or table.units[places[axis]] or "deg" * is_sky for axis in axes]
    units = ["" if own.lower().startswith("pix") and not is_sky else own for own in units]
    own = "arcmin" if is_sky else next((angle_unit(one) for one in units if one), "")
    x, y = (
        found.pop(axis) * (angle_in(stated, "deg" if is_sky else own) if stated else 1)
        for axis, stated in zip(axes, units, strict=True)
    )
    return Shapes(x, y, **found, is_sky=is_sky, unit=own)


def _cells(
    found: dict[str, Any],
    header: Any,
    cell: float | None,
    centre: tuple[float, float] | None,
    east: bool,
) -> Shapes:
    """The grid's shear is in the axes of its own pixels."""
    from astropy.wcs import WCS, utils

    shape = header["NAXIS2"], header["NAXIS1"]
    found = {role: values.reshape(shape) for role, values in found.items()}
    with warnings.catch_warnings(action="ignore"):  # about cards that the user's own file had
        wcs = WCS(header, naxis=2)
    if cell is not None and not 0 < cell < np.inf:
        raise ValueError(f"a cell's side must be positive, not {cell}")
    if centre is not None:
        if cell is None:
            raise ValueError("grid_centre needs the cell's side too")
        wcs = WCS(naxis=2)
        wcs.wcs.ctype, wcs.wcs.crval = ("RA---TAN", "DEC--TAN"), centre
        wcs.wcs.crpix = (np.array(shape[::-1]) + 1) / 2
        wcs.wcs.cdelt = np.array([1 if east else -1, 1]) * cell / 60
    elif east or (cell is not None and wcs.has_celestial):
        raise ValueError("cell and east can place it on the sky only with grid_centre")
    if not wcs.has_celestial:
        return on_grid(**found, pixel=cell or 1.0, unit="arcmin" if cell else "")

    y, x = np.indices(shape)
    places, above, beside = (
        wcs.pixel_to_world(x + i, y + j).icrs for i, j in ((0, 0), (0, 1), (1, 0))
    )
    up, right = (places.position_angle(other).rad for other in (above, beside))
    # Position angles run from north through east, as angles do on a map whose x points west.
    e = (found.pop("e1") - 1j * np.sign(np.sin(right - up)) * found.pop("e2")) * np.exp(2j * up)
    grid = shape, 60 * float(np.sqrt(utils.proj_plane_pixel_area(wcs)))
    return Shapes(places.ra.deg, places.dec.deg, e.real, e.imag, **found, is_sky=True, grid=grid)
