"""Finding where a text is quoted, whole or in part, whatever the case, spacing and punctuation."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator

from afterword.text.languages import STOP_WORDS
from afterword.text.secrets import BLANK
from afterword.text.secrets.randomness import is_random, without_terms
from afterword.text.terms import UNSPACED

Phrase = tuple[str, ...]
Span = tuple[int, int]

_WORD = rf"[{UNSPACED}]|[^\W_{UNSPACED}]+"  # slow to compile, so that is left to its first use
_ESCAPE = re.compile(r"\\[nrt]")  # as a command or JSON spells white space
_PATTERN_ESCAPE = r"\\[AbBdDnrsStwW]"  # whose letter is no part of the next word
_FEWEST_CUT_OFF = 3  # words
_SHORTEST_WHOLE = 12  # bytes
_RUN_WORDS, _RUN_BYTES = 5, 22
_LONG_ENOUGH_TO_BEGIN = 6  # a shorter name begins too many words
_READ = 50_000  # characters of a purged text
_TOKEN = re.compile(r"[^\s=:,;()\[\]{}<>\"'`]{7,}")
_DATE_OR_VERSION = re.compile(r"\d{4}-\d\d-\d\d.*|[A-Za-z-]*\d+(?:\.\d+){1,2}")


def words(text: str) -> Phrase:
    return tuple(word.casefold() for word in re.findall(_WORD, _ESCAPE.sub("  ", text)))


def whole(text: str) -> set[Phrase]:
    """Return all of a text, unless it is so short that anyone might say it."""
    said = words(text[:_READ])
    return {said} if len(" ".join(said).encode()) >= _SHORTEST_WHOLE else set()


def runs(text: str) -> set[Phrase]:
    """Return each stretch of five words or so."""
    return set(_runs(words(text[:_READ])))


def codes(text: str) -> set[Phrase]:
    """Return what looks like a code, an account's number or an address."""
    return {words(token) for token in _TOKEN.findall(text[:_READ]) if _is_distinctive(token.strip(".!?"))}


def _is_distinctive(token: str) -> bool:
    """Say whether a token is likely to be someone's own, as python3, utf8mb4 and oauth2-proxy are not."""
    if "/" in token or _DATE_OR_VERSION.fullmatch(token) or not token.isascii():
        return False
    digits = sum(character.isdigit() for character in without_terms(token))
    is_address = bool(re.fullmatch(r".+@.+\.[A-Za-z]+", token))
    return is_address or digits >= 4 or (digits >= 2 and len(token) >= 14) or (len(token) >= 12 and is_random(token))


def _runs(said: Phrase) -> Iterator[Phrase]:
    for start in range(len(said)):
        for end in range(start + _RUN_WORDS, min(start + 3 * _RUN_WORDS, len(said)) + 1):
            if len("".join(run := said[start:end]).encode()) >= _RUN_BYTES:
                if sum(word.isalpha() and word not in STOP_WORDS for word in run) >= 2:
                    yield run
                break


class Finder:
    def __init__(self, phrases: Iterable[Phrase], cut_at: int = 0) -> None:
        """A text of `cut_at` characters is an excerpt, and may end in the middle of a phrase."""
        self._cut_at = cut_at
        self._by_first_word: defaultdict[str, list[Phrase]] = defaultdict(list)
        self._by_longest_word: defaultdict[str, list[Phrase]] = defaultdict(list)
        for phrase in filter(None, phrases):
            self._by_first_word[phrase[0]].append(phrase)
            self._by_longest_word[max(phrase, key=len)].append(phrase)

    def may_be_in(self, text: str) -> bool:
        """Say whether the text is worth searching. This is much quicker than the search."""
        holds = text.casefold().__contains__
        likely = (phrase for word in filter(holds, self._by_longest_word) for phrase in self._by_longest_word[word])
        return any(all(map(holds, phrase)) for phrase in likely)

    def found_in(self, text: str) -> Iterator[tuple[Phrase, Span]]:
        if not self.may_be_in(text):
            return
        for reading in dict.fromkeys((_ESCAPE.sub("  ", text), text)):  # a backslash may also be Windows' own
            yield from self._found_in(reading)

    def _found_in(self, text: str) -> Iterator[tuple[Phrase, Span]]:
        matches = list(re.finditer(_WORD, text))
        said = tuple(match[0].casefold() for match in matches)
        for start, word in enumerate(said):
            for phrase in self._by_first_word.get(word, ()):
                if said[start : start + len(phrase)] == phrase:
                    yield phrase, (matches[start].start(), matches[start + len(phrase) - 1].end())

    def spans(self, text: str) -> list[Span]:
        return joined([*(span for _, span in self.found_in(text)), *self._cut_off(text)])

    def _cut_off(self, text: str) -> Iterator[Span]:
        last = list(re.finditer(_WORD, text))[-3 * _RUN_WORDS :] if len(text) == self._cut_at else []
        for start, word in enumerate(last[: 1 - _FEWEST_CUT_OFF]):
            said = " ".join(one[0].casefold() for one in last[start:])
            if any(" ".join(phrase).startswith(said) for phrase in self._by_first_word.get(word[0].casefold(), ())):
                yield word.start(), last[-1].end()


class Words:
    """A phrase that a person names. It may begin a longer word or a part of a name, as in AcmeClient or acme2024."""

    def __init__(self, phrase: str) -> None:
        spellings = [unicodedata.normalize(form, phrase) for form in ("NFC", "NFD")]
        said = [re.findall(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[\u0300-\u036f])+", one) for one in spellings]
        either = "|".join(rf"(?:{_PATTERN_ESCAPE}|[\W_]){{0,4}}".join(map(re.escape, some)) for some in said)
        letter = rf"[^\W_{UNSPACED}]"
        end = "" if len(phrase) >= _LONG_ENOUGH_TO_BEGIN else rf"(?:(?!{letter})|(?<!{letter})|(?=[A-Z]))"
        start = rf"(?:(?<!{letter})|(?!{letter})|(?<=[a-z\d])(?=[A-Z])|(?<={_PATTERN_ESCAPE}))"
        self._pattern = re.compile(rf"{start}(?i:{either}){end}")
        self._hints = {max(some, key=len).casefold() for some in said}

    def may_be_in(self, text: str) -> bool:
        folded = text.casefold()
        return any(hint in folded for hint in self._hints)

    def spans(self, text: str) -> list[Span]:
        return [found.span() for found in self._pattern.finditer(text)] if self.may_be_in(text) else []


def joined(spans: Iterable[Span]) -> list[Span]:
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def blanked(text: str, spans: Iterable[Span]) -> str:
    kept, done = [], 0
    for start, end in joined(spans):
        kept += [text[done:start], BLANK * len(text[start:end])]
        done = end
    return "".join(kept) + text[done:]


def same_but_for_blanks(text: str, other: str) -> bool:
    return text == other or (
        len(text) == len(other) and all(a == b or BLANK in (a, b) for a, b in zip(text, other, strict=True))
    )
