"""The names and units of columns, from the lines above the data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .cells import EMPTY, NUMBER, SEPARATORS, Row, split, uncommented

_BRACKETED = r"\(([^()]*)\)|\[([^\[\]]*)\]"
_NAME_AND_UNIT = re.compile(rf"(.*?)(?<!\s)\s*+(?:{_BRACKETED}|(?<=\s)/\s*(.+))")
_SYMBOL = (
    r"([fpnu\xb5\u03bcmckMG]?(s|m|V|A|W|Hz|eV|K|OD|Jy|lambda|\u03bb)|arcsec|arcmin|mas|deg|rad)"
)
_UNIT = re.compile(
    rf"(1/)?{_SYMBOL}(\^?-1)?|{_BRACKETED}|(?i:sec|min|h|counts|cts|cps|a\.?u\.?|arb\.?.*|%|-)"
)
# A word, with the unit that may follow it after a space.
_SPACED_NAME = re.compile(r'"[^"]*"|\S+(?:\s+(?:\([^()]*\)|\[[^\[\]]*\]|/\s*\S+))?')


@dataclass(frozen=True)
class Heading:
    names: tuple[str, ...]
    units: tuple[str, ...]


def heading_of(above: Sequence[Row], kinds: str) -> Heading | None:
    """From the last line above columns of these kinds, or the last two if one holds units."""
    lower = _labels(above[-1], kinds) if above else None
    if lower is None:
        return None
    upper = _labels(above[-2], kinds) if above[1:] else None
    like_units = [bool(_UNIT.fullmatch(label)) for label in lower if label]
    if upper and (like_units[0] or sum(like_units) > len(like_units) / 2):
        return Heading(tuple(upper), tuple(label.strip("()[] -") for label in lower))
    names, units = zip(*map(name_and_unit, lower), strict=True)
    return Heading(names, units)


def name_and_unit(label: str) -> tuple[str, str]:
    """Of "Time (ns)", "t [ms]", "t / s" or "t/s"; but "G(t)" and "I/I0" are names."""
    if match := _NAME_AND_UNIT.fullmatch(label):
        name, unit = match[1], match[match.lastindex or 1].strip()
        if name and (label[len(name)] != "(" or _UNIT.fullmatch(unit)):
            return name, unit
    name, _, unit = label.partition("/")
    return (name, unit) if name and re.fullmatch(_SYMBOL, unit) else (label, "")


def _labels(row: Row, kinds: str) -> list[str] | None:
    """One for each column, if the line can be cut so."""
    text = uncommented(row.text)
    # A heading that was written as a comment need not use the data's separator.
    cuts = [list(row.cells)] if row.kinds else []
    if not row.is_data:
        cuts += [split(text, separator) for separator in SEPARATORS[:-1]]
        words = [word.strip('"') for word in _SPACED_NAME.findall(text)]
        if "=" not in words:
            cuts += [words, re.split(r"\s{2,}", text.strip())]
            cuts += [words[1:]] if words and words[0].endswith(":") else []
    needed = kinds.rfind(NUMBER) + 1
    for labels in cuts:
        fits = len(labels) >= len(kinds.rstrip(EMPTY)) and not any(labels[len(kinds) :])
        # A title that a spreadsheet padded with separators names only the first column.
        if fits and any(labels[needed > 1 : needed]) and not labels[0].endswith(":"):
            return [*labels, *[""] * len(kinds)][: len(kinds)]
    return None
