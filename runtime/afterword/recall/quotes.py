"""Whether a log holds the very error that a lesson quotes."""

import re

_QUOTED = re.compile(r'"([^"]{12,300})"|`([^`]{12,300})`|“([^”]{12,300})”|«([^»]{12,300})»|「([^」]{12,300})」')
_RUN = 6  # words in a row, for an error that is not in quotation marks
_FEWEST = 3


class Log:
    def __init__(self, text: str) -> None:
        self._text = f" {' '.join(_words(text))} "

    def has_quote_of(self, lesson: str) -> bool:
        quotes = (_words("".join(found)) for found in _QUOTED.findall(lesson[:2000]))
        return any(self._has(quote) for quote in quotes if len(quote) >= _FEWEST)

    def has_words_of(self, lesson: str) -> bool:
        said = _words(lesson[:600])
        return any(self._has(said[at : at + _RUN]) for at in range(len(said) - _RUN + 1))

    def _has(self, run: list[str]) -> bool:
        return f" {' '.join(run)} " in self._text


def _words(text: str) -> list[str]:
    """Line numbers, ports and times differ from one run to the next."""
    return re.findall(r"[^\W_]+", re.sub(r"\b\d+\b", "0", text.casefold()))
