"""FITS images."""

import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from astropy.io import fits

from ..arrays import Array
from .metadata import Image, Metadata
from .stored import Stored, Window, check_length, shape_of

# Cards that describe the stored numbers rather than the scene.
_STORAGE = ("BLANK", "CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX", "EXTNAME", "EXTVER", "INHERIT")
# Threads that silence warnings at once would leave them silenced.
_QUIET = Lock()


def open_fits(path: Path, extension: str | None) -> tuple[Stored, Metadata]:
    """The named or numbered extension; by default SCI, or else the first that holds an image."""
    with warnings.catch_warnings(action="ignore"), fits.open(path, memmap=False) as hdus:
        if extension is None:
            images = [hdu for hdu in hdus if hdu.is_image and hdu.shape]
            if not images:
                raise ValueError("it holds no image")
            hdu = next((image for image in images if image.name == "SCI"), images[0])
        else:
            hdu = hdus[int(extension) if extension.isdigit() else extension]
            if not (hdu.is_image and hdu.shape):
                raise ValueError(f"extension {extension} holds no image")
        header = hdu.header.copy()
        number = next(index for index, one in enumerate(hdus) if one is hdu)
        if not (isinstance(hdu, fits.CompImageHDU) or hdus.fileinfo(0)["file"].compression):
            check_length(path, hdu.fileinfo()["datLoc"], hdu.shape, abs(header["BITPIX"]) // 8)
        dtype = _values(hdu, (slice(0, 1),) * len(hdu.shape)).dtype
        header.strip()
        if hdu is not hdus[0]:
            header.extend(hdus[0].header, unique=True)
        for keyword in _STORAGE:
            header.remove(keyword, ignore_missing=True, remove_all=True)
        for card in header.cards:
            card.verify("silentfix+ignore")
        read = partial(_read, path.absolute(), number)
        return Stored(path, "FITS", hdu.shape, dtype, read), metadata_from(header)


def _read(path: Path, number: int, window: Window | None) -> Array:
    if window is not None and path.suffix.lower() == ".gz":
        raise ValueError("a gzipped file cannot be read in parts, so gunzip it")
    # A compressed image's table is mapped, or all of it would be read for each window.
    mapped = None if window and path.suffix.lower() == ".fz" else False
    with _QUIET, warnings.catch_warnings(action="ignore"), fits.open(path, memmap=mapped) as hdus:
        return _values(hdus[number], window)


def _values(hdu: Any, window: Window | None) -> Array:
    blank, zero = hdu.header.get("BLANK"), hdu.header.get("BZERO", 0)
    values = np.array(hdu.data) if window is None else hdu.section[window].reshape(shape_of(window))
    if blank is not None and values.dtype.kind == "u":  # astropy applies it to the others
        return np.where(values == blank + zero, np.nan, values)
    return values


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
