"""Refusing, before it is read, a file that would not fit in memory."""

import re
import zipfile
from contextlib import suppress
from pathlib import Path

from .. import memory

# In bytes, while a text table is read.
_A_ROW, _A_CELL = 380, 100
_SAMPLE = 2**16


def require_unpacked(path: Path, times: float) -> None:
    """For a reader that needs so many times the file's size, once it is uncompressed."""
    size = path.stat().st_size
    if path.suffix.lower() == ".gz" and size > 4:
        with path.open("rb") as file:
            file.seek(-4, 2)
            # Its end holds the size modulo 4 GiB, unless it is cut short; and no file shrinks more.
            if (stated := int.from_bytes(file.read(), "little")) < 1032 * size:
                size = max(size, stated)
    elif path.suffix.lower() in (".xlsx", ".xlsm", ".npz"):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    memory.require(times * size, f"reading {path}")


def require_text(path: Path) -> None:
    """The rows and cells are counted in a piece from the middle."""
    size = path.stat().st_size
    with path.open("rb") as file:
        file.seek(max(size - _SAMPLE, 0) // 2)
        piece = file.read(_SAMPLE)
    text = piece.replace(b"\0", b"")  # UTF-16
    rows, cells = len(text.splitlines()), len(re.findall(rb"[^\s,;|]+", text))
    needed = size * (4 + (_A_ROW * rows + _A_CELL * cells) / max(len(piece), 1))
    memory.require(needed, f"reading {path}", "split it, or save it as .npy")
