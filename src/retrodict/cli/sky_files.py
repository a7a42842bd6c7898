"""The files that `retrodict separate` reads."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from ..io.healpix import read_sky
from ..io.images import format_of, read_image, split_extension


class SkyFiles:
    def __init__(self) -> None:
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
        return read_image(path).values if format_of(path) == "NumPy" else read_sky(text, column)

    def bandpass(self, name: str) -> Array:
        return self._columns(name, least=2)[:2]

    def values(self, name: str) -> Array:
        return self._columns(name, least=1).ravel()

    def by_multipole(self, name: str) -> Array:
        """From a first column of l, which may have gaps, to values for every l from zero."""
        ell, *columns = self._columns(name, least=2)
        if not ((np.diff(ell) > 0).all() and ell[0] >= 0 and 2 <= ell[-1] < 1e6):
            raise ValueError(f"The first column of {name} must be multipoles that increase.")
        return np.array([np.interp(np.arange(int(ell[-1]) + 1), ell, one) for one in columns])

    def _columns(self, name: str, least: int) -> Array:
        self.read.append(path := Path(name))
        if not path.is_file():
            raise ValueError(f"Cannot read {path}: there is no such file.")
        try:
            with warnings.catch_warnings(action="error"):  # an empty file only warns
                table = np.loadtxt(path.read_text().replace(",", " ").splitlines(), ndmin=2).T
        except ValueError, UserWarning:
            table = np.zeros((0, 0))
        if len(table) < least:
            raise ValueError(
                f"Cannot read {path}: it must be text, with {least} or more columns of numbers."
            )
        return table
