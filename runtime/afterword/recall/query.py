"""What a query asks for: the terms to look up, the passages to embed and the names that it spells out."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from afterword.text.languages import STOP_WORDS, content, language
from afterword.text.terms import plain, words

_SHORT = 300  # characters; a longer query is taken for a paste, and is read in parts
_READ = 20_000  # characters at each end of a paste
_PASSAGE = 200
_MOST_TERMS = 40
_MOST_ASIDES = 96
_WHOLE = 1000  # characters of a paste's start that are embedded, which is about what the model takes
_PIECE = 0.5  # the weight of an identifier's part, or of a pair of characters in a script without spaces

_WORD = r"\w+(?:[./:-]\w+)*"
_CODE_SHAPED = r"[^\W_][_./][^\W_]\w|[A-Za-z]-?\d\d|\d\d[A-Z]|[a-z][A-Z].*[a-z][A-Z]|^[a-z]{3,}[A-Z][a-z]{3}"
# These are compiled on first use, which a short prompt never pays for.
_TROUBLE = (
    r"(?i)error|exception|fail|fatal|panic|denied|refused|forbidden|cannot|can't|could not|unable|not found|no such"
    r"|invalid|timed out|killed|violat|^E |^[\w.]+\.(?-i:[A-Z])\w+: "
)
_MORE_TROUBLE = (
    r"(?i)fault\b|locked|abort|crash|missing|unknown|unexpected|undefined|unsupported|exceeded|\bERR|no space"
)
_STAMP = r"\b\d{4}-\d\d-\d\d[T ][\d:.,]{5,18}Z?|\b\d\d:\d\d:\d\d[\d.,]*|\b[0-9a-f]{8}-[0-9a-f-]{27}\b"
_MESSAGE = r"[:\]] .*[a-z]{2} [a-z]{2}"
_TALLY = r"exit (?:code|status)|\d (?:failed|passed|errors?)\b|Error \d+$|^\W{5}"  # says that it failed, and not why
_ROUTINE = r"\b(?:INFO|DEBUG|TRACE)\b"
_LOGGED = r"\b(?:INFO|DEBUG|WARN|WARNING|ERROR|TRACE)\b|(?:[Ee]rror|Exception):|^\W|^at |^Traceback"


class Query(NamedTuple):
    """A query, taken apart.

    `parts` are what it is about: all of a short one, or a paste's question and its error.
    `weights` has their terms, and `asides` some from the rest of a paste. `names` are the terms that are shaped like
    code, and `phrases` are runs of words joined as an identifier would join them. `whole` is the start of a paste, less
    most of a log's routine lines.
    """

    parts: list[str]
    weights: dict[str, float]
    asides: list[str]
    names: frozenset[str]
    phrases: list[str]
    whole: str = ""


def read(text: str) -> Query:
    text = text.strip()
    is_paste = len(text) > _SHORT
    parts = [text] if text else []
    if is_paste:
        text = re.sub(_STAMP, "", shortened(text))
        parts = _gist(text)
    said, spoken = "\n".join(parts), language(text)
    listed = words(plain(said))
    weights = _weights(listed, spoken)
    names, asides, whole = _names(said, files=True), [], ""
    if is_paste:
        # Every traceback lists files that have nothing to do with its cause, which is more often near its end.
        names += reversed(_names(text, files=False))
        start, end = content(text[: _WHOLE + 500], spoken), content(text[_WHOLE + 500 :][-500:], spoken)[::-1]
        rest = dict.fromkeys(term for term in (*names[:24], *end[:16], *start) if not term.isdigit())
        asides = [term for term in rest if term not in weights][:_MOST_ASIDES]
        whole = _start(text) or "".join(parts[:1])
    return Query(parts, weights, asides, frozenset(names), sorted(_phrases(listed) - set(weights)), whole)


def _weights(listed: list[str], spoken: str) -> dict[str, float]:
    """Weigh the terms of these words: a whole word counts for more than a piece of one."""
    weights: dict[str, float] = {}
    for word in listed:
        for place, term in enumerate(content(word, spoken)):
            weights[term] = max(weights.get(term, 0), _PIECE if place else 1)
    return dict(sorted(weights.items(), key=lambda pair: -pair[1])[:_MOST_TERMS])


def _phrases(listed: list[str]) -> set[str]:
    """Join each run of two or three plain words in a short query, as an identifier would."""
    if len(listed) > 12:
        return set()
    runs = (listed[at : at + size] for size in (2, 3) for at in range(len(listed) - size + 1))
    return {"".join(run).lower() for run in runs if all(map(_is_plain, run))}


def _start(text: str) -> str:
    """Return the start of a paste, less all but the first of a log's routine lines.

    The model's time grows with the length. Those first lines say whose log it is, and the rest add nothing.
    """
    lines = text[: 4 * _WHOLE].splitlines()
    routine = [at for at, line in enumerate(lines) if re.search(_ROUTINE, line[:80])]
    left_out = set(routine[2:])
    return "\n".join(line for at, line in enumerate(lines) if at not in left_out)[:_WHOLE]


def tells_of_trouble(line: str) -> bool:
    return bool(re.search(_TROUBLE, line[:_SHORT]) or re.search(_MORE_TROUBLE, line[:_SHORT]))


def shortened(text: str) -> str:
    """Return a very long paste's two ends, and the lines between them that tell of trouble."""
    if len(text) <= 2 * _READ:
        return text
    between = dict.fromkeys(line[:_SHORT] for line in text[_READ:-_READ][: 25 * _READ].splitlines())
    troubles = [line for line in between if tells_of_trouble(line)][:40]
    return "\n".join([text[:_READ], *troubles, text[-_READ:]])


