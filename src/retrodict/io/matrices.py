"""Reading a matrix, and the arrays that go with it, from an array file or a table."""

from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import Array
from .images import format_of, read_image, split_extension
from .sizes import require_unpacked
from .tables import read_table


def read_array(name: str, *, decimal: str | None = None) -> Array:
    """An array file as it is, or a table's columns of numbers without any that labels the rows."""
    if format_of(split_extension(name)[0]):
        return read_image(name).values
    table = read_table(name, decimal=decimal)
    # Under a heading with an empty corner, the first column names the rows.
    has_labels = len(table.names) > 1 and not table.names[0] and all(table.names[1:])
    return table.values[:, [place for place in table.numeric if place or not has_labels]]


def read_matrix(name: str, *, decimal: str | None = None) -> Any:
    """As `read_array`, or a sparse matrix that SciPy saved as .npz."""
    if Path(name).suffix.lower() != ".npz" or not Path(name).is_file():
        matrix = read_array(name, decimal=decimal)
        entries = matrix
    else:
        from scipy.sparse import load_npz

        require_unpacked(Path(name), 2.5)
        try:
            matrix = load_npz(name).tocsr()
            matrix.check_format()
        except MemoryError:
            raise
        except Exception as error:  # it raises almost anything on a damaged file
            raise ValueError(
                f"Cannot read {name}: it is not a sparse matrix from scipy.sparse.save_npz."
            ) from error
        entries = matrix.data
    if matrix.ndim != 2:
        raise ValueError(f"The matrix in {name} needs rows and columns, not shape {matrix.shape}.")
    if entries.dtype.kind not in "biufc" or not np.isfinite(entries).all():
        raise ValueError(f"The matrix in {name} has entries that are not finite numbers.")
    return matrix
