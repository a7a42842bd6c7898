"""Cutting lines of text into cells, and telling which cells are numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .faults import option

NUMBER, TEXT, EMPTY = "n", "t", "."
#: In order of precedence. A space stands for any run of spaces and tabs.
SEPARATORS = "\t;|, "

_MISSING = re.compile(r"|-+|[-+]?nan|n/?a|null|#(n/a|div/0!|value!|num!|ref!|name\?)", re.I)
_COMMENT = re.compile(r'\s*"?(#(?!N/A|[A-Z/0]+[!?])|%|!|//)+')
_RULE = re.compile(r"[-=_*:|+,;\s]*|```\w*")
_WORD = re.compile(r'"([^"]*)"|([^ \t]+)')
_WHOLE_PAIR = re.compile(r"\s*-?\d+(,\d+([eE][-+]?\d+)?)?\s*")
_GROUPED_BY_POINTS = re.compile(r"-?(\d{1,3}|[1-9]\d?\d?(\.\d{3})+)")
_SPELLING = str.maketrans("\N{MINUS SIGN}dD", "-ee", "'\xa0\u2009\u202f")
_NOTATION = {
    mark: re.compile(
        rf"[-+]?(((\d+|[1-9]\d?\d?(\{group}\d\d\d)+)(\{mark}\d*)?|\{mark}\d+)"
        r"(e[-+]?\d+)?|inf(inity)?)",
        re.I,
    )
    for mark, group in (".,", ",.")
}
_PLAIN = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
# A number that is dressed as "(3.5)" or "<0.1" must be refused, not taken for a label.
_DRESSING = "()<>~%- "
_SETTLE = f"so give {option('decimal')} as '.' or ','"


class Row(NamedTuple):
    #: Counted from 1, as an editor or a spreadsheet shows it.
    line: int
    text: str
    cells: Sequence[str]
    #: NUMBER, TEXT or EMPTY for each cell. Blank lines and comments have none.
    kinds: str

    @property
    def is_data(self) -> bool:
        """Whether it could be: it holds a number, or only marks for missing ones."""
        return NUMBER in self.kinds or (bool(self.kinds) and TEXT not in self.kinds)


def row_of(line: int, text: str, cells: Sequence[str]) -> Row:
    if _COMMENT.match(text):
        return Row(line, text, cells, "")
    if not any(cells) or _RULE.fullmatch(text):
        return Row(line, "", (), "")
    return Row(line, text, cells, "".join(map(_kind, cells)))


def uncommented(text: str) -> str:
    match = _COMMENT.match(text)
    return text[match.end() :].lstrip(" ") if match else text


def split(text: str, separator: str) -> list[str]:
    cells = _cut(text, separator)
    if text.isascii():
        return cells
    from ftfy.fixes import fix_character_width

    return [fix_character_width(cell).strip() for cell in cells]  # as East Asian keyboards type


def _cut(text: str, separator: str) -> list[str]:
    if separator == " ":
        return [quoted or bare for quoted, bare in _WORD.findall(text)]
    if separator == "|":
        text = text.strip(" |")
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def rows_of(lines: Sequence[str], separator: str) -> list[Row]:
    between = "[ \t]+" if separator == " " else f" *{re.escape(separator)} *"
    is_plain = re.compile(f" *{_PLAIN}(?:{between}{_PLAIN})* *").fullmatch
    rows, start = [], 0
    while start < len(lines):
        if is_plain(text := lines[start]):  # as nearly all of a long table are
            start, cells = start + 1, tuple(text.replace(separator, " ").split())
            rows.append(Row(start, text, cells, NUMBER * len(cells)))
            continue
        stop = _end_of_row(lines, start)
        text = " ".join(lines[start:stop])
        before_remark = re.split(r"(?<=\d)\s+#\s", text)[0] if "#" in text else text
        rows.append(row_of(start + 1, text, split(before_remark, separator)))
        start = stop
    return rows


def separator_of(lines: Sequence[str]) -> str:
    """Each line votes for the separator that makes most sense of it, plain numbers loudest."""
    votes = dict.fromkeys(SEPARATORS[::-1], 0.0)
    for text in lines[:: len(lines) // 200 + 1]:
        readings = [(*_sense(text[:2000], mark), mark) for mark in SEPARATORS]
        _, _, weight, best = max(readings, key=lambda reading: reading[:2])
        votes[best] += weight
    return max(votes, key=votes.__getitem__)


def commas_are_decimal(rows: Sequence[Row], has_two_names: bool, decimal: str | None) -> bool:
    """Whether data that were cut at commas are one column of numbers such as 12,5."""
    if has_two_names or not all(_WHOLE_PAIR.fullmatch(row.text) for row in rows):
        return False
    pairs = [row for row in rows if len(row.cells) == 2]
    if not pairs or decimal or any(re.search(r",0\d|-0,", row.text) for row in pairs):
        return bool(pairs)
    # Channels and their counts are common, and a lone column seldom climbs so steadily.
    firsts = [int(row.cells[0]) for row in rows]
    if len(pairs) == len(rows) and firsts == sorted(set(firsts)):
        return False
    raise ValueError(
        f"line {pairs[0].line} has {pairs[0].text.strip()!r}, which is either two numbers or one, "
        + _SETTLE
    )


def numbers_in(rows: Sequence[Row], columns: Sequence[int]) -> Iterator[tuple[int, int, str]]:
    """The line, the column and the text of each."""
    for line, _, cells, kinds in rows:
        for column in columns:
            if kinds[column : column + 1] == NUMBER:
                yield line, column, cells[column]


def check_points(rows: Sequence[Row]) -> None:
    """Refuse a 1.234 in a column of whole numbers, unless another number shows what points mean."""
    columns = range(max(len(row.kinds) for row in rows))
    if not all(_GROUPED_BY_POINTS.fullmatch(cell) for _, _, cell in numbers_in(rows, columns)):
        return
    whole = {column for _, column, cell in numbers_in(rows, columns) if "." not in cell}
    for line, column, cell in numbers_in(rows, columns):
        if "." in cell and column in whole:
            raise ValueError(
                f"line {line} has {cell!r}, whose point may mark either decimals or thousands, "
                + _SETTLE
            )


def decimal_mark(rows: Sequence[Row], columns: Sequence[int]) -> str:
    """A number that suits only one notation speaks for the rest."""
    numbers = numbers_in(rows, columns)
    with_comma = next(((line, cell) for line, _, cell in numbers if "," in cell), None)
    if with_comma is None:
        return "."
    marked = (cell for _, _, cell in numbers_in(rows, columns) if "," in cell or "." in cell)
    suited = Counter("".join(m for m in ".," if _suits(cell, m)) for cell in marked)
    if not suited["."] and not suited[","]:
        raise ValueError(
            f"line {with_comma[0]} has {with_comma[1]!r}, whose comma may mark either decimals "
            f"or thousands, {_SETTLE}"
        )
    return max(".,", key=suited.__getitem__)


def value_of(cell: str, decimal: str, line: int) -> float:
    if decimal == ".":
        try:
            return float(cell)
        except ValueError:
            pass
    if not _suits(cell, decimal):
        raise ValueError(
            f"line {line} has {cell!r}, which is no plain number with the decimal mark {decimal!r}"
        )
    group = "," if decimal == "." else "."
    return float(cell.translate(_SPELLING).replace(group, "").replace(decimal, "."))


def _end_of_row(lines: Sequence[str], start: int) -> int:
    """A quoted cell may hold a few line breaks. A stray quote must not swallow the table."""
    if lines[start].count('"') % 2 and re.search(r'(^|[,;\t])"[^"]*$', lines[start]):
        for index, text in enumerate(lines[start + 1 : start + 5], start + 1):
            if text.count('"') % 2:
                return index + 1 if re.match(r'[^"]*"([,;\t]|$)', text) else start + 1
    return start + 1


def _suits(cell: str, decimal: str) -> bool:
    return bool(_NOTATION[decimal].fullmatch(cell.translate(_SPELLING)))


def _kind(cell: str) -> str:
    if _NOTATION["."].fullmatch(cell):
        return NUMBER
    if _MISSING.fullmatch(cell):
        return EMPTY
    bare = cell.strip(_DRESSING)
    return NUMBER if _suits(bare, ".") or _suits(bare, ",") else TEXT


def _sense(text: str, separator: str) -> tuple[bool, float, float]:
    """If a line is cut at `separator`: whether it is free of text, its merit, and its vote."""
    row = row_of(0, text, split(text, separator))
    numbers, is_plain = row.kinds.count(NUMBER), TEXT not in row.kinds
    if len(row.kinds) < 2 or not numbers:
        return False, 0, 0
    # Commas and spaces also occur inside cells, so they must earn their place by the digits.
    pairs = zip(row.cells, row.kinds, strict=True)
    digits = sum(sum(map(str.isdigit, cell)) for cell, kind in pairs if kind == NUMBER)
    merit = digits if separator in ", " else float("inf")
    return is_plain, merit, 1 if is_plain else 0.5 if numbers > 1 else 0.01
