"""Choosing rows by detector, band and time, and saying what there was to choose from."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from .dates import DAY, iso, seconds_of

#: Numbers, or text such as "3-9" or "1,3-5".
Detectors = int | str | Sequence[int]
#: One value, (low, high), or text such as "12-25".
Span = float | str | tuple[float, float]

_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?"
_MOST_LISTED = 12


class NoMatchError(ValueError):
    """Its text is what the file does hold."""


def among_detectors(numbers: Array, wanted: Detectors | None) -> Array:
    if wanted is None:
        return np.ones(len(numbers), bool)
    text = wanted if isinstance(wanted, str) else ",".join(map(str, np.ravel(wanted)))
    chosen = np.zeros(len(numbers), bool)
    for part in re.split(r"[,\s]+", re.sub(r"\s*-\s*", "-", text).strip(", ")):
        if not (match := re.fullmatch(r"(\d+)(?:-(\d+))?", part)):
            raise ValueError(f"the detectors must be numbers such as 3-9 or 1,3-5, not {text!r}")
        low, high = sorted((int(match[1]), int(match[2] or match[1])))
        chosen |= (numbers >= low) & (numbers <= high)
    return chosen


def in_span(edges: Array, wanted: Span | None, name: str) -> Array:
    """`edges` are each row's (low, high)."""
    if wanted is None:
        return np.ones(len(edges), bool)
    parts: Any = re.split(r"(?<![eE])[-,]", wanted) if isinstance(wanted, str) else np.ravel(wanted)
    try:
        low, high = sorted(map(float, [*parts] * (2 // len(parts))))
    except ValueError, ZeroDivisionError:
        raise ValueError(
            f"the {name} must be a number, or a range such as 12-25, not {wanted!r}"
        ) from None
    return _overlaps(edges, low, high, slack=1e-6 * abs(high))  # files hold single precision


def in_time(edges: Array, wanted: Any) -> Array:
    """A moment or (start, end), each a date or a time of day; or as text, START/END."""
    if wanted is None:
        return np.ones(len(edges), bool)
    parts = wanted if isinstance(wanted, tuple | list) else [wanted]
    if isinstance(wanted, str):
        parts = wanted.split("-" if re.fullmatch(f"{_CLOCK}-{_CLOCK}", wanted) else "/")
    if len(parts) not in (1, 2):
        raise ValueError(f"the time must be a moment, or START/END, not {wanted!r}")
    start = _moment(parts[0], near=np.nanmedian(edges))
    end = _moment(parts[-1], near=start + DAY / 2 - 1)
    return _overlaps(edges, min(start, end), max(start, end), slack=1e-3)


def listed(texts: Sequence[str]) -> str:
    if len(texts) > _MOST_LISTED:
        return ", ".join([*texts[: _MOST_LISTED - 2], "...", f"{texts[-1]} ({len(texts)} in all)"])
    return ", ".join(texts)


def _overlaps(edges: Array, low: float, high: float, slack: float) -> Array:
    """An interval that only touches the range is not in it, but a lone value on its edge is."""
    starts, ends = edges.T
    if low == high:
        return (starts <= low + slack) & (np.where(starts < ends, ends - slack, ends + slack) > low)
    margin = np.where(starts < ends, slack, -slack)
    return (starts < high - margin) & (ends > low + margin)


def _moment(given: Any, near: float) -> float:
    """A time of day is taken on the day that brings it nearest to `near`."""
    if not re.fullmatch(_CLOCK, text := str(given).strip()):
        return seconds_of(given)
    moment = seconds_of(iso(near)[:11] + "0" * (text[1] == ":") + text)
    return moment + DAY * round((near - moment) / DAY)
