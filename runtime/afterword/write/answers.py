"""What a person's answer to a conflict chooses, judged by its words. Pure."""

import re
from typing import Literal

from afterword.text.languages import content

Choice = Literal["stored", "claim", "not the claim", "both", "other", "unclear"]

_DENIAL = re.compile(r"(?i)\b(?:not|no|never|wrong|isn['’]t|wasn['’]t)\b")
# An answer made only of these points at something, and says nothing by itself.
_POINTING = frozenset(
    """one first second old new stored claim claimed keep still right correct true wrong sure think guess know idea
    maybe definitely actually course hold holds stand stands fine neither use go longer""".split()  # noqa: SIM905
)


def choice(answer: str, stored: str, claim: str, question: str) -> Choice:
    """An answer counts for a side only if it says no more. "Not 4000" names the claim, and means the opposite."""
    if answer.strip() in (stored, claim):
        return "stored" if answer.strip() == stored else "claim"
    said, old, new = (set(content(text)) for text in (answer, stored, claim))
    for_old, for_new = said & (old - new), said & (new - old)
    if said - old - new - set(content(question)) - _POINTING or re.search(r"(?i)\bneither\b", answer):
        return "other"
    if re.search(r"(?i)\bboth\b", answer) and not _DENIAL.search(answer):
        return "both"
    if for_old and for_new:
        return "other"
    if not for_old and not for_new:
        return "unclear"
    if _DENIAL.search(re.sub(r"(?i)^\W*no[,.!]", "", answer)):
        return "not the claim" if for_new else "other"
    return "stored" if for_old else "claim"
