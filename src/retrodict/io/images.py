"""Reading and writing an image in the format that its name says."""

import re
from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..extras import need_dask
from .faults import UnreadableError, check_file, reading
from .metadata import Image, Metadata
from .npy import open_npy, write_npy
from .stored import Stored, Windowed

_FORMATS = {
    ".fits": "FITS", ".fit": "FITS", ".fts": "FITS", ".fz": "FITS",
    ".tif": "TIFF", ".tiff": "TIFF", ".png": "PNG", ".npy": "NumPy", ".zarr": "Zarr",
}  # fmt: skip


def format_of(path: Path) -> str | None:
    kind = _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    return None if path.suffix.lower() == ".gz" and kind != "FITS" else kind


def stem_of(path: Path) -> str:
    """The name without the endings that say its format."""
    return re.sub(r"(\.ome|\.fits?)?\.\w+$", "", path.name, flags=re.IGNORECASE)


def split_extension(name: str) -> tuple[Path, str | None]:
    """`image.fits[ERR]` names a FITS extension, a TIFF series, a Zarr member or a column."""
    match = re.fullmatch(r"(.+\.\w+)/?\[([^\[\]]+)\]", name)
    return (Path(match[1]), match[2]) if match else (Path(name), None)


def read_image(name: str | PathLike[str], *, lazy: bool = False) -> Image:
    """A FITS, TIFF, Zarr, PNG or .npy file's `values`, with its axes, coordinates and optics.

    With `lazy` the values are a Dask array, and stay on disk until they are needed.
    """
    if lazy:
        need_dask("Reading lazily")
    return loaded(open_image(name), _lazily if lazy else np.asarray)


def loaded(image: Image, read: Callable[[Any], Any] = np.asarray) -> Image:
    sigma = None if image.sigma is None else read(image.sigma)
    return Image(read(image.values), image.metadata, sigma)


def open_image(name: str | PathLike[str]) -> Image:
    """Its values are `Stored`, except a PNG's, which can only be read whole."""
    path, extension = split_extension(str(name))
    kind = format_of(path)
    if not (kind == "Zarr" and path.is_dir()):
        check_file(path)
    if kind is None:
        raise UnreadableError(path, "its name must end in .fits, .tif, .zarr, .png or .npy")
    if extension and kind in ("PNG", "NumPy"):
        raise UnreadableError(name, f"the file holds one array, so leave out [{extension}]")
    if kind == "Zarr":
        need_dask("Reading Zarr")
    with reading(path, kind):
        return _open(path, kind, extension)


def write_plain(path: Path, values: Windowed, metadata: Metadata) -> None:
    """One array, as TIFF or .npy."""
    if format_of(path) == "TIFF":
        from .tiff import write_tiff

        write_tiff(path, values, metadata)
    else:
        write_npy(path, values)


def _open(path: Path, kind: str, extension: str | None) -> Image:
    # Each library is imported only for its own files, since they are slow to load.
    if kind == "FITS":
        from .fits import open_fits

        return open_fits(path, extension)
    if kind == "TIFF":
        from .tiff import open_tiff

        return open_tiff(path, extension)
    if kind == "Zarr":
        from .zarr import open_zarr

        return open_zarr(path, extension)
    if kind == "PNG":
        from .png import read_png

        return read_png(path)
    values: Any = open_npy(path)
    return Image(values)


def _lazily(values: Any) -> Any:
    import dask.array as da

    if not isinstance(values, Stored):
        return da.from_array(values)
    chunks = da.core.normalize_chunks("8MiB", values.shape, dtype=values.dtype)
    meta = np.empty((0,) * values.ndim, values.dtype)
    return da.map_blocks(partial(_block, values), chunks=chunks, dtype=values.dtype, meta=meta)


def _block(values: Stored, block_info: Any = None) -> Array:
    return values[tuple(slice(*ends) for ends in block_info[None]["array-location"])]
