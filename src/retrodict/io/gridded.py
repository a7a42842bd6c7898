"""Data on a grid, from an image or from a table."""

from pathlib import Path

import numpy as np

from ..arrays import Array
from .curves import curve_of
from .faults import UnreadableError
from .images import format_of, open_image, split_extension
from .metadata import Image, Metadata
from .tables import Key, is_array, read_table

# How far x may stray from an even grid, in steps. Exports round it.
_UNEVEN = 0.1


def open_gridded(name: str, *, decimal: str | None = None, block: Key | None = None) -> Image:
    """As `open_image`; or a table's curve, where `file.csv[COLUMN]` names y; or its matrix."""
    path, column = split_extension(name)
    if is_array(name):
        return open_image(name)
    source, column = (name, None) if format_of(path) else (path, column)  # FITS's is an extension
    table = read_table(source, decimal=decimal, block=block)
    values = table.values[:, table.unlabelled]
    if column is None and not any(_is_word(heading) for heading in table.names):
        if len(values) == 1:
            return Image(values[0])
        # A matrix has no column of x.
        if values.shape[1] > 1 and not (np.diff(values[:, 0]) > 0).all():
            return Image(values, Metadata(axes="YX"))
    curve = curve_of(table, path, y=column)
    if curve.y.ndim > 1:
        raise UnreadableError(name, "the data must be one column, not all of them")
    start, step = _grid_of(curve.x, path)
    from .fits import with_axes

    metadata = with_axes(Metadata(), [(curve.x_name, curve.x_unit, start, step)])
    return Image(curve.y, metadata, curve.sigma)


def _is_word(heading: str) -> bool:
    """pandas heads a matrix's columns with their numbers."""
    return any(map(str.isalpha, heading))


def _grid_of(x: Array, path: Path) -> tuple[float, float]:
    rows = np.flatnonzero(np.isfinite(x))
    if len(rows) > 1:
        start, step = np.polynomial.polynomial.polyfit(rows, x[rows], 1)
        if abs(x[rows] - start - step * rows).max() < _UNEVEN * abs(step):
            return float(start), float(step)
    raise UnreadableError(path, "its x must go in even steps, with a row for each")
