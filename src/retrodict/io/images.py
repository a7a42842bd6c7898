"""Reading and writing an image in the format that its name says."""

import re
from functools import partial
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .. import memory
from ..arrays import Array
from ..extras import need_dask
from .metadata import Image, Metadata
from .npy import open_npy, write_npy
from .stored import Stored, Windowed, reading

_FORMATS = {
    ".fits": "FITS", ".fit": "FITS", ".fts": "FITS", ".fz": "FITS",
    ".tif": "TIFF", ".tiff": "TIFF", ".png": "PNG", ".npy": "NumPy", ".zarr": "Zarr",
}  # fmt: skip
# The most that a pixel takes while it is decoded.
_PNG_BYTES = 40


def format_of(path: Path) -> str | None:
    kind = _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    return None if path.suffix.lower() == ".gz" and kind != "FITS" else kind


def stem_of(path: Path) -> str:
    """The name without the endings that say its format."""
    return re.sub(r"(\.ome|\.fits?)?\.\w+$", "", path.name, flags=re.IGNORECASE)


def split_extension(name: str) -> tuple[Path, str | None]:
    """`image.fits[ERR]` names one extension of a FITS file, or one member of a Zarr group."""
    match = re.fullmatch(r"(.+)\[([\w/]+)\]", name)
    return (Path(match[1]), match[2]) if match else (Path(name), None)


def read_image(name: str | PathLike[str], *, lazy: bool = False) -> Image:
    """A FITS, TIFF, Zarr, PNG or .npy file's `values`, with its axes, coordinates and optics.

    With `lazy` the values are a Dask array, and stay on disk until they are needed.
    """
    if lazy:
        need_dask("Reading lazily")
    image = open_image(name)
    return Image(_lazily(image.values) if lazy else np.asarray(image.values), image.metadata)


def open_image(name: str | PathLike[str]) -> Image:
    """Its values are `Stored`, except a PNG's, which can only be read whole."""
    path, extension = split_extension(str(name))
    kind = format_of(path)
    if not (path.is_dir() if kind == "Zarr" else path.is_file()):
        raise ValueError(f"Cannot read {path}: there is no such file.")
    if kind is None:
        raise ValueError(
            f"Cannot read {path}: its name must end in .fits, .tif, .zarr, .png or .npy."
        )
    if kind == "Zarr":
        need_dask("Reading Zarr")
    with reading(path, kind):
        return _read_png(path) if kind == "PNG" else Image(*_open(path, kind, extension))


def write_plain(path: Path, values: Windowed, metadata: Metadata) -> None:
    """One array, as TIFF or .npy."""
    if format_of(path) == "TIFF":
        from .tiff import write_tiff

        write_tiff(path, values, metadata)
    else:
        write_npy(path, values)


def _open(path: Path, kind: str, extension: str | None) -> tuple[Any, Metadata]:
    # Each library is imported only for its own files, since they are slow to load.
    if kind == "FITS":
        from .fits import open_fits

        return open_fits(path, extension)
    if kind == "TIFF":
        from .tiff import open_tiff

        return open_tiff(path)
    if kind == "Zarr":
        from .zarr import open_zarr

        return open_zarr(path, extension)
    return open_npy(path), Metadata()


def _lazily(values: Any) -> Any:
    import dask.array as da

    if not isinstance(values, Stored):
        return da.from_array(values)
    chunks = da.core.normalize_chunks("8MiB", values.shape, dtype=values.dtype)
    meta = np.empty((0,) * values.ndim, values.dtype)
    return da.map_blocks(partial(_block, values), chunks=chunks, dtype=values.dtype, meta=meta)


def _block(values: Stored, block_info: Any = None) -> Array:
    return values[tuple(slice(*ends) for ends in block_info[None]["array-location"])]


def _read_png(path: Path) -> Image:
    import imageio.v3 as iio

    contents = path.read_bytes()
    depth, colour_type = contents[24:26].ljust(2)
    if contents[12:16] == b"IHDR":
        columns, rows = (int.from_bytes(contents[at : at + 4]) for at in (16, 20))
        memory.require(_PNG_BYTES * rows * columns, f"an image of {rows} x {columns} pixels")
    if depth == 16 and colour_type != 0:  # Pillow would drop the low byte
        from .tiff import NEEDS_CODECS

        if find_spec("imagecodecs") is None:
            raise ValueError(NEEDS_CODECS)
        from imagecodecs import png_decode

        values = png_decode(contents)
    else:
        values = iio.imread(contents, plugin="pillow", index=0)
    if values.ndim == 3 and values.shape[-1] in (2, 4):  # transparent pixels are missing data
        values = np.where(values[..., -1:] > 0, values[..., :-1], np.nan)
        values = values[..., 0] if values.shape[-1] == 1 else values
    return Image(values, Metadata(axes="YXS"[: values.ndim]))
