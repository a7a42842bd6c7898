"""Finished work, kept beside the output until all of it is done.

An entry is named by a digest of all that went into it, so other data or settings never find it.
"""

import hashlib
import json
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from ..io.output import atomically


@dataclass(frozen=True)
class Checkpoint:
    folder: Path

    @classmethod
    def beside(cls, output: Path) -> Self:
        return cls(output.absolute().with_name(f"{output.name}.retrodict-partial"))

    def recall(self, key: str, files: Sequence[Path] = ()) -> Any:
        """What was noted, if the files are still exactly as they were then; otherwise None."""
        with suppress(OSError, ValueError, KeyError):
            entry = json.loads((self.folder / f"{key}.json").read_text())
            if entry["files"] == [*map(_checksum, files)]:
                return entry["value"]
        return None

    def note(self, key: str, value: Any, files: Sequence[Path] = ()) -> None:
        """The files must be finished."""
        entry = {"value": value, "files": [*map(_checksum, files)]}
        with atomically(self.folder / f"{key}.json") as draft:
            draft.write_text(json.dumps(entry, default=lambda number: number.item()))

    def check_visible(self) -> None:
        if not self.folder.is_dir():
            raise ValueError(
                f"A worker cannot see {self.folder.parent}: the inputs and the output must be on a "
                "file system that all workers share."
            )

    def remove(self) -> None:
        shutil.rmtree(self.folder)


def digest(*parts: Any) -> str:
    """Of buffers and texts, and of the package's version."""
    total = hashlib.sha256(version("retrodict").encode())
    for part in parts:
        total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:32]


def _checksum(path: Path) -> str:
    if path.is_dir():
        return digest(*map(_checksum, sorted(path.iterdir())))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
