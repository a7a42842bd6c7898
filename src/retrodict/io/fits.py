"""FITS images."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from astropy.io import fits

from ..arrays import Array
from .fits_files import hdu_named, opened
from .metadata import Image, Metadata
from .sizes import check_shape, is_gzipped
from .stored import Stored, Window, shape_of

# Cards that describe the stored numbers rather than the scene.
_STORAGE = ("BLANK", "CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX", "EXTNAME", "EXTVER", "INHERIT")
# These telescopes set other flags on pixels that are sound.
_DO_NOT_USE = {"JWST": 1, "ROMAN": 1}
# Threads that silence warnings at once would leave them silenced.
_QUIET = Lock()


def open_fits(path: Path, extension: str | None) -> Image:
    """The named or numbered extension; by default SCI, or else the first that holds an image.

    SCI brings its ERR, and loses the pixels that its DQ flags, unless it is given by number.
    """
    with opened(path) as hdus:
        if extension is None:
            images = [hdu for hdu in hdus if hdu.is_image and hdu.shape]
            if not images:
                raise ValueError("it holds no image")
            hdu = next((image for image in images if image.name == "SCI"), images[0])
            if (count := sum(image.name == "SCI" for image in images)) > 1:
                raise ValueError(
                    f"it has {count} SCI images, so name one, as in {path.name}[SCI,1]"
                )
        else:
            hdu = hdu_named(hdus, extension)
            if not (hdu.is_image and hdu.shape):
                raise ValueError(f"extension {extension} holds no image")
        header = hdu.header.copy()
        header.strip()
        if hdu is not hdus[0]:
            header.extend(hdus[0].header, unique=True)
        values, beside = _stored(path, hdus, hdu), {}
        if hdu.name == "SCI" and not (extension or "").isdigit():
            alike = (one for one in hdus if one.is_image and one.shape == hdu.shape)
            own = (one for one in alike if one.name in ("ERR", "DQ") and one.ver == hdu.ver)
            beside = {one.name: _stored(path, hdus, one) for one in own}
        if "DQ" in beside:
            bits = _DO_NOT_USE.get(header.get("TELESCOP"))
            read = partial(_unflagged, values.read, beside["DQ"].read, bits)
            values = replace(values, dtype=np.result_type(values.dtype, np.float32), read=read)
        return Image(values, scene_metadata(header), beside.get("ERR"))


def scene_metadata(header: fits.Header) -> Metadata:
    """From the cards that describe the scene. The others are taken out of `header`."""
    header.strip()
    for keyword in _STORAGE:
        header.remove(keyword, ignore_missing=True, remove_all=True)
    for card in header.cards:
        card.verify("silentfix+ignore")
    return metadata_from(header)


def _unflagged(read: Any, read_flags: Any, bits: int | None, window: Window | None) -> Array:
    flags = read_flags(window)
    return np.where(flags if bits is None else flags & bits, np.float32(np.nan), read(window))


def _stored(path: Path, hdus: fits.HDUList, hdu: Any) -> Any:
    number = next(index for index, one in enumerate(hdus) if one is hdu)
    check_shape(hdu.shape)
    # astropy applies BLANK only if it is not asked for unsigned integers.
    has_blank = "BLANK" in hdu.header and hdu.header["BITPIX"] > 0
    if has_blank:
        dtype = np.dtype(np.float32 if hdu.header["BITPIX"] <= 16 else np.float64)
    else:
        dtype = np.asarray(hdu.section[(slice(0, 1),) * len(hdu.shape)]).dtype
    read = partial(_read, path.absolute(), number, isinstance(hdu, fits.CompImageHDU), has_blank)
    return Stored(path, "FITS", hdu.shape, dtype, read)


def _read(path: Path, number: int, is_tiled: bool, has_blank: bool, window: Window | None) -> Array:
    if window is not None and is_gzipped(path):
        raise ValueError("a gzipped file cannot be read in parts, so gunzip it")
    # A compressed image's table is mapped, or all of it would be read for each window.
    options = {"memmap": None if window and is_tiled else False, "uint": not has_blank}
    with _QUIET, warnings.catch_warnings(action="ignore"), fits.open(path, **options) as hdus:
        hdu = hdus[number]
        return hdu.section[window].reshape(shape_of(window)) if window else np.array(hdu.data)


def write_fits(path: Path, image: Image) -> None:
    fits.writeto(path, image.values, image_header(image.metadata))


def metadata_from(cards: Any) -> Metadata:
    return Metadata(header=fits.Header(cards).tostring(endcard=False, padding=False))


def image_header(metadata: Metadata) -> fits.Header:
    header = fits.Header.fromstring(metadata.header)
    for number, size in enumerate(reversed(metadata.spacing), start=1):
        if size is not None:
            header[f"CDELT{number}"] = size
            header[f"CUNIT{number}"] = metadata.spacing_unit.encode("ascii", "replace").decode()
    if metadata.unit:
        header["BUNIT"] = card_text(metadata.unit)
    return header


def card_text(text: str) -> str:
    """A card holds only printable ASCII."""
    return text.replace("\N{MICRO SIGN}", "u").encode("unicode_escape").decode()


def with_axes(metadata: Metadata, axes: Sequence[tuple[str, str, float, float]]) -> Metadata:
    """With linear coordinates: for each of the array's axes, its name, unit, start and step."""
    header = fits.Header.fromstring(metadata.header)
    for number, (name, unit, start, step) in enumerate(reversed(axes), start=1):
        for keyword, text in (("CNAME", name), ("CUNIT", unit)):
            header[f"{keyword}{number}"] = card_text(text)
        header.update({f"CRPIX{number}": 1.0, f"CRVAL{number}": start, f"CDELT{number}": step})
    return metadata_from(header)


def per_unit_of(signal: Metadata, exposure: Metadata) -> Metadata:
    """The signal's FITS metadata, with its unit divided by the exposure's."""
    header = fits.Header.fromstring(signal.header)
    below = fits.Header.fromstring(exposure.header).get("BUNIT")
    above = header.pop("BUNIT", None)
    if below:
        header["BUNIT"] = f"{above or 'count'} / ({below})"
    return metadata_from(header)
