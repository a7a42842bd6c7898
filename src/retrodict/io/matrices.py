"""Reading a matrix, and the arrays that go with it, from an array file or a table."""

from pathlib import Path
from typing import Any

import numpy as np

from .. import memory
from ..arrays import Array
from .faults import UnreadableError, reading
from .images import read_image
from .sizes import require_unpacked
from .tables import is_array, read_table


def read_array(name: str, *, decimal: str | None = None) -> Array:
    """An array file as it is, or a table's columns of numbers without any that labels the rows."""
    if is_array(name):
        return read_image(name).values
    table = read_table(name, decimal=decimal)
    if headings := [table.names[place] for place in table.empty if table.names[place]]:
        raise UnreadableError(name, f"column {headings[0]!r} is empty")
    return table.values[:, table.unlabelled]


def read_matrix(name: str, *, decimal: str | None = None) -> Any:
    """As `read_array`, or a sparse matrix that SciPy saved as .npz."""
    if Path(name).suffix.lower() != ".npz" or not Path(name).is_file():
        matrix = read_array(name, decimal=decimal)
        entries = matrix
    else:
        from scipy.sparse import load_npz

        with reading(Path(name), "a sparse matrix from scipy.sparse.save_npz"):
            require_unpacked(Path(name), 2.5)
            matrix = load_npz(name)  # it never unpickles
            memory.require(16 * max(matrix.shape), f"its shape, {matrix.shape},")
            matrix = matrix.tocsr()
            matrix.check_format()
        entries = matrix.data
    if matrix.ndim != 2:
        raise ValueError(f"The matrix in {name} needs rows and columns, not shape {matrix.shape}.")
    if entries.dtype.kind not in "biufc" or not np.isfinite(entries).all():
        raise ValueError(f"The matrix in {name} has entries that are not finite numbers.")
    return matrix
