"""Moments in UTC, as seconds since 1970 without leap seconds."""

from datetime import UTC, datetime, timedelta
from typing import Any

DAY = 86400.0
JULIAN_DATE_OF_1970 = 2440587.5
_START = datetime(1970, 1, 1)


def seconds_of(moment: Any) -> float:
    """Of ISO text, a datetime or an astropy Time."""
    text = moment.utc.isot if hasattr(moment, "utc") else str(moment).strip()
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"{text!r} is no date such as 2002-02-20T11:06:00.") from None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()


def iso(seconds: float) -> str:
    moment = _START + timedelta(milliseconds=round(1000 * seconds))
    return moment.isoformat(timespec="milliseconds").removesuffix(".000")


def interval_text(start: float, end: float) -> str:
    first, last = iso(start), iso(end)
    return f"{first} to {last.removeprefix(first[:11])}"
