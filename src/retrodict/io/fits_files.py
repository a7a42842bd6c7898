"""Opening a FITS file of any kind, once it is known to hold what its headers claim."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from math import prod
from pathlib import Path
from typing import Any

from astropy.io import fits

from .. import memory
from .faults import check_file, reading
from .sizes import LONGEST_LINE, check_holds, require_part, require_unpacked, unpacked

BLOCK = 2880  # bytes
_END = re.compile(rb"(?:.{80})*?END[ \0]{5}", re.DOTALL)
# The standard allows 999 of each. astropy would count up to any number.
_TOO_MANY = re.compile(rb"(?:.{80})*?(?:NAXIS   |ZNAXIS  |TFIELDS )= *\+?0*[1-9]\d{3}", re.DOTALL)


@contextmanager
def opened(path: Path, times: float = 0, *, memmap: bool | None = False) -> Iterator[fits.HDUList]:
    """For a reader that needs so many times the file's size."""
    check_file(path)
    # The warnings are about cards that other programs wrote.
    with warnings.catch_warnings(action="ignore"):
        with reading(path, "FITS"):
            _check(path, require_unpacked(path, times))
        with fits.open(path, memmap=memmap) as hdus:
            yield hdus


def hdu_named(hdus: fits.HDUList, extension: str) -> Any:
    """By its number, its name, or its name and version, as in SCI,2."""
    name, _, version = extension.partition(",")
    try:
        return hdus[(name, int(version)) if version else int(name) if name.isdigit() else name]
    except LookupError, ValueError:
        names = ", ".join(f"{number} {hdu.name}".strip() for number, hdu in enumerate(hdus))
        raise ValueError(f"it has no extension {extension}, only {names}") from None


def largest_table(hdus: fits.HDUList) -> Any:
    """None if there is none. SExtractor's first table holds one row: the image's header."""
    tables = [hdu for hdu in hdus if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)]
    return max(tables, key=lambda hdu: hdu.header["NAXIS2"], default=None)


def _check(path: Path, size: int) -> None:
    """astropy only warns of a cut and hides what follows, and reads a header without limit."""
    with unpacked(path) as file:
        if file.read(6) != b"SIMPLE":
            raise ValueError("it is damaged, or not FITS")
        _check_header(file, 0)
        with fits.open(path, memmap=False, disable_image_compression=True) as hdus:
            for hdu in hdus:
                place, header = hdu.fileinfo(), hdu.header
                if min(_sides(header, "NAXIS"), default=0) < 0 or header.get("PCOUNT", 0) < 0:
                    raise ValueError("its header claims a negative size")
                what = f"the shape {_sides(header, 'NAXIS')}"
                check_holds(size, place["datLoc"] + hdu.size, what)
                if header.get("ZIMAGE"):
                    _check_tiles(header)
                elif isinstance(hdu, fits.BinTableHDU):
                    check_holds(header["NAXIS1"], hdu.columns.dtype.itemsize, "the columns")
                _check_header(file, place["datLoc"] + place["datSpan"])


def _check_header(file: BufferedIOBase, start: int) -> None:
    file.seek(start)
    is_header = start == 0
    for _ in range(LONGEST_LINE // BLOCK):
        block = file.read(BLOCK)
        is_header |= block.startswith(b"XTENSION")
        if len(block) < BLOCK and is_header:
            raise ValueError("it is cut short in a header")
        if _TOO_MANY.match(block):
            raise ValueError("its header claims more than 999 axes or columns")
        if _END.match(block) or not block:  # some programs pad the file's end
            return
    raise ValueError(f"it has a header longer than the limit of {memory.size_text(LONGEST_LINE)}")


def _check_tiles(header: fits.Header) -> None:
    """A compressed image is a table with a row for each tile. By default that is a line."""
    shape = _sides(header, "ZNAXIS")
    usual = (*(1,) * (len(shape) - 1), shape[-1])
    tile = tuple(header.get(f"ZTILE{len(shape) - axis}", n) for axis, n in enumerate(usual))
    count = prod(-(-n // side) for n, side in zip(shape, tile, strict=True))
    check_holds(header["NAXIS2"], count, f"the shape {shape}")
    require_part(tuple(map(min, shape, tile, strict=True)), abs(header["ZBITPIX"]) // 8)


def _sides(header: fits.Header, keyword: str) -> tuple[int, ...]:
    return tuple(header[f"{keyword}{axis}"] for axis in range(header[keyword], 0, -1))
