"""When two texts say the same thing, and when they may clash. It reads words only, and errs towards "neither"."""

import re
from collections.abc import Iterator

from afterword.text.stems import stem

Words = tuple[str, ...]

_CONTRACTIONS = {"can't": "can not", "cannot": "can not", "won't": "will not", "shan't": "shall not", "it's": "it is"}
_LEAD_IN = re.compile(r"(?i)(?:(?:please )?(?:note|remember)(?: that|:)|fyi[:,]) ")
_FRONTED = re.compile(r"(?i)((?:in|on|for|at|during|after|before|when|if) [^,]{1,80}), ([^,]+)")
_FILLERS = {"the", "currently", "please"}
# After one of these, "a" is an article. Elsewhere it may be a name, as in "queue a is slow".
_BEFORE_ARTICLE = {"is", "as", "has", "have", "uses", "use", "needs", "need", "in", "on", "with", "for", "by", "of"}
_NEGATIONS = {"not", "no", "never", "without", "nor", "neither", "avoid"}
_OPPOSITES = {"disabled": "enabled", "false": "true", "optional": "required", "forbidden": "allowed"}
_NO_MEANING = {"do", "does", "always", "longer", "a", "an"}
_FUNCTION_WORDS = _BEFORE_ARTICLE | _NO_MEANING | {"to", "and", "or", "it", "you", "we", "be", "are", "that", "at"}


def words(text: str) -> Words:
    """Equal for texts that differ only in articles, punctuation, contractions or the place of an opening phrase.

    Order, symbols, endings and the case of identifiers all count, so a number, a name or a negation is never lost.
    """
    text = " ".join(text.replace("’", "'").split()).rstrip(".! ")
    if lead_in := _LEAD_IN.match(text):
        text = text[lead_in.end() :]
    if fronted := _FRONTED.fullmatch(text):
        text = f"{fronted[2]} {fronted[1]}"
    found: list[str] = []
    pieces = text.split()
    for at, piece in enumerate(pieces):
        word = piece.rstrip(",;").strip('`"“”') or piece
        if word.replace("'", "").isalpha() and (word[1:].islower() or (at == 0 and word == "A")):
            word = word.lower()
        is_article = word in ("a", "an") and at < len(pieces) - 1 and (at == 0 or pieces[at - 1] in _BEFORE_ARTICLE)
        is_quoted = piece[0] in '`"“'
        if is_quoted or not (word in _FILLERS or is_article):
            found += _CONTRACTIONS.get(word, re.sub("n't$", " not", word)).split()
    return tuple(found)


def is_negative(said: Words) -> bool:
    return sum(word in _NEGATIONS or word in _OPPOSITES for word in said) % 2 == 1


def claims(said: Words) -> Iterator[tuple[Words, str]]:
    """The text as a subject and what it says of it, in each way that another text could contradict.

    A number near the start is a label, as in "Ticket 12 is done", and not a value.
    """
    plain = (_OPPOSITES.get(word, word) for word in said if word not in _NEGATIONS and word not in _NO_MEANING)
    yield ("?", *map(stem, plain)), str(is_negative(said))
    for at, word in enumerate(said[2:60], 2):
        if word[0].isdigit() or (word[0] in "v$-" and word[1:2].isdigit()):
            yield (*said[:at], "#", *said[at + 1 :]), word


def gist(said: Words) -> frozenset[str]:
    return frozenset(stem(word.lower().strip(".:()")) for word in said if word not in _FUNCTION_WORDS)
