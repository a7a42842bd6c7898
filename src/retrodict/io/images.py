"""Reading and writing an image in the format that its name says."""

import re
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

import numpy as np

from ..arrays import Array
from .metadata import Image, Metadata

_FORMATS = {
    ".fits": "FITS", ".fit": "FITS", ".fts": "FITS", ".fz": "FITS",
    ".tif": "TIFF", ".tiff": "TIFF", ".png": "PNG", ".npy": "NumPy",
}  # fmt: skip


def format_of(path: Path) -> str | None:
    kind = _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)
    return None if path.suffix.lower() == ".gz" and kind != "FITS" else kind


def split_extension(name: str) -> tuple[Path, str | None]:
    """`image.fits[ERR]` names one extension of a FITS file."""
    match = re.fullmatch(r"(.+)\[(\w+)\]", name)
    return (Path(match[1]), match[2]) if match else (Path(name), None)


def read_image(name: str | PathLike[str]) -> Image:
    """A FITS, TIFF, PNG or .npy file's `values`, with its axes, coordinates and optics."""
    path, extension = split_extension(str(name))
    if not path.is_file():
        raise ValueError(f"Cannot read {path}: there is no such file.")
    kind = format_of(path)
    if kind is None:
        raise ValueError(f"Cannot read {path}: its name must end in .fits, .tif, .png or .npy.")
    try:
        return _read(path, kind, extension)
    except MemoryError:
        raise
    except Exception as error:  # the readers raise almost anything on a damaged file
        reason = re.split(r"\n|\. ", str(error))[0].strip('". ') or "it is damaged"
        raise ValueError(f"Cannot read {path} as {kind}: {reason}.") from error


def write_plain(path: Path, values: Array, metadata: Metadata) -> None:
    """One array, as TIFF or .npy."""
    if format_of(path) == "TIFF":
        from .tiff import write_tiff

        write_tiff(path, values, metadata)
    else:
        with path.open("wb") as file:
            np.save(file, values)


def _read(path: Path, kind: str, extension: str | None) -> Image:
    # Each library is imported only for its own files, since they are slow to load.
    if kind == "FITS":
        from .fits import read_fits

        return read_fits(path, extension)
    if kind == "TIFF":
        from .tiff import read_tiff

        return read_tiff(path)
    if kind == "PNG":
        return _read_png(path)
    with path.open("rb") as file:
        return Image(np.lib.format.read_array(file, allow_pickle=False))


def _read_png(path: Path) -> Image:
    import imageio.v3 as iio

    contents = path.read_bytes()
    depth, colour_type = contents[24:26].ljust(2)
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
