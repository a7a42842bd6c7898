"""The limits on a file's size, checked before it is read. docs/files.md states them."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from io import BufferedIOBase
from math import prod
from pathlib import Path

from .. import memory
from ..arrays import Shape

#: In bytes, once unpacked: of text, a workbook, or a gzipped file.
LARGEST_FILE = 4 * 10**9
#: In bytes: of a line of text, or a FITS header.
LONGEST_LINE = 2 * 10**7
MOST_PIXELS = 10**13
#: In bytes, while a table is read.
A_ROW, A_CELL = 380, 100
_PIECE = 2**20


def is_gzipped(path: Path) -> bool:
    """By its start, since browsers add and remove the ending."""
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def unpacked(path: Path) -> BufferedIOBase:
    return gzip.GzipFile(path) if is_gzipped(path) else path.open("rb")


def require_unpacked(path: Path, times: float) -> int:
    """The file's size once it is uncompressed, for a reader that needs so many times that."""
    size, room = path.stat().st_size, memory.available()
    if is_gzipped(path):
        # The size that its end states may be false, and is only modulo 4 GiB.
        size = 0
        for piece in _pieces(path):
            size += len(piece)
            _check_size(size, "gunzip it")
            if max(times, 2) * size > room:  # it can only be read whole
                raise ValueError(f"it unpacks to too much for {memory.size_text(room)} of memory")
    elif path.suffix.lower() in (".xlsx", ".xlsm", ".npz") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:  # it never gives more of a member than is stated
            size = sum(member.file_size for member in archive.infolist())
        if path.suffix.lower() != ".npz":
            _check_size(size, "save the table as .npy or FITS")
    memory.require(times * size, "it", room=room)
    return size


def require_text(path: Path) -> None:
    """Its rows and cells are counted, until they are too many."""
    size, room, remedy = (
        require_unpacked(path, 4 * is_gzipped(path)),
        memory.available(),
        "save it as .npy or FITS",
    )
    _check_size(size, remedy)
    needed, seen, line = 4 * size, 0, 0
    for piece in _pieces(path):
        text = piece.replace(b"\0", b"")  # UTF-16
        rows = max(text.count(b"\n"), text.count(b"\r"))
        cells = len(text.split()) + sum(map(text.count, (b",", b";", b"|", b"\t\t")))
        needed, seen = needed + A_ROW * rows + A_CELL * cells, seen + len(piece)
        if (line := 0 if rows else line + len(piece)) > LONGEST_LINE:
            limit = memory.size_text(LONGEST_LINE)
            raise ValueError(f"it has a line longer than the limit of {limit}")
        if needed > room:
            whole = 4 * size + (needed - 4 * size) * size / seen
            memory.require(whole, "it", remedy, room)


def check_shape(shape: Shape) -> None:
    if min(shape, default=1) < 1:
        raise ValueError(f"its shape is {shape}, which holds nothing")
    if prod(shape) > MOST_PIXELS:
        raise ValueError(f"its shape is {shape}, past the limit of {MOST_PIXELS:.0e} pixels")


def check_holds(held: int, claimed: int, what: str) -> None:
    """Each is in bytes, or each a count of parts."""
    if claimed > held:
        raise ValueError(f"it is too short to hold {what} that its header claims")


def require_part(shape: Shape, itemsize: int) -> None:
    """A compressed tile, strip or chunk is unpacked whole, however little of it is wanted."""
    memory.require(2 * prod(shape) * itemsize, f"one compressed part, of shape {shape},")


def _check_size(size: int, remedy: str) -> None:
    if size > LARGEST_FILE:
        limit = memory.size_text(LARGEST_FILE)
        raise ValueError(f"it holds more than the limit of {limit}, so {remedy}")


def _pieces(path: Path) -> Iterator[bytes]:
    with unpacked(path) as file:
        try:
            while piece := file.read(_PIECE):
                yield piece
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError("it is cut short or damaged") from error