def _is_plain(word: str) -> bool:
    return word.isascii() and word.isalpha() and word.lower() not in STOP_WORDS


def _names(text: str, *, files: bool) -> list[str]:
    """Return the words that are shaped like code. With `files`, paths count too, whole and by their last part."""
    names = []
    for word in dict.fromkeys(re.findall(_WORD, text, re.ASCII)):
        if len(word) < 5 or (word.isalpha() and word[1:].islower()) or ("/" in word and not files):
            continue
        pieces = re.split("[./:]", word)
        if files:
            pieces = [word, word.rpartition("/")[2], *pieces]
        for piece in dict.fromkeys(pieces):
            if 5 <= len(piece) <= 80 and re.search(_CODE_SHAPED, piece):
                names.append(re.sub(r"[\W_]", "", piece).lower())
    return [name for name in names if not name.isdigit()]


def _gist(text: str) -> list[str]:
    """Return a paste's question and its error. People write at either end, and programs say last what went wrong."""
    lines = [piece for line in text.splitlines() for piece in _pieces(line.strip()) if piece]
    if not lines:
        return []
    questions = [line for line in reversed(lines) if re.search(r"\w\?+(?:\s|$)|？", line)]
    own = _fitted([*questions[:2], *filter(_is_prose, (lines[-1], lines[0]))])
    rest = [line for line in dict.fromkeys(lines) if line[:_PASSAGE] not in own]
    troubles = [line for line in reversed(rest[-300:]) if re.search(_TROUBLE, line)][:20]
    troubles.sort(key=lambda line: (bool(re.search(_TALLY, line)), not re.search(_MESSAGE, line)))
    other = _fitted(troubles or list(filter(_is_prose, rest[:8])))
    return [part for part in (own or _fitted([lines[-1]]), other) if part]


def _pieces(line: str) -> list[str]:
    """Split a long line into sentences. Of one that runs on, keep the two ends, less the words that it repeats."""
    if len(line) <= _PASSAGE:
        return [line]
    pieces = []
    for sentence in re.split(r"(?<=[.?!])\s+|(?<=[。？])", line):
        if len(sentence) > _SHORT:
            said = sentence.split()
            counts = Counter(said)
            sentence = " ".join(word for word in said if counts[word] < 4) or sentence
        if len(sentence) > _SHORT:
            pieces += [sentence[:_PASSAGE], sentence[-_PASSAGE // 2 :]]
        else:
            pieces.append(sentence)
    return pieces


def _is_prose(line: str) -> bool:
    said = line.split()
    lettered = sum(word.strip(".,?!:;()\"'").replace("'", "").replace("-", "").isalpha() for word in said)
    return lettered >= 0.7 * len(said) and not re.search(_LOGGED, line)


def _fitted(lines: list[str]) -> str:
    """Join the first line and as many of the others as a passage has room for."""
    kept = lines[0][:_SHORT] if lines else ""
    for line in lines[1:]:
        if len(kept) + len(line) < _PASSAGE and line not in kept:
            kept += f" {line}"
    return kept


_SPOKE = r"(?:said|say|asked|ask|told|tell|wrote|write|mention(?:ed)?|suggest(?:ed)?|want(?:ed)?|promised?)\b"
# These are everyday words too, so they name an author only beside a verb of speech.
_ROLES = {"user": "i|user", "human": "i|human", "assistant": "you|assistant|agent", "agent": "you|assistant|agent"}
_ROLES |= {role: role for role in ("system", "tool")}


def authors_named(text: str, authors: Iterable[str]) -> tuple[set[str], str]:
    """Return the authors that a text names, and the text without their names.

    A name pulls an embedding towards the turns that greet that person, which are other people's.
    """
    found, lowered = set(), text.lower()
    for author in authors:
        if role := _ROLES.get(author.lower()):
            if re.search(rf"\b(?:{role}) {_SPOKE}", lowered):
                found.add(author)
            continue
        for name in (author, *author.split()[:1]):
            if name.strip() and name.lower() in lowered and name.lower() not in STOP_WORDS:
                text, times = re.subn(rf"(?i)(?<!\w){re.escape(name)}(?:['’]s)?(?!\w)", "", text)
                if times:
                    found.add(author)
    return found, text
