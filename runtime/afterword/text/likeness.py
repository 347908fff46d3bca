"""When two texts say the same thing, or nearly. It reads words only, and errs towards "no".

The patterns for a change only pick facts to show to a model, and never decide what becomes of one.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from afterword.text.terms import stem

Words = tuple[str, ...]

_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "shan't": "shall not", "it's": "it is"}
_LEAD_IN = re.compile(r"(?i)(?:(?:please )?(?:note|remember)(?: that|:)|fyi[:,]) ")
_OPENING_CAPITAL = re.compile(r"[A-Z](?:(?<=^.)|(?<=[.!?] .))(?:[a-z']+\b(?![\w.(])|(?= ))")
_FRONTED = re.compile(r"(?i)((?:in|on|for|at|during|after|before|when|if) [^,]{1,80}), ([^,]+)")
_FILLERS = {"the", "currently", "please"}
# After one of these, "a" is an article. Elsewhere it may be a name, as in "queue a is slow".
_BEFORE_ARTICLE = {"is", "as", "has", "have", "uses", "use", "needs", "need", "in", "on", "with", "for", "by", "of"}
_NEGATIVE = {"not", "no", "never", "without", "nor", "neither", "avoid", "disabled", "false", "optional", "forbidden"}
_NO_MEANING = {"do", "does", "always", "longer", "a", "an"}
_NOT_KEPT_AS_IS = {*_FILLERS, *_CONTRACTIONS, "a", "an"}
_FUNCTION_WORDS = _BEFORE_ARTICLE | _NO_MEANING | {"to", "and", "or", "it", "you", "we", "be", "are", "that", "at"}

_SUBJECT = r"(?P<subject>[\w`./-]+(?: [\w`./-]+){0,3}?)"
_END = r"(?=[,;:]|\.?$|\. | (?:from|in|for|because|and|with|by|to|as|since|any ?more)\b)"
# These are compiled on first use, which a command that only reads never pays for.
_GONE = (
    rf"(?i)(?:^|[.;:,] ){_SUBJECT} (?:is|are|was|were|has been|have been) (?:now |fully |completely )?"
    r"(?:removed|dropped|gone|retired|abandoned|uninstalled|replaced (?:by|with)|no longer (?:used|supported))"
    r"(?! (?:when|after|before|on|at|if|once)\b)",
    rf"(?i)(?:^|[.;:,] |\bwe )(?:removed|dropped|uninstalled|stopped using) {_SUBJECT}{_END}",
    rf"(?i)\bno longer (?:uses?|has|have|needs?|supports?) {_SUBJECT}{_END}",
)
_VAGUE = frozenset(("old", "all", "thi", "support", "entir", "our"))  # stems
_CHANGE = re.compile(
    r"(?i)\b(?:now|no longer|any ?more|instead|actually|removed|dropped|replace[sd]|renamed|moved|switched|changed"
    r"|migrated|not|never)\b|n['’]t\b"
)


def same(text: str, other: str, *, loosely: bool = False) -> bool:
    """Say whether two texts differ only in spacing and a full stop. The dot in `docker build .` is no such stop.

    `loosely` also allows for a capital at the start. Any other may carry meaning, as in `git branch -D`.
    """
    return plain(text, loosely=loosely) == plain(other, loosely=loosely)


def plain(text: str, *, loosely: bool = False) -> str:
    """Return the form that texts share when they are the `same`."""
    text = unicodedata.normalize("NFC", _without_stop(text))
    return text[:1].casefold() + text[1:] if loosely else text


@lru_cache(maxsize=1024)
def words(text: str) -> Words:
    """Return a text's words, less its articles, punctuation, contractions and the place of an opening phrase.

    Order, symbols, endings and the case of identifiers all count, so a number, a name or a negation is never lost.
    """
    text = _without_stop(text.replace("’", "'"))
    if text.endswith("!"):  # it may be part of a name, as in `save!`. After these words it is an exclamation
        text = re.sub(r"\b((?:for|in|on|of|the) [a-z]+)!$", r"\1", text)
    if lead_in := _LEAD_IN.match(text):
        text = text[lead_in.end() :]
    text = _OPENING_CAPITAL.sub(lambda first: first[0].lower(), text)
    if fronted := _FRONTED.fullmatch(text):
        text = f"{fronted[2]} {fronted[1]}"
    found: list[str] = []
    pieces = text.split()
    for at, piece in enumerate(pieces):
        if piece.isalnum() and piece not in _NOT_KEPT_AS_IS:
            found.append(piece)
            continue
        word = piece.rstrip(",;").strip('`"“”') or piece
        is_article = word in ("a", "an") and at < len(pieces) - 1 and (at == 0 or pieces[at - 1] in _BEFORE_ARTICLE)
        is_quoted = piece[0] in '`"“'
        if is_quoted or not (word in _FILLERS or is_article):
            found += _spelled_out(word).split()
    return tuple(found)


def _spelled_out(word: str) -> str:
    if word in _CONTRACTIONS:
        return _CONTRACTIONS[word]
    return f"{word[:-3]} not" if word.endswith("n't") else word


def is_negative(said: Words) -> bool:
    return sum(word in _NEGATIVE for word in said) % 2 == 1


def numbers(text: str) -> Iterator[tuple[Words, str]]:
    """Yield each number in a text, after the text's words with a gap in its place. It knows no language.

    A number near the start is a label, as in "Ticket 12 is done", and is left out.
    """
    said = _without_stop(text).casefold().split()
    for at, word in enumerate(said[2:60], 2):
        if word[0].isdigit() or (word[0] in "v$-" and word[1:2].isdigit()):
            yield (*said[:at], "#", *said[at + 1 :]), word


@lru_cache(maxsize=1024)
def gist(said: Words) -> frozenset[str]:
    return frozenset(stem(word.lower().strip(".:()")) for word in said if word not in _FUNCTION_WORDS)


@lru_cache(maxsize=256)
def tells_of_change(text: str) -> bool:
    return bool(_CHANGE.search(text))


def mentions_what_is_gone(text: str, other: str) -> bool:
    """Say whether `other` mentions something that `text` seems to say is gone, as in "Swagger is removed"."""
    mentioned = gist(words(other))
    return any(subject <= mentioned for subject in _gone(text))


@lru_cache(maxsize=256)
def _gone(text: str) -> list[frozenset[str]]:
    subjects = (gist(words(found["subject"])) - _VAGUE for one in _GONE for found in re.finditer(one, text[:1000]))
    return [subject for subject in subjects if subject]


def _without_stop(text: str) -> str:
    text = " ".join(text.split())
    return text[:-1] if len(text) > 1 and text[-1] in ".。" and text[-2] not in " ./" else text
