"""The saved result: a FITS file of named arrays and one JSON record. docs/files.md specifies it."""

import json
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from ..arrays import Array
from ..extras import need_dask
from .faults import UnreadableError, naming, reading
from .fits import image_header
from .fits_files import BLOCK, opened
from .images import format_of
from .metadata import Metadata
from .sizes import require_unpacked
from .stored import Windowed, write_raw

FORMAT_VERSION = 1
# These lie on the estimate's pixels and have its units.
_LOCATED = ("ESTIMATE", "ERROR")


def write_result(
    path: Path,
    arrays: Mapping[str, Array],
    record: Mapping[str, Any],
    metadata: Metadata,
    *,
    one_image: bool = False,
    cards: Mapping[str, Mapping[str, Any]] | None = None,
) -> None:
    """The first array is the estimate. With `one_image`, the others are columns of tables.

    `cards` are for the headers of the arrays that they name.
    """
    hdus = fits.HDUList()
    for name, values in arrays.items():
        if values.dtype.names:
            hdus.append(fits.BinTableHDU(values, name=name))
            continue
        if one_image and hdus:
            column = np.rec.fromarrays([values], [("values", values.dtype, values.shape[1:])])
            hdus.append(fits.BinTableHDU(column, fits.Header({"RDARRAY": True}), name))
            continue
        stored = np.array([values.real, values.imag]) if np.iscomplexobj(values) else values
        stored = stored.astype(np.uint8) if stored.dtype == bool else stored
        header = image_header(metadata) if name in _LOCATED else None
        hdu = fits.ImageHDU(stored, header, name) if hdus else fits.PrimaryHDU(stored, header)
        if np.iscomplexobj(values):
            hdu.header["RDPARTS"] = (True, "last axis is (real, imaginary)")
        else:
            hdu.header.remove("RDPARTS", ignore_missing=True)
        hdus.append(hdu)
    for name, hdu in zip(arrays, hdus, strict=True):
        hdu.header.update((cards or {}).get(name, {}))
    hdus[0].header["RDFORMAT"] = (FORMAT_VERSION, "retrodict result format")
    hdus.append(fits.ImageHDU(_record_bytes(record, metadata), name="RECORD"))
    with warnings.catch_warnings(action="ignore"):  # about cards that the user's own file had
        hdus.writeto(path, output_verify="silentfix+ignore")


def write_images(
    path: Path, estimate: Windowed, error: Windowed, record: Mapping[str, Any], metadata: Metadata
) -> None:
    """A slab at a time, which astropy's HDUs cannot do."""
    located = image_header(metadata)
    parts: list[tuple[str, Windowed, Any]] = [
        ("", estimate, located),
        ("ERROR", error, located),
        ("RECORD", _record_bytes(record, metadata), None),
    ]
    with path.open("wb") as file, warnings.catch_warnings(action="ignore"):
        for name, values, cards in parts:
            blank = np.broadcast_to(np.zeros((), values.dtype), values.shape)
            hdu = fits.ImageHDU(blank, cards, name) if name else fits.PrimaryHDU(blank, cards)
            if not name:
                hdu.header.set("EXTEND", True, after=f"NAXIS{blank.ndim}")
                hdu.header.update(RDFORMAT=FORMAT_VERSION, RDBARE=(True, "no data or samples"))
            file.write(hdu.header.tostring().encode("ascii"))
            write_raw(file, values, values.dtype.newbyteorder(">"))
            file.write(bytes(-file.tell() % BLOCK))


def _record_bytes(record: Mapping[str, Any], metadata: Metadata) -> Array:
    text = json.dumps({**record, "metadata": asdict(metadata)})
    return np.frombuffer(text.encode("ascii"), np.uint8)


def read_result(path: Path) -> tuple[dict[str, Array], dict[str, Any], Metadata]:
    """There are no arrays if the file holds only images, which may be too large to read."""
    if (kind := format_of(path)) not in ("FITS", "Zarr", None):
        raise UnreadableError(path, "it holds only an image, which read_image gives")
    version, arrays, record = (
        _read_zarr(path) if kind == "Zarr" and path.is_dir() else _read_fits(path)
    )
    if version is None:
        raise ValueError(f"{path} is not a result saved by retrodict.")
    if version != FORMAT_VERSION:
        raise ValueError(f"{path} has result format {version}: upgrade retrodict to load it.")
    return arrays, record, Metadata.from_record(record.pop("metadata"))


def _read_fits(path: Path) -> tuple[Any, dict[str, Array], dict[str, Any]]:
    with opened(path) as hdus:
        if (version := hdus[0].header.get("RDFORMAT")) != FORMAT_VERSION:
            return version, {}, {}
        named = {}
        if "RDBARE" not in hdus[0].header:
            with naming(path):
                require_unpacked(path, 2.1)
            named = {"ESTIMATE": hdus[0]} | {h.name: h for h in hdus[1:] if h.name != "RECORD"}
        try:
            record = json.loads(hdus["RECORD"].data.tobytes())
            return version, {name: _values(hdu) for name, hdu in named.items()}, record
        except (OSError, KeyError, TypeError, ValueError) as error:
            raise UnreadableError(path, "it is damaged") from error


def _read_zarr(path: Path) -> tuple[Any, dict[str, Array], dict[str, Any]]:
    need_dask("Reading Zarr")
    import zarr

    with reading(path, "Zarr"):
        record: Any = zarr.open(path, mode="r").attrs.get("retrodict", {})
        return record.pop("format", None), {}, record


def _values(hdu: Any) -> Array:
    values = np.asarray(hdu.data).astype(hdu.data.dtype.newbyteorder("="))
    if hdu.header.get("RDARRAY"):
        return values["values"]
    return values[0] + 1j * values[1] if hdu.header.get("RDPARTS") else values
