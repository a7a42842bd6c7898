"""Reading a table of numbers, as instruments and spreadsheets export it."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .. import memory
from ..arrays import Array, as_real
from .blocks import Block, choose_block
from .cells import EMPTY, TEXT, Row, check_points, commas_are_decimal, rows_of, separator_of
from .coordinates import first_axis
from .faults import check_file, naming, reading
from .headings import name_and_unit
from .images import format_of, read_image, split_extension
from .instruments import data_lines
from .sizes import require_text, require_unpacked, unpacked
from .workbooks import workbook_rows

#: A column's name, or its number from 1.
Key = int | str


@dataclass(frozen=True, eq=False)
class Table:
    #: One for each column, without its unit; "" if it has none.
    names: tuple[str, ...]
    units: tuple[str, ...]
    #: Rows x columns. Empty cells and columns of text are NaN.
    values: Array
    #: The lines outside the data.
    header: str = ""
    #: The cells of each column of text, by its place in `values`.
    texts: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.values.flags.writeable = False

    def column(self, key: Key) -> Array:
        """By its name, in any letter case and with or without its unit, or by its number from 1."""
        return self.values[:, self.index(key)].copy()

    def labels(self, key: Key) -> Array:
        """A column as text, whether it holds words or numbers."""
        index = self.index(key, text=True)
        if index in self.texts:
            return np.array(self.texts[index])
        return np.char.mod("%.15g", self.values[:, index])

    def index(self, key: Key, *, text: bool = False) -> int:
        """Where that column is in `values`. It must hold numbers, unless `text` will do."""
        found = self._named(key) if isinstance(key, str) else []
        if not found and str(key).strip().isdecimal() and 1 <= int(key) <= len(self.names):
            found = [int(key) - 1]
        if len(found) != 1:
            fault = "Several columns are named" if found else "There is no column"
            raise ValueError(f"{fault} {key!r}: the columns are {self.listing}.")
        if not text and found[0] not in self.numeric:
            raise ValueError(f"Column {key!r} holds no numbers: the columns are {self.listing}.")
        return found[0]

    @property
    def numeric(self) -> list[int]:
        """The places in `values` of the columns that hold any number."""
        return np.flatnonzero(~np.isnan(self.values).all(axis=0)).tolist()

    @property
    def empty(self) -> list[int]:
        """The places of those that hold neither numbers nor text."""
        return sorted({*range(len(self.names))} - {*self.numeric, *self.texts})

    @property
    def unlabelled(self) -> list[int]:
        """As `numeric`, less a first column that names the rows under a heading's empty corner."""
        has_labels = len(self.names) > 1 and not self.names[0] and all(self.names[1:])
        return [place for place in self.numeric if place or not has_labels]

    @property
    def listing(self) -> str:
        if not any(self.names):
            return f"numbered 1 to {len(self.names)}"
        labels = [f"{n} {name!r}" if name else str(n) for n, name in enumerate(self.names, start=1)]
        return ", ".join(labels if len(labels) <= 20 else [*labels[:18], "...", labels[-1]])

    def _named(self, key: str) -> list[int]:
        name, unit = name_and_unit(key.strip())
        return [
            index
            for index, own in enumerate(self.names)
            if own
            and own.casefold() == name.casefold()
            and unit.casefold() in ("", self.units[index].casefold())
        ]


