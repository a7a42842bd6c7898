"""One row of the table of timings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits


@dataclass(frozen=True)
class Peer:
    #: With the settings that it is given.
    name: str
    #: It imports its own library, so that one which is missing spoils nothing else.
    run: Callable[[], np.ndarray]


@dataclass(frozen=True)
class Case:
    task: str
    size: str
    run: Callable[[], Any]
    #: The words after `retrodict`, and the files that they name.
    command: str = ""
    files: Mapping[str, Any] = field(default_factory=dict)
    peers: tuple[Peer, ...] = ()
    truth: np.ndarray | None = None
    #: From the result, what is compared with the truth.
    answer: Callable[[Any], np.ndarray] = attrgetter("estimate")

    def error(self, answer):
        """Blind to a constant, which neither shear nor the microwave sky can show."""
        return float(np.nanstd(answer - self.truth) / np.std(self.truth))

    def write(self, folder: Path):
        """A file's content is an array, a table's columns, or a function that writes it."""
        for name, content in self.files.items():
            if callable(content):
                content(folder / name)
            elif name.endswith(".csv"):
                rows = np.column_stack(list(content.values()))
                np.savetxt(folder / name, rows, "%.9g", ",", header=",".join(content), comments="")
            elif name.endswith(".fits"):
                fits.writeto(folder / name, content)
            else:
                np.save(folder / name, content)
