"""Regular expressions that a model or a teammate wrote, run so that none can hang a hook."""

import math
import re
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from afterword.errors import InvalidInput, require

if TYPE_CHECKING:
    from regex import Pattern

_SECONDS = 0.05  # of the processor, for one pattern on one act
_LONGEST_TEXT = 200_000
_MOST_COPIES = 5000
_LEAST_COUNT = re.compile(r"\{(\d+)")
_VERBOSE_FLAG = re.compile(r"\(\?\w*x")


@lru_cache(maxsize=1024)
def compiled(pattern: str) -> "Pattern[str]":
    import regex

    # Compiling has no timeout, and it writes counted repeats out. In verbose mode a count could hide from this test.
    copies = math.prod(int(count) or 1 for count in _LEAST_COUNT.findall(pattern))
    require(copies <= _MOST_COPIES, f"The pattern {pattern!r} has counts that are too large.")
    require(not _VERBOSE_FLAG.search(pattern), f"The pattern {pattern!r} may not use the flag x.")
    require("\b" not in pattern, f"The pattern {pattern!r} has a backspace. In JSON, write each backslash twice.")
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except Exception as error:  # besides its own error, it raises several of Python's on odd flags and deep nesting
        raise InvalidInput(f"The pattern {pattern!r} is not a regular expression: {error}.") from error


def is_found(pattern: str, texts: Iterable[str], *, anywhere: bool) -> bool:
    """Return whether a pattern matches any of the texts. One that runs out of time has found nothing."""
    find = compiled(pattern).search if anywhere else compiled(pattern).match
    left, last = _SECONDS, time.monotonic()
    for text in texts:
        try:
            if find(text, 0, _LONGEST_TEXT, timeout=left):
                return True
        except (TimeoutError, MemoryError):
            return False
        now = time.monotonic()
        # A long gap may be another process's turn, so no one text uses up all of the time.
        left, last = left - min(now - last, _SECONDS / 4), now
        if left <= 0:
            break
    return False
