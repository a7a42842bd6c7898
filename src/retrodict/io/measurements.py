"""The data that go with a matrix, and other values that there are one of for each datum."""

from functools import cached_property

import numpy as np

from ..arrays import Array, Shape, as_numbers
from .curves import curve_of
from .images import format_of, read_image, split_extension
from .matrices import read_array
from .tables import Key, Table, is_array, read_table


class Measurements:
    """A column of a table; or a whole array, if it has as many elements as the matrix has rows."""

    def __init__(
        self,
        name: str,
        matrix_shape: Shape,
        y: Key | None,
        *,
        decimal: str | None,
        block: Key | None,
    ) -> None:
        self._name, self._decimal, self._block = name, decimal, block
        rows, columns = matrix_shape
        self._is_array = is_array(name)
        whole = (
            as_numbers(read_image(name).values, "data") if self._is_array else self._table.values
        )
        #: The errors that a column's name offers.
        self.sigma: Array | None = None
        if y is None and whole.size == rows and (self._is_array or not any(self._table.names)):
            self.values = whole.ravel() if whole.size in whole.shape else whole
        elif whole.ndim in (1, 2) and len(whole) == rows:
            curve = curve_of(self._table, name, y=y)
            if curve.y.ndim > 1:
                raise ValueError("The data must be one column, not all of them.")
            self.values, self.sigma = curve.y, curve.sigma
        else:
            hint = (
                ", so it may need transposing" if columns in (whole.size, *whole.shape[:1]) else ""
            )
            raise ValueError(
                f"The data in {name} have shape {whole.shape}, "
                f"but the matrix has {rows} rows and {columns} columns{hint}."
            )

    def column(self, key: Key) -> Array:
        return self._like_data(self._table.column(key), f"Column {key!r}")

    def per_datum(self, text: str | None) -> Array | None:
        """From a number, the name of a column beside the data, or a file."""
        if text is None:
            return None
        try:
            return np.asarray(float(text))
        except ValueError:
            path = split_extension(text)[0]
        if path.is_file() or format_of(path) or self._is_array:
            return self._like_data(read_array(text, decimal=self._decimal), text)
        return self.column(text)

    @cached_property
    def _table(self) -> Table:
        return read_table(self._name, block=self._block, decimal=self._decimal)

    def _like_data(self, values: Array, label: str) -> Array:
        if values.squeeze().shape not in (self.values.squeeze().shape, (self.values.size,)):
            raise ValueError(
                f"{label} has shape {values.shape}, but the data have shape {self.values.shape}."
            )
        return values.reshape(self.values.shape)
