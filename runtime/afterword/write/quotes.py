"""Whether the person typed a quote. Case, accents, spacing and punctuation do not count, in any script."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from afterword.sessions.typed import Prompt
from afterword.text import quoting
from afterword.text.quoting import Span
from afterword.text.terms import UNSPACED

_GAP = r"\[?(?:\.{3,}|…)\]?"
# What is marked as someone else's words: a host's paste or attachment, a fenced block, and a quoted line.
_NOT_THEIRS = r"(?ms)<((?:pasted|attach)[\w-]*)[^<>]*>.*?(?:</\1|\Z)|^[ \t]*(```|~~~).*?(?:\2|\Z)|^[ \t]*>[^\n]*"


class Said(NamedTuple):
    words: str  # as they were typed
    prompt: Prompt


def is_too_short(quote: str) -> bool:
    """Say whether a quote could be found in almost any conversation, as "no" could. "use uv" and "用中文" could not."""
    words = quoting.words(quote)
    letters = "".join(words)
    size = len(letters.encode())
    if len(words) < 2:
        return size < 12
    return len(letters) < 5 and size < 9


def find(quote: str, prompts: Iterable[Prompt]) -> Said | None:
    """Find a quote in the first prompt that has it. It may leave words out, with an ellipsis in their place."""
    if is_too_short(quote):
        return None
    readings = [[plain(quote)]]
    pieces = [piece for piece in re.split(_GAP, quote) if plain(piece)]
    if len(pieces) > 1 and not all(map(is_too_short, pieces)):
        readings.append([plain(piece) for piece in pieces])
    for prompt in prompts:
        letters = plain(prompt.text)
        for reading in readings:
            if all(piece in letters for piece in reading) and (spans := _locate(reading, prompt.text)):
                return Said(" … ".join(" ".join(prompt.text[start:end].split()) for start, end in spans), prompt)
    return None


def plain(text: str) -> str:
    """Return a text's letters and digits alone, in the form in which quotes are compared."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text).casefold())


def _locate(pieces: list[str], text: str) -> list[Span]:
    """Return where each piece stands, in order, as whole words and not inside pasted material. Else return nothing."""
    folded = {character: plain(character) for character in set(text)}
    letters = "".join(folded[character] for character in text)
    places = [place for place, character in enumerate(text) for _ in folded[character]]
    pasted = [match.span() for match in re.finditer(_NOT_THEIRS, text)]
    spans, at = [], 0
    for piece in pieces:
        for match in re.compile(re.escape(piece)).finditer(letters, at):
            start, end = _whole_words(text, places[match.start()], places[match.end() - 1] + 1)
            if not any(first <= start and end <= last for first, last in pasted):
                spans.append((start, end))
                at = match.end()
                break
        else:
            return []
    return spans


def _whole_words(text: str, start: int, end: int) -> Span:
    """Widen a span to the ends of its words, so that "ever push" is kept as "never push"."""
    while start > 0 and _is_in_a_word(text[start]) and _is_in_a_word(text[start - 1]):
        start -= 1
    while end < len(text) and _is_in_a_word(text[end - 1]) and _is_in_a_word(text[end]):
        end += 1
    return start, end


def _is_in_a_word(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" and not re.match(f"[{UNSPACED}]", character)