def read_table(
    name: str | PathLike[str], *, block: Key | None = None, decimal: str | None = None
) -> Table:
    """The numbers in a text file, an .xlsx workbook, a FITS table, or an array of one or two axes.

    Parameters
    ----------
    block
        Which of several blocks of numbers: its number from 1, or words from its title or its sheet.
    decimal
        "." or ",", where the numbers themselves do not show it.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if is_array(name):
        return _from_array(str(name))
    path, extension = split_extension(str(name))
    if format_of(path) == "FITS":
        with _table_in(path, extension) as hdu:
            return fits_table(hdu)
    check_file(path := Path(name))
    with naming(path):
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            require_unpacked(path, 5)
            rows = workbook_rows(path)
            return _from_block(choose_block(rows, block), rows, decimal)
        if path.suffix.lower() in (".json", ".xml", ".html"):
            raise ValueError("its numbers are not in rows and columns, so save it as .csv")
        require_text(path)
        try:
            return _from_text(path, block, decimal)
        except csv.Error as error:
            raise ValueError(f"it is no table ({error})") from error


def is_array(name: str | PathLike[str]) -> bool:
    """Whether it is for `read_image`, and has no columns of its own."""
    path, extension = split_extension(str(name))
    if format_of(path) != "FITS":
        return bool(format_of(path))
    with _table_in(path, extension) as hdu:
        return hdu is None


def fits_table(hdu: Any) -> Table:
    """Its columns of single numbers and of text. A lone row of arrays, as IDL writes, is turned."""
    from astropy.table import Table as Rows

    names, units, texts = [], [], {}
    columns: list[Array] = []
    memory.require(3 * hdu.size + 16 * hdu.header["NAXIS2"] * len(hdu.columns), "its table")
    rows = Rows.read(hdu)
    is_turned = len(rows) == 1 and any(column.ndim == 2 for column in rows.itercols())
    longest = max((column.size for column in rows.itercols() if column.ndim <= 2), default=0)
    for column in rows.itercols():
        cells = column.data[0] if is_turned and column.ndim == 2 else column.data
        if cells.shape != (longest if is_turned else len(rows),) or cells.dtype.kind in "cO":
            continue
        if cells.dtype.kind in "SU":
            texts[len(columns)] = tuple(np.strings.strip(np.ma.filled(cells, "").astype(str)))
            cells = np.full(len(cells), np.nan)
        names.append(column.name)
        units.append(str(column.unit or ""))
        columns.append(as_real(cells, "column"))
    if len(texts) == len(columns) or not len(rows):
        raise ValueError("its table holds no numbers")
    return Table(tuple(names), tuple(units), np.column_stack(columns), texts=texts)


@contextmanager
def _table_in(path: Path, extension: str | None) -> Iterator[Any]:
    """The HDU of a FITS file's table; None if an image is named, or is there instead."""
    from .fits_files import hdu_named, largest_table, opened

    with reading(path, "FITS"), opened(path) as hdus:
        if extension is not None:
            hdu = hdu_named(hdus, extension)
            yield None if hdu.is_image else hdu
        else:  # some programs put one pixel in the primary HDU
            has_image = any(hdu.is_image and max(hdu.shape, default=0) > 1 for hdu in hdus)
            yield None if has_image else largest_table(hdus)


def _from_array(name: str) -> Table:
    image = read_image(name)
    values = as_real(image.values, f"table in {name}")
    while values.ndim > 1 and len(values) == 1:  # a lone row is a column too
        values = values[0]
    if values.ndim not in (1, 2):
        raise ValueError(f"Cannot read {name} as a table: it has shape {values.shape}.")
    if values.ndim == 1 and (axis := first_axis(image.metadata, len(values))):
        return Table(("x", "y"), (axis[1], ""), np.column_stack([axis[0], values]))
    values = values.reshape(len(values), -1)
    return Table(("",) * values.shape[1], ("",) * values.shape[1], values)


def _from_text(path: Path, wanted: Key | None, decimal: str | None) -> Table:
    from ftfy import guess_bytes

    with unpacked(path) as file:
        text = guess_bytes(file.read())[0].removeprefix("\N{BYTE ORDER MARK}")
    if "\0" in text:
        raise ValueError(
            "it is not text, .xlsx, FITS, TIFF, PNG or .npy, so save it as one of those"
        )
    lines = re.split(r"\r*\n|\r", text)
    section = data_lines(lines) if wanted is None else None
    span = slice(section.start, section.stop) if section else slice(None)
    separator = separator_of(lines[span])
    rows = rows_of(lines, separator)
    block = choose_block(rows[span], wanted)
    if separator == "," and decimal != "." and len(block.kinds) <= 2:
        around = [*block.rows, *filter(None, [block.below])]
        is_named = bool(block.heading) and len(block.kinds) == 2
        if commas_are_decimal(around, is_named, decimal):
            rows, decimal = rows_of(lines, " "), ","
            block = choose_block(rows[span], wanted)
    elif separator != "," and decimal is None:
        check_points(block.rows)
    return _from_block(block, rows, decimal)


def _from_block(block: Block, rows: Sequence[Row], decimal: str | None) -> Table:
    values = block.values(decimal)
    blank = ("",) * len(block.kinds)
    names, units = (block.heading.names, block.heading.units) if block.heading else (blank, blank)
    # Separators at the ends of the rows make no column.
    width = 1 + max(i for i, kind in enumerate(block.kinds) if kind != EMPTY or names[i])
    data = set(map(id, block.rows))
    header = "\n".join(row.text for row in rows if row.text and id(row) not in data)
    texts = {
        index: tuple("".join(row.cells[index : index + 1]) for row in block.rows)
        for index, kind in enumerate(block.kinds)
        if kind == TEXT
    }
    return Table(names[:width], units[:width], values[:, :width], header, texts)
