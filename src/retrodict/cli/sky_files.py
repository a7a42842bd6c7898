"""The files that `retrodict separate` reads."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..io import sky_tables
from ..io.faults import naming
from ..io.healpix import read_sky
from ..io.images import format_of, read_image, split_extension
from ..io.tables import Table, read_table


class SkyFiles:
    def __init__(self, decimal: str | None, block: str | None) -> None:
        self._decimal, self._block = decimal, block
        #: So that no output replaces one.
        self.read: list[Path] = []

    def channels(self, names: list[str], column: str | None) -> Any:
        maps = [self.map(name, column) for name in names]
        return maps[0] if len(maps) == 1 and isinstance(maps[0], np.ndarray) else maps

    def map(self, text: str, column: str | None = None) -> Any:
        """`mask.fits:2` names a column."""
        if named := re.fullmatch(r"(.+):(\w+)", text):
            text, column = named[1], named[2]
        self.read.append(path := split_extension(text)[0])
        return read_image(text).values if format_of(path) == "NumPy" else read_sky(text, column)

    def instrument(self, name: str) -> dict[str, Array]:
        return self._from_table(name, sky_tables.channel_options)

    def bandpass(self, name: str) -> Array:
        return self._from_table(name, sky_tables.bandpass_of)

    def by_multipole(self, name: str) -> Array:
        return self._from_table(name, sky_tables.by_multipole)

    def values(self, name: str) -> Array:
        """One for each channel: a lone row, or the last column."""
        table = self._from_table(name, lambda table: table.values[:, table.numeric])
        return table[0] if len(table) == 1 else table[:, -1]

    def _from_table[Found](self, name: str, take: Callable[[Table], Found]) -> Found:
        self.read.append(path := split_extension(name)[0])
        table = read_table(name, decimal=self._decimal, block=self._block)
        with naming(path):
            return take(table)
