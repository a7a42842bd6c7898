"""Finding the rows of data among titles, headers, trailers and other blocks of numbers."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array
from .cells import EMPTY, NUMBER, TEXT, Row, decimal_mark, numbers_in, value_of
from .faults import option
from .headings import Heading, heading_of

_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median|std ?(dev)?):?", re.IGNORECASE)


@dataclass(frozen=True)
class Block:
    rows: Sequence[Row]
    #: The kind of each column.
    kinds: str
    #: The lines since the block before, without the blank ones.
    above: Sequence[Row]
    #: A line with numbers that follows the last row, but is not like it.
    below: Row | None

    @cached_property
    def heading(self) -> Heading | None:
        return heading_of(self.above, self.kinds)

    @property
    def weight(self) -> float:
        return len(self.rows) * _weight(self.kinds)

    def values(self, decimal: str | None) -> Array:
        """Rows x columns, with NaN for text and empty cells. A damaged row is refused."""
        for row in [*self._doubtful_above(), *self.rows, *self._doubtful_below()]:
            if fault := _fault(row, self.kinds):
                raise ValueError(fault)
        columns = [index for index, kind in enumerate(self.kinds) if kind == NUMBER]
        mark, width = decimal or decimal_mark(self.rows, columns), len(self.kinds)
        kinds = np.array([self.kinds, *(row.kinds for row in self.rows)], f"U{width}")
        is_number = kinds.view("U1").reshape(-1, width) == NUMBER
        cells, values = numbers_in(self.rows, columns), np.full((len(self.rows), width), np.nan)
        values[is_number[0] & is_number[1:]] = np.fromiter(
            (value_of(cell, mark, line) for line, _, cell in cells), float
        )
        return values

    def _doubtful_above(self) -> list[Row]:
        """A line with numbers between the heading and the data is a first row gone wrong."""
        rest = list(self.above)
        while rest and rest[-1].is_data and _fault(rest[-1], self.kinds):
            rest.pop()
        between = list(self.above[len(rest) :])
        if not between:
            return []
        is_like = len(between[-1].kinds) == len(self.kinds) and not self._is_labelled(between[-1])
        if is_like:
            return between[-1:]
        return between if not self.heading and heading_of(rest, self.kinds) else []

    def _doubtful_below(self) -> list[Row]:
        return [self.below] if self.below and not self._is_labelled(self.below) else []

    def _is_labelled(self, row: Row) -> bool:
        """As "Total" or "Points: 200" are, where a first column of numbers belongs."""
        first = "".join(row.cells[: self.kinds.index(NUMBER) + 1][-1:])
        return bool(re.fullmatch(r"\D+|.*[:=].*|[^\W\d]\w*( .*\D)?", first))


def choose_block(rows: Sequence[Row], wanted: int | str | None) -> Block:
    """By its number from 1, by words above it, or else the only one that can be the data."""
    blocks = list(_blocks(rows))
    if not blocks:
        raise ValueError("it holds no rows of numbers")
    main = max(blocks, key=lambda block: block.weight)
    listed = [block for block in blocks if block is main or _is_rival(block, main)]
    if wanted is None and len(listed) == 1:
        return main
    starts = ", ".join(str(block.rows[0].line) for block in listed[:8])
    if wanted is None:
        gap = listed[1].above[0] if listed[1].above else listed[1].rows[0]
        raise ValueError(
            f"line {gap.line} has {gap.text.strip()[:40]!r}, which parts the numbers into "
            f"{len(listed)} blocks (from lines {starts}), "
            f"so mend it or give {option('block')} as one's number"
        )
    if str(wanted).isdecimal():
        found = listed[int(wanted) - 1 :][:1] if int(wanted) else []
    else:
        words = str(wanted).casefold()
        found = [b for b in listed if any(words in row.text.casefold() for row in b.above)]
    if not found:
        raise ValueError(f"it has no block {wanted!r} among the {len(listed)} from lines {starts}")
    return found[0]


def _is_rival(block: Block, main: Block) -> bool:
    """Whether it could be a table in its own right, or a piece that damage cut off the main one."""
    if block.kinds == main.kinds:
        is_early = block.rows[0].line < main.rows[0].line and len(block.rows) < 3
        return not (is_early and main.heading and not block.heading and len(main.kinds) > 1)
    return TEXT not in block.kinds and len(block.rows) >= 3


def _blocks(rows: Sequence[Row]) -> Iterator[Block]:
    previous = 0
    for run in _runs(rows):
        kinds = _column_kinds([rows[index] for index in run])
        sound = [index for index in run if not _fault(rows[index], kinds)]
        while len(sound) > 1 and _is_summary(rows[sound[-1]]):
            sound.pop()
        if NUMBER not in kinds or not sound:
            continue
        inside = [index for index in run if sound[0] <= index <= sound[-1]]
        above = [row for row in rows[previous : inside[0]] if row.text]
        if _names_by_numbers([rows[index] for index in inside]) and not heading_of(above, kinds):
            above.append(rows[inside.pop(0)])
        after = [rows[i] for i in run if i > inside[-1] and not _is_summary(rows[i])]
        yield Block([rows[index] for index in inside], kinds, above, next(iter(after), None))
        previous = inside[-1] + 1


def _runs(rows: Sequence[Row]) -> Iterator[list[int]]:
    """Text ends a run. A blank line or a comment does so only if the rows then change in form."""
    run: list[int] = []
    for index, row in enumerate(rows):
        if not row.kinds:
            continue
        if run:
            last = rows[run[-1]].kinds
            changes = len(last) != len(row.kinds) or (last[0] == TEXT) != (row.kinds[0] == TEXT)
            if not row.is_data or (
                changes and index > run[-1] + 1 and not _resumes(rows, index, last)
            ):
                yield run
                run = []
        if row.is_data:
            run.append(index)
    if run:
        yield run


def _resumes(rows: Sequence[Row], index: int, kinds: str) -> bool:
    """Whether this row is a lone oddity, after which the earlier form goes on."""
    following = (rows[later] for later in range(index + 1, len(rows)) if rows[later].kinds)
    return next((row.kinds for row in following), None) == kinds


def _weight(kinds: str) -> float:
    """Labelled numbers, as headers have them, count for much less than plain ones."""
    numbers = kinds.count(NUMBER)
    return numbers * (numbers / max(numbers + kinds.count(TEXT), 1)) ** 3


def _column_kinds(rows: Sequence[Row]) -> str:
    forms = Counter(row.kinds for row in rows)
    usual = max(forms, key=lambda form: forms[form] * _weight(form))
    kinds = list(usual)
    for column in (index for index, kind in enumerate(usual) if kind == EMPTY):
        seen = Counter(row.kinds[column : column + 1] for row in rows)
        if seen[NUMBER] or seen[TEXT]:
            kinds[column] = NUMBER if seen[NUMBER] >= seen[TEXT] else TEXT
    return "".join(kinds)


def _fault(row: Row, kinds: str) -> str | None:
    if row.kinds == kinds:
        return None
    for cell, found, kind in zip(row.cells, row.kinds, kinds, strict=False):
        if found == TEXT and kind == NUMBER:
            return f"line {row.line} has {cell[:40]!r} where a number belongs"
    if len(row.kinds) <= kinds.rfind(NUMBER) or NUMBER in row.kinds[len(kinds) :]:
        return (
            f"line {row.line} has {len(row.kinds)} cells, {row.text.strip()[:40]!r}, "
            f"but the other rows have {len(kinds)}"
        )
    return None


def _is_summary(row: Row) -> bool:
    """Under a first column of names, a spreadsheet's totals have the form of any other row."""
    return bool(_SUMMARY.fullmatch(row.cells[0]))


def _names_by_numbers(rows: Sequence[Row]) -> bool:
    """Whether the first row is a heading such as ", 530": wavelengths, with an empty corner."""
    first, *rest = (row.cells[0] for row in rows)
    return not first and bool(rest) and all(rest)
