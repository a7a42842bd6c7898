"""Maps of the sky in FITS files: HEALPix tables, and images of a patch."""

import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .. import memory
from ..arrays import Array
from .faults import reading
from .images import read_image, split_extension
from .metadata import Metadata
from .sizes import is_gzipped

#: HEALPix's value for a pixel that was not observed.
UNSEEN = -1.6375e30
_FRAMES = {"G": "galactic", "E": "ecliptic", "C": "equatorial", "Q": "equatorial"}
_FRAME_CARDS = {"galactic": "G", "ecliptic": "E", "equatorial": "C"}
_Q, _U = (rf"{letter}|{letter}[_-]?(STOKES|POLARI[SZ]ATION)" for letter in "QU")


@dataclass(frozen=True)
class SkyMap:
    """One channel's map, with what its file says about it. None is for what it does not say."""

    #: [pixel] or [I Q U, pixel] in HEALPix's convention, or [y, x]. NaN where it was not observed.
    values: Array
    unit: str | None = None
    nest: bool | None = None
    #: In GHz.
    frequency: float | None = None
    #: The beam's width, and the side of a patch's pixels, in arcminutes.
    fwhm: float | None = None
    pixel: float | None = None
    #: Of each value.
    variance: Array | None = None
    frame: str | None = None
    name: str = ""
    metadata: Metadata = field(default_factory=Metadata)


def nside_of(pixels: int) -> int:
    """Zero, if no HEALPix map has that many."""
    nside = round((pixels / 12) ** 0.5)
    return nside if 12 * nside**2 == pixels else 0


def is_unseen(values: Array) -> Array:
    """True on NaN, infinity and UNSEEN, even if someone has changed its unit."""
    return ~(abs(values) < 1e20)


def read_sky(name: str | PathLike[str], column: int | str | None = None) -> SkyMap:
    """A HEALPix FITS map, or a FITS image of a patch. `file.fits[2]` names an extension.

    `column` is a name, or a number from 1. By default it is the first, with Q and U if they follow.
    """
    from .fits_files import hdu_named, opened

    path, extension = split_extension(str(name))
    with reading(path, "a HEALPix map"), opened(path, memmap=None) as hdus:
        if extension is None:
            hdu = next((h for h in hdus if "ORDERING" in h.header and h.size), None)
            hdu = hdu or next((h for h in hdus if h.size), hdus[0])
        else:
            hdu = hdu_named(hdus, extension)
        if not hdu.is_image:
            memory.require(hdu.size * is_gzipped(path), "it")  # others are mapped, not read
            header = hdu.header.copy()
            header.extend(hdus[0].header, unique=True)
            return _from_table(hdu, header, column, path)
    return _from_image(str(name), path)


def as_table(columns: dict[str, Array]) -> Array:
    """The rows of a HEALPix file."""
    marked = [np.where(np.isnan(v), v.dtype.type(UNSEEN), v) for v in columns.values()]
    return np.rec.fromarrays(marked, [(name, v.dtype) for name, v in columns.items()])


def from_table(rows: Array) -> Array:
    """The inverse of `as_table`: [pixel], or [column, pixel]."""
    values = np.array([rows[name] for name in rows.dtype.names or ()])
    values[is_unseen(values)] = np.nan
    return values[0] if len(values) == 1 else values


def table_cards(nside: int, nest: bool, frame: str | None) -> dict[str, Any]:
    return {
        "PIXTYPE": "HEALPIX",
        "ORDERING": "NESTED" if nest else "RING",
        "NSIDE": nside,
        "FIRSTPIX": 0,
        "LASTPIX": 12 * nside**2 - 1,
        "INDXSCHM": "IMPLICIT",
        "OBJECT": "FULLSKY",
        "BAD_DATA": UNSEEN,
        "POLCCONV": "COSMO",
    } | ({"COORDSYS": _FRAME_CARDS[frame]} if frame else {})


def mollweide_cards(shape: tuple[int, ...], frame: str | None) -> dict[str, Any]:
    """For a picture that the ellipse fills, with longitude growing to the left."""
    names = {"galactic": ("GLON", "GLAT"), "ecliptic": ("ELON", "ELAT")}
    names |= {"equatorial": ("RA--", "DEC-")}
    step = float(np.degrees(32**0.5)) / shape[1]
    cards: dict[str, Any] = {}
    for axis, name in enumerate(names.get(frame or "", ("XLON", "XLAT")), start=1):
        values = f"{name}-MOL", (shape[-axis] + 1) / 2, 0.0, step * (-1) ** axis
        keys = (f"{key}{axis}" for key in ("CTYPE", "CRPIX", "CRVAL", "CDELT"))
        cards |= dict(zip(keys, values, strict=True))
    return cards


