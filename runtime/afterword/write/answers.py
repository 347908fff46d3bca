"""What a person's answer to a conflict chooses, judged by its words. Pure."""

import re
from typing import Literal

from afterword.text.languages import content

Choice = Literal["stored", "claim", "not the claim", "both", "other", "unclear"]

_DENIAL = re.compile(r"(?i)\b(?:not|no|never|wrong|isn['’]t|wasn['’]t)\b")
_UNSURE = re.compile(
    r"(?i)\b(?:n['’]?t|not|dont|don['’]t) (?:really |yet )?(?:know|sure|remember|decided)\b"
    r"|\bno idea\b|\bdunno\b|^\W*(?:ask|maybe|later)\b"
)
_BOTH = re.compile(r"(?i)^\W*(?:yes\W+)?(?:they(?: are|['’]re)? )?both\b")
_SIDES: dict[str, Choice] = dict.fromkeys(("old", "older", "stored", "keep", "existing"), "stored")
_SIDES |= dict.fromkeys(("new", "newer", "claim", "claimed"), "claim")
_ORDINALS = {"first": 0, "former": 0, "second": 1, "latter": 1}
# An answer made only of these points at something, and says nothing by itself.
_POINTING = frozenset(
    """one still right correct true wrong think guess definitely actually course hold holds stand stands fine neither
    use go longer value""".split()  # noqa: SIM905
).union(_SIDES, _ORDINALS)


def choice(answer: str, stored: str, claim: str, question: str) -> Choice:
    """An answer counts for a side only if it says no more. "Not 4000" names the claim, and means the opposite."""
    if answer.strip() in (stored, claim):
        return "stored" if answer.strip() == stored else "claim"
    if _UNSURE.search(answer) or _BOTH.match(answer):
        return (
            "both"
            if _BOTH.match(answer) and not _DENIAL.search(answer)
            else "unclear"
            if _UNSURE.search(answer)
            else "other"
        )
    said, old, new = (set(content(text)) for text in (answer, stored, claim))
    for_old, for_new = said & (old - new), said & (new - old)
    if (
        not stored
        or _news(answer, stored, claim, question)
        or re.search(r"(?i)\bneither\b", answer)
        or (for_old and for_new)
    ):
        return "other"
    is_denied = bool(_DENIAL.search(re.sub(r"(?i)^\W*no[,.!]", "", answer)))
    if for_old or for_new:
        return ("not the claim" if for_new else "other") if is_denied else "stored" if for_old else "claim"
    order = _as_asked(question, old - new, new - old)
    sides = {_SIDES[word] for word in said - {"keep"} if word in _SIDES} or {_SIDES[word] for word in said & {"keep"}}
    sides = {order[_ORDINALS[word]] for word in said if word in _ORDINALS and order} or sides
    return sides.pop() if len(sides) == 1 and not is_denied else "unclear"


def as_a_fact(answer: str, stored: str, claim: str, question: str) -> str:
    """An answer of the person's own, worded to stand alone and without the values that it overrules."""
    old, new = stored.split(), claim.split()
    differing = [at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other]
    if len(old) != len(new) or len(differing) != 1:
        return f"{question} Answer: {answer}"
    at, news = differing[0], _news(answer, stored, claim, question)
    values = [word.strip(".,;!") for word in answer.split() if news.intersection(content(word))]
    is_one_value = len(values) == 1 and any(map(str.isdigit, values[0])) and any(map(str.isdigit, old[at]))
    if not is_one_value and old[at].strip(".,;") not in question:
        return f"{question} Answer: {answer}"
    filled = " ".join([*old[:at], (values[0] if is_one_value else "…") + "." * old[at].endswith("."), *old[at + 1 :]])
    return filled if is_one_value else f"{filled.removesuffix('.')} Answer: {answer}"


def _news(answer: str, *known: str) -> set[str]:
    return set(content(answer)) - _POINTING - {term for text in known for term in content(text)}


def _as_asked(question: str, of_old: set[str], of_new: set[str]) -> list[Choice]:
    """The two sides in the order in which the question names them, if it names both."""
    named: dict[Choice, None] = {
        "stored" if term in of_old else "claim": None for term in content(question) if term in of_old | of_new
    }
    return list(named) if len(named) == 2 else []
