"""Time. Inside Afterword a time is a float of seconds since the epoch; people give and get dates."""

import time
from datetime import UTC, date, datetime, timedelta

from afterword.errors import InvalidInput

MINUTE = 60.0
HOUR = 3600.0
DAY = 86400.0
SKEW = 5 * MINUTE  # how far two clocks may differ with neither being wrong
# The calendar's range, less a margin, so that a time can be shown in any zone.
FIRST, LAST = -62135596800.0 + 2 * DAY, 253402300800.0 - 2 * DAY

When = datetime | date | str | float


def now() -> float:
    return time.time()


def iso(timestamp: float) -> str:
    return datetime.fromtimestamp(_within_calendar(timestamp), UTC).isoformat().replace("+00:00", "Z")


def day(timestamp: float) -> str:
    """Format a time as the local date."""
    return time.strftime("%Y-%m-%d", time.localtime(timestamp))


def minute(timestamp: float) -> str:
    """Format a time as the local date and time."""
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(timestamp))


def start_of_day(timestamp: float) -> float:
    return (
        datetime.fromtimestamp(_within_calendar(timestamp))
        .replace(hour=0, minute=0, second=0, microsecond=0)
        .timestamp()
    )


def parse(when: When, *, end_of_day: bool = False) -> float:
    """Read a date as people write it. With no zone it is local; with no time, the day's start or end."""
    try:
        value = _read(when.strip()) if isinstance(when, str) else when
        if isinstance(value, date) and not 1 < value.year < 9999:  # near the ends, the library's arithmetic overflows
            return _within_calendar((value.toordinal() - date(1970, 1, 1).toordinal()) * DAY)
        if isinstance(value, datetime):
            return value.timestamp()
        if isinstance(value, date):
            start = datetime(value.year, value.month, value.day)
            return (start + timedelta(days=1, microseconds=-1) if end_of_day else start).timestamp()
        return _within_calendar(datetime.fromtimestamp(value, UTC).timestamp())
    except InvalidInput:
        raise
    except (ValueError, ArithmeticError, OSError, TypeError):
        raise InvalidInput(f"{str(when)[:60]!r} is not a date. Write it like 2026-03-14 or 2026-03-14T09:30.") from None


def _within_calendar(timestamp: float) -> float:
    return min(max(timestamp, FIRST), LAST)


def _read(text: str) -> date:
    if len(text) > 80:
        raise ValueError(text)
    days_ago = {"today": 0, "yesterday": 1}.get(text.lower())
    if days_ago is not None:
        return date.fromtimestamp(now()) - timedelta(days=days_ago)
    for kind in (date, datetime):
        try:
            return kind.fromisoformat(text)
        except ValueError:
            continue

    from dateutil import parser

    # Two defaults that differ in every field show which fields the text gave.
    early, late = datetime(2000, 1, 1), datetime(2004, 3, 3, 1)
    value, other = parser.parse(text, default=early), parser.parse(text, default=late)
    if value.date() != other.date():
        raise InvalidInput(f"{text!r} needs a year, a month and a day, like 2026-03-14.")
    swapped = parser.parse(text, default=early, dayfirst=not text[:4].isdigit())
    if swapped != value:
        raise InvalidInput(f"{text!r} could be {value:%Y-%m-%d} or {swapped:%Y-%m-%d}. Write the one that you mean.")
    return value if value.hour == other.hour else value.date()