def _from_table(hdu: Any, header: Any, column: int | str | None, path: Path) -> SkyMap:
    ordering = str(header.get("ORDERING", "")).strip().upper()
    if ordering not in ("RING", "NEST", "NESTED", ""):
        raise ValueError(f"its ordering is {ordering}, not RING or NESTED")
    names = [name.upper() for name in hdu.columns.names]
    is_partial = header.get("INDXSCHM") == "EXPLICIT" or names[0] == "PIXEL"

    def read(index: int) -> Array:
        stored = np.ravel(hdu.data.field(index))
        values = stored.astype(np.result_type(stored, np.float32).newbyteorder("="))
        values[is_unseen(values) | (values == header.get("BAD_DATA", np.nan))] = np.nan
        if is_partial:
            listed, values = values, np.full(12 * header["NSIDE"] ** 2, np.nan, values.dtype)
            values[np.ravel(hdu.data.field(0))] = listed
        nside = nside_of(len(values))
        if not nside or nside != header.get("NSIDE", nside):
            raise ValueError(f"its {len(values)} values do not fill a sphere of its NSIDE")
        return values

    def stacked(indices: list[int]) -> Array:
        return read(indices[0]) if len(indices) == 1 else np.array([read(i) for i in indices])

    chosen = _columns(names, column, first=int(is_partial))
    # A file that lists a few pixels may stand for a huge sphere.
    pixels = 12 * header["NSIDE"] ** 2 if is_partial else hdu.data.field(chosen[0]).size
    copies = 3 * len(chosen) + 1
    memory.require(copies * pixels * hdu.data.field(chosen[0]).itemsize, "the map")
    values, variance = stacked(chosen), None
    if len(chosen) == 3 and str(header.get("POLCCONV", "")).strip().upper() == "IAU":
        values[2] *= -1
    covariances = ["II_COV", "QQ_COV", "UU_COV"][: len(chosen)]
    if chosen[0] == is_partial and set(covariances) <= set(names):
        variance = stacked([names.index(name) for name in covariances])
    return SkyMap(
        values,
        unit=hdu.columns[chosen[0]].unit or header.get("BUNIT") or None,
        nest=ordering != "RING" if ordering else None,
        frequency=_frequency(header),
        fwhm=_fwhm(header),
        variance=variance,
        frame=_FRAMES.get(str(header.get("COORDSYS", "")).strip().upper()[:1]),
        name=path.name,
    )


def _columns(names: list[str], column: int | str | None, first: int) -> list[int]:
    if column is None:
        following = names[first + 1 : first + 3]
        has_q_and_u = len(following) == 2 and all(
            map(re.fullmatch, (_Q, _U), following, strict=False)
        )
        return list(range(first, first + 1 + 2 * has_q_and_u))
    known = {str(n + 1): n for n in range(len(names))} | {name: n for n, name in enumerate(names)}
    if str(column).upper() not in known:
        raise ValueError(f"it has no column {column}, only {', '.join(names)}")
    return [known[str(column).upper()]]


def _from_image(name: str, path: Path) -> SkyMap:
    from astropy.io import fits
    from astropy.wcs import WCS

    image = read_image(name)
    values, header = image.values.squeeze(), fits.Header.fromstring(image.metadata.header)
    if values.ndim != 2:
        raise ValueError(f"{path} has shape {image.values.shape}, but a patch is one 2-D image.")
    with warnings.catch_warnings(action="ignore"):
        world = WCS(header).celestial
    sides = np.hypot(*world.pixel_scale_matrix) * 60 if world.naxis == 2 else None
    if sides is not None and not np.isclose(sides[0], sides[1], rtol=1e-3):
        raise ValueError(f"The pixels of {path} are not square.")
    return SkyMap(
        values,
        unit=header.get("BUNIT") or None,
        frequency=_frequency(header),
        fwhm=_fwhm(header),
        pixel=None if sides is None else float(sides[0]),
        name=path.name,
        # The other cards describe this channel alone.
        metadata=Metadata() if sides is None else _metadata(world),
    )


def _metadata(world: Any) -> Metadata:
    from .fits import metadata_from

    return metadata_from(world.to_header())


def _frequency(header: Any) -> float | None:
    is_in_ghz = str(header.get("TELESCOP", "")).strip().upper() in ("PLANCK", "WMAP")
    units = {"ghz": 1, "mhz": 1e-3, "hz": 1e-9}
    return _quantity(header, "FREQ", units, 1 if is_in_ghz else None) or _quantity(
        header, "RESTFRQ", units, 1e-9
    )


def _fwhm(header: Any) -> float | None:
    units = {"arcmin": 1, "deg": 60, "arcsec": 1 / 60}
    major, minor = (_quantity(header, key, units, 60) for key in ("BMAJ", "BMIN"))
    return (major * (minor or major)) ** 0.5 if major else _quantity(header, "FWHM", units, None)


def _quantity(header: Any, key: str, units: dict[str, float], usual: float | None) -> float | None:
    """A card's value, if the card names its unit or it has a `usual` one. Programs differ."""
    if key in header:
        text = f"{header[key]} {header.comments[key]}".lower()
        factor = next((units[u] for u in units if re.search(rf"(?<![a-z]){u}", text)), usual)
        with suppress(ValueError):
            value = float(re.sub(r"\s*[a-zA-Z]+$", "", str(header[key])))
            return value * factor if factor and value > 0 else None
    return None
