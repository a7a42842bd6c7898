"""Reading a table of numbers, as instruments and spreadsheets export it."""

import csv
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from ..arrays import Array, as_real
from .blocks import Block, choose_block
from .cells import EMPTY, TEXT, Row, check_points, commas_are_decimal, row_of, rows_of, separator_of
from .headings import name_and_unit
from .images import format_of, read_image
from .instruments import data_lines
from .sizes import require_text, require_unpacked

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
    """The numbers in a text file, an .xlsx workbook, or a .npy or FITS array of one or two axes.

    Parameters
    ----------
    block
        Which of several blocks of numbers: its number from 1, or words from its title or its sheet.
    decimal
        "." or ",", where the numbers themselves do not show it.
    """
    if decimal not in (None, ".", ","):
        raise ValueError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    path = Path(name)
    if format_of(path) or not path.is_file():
        return _from_array(path)
    if is_workbook := path.suffix.lower() in (".xlsx", ".xlsm"):
        require_unpacked(path, 15)
    else:
        require_text(path)
    try:
        if is_workbook:
            rows = _workbook_rows(path)
            return _from_block(choose_block(rows, block), rows, decimal)
        return _from_text(path, block, decimal)
    except (ValueError, csv.Error) as error:
        raise ValueError(f"Cannot read {path}: {error}.") from None


def _from_array(path: Path) -> Table:
    values = as_real(read_image(path).values, f"table in {path}")
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(f"Cannot read {path} as a table: it has shape {values.shape}.")
    values = values.reshape(len(values), -1)
    return Table(("",) * values.shape[1], ("",) * values.shape[1], values)


def _from_text(path: Path, wanted: Key | None, decimal: str | None) -> Table:
    from ftfy import guess_bytes

    text = guess_bytes(path.read_bytes())[0].removeprefix("\N{BYTE ORDER MARK}")
    if "\0" in text:
        raise ValueError("it is not text, and its name does not end in .xlsx, .npy or .fits")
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


def _workbook_rows(path: Path) -> list[Row]:
    """Every sheet, each under its name."""
    from openpyxl import load_workbook

    try:
        # The warnings are about styles and other features that hold no numbers.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = load_workbook(file, data_only=True, keep_links=False)
    except MemoryError:
        raise
    except Exception as error:  # it raises almost anything on a damaged file
        raise ValueError("it is damaged, or is not an Excel workbook") from error
    rows = []
    for sheet in book.worksheets:
        title = f"Sheet {sheet.title}:"
        rows.append(row_of(0, title, [title]))
        for line, values in enumerate(sheet.values, start=1):
            cells = ["" if value is None else str(value).strip() for value in values]
            rows.append(row_of(line, "\t".join(cells), cells))
    return rows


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
