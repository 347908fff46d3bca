"""Whether a log holds the very error that a lesson quotes. A command or a path that both name is no such thing."""

import re

from afterword.recall.query import tells_of_trouble

_QUOTED = r"""["]([^"]{12,300})"|(?<!\w)'([^']{12,300})'(?!\w)|“([^”]{12,300})”|«([^»]{12,300})»|「([^」]{12,300})」"""
_IN_BACKTICKS = r"`([^`]{12,300})`"
_RUN = 6  # words in a row are a quotation by themselves


class Log:
    def __init__(self, text: str) -> None:
        self._all = _joined(text)
        self._troubles = _joined("\n".join(filter(tells_of_trouble, dict.fromkeys(text.splitlines()))))

    def has_quote_of(self, lesson: str) -> bool:
        quotes = ["".join(found) for found in re.findall(_QUOTED, lesson[:2000])]
        quotes += filter(tells_of_trouble, re.findall(_IN_BACKTICKS, lesson[:2000]))
        runs = (run for run in map(_joined, quotes) if len(run.split()) > 1)
        return any(run in (self._all if len(run.split()) >= _RUN else self._troubles) for run in runs)

    def has_words_of(self, lesson: str) -> bool:
        """For an error that is not in quotation marks."""
        said = _joined(lesson[:600]).split()
        return any(f" {' '.join(said[at : at + _RUN])} " in self._troubles for at in range(len(said) - _RUN + 1))


def _joined(text: str) -> str:
    """Its words. Line numbers, ports and times differ from one run to the next."""
    words = re.findall(r"[^\W_]+", re.sub(r"\b\d+\b", "0", text.casefold()))
    return f" {' '.join(words)} "
