"""What a query asks for: the terms to look up, the passages to embed and the names that it spells out."""

import re
from typing import NamedTuple

from afterword.store.terms import terms

STOP_WORDS = frozenset(
    """a about after again all also am an and any are aren as at be because been before being both but by can cannot
    cant could couldn d did didn do does doesn doing don dont each else for from had has have having he her here hers
    him his how i if im in into is isn it its just let lets like ll m may me might more most much must my no nor not
    now of off ok okay on once only onto or other our ours out over own please re s same shall she should so some such
    t than thank thanks that thats the their theirs them then there these they this those through to too up us ve very
    was wasn we were what whats when where whether which while who whom whose why will with won would yeah yep yes you
    your yours""".split()  # noqa: SIM905
)

_SHORT = 300  # characters; a longer query is taken for a paste, and is read in parts
_READ = 20_000  # characters at each end of a paste
_PASSAGE = 200
_MOST_TERMS = 32
_MOST_ASIDES = 48
_ASIDE = 0.3  # the weight of a term that is only in the bulk of a paste

_TROUBLE = re.compile(
    r"error|exception|fail|fatal|panic|denied|refused|forbidden|cannot|can't|could not|unable|not found|no such"
    r"|invalid|timed out|killed|violat|^E ",
    re.IGNORECASE,
)
_STAMP = re.compile(r"\b\d{4}-\d\d-\d\d[T ][\d:.,]+Z?|\b\d\d:\d\d:\d\d[\d.,]*|\b(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{11,}\b")
_TOKEN = re.compile(r"\w+(?:[./:-]\w+)*", re.ASCII)
_CODE_SHAPED = re.compile(r"[^\W_][_./][^\W_]\w|[a-z][A-Z]|[A-Za-z]-?\d\d|\d\d[A-Z]")


class Query(NamedTuple):
    """`parts` are what the query is about: all of a short one, or a paste's question and its error.

    `names` are its code-shaped terms. `phrases` are runs of its words, joined as an identifier would join them.
    """

    weights: dict[str, float]
    parts: list[str]
    names: frozenset[str]
    phrases: frozenset[str]


def read(text: str) -> Query:
    text = text.strip()
    if len(text) <= _SHORT:
        parts = [text] if text else []
    else:
        text = _STAMP.sub("", text if len(text) <= 2 * _READ else f"{text[:_READ]}\n{text[-_READ:]}")
        parts = _gist(text)
    said = "\n".join(parts)
    weights = dict.fromkeys(content(said)[:_MOST_TERMS], 1.0)
    names = _names(said)
    if len(text) > len(said):
        names += _names(text)[::-1]  # a log's cause is more often near its end
        asides = [term for term in dict.fromkeys(names + content(text[-_READ // 5 :])[::-1]) if term not in weights]
        weights |= dict.fromkeys(asides[:_MOST_ASIDES], _ASIDE)
    words = said.lower().split()
    runs = (words[at : at + size] for size in (2, 3) for at in range(len(words) - size + 1) if len(words) <= 12)
    phrases = {"".join(run) for run in runs if all(word.isalpha() and word not in STOP_WORDS for word in run)}
    return Query(weights, parts, frozenset(names), frozenset(phrases - set(weights)))


def content(text: str) -> list[str]:
    return [term for term in terms(text, query=True) if term not in STOP_WORDS]


def _names(text: str) -> list[str]:
    tokens = (token for token in dict.fromkeys(_TOKEN.findall(text)) if not token.isalpha() or not token.islower())
    pieces = (
        piece
        for token in tokens
        for piece in dict.fromkeys((token, token.rpartition("/")[2], *re.split("[./:]", token)))
    )
    shaped = (piece for piece in pieces if 5 <= len(piece) <= 80 and _CODE_SHAPED.search(piece))
    return [name for piece in shaped if not (name := re.sub(r"[\W_]", "", piece).lower()).isdigit()]


def _gist(text: str) -> list[str]:
    """People put their own words at either end of a paste, and programs say last what went wrong."""
    lines = [line.strip() for line in re.split(r"\n|(?<=[.?!。？])\s+", text) if line.strip()]
    if not lines:
        return []
    ends = list(dict.fromkeys([lines[-1], lines[0], *lines[-3:], *lines[:3]]))
    asked = [line for line in ends if line.endswith(("?", "？"))] + [line for line in ends if _is_prose(line)]
    # A question that follows a log with no line break is the end of a very long line.
    own = _fitted([line[-_PASSAGE // 2 :] if len(line) > _SHORT else line for line in dict.fromkeys(asked)])
    troubles = [line for line in dict.fromkeys(lines[::-1]) if _TROUBLE.search(line) and line not in own]
    error = _fitted(sorted(troubles[:20], key=lambda line: len(re.findall(r" [a-z]{2,}\b", line)) < 3))
    return [part for part in (own, error) if part] or [_fitted([lines[-1][-_PASSAGE // 2 :], lines[0]])]


def _is_prose(line: str) -> bool:
    words = line[-_SHORT:].split()
    plain = sum(word.strip(".,?!:;()\"'").replace("'", "").isalpha() for word in words)
    return plain >= 0.75 * len(words) and any(word.lower() in STOP_WORDS for word in words)


def _fitted(lines: list[str]) -> str:
    """The first line, and as many of the others as a passage has room for."""
    kept = lines[0][:_PASSAGE] if lines else ""
    for line in lines[1:]:
        kept += f" {line}" if len(kept) + len(line) < _PASSAGE else ""
    return kept
