"""PNG images."""

import struct
import warnings
import zlib
from importlib.util import find_spec
from pathlib import Path

import imageio.v3 as iio

from .. import memory
from .metadata import Image, Metadata
from .sizes import check_holds
from .tiff import NEEDS_CODECS, without_alpha

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
# Pillow's limit is a little above this.
_MOST_PIXELS = 170 * 10**6
# The most that a pixel takes while it is decoded, in bytes.
_A_PIXEL = 40
_GREY, _SAMPLES = 0, {2: 3, 4: 2, 6: 4}


def read_png(path: Path) -> Image:
    with path.open("rb") as file:
        start = file.read(26)
    if len(start) < 26 or not start.startswith(_SIGNATURE):
        raise ValueError("it does not start as a PNG does")
    columns, rows, depth, colour_type = struct.unpack(">IIBB", start[16:])
    size, what = path.stat().st_size, f"{rows} x {columns} pixels"
    if rows * columns > _MOST_PIXELS:
        raise ValueError(f"its {what} are past the limit of {_MOST_PIXELS}, so save it as TIFF")
    memory.require(_A_PIXEL * rows * columns + size, f"an image of {what}")
    contents = path.read_bytes()
    # Pillow fills missing rows with black. Each row starts with a byte that names its filter.
    claimed = rows * (1 + columns * depth * _SAMPLES.get(colour_type, 1) // 8)
    held = len(zlib.decompressobj().decompress(_packed_rows(contents), claimed))
    check_holds(held, claimed, f"the {what}")
    if depth == 16 and colour_type != _GREY:  # Pillow would drop the low byte
        if find_spec("imagecodecs") is None:
            raise ValueError(NEEDS_CODECS)
        from imagecodecs import png_decode

        values = png_decode(contents)
    else:
        with warnings.catch_warnings(action="ignore"):  # of a size that has been checked
            values = iio.imread(contents, plugin="pillow", index=0)
    if values.ndim == 3 and values.shape[-1] in (2, 4):
        values = without_alpha(values)
        values = values[..., 0] if values.shape[-1] == 1 else values
    return Image(values, Metadata(axes="YXS"[: values.ndim]))


def _packed_rows(contents: bytes) -> bytes:
    parts, start = [], len(_SIGNATURE)
    while start + 8 <= len(contents):
        length, kind = struct.unpack_from(">I4s", contents, start)
        if kind == b"IDAT":
            parts.append(contents[start + 8 : start + 8 + length])
        start += 12 + length
    return b"".join(parts)
