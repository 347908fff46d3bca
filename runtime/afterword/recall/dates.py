"""The period that a query names, such as "last week" or "in March"."""

import re
from datetime import date, datetime, timedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_COUNTS = ("a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b"
_COUNT = rf"(?P<count>\d{{1,3}}|one|{'|'.join(_COUNTS)}) (?P<unit>day|week|month|year)s?"
# "May" and "march" are verbs too, so a month needs a number or a preposition beside it.
_CALENDAR = (
    rf"\b{_YEAR}-(?P<month>\d\d)(?:-(?P<day>\d\d))?(?!\d)",
    rf"\b{_DAY} (?:of )?{_MONTH}(?:,? {_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:,? {_YEAR})?",
    rf"\b{_MONTH},? {_YEAR}",
    rf"\b(?:in|during|last|since|from|of|early|late|mid)[ -]{_MONTH}",
    rf"\b(?:in|during|since) {_YEAR}",
)
_HINT = re.compile(rf"\d\d\d\d|day|week|month|year|night|morning|\b(?:{'|'.join(_MONTHS)})")

_Days = tuple[date, date]  # the first day, and the day after the last


def period(text: str, now: float) -> tuple[float, float] | None:
    """Return the start and end, in local time, of the period that a text names.

    A date with no year is the latest such date.
    """
    text, today = " ".join(text.lower().split()), date.fromtimestamp(now)
    if not _HINT.search(text):  # compiling the rest takes longer than a search
        return None
    try:
        days = _on_the_calendar(text, today) or _relative(text, today)
        if days is None:
            return None
        start, end = (datetime(day.year, day.month, day.day).timestamp() for day in days)
    except (ValueError, OverflowError):  # 31 February is no date, and the rest of the query still stands
        return None
    return start, max(end, now) if re.search(r"\bsince\b", text) else end


def _on_the_calendar(text: str, today: date) -> _Days | None:
    found = next(filter(None, (re.search(pattern, text) for pattern in _CALENDAR)), None)
    if found is None:
        return None
    year, name, day = (found.groupdict().get(field) for field in ("year", "month", "day"))
    if not name:
        return date(int(found["year"]), 1, 1), date(int(found["year"]) + 1, 1, 1)
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    if year:
        in_year = int(year)
    elif (month, int(day or 1)) > (today.month, today.day) or "last year" in text:
        in_year = today.year - 1
    else:
        in_year = today.year
    first = date(in_year, month, int(day or 1))
    return first, first + timedelta(1) if day else _month(first, 1)


def _relative(text: str, today: date) -> _Days | None:
    def back(days: int, length: int = 1) -> _Days:
        return today - timedelta(days), today - timedelta(days - length)

    if found := re.search(rf"\b(?:last|past) {_COUNT}|\bpast (?P<one>week|month|year)\b", text):
        days = _DAYS_IN[found["one"]] if found["one"] else _count(found["count"]) * _DAYS_IN[found["unit"]]
        return back(days, days + 1)
    if found := re.search(rf"\b{_COUNT} ago\b", text):
        unit = _DAYS_IN[found["unit"]]
        return back(_count(found["count"]) * unit + unit // 2, unit)
    if found := re.search(r"\b(this|last) (week|month|year)\b", text):
        ago = 1 if found[1] == "last" else 0
        return {
            "week": back(today.weekday() + 7 * ago, 7),
            "month": (_month(today, -ago), _month(today, 1 - ago)),
            "year": (date(today.year - ago, 1, 1), date(today.year - ago + 1, 1, 1)),
        }[found[2]]
    if found := re.search(rf"\b(?:last|on|since) ({'|'.join(_WEEKDAYS)})\b", text):
        return back((today.weekday() - _WEEKDAYS.index(found[1])) % 7 or 7)
    if re.search(r"\b(?:yesterday|last night)\b", text):
        return back(1)
    return back(0) if re.search(r"\b(?:today|this morning)\b", text) else None


def _count(word: str) -> int:
    if word.isdigit():
        return int(word)
    return 1 if word == "one" else _COUNTS.index(word) + 1


def _month(day: date, later: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + later, 12)
    return date(year, month + 1, 1)
