"""The rows of an Excel workbook."""

import warnings
from pathlib import Path
from typing import Any

from .. import memory
from .cells import Row, row_of
from .sizes import A_CELL, A_ROW

# Excel's own limit.
_MOST_ROWS = 2**20


class _TooLargeError(ValueError):
    pass


def workbook_rows(path: Path) -> list[Row]:
    """Every sheet, each under its name."""
    from openpyxl import load_workbook

    try:
        # The warnings are about styles and other features that hold no numbers.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = load_workbook(file, read_only=True, data_only=True, keep_links=False)
            return [row for sheet in book.worksheets for row in _sheet_rows(sheet)]
    except MemoryError, _TooLargeError:
        raise
    except Exception as error:  # it raises almost anything on a damaged file
        raise ValueError("it is damaged, or is not an Excel workbook") from error


def _sheet_rows(sheet: Any) -> list[Row]:
    # The extent that a sheet states counts cells that are only formatted, and may be false.
    sheet.reset_dimensions()
    lines: dict[int, list[str]] = {}
    width, letters, room = 0, 0, memory.available()
    for line, values in enumerate(sheet.values, start=1):
        if line > _MOST_ROWS:
            raise _TooLargeError(f"sheet {sheet.title} has more than Excel's {_MOST_ROWS} rows")
        if not values and not lines.get(line - 1):
            continue
        cells = _cells(values)
        if cells or lines.get(line - 1):  # one empty row stands for a gap
            lines[line] = cells
        # A few bytes can stand for a long text many times over, or for a row of empty cells.
        width, letters = max(width, len(cells)), letters + sum(map(len, cells))
        if len(lines) * (A_ROW + A_CELL * width) + 3 * letters > room:
            raise _TooLargeError(
                f"by row {line}, sheet {sheet.title} is too much for "
                f"{memory.size_text(room)} of memory"
            )
    title = f"Sheet {sheet.title}:"
    padded = {line: cells + [""] * (width - len(cells)) for line, cells in lines.items()}
    return [row_of(0, title, [title]), *(row_of(n, "\t".join(c), c) for n, c in padded.items())]


def _cells(values: tuple[Any, ...]) -> list[str]:
    """Up to the last that holds anything. Thousands that are only formatted may follow it."""
    cells: list[str] = []
    left = len(values) - values.count(None)
    while left:
        value = values[len(cells)]
        cells.append("" if value is None else str(value).strip())
        left -= value is not None
    return cells
