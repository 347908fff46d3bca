"""Likely mistakes in a plan's wording. They are flagged and never refused, because these are guesses."""

import re
from collections.abc import Iterator

from afterword.capture.plan import Plan
from afterword.write.documents import words

_NOT_VERBS = frozenset(
    re.findall(r"\w+", "a an the this that these those it we i you they there our my maybe perhaps need should todo")
)
_AFTER_A_SUBJECT = ("is", "are", "was", "needs", "should", "must", "has", "still", "pending")
_VOLATILE = re.compile(
    r"""(?ix) [$€£¥]\ ?\d[\d,.]{0,20}[km]?
    | \b\d[\d,.]{0,20}\ ?(?:usdc?|eur|gbp|eth|btc|dollars|euros)\b
    | \b(?:balance|price|revenue|mrr|count|total)\b[\ :=]{1,3}(?:(?:is|was|of|at|now)\ ){0,2}\d[\d,.]{0,20}
    | (?<![\w.])(?<!port\ )(?<!version\ )\d[\d,]{0,20}\ (?:\w{1,12}\ )?
      (?:users|customers|followers|subscribers|stars|downloads|rows|tests|issues|tickets|orders|signups)\b"""
)


def find(plan: Plan) -> Iterator[str]:
    for step in plan.forward or ():
        if _is_description(step):
            yield f"The next step {step[:80]!r} should start with a verb."
    texts = [plan.summary, *(fact.text for fact in plan.facts), *(plan.forward or ())]
    texts += [words(body) for body in (*(entity.body for entity in plan.entities), *plan.state.values())]
    for text in texts[:200]:
        if found := _VOLATILE.search(text[:4000].replace("_", " ")):
            yield f"{found[0].rstrip('.,')!r} looks like a snapshot of a volatile value. Store where to look it up."


def _is_description(step: str) -> bool:
    """Only sure signs in English count: it starts with an article or a pronoun, or says how something is."""
    first, second = [*re.findall(r"[^\W\d_]+", step[:200].lower()), "", ""][:2]
    is_gerund = re.fullmatch(r"\w*[aeiouy]\w*ing", first)
    return bool(first in _NOT_VERBS or second in _AFTER_A_SUBJECT or is_gerund)
