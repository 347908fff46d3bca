"""The filters with which the pages format times, numbers and records."""

import calendar
import re
import time
from collections.abc import Callable
from typing import Any

from afterword import clock
from afterword.browse.wording import counted, gist, noun_for, standing, tally, times

# Controls, direction overrides, and characters that a model reads though a browser draws nothing for them.
_HIDDEN = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)
_ERASED = re.compile(r"(?s)<(textarea|title|option)\b.*?</\1>|<[^>]*>|(█{3,}(?: +█+)*)")
_REACHES = {
    "core": "in every briefing",
    "topic": "when its subject comes up",
    "once": "only with its error, its file or a close prompt",
}


def unhidden(value: Any) -> Any:
    """Spell out invisible characters, because what a person approves must be what a model will read."""
    return _HIDDEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", value) if type(value) is str else value


def with_erasures(page: str) -> str:
    """Draw each run of erased words as one mark. Stored text is escaped by now, so every `<` starts a tag of ours."""
    if "█" not in page:
        return page
    return _ERASED.sub(lambda found: '<span class="erased">erased</span>' if found[2] else found[0], page)


def day(timestamp: float | str) -> str:
    when = time.strptime(timestamp, "%Y-%m-%d") if isinstance(timestamp, str) else time.localtime(timestamp)
    date = f"{when.tm_mday} {calendar.month_abbr[when.tm_mon]}"
    is_this_year = when.tm_year == time.localtime(clock.now()).tm_year
    return date if is_this_year else f"{date} {when.tm_year}"


def timestamp(when: float) -> str:
    return f"{day(when)}, {time.strftime('%H:%M', time.localtime(when))}"


def compact(number: float) -> str:
    for size, mark in ((1e6, "M"), (1e3, "k")):
        if number >= size:
            decimals = 1 if number < size * 10 else 0
            return f"{number / size:.{decimals}f}".removesuffix(".0") + mark
    return f"{number:g}"


def cut(text: str, most: int = 300) -> str:
    """Shorten a text, and show that there is more."""
    return text if len(text) <= most else f"{text[:most].rstrip()}…"


FILTERS: dict[str, Callable[..., Any]] = {
    "date": day,
    "timestamp": timestamp,
    "iso": clock.iso,
    "counted": counted,
    "times": times,
    "compact": compact,
    "grouped": "{:,}".format,
    "standing": standing,
    "as_written": lambda row: row._replace(retracted_at=None),
    "gist": gist,
    "cut": cut,
    "noun": noun_for,
    "tally": tally,
    "reaching": lambda reach: _REACHES.get(reach, reach),
}
