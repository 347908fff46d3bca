"""The plan: everything that one save should do."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from afterword.write.documents import words
from afterword.write.inputs import (
    Address,
    Body,
    Conflict,
    Entity,
    Fact,
    FactId,
    FactScope,
    Identifier,
    Lines,
    Part,
    Priority,
    Prose,
    Reach,
    Rule,
    Settlement,
    Skill,
    bounded,
)


class Archival(Address):
    reason: Prose = ""


class Retirement(Part):
    fact: FactId
    reason: Prose = ""
    scope: FactScope | None = None  # on a branch, anything but "branch" retires it everywhere

    @model_validator(mode="before")
    @classmethod
    def _plain_id(cls, value: Any) -> Any:
        return {"fact": value} if isinstance(value, str | int) else value


class Plan(Part):
    span: Annotated[str, Field(max_length=64)] = ""
    summary: Prose = ""
    evaluated: Lines = []
    acted: Lines = []
    forward: Lines | None = None  # None keeps the branch's earlier ones
    warnings: Lines | None = None
    extra: Annotated[dict[str, Any], AfterValidator(bounded)] = {}
    facts: list[Fact] = []
    entities: list[Entity] = []
    archive: list[Archival] = []
    priorities: Annotated[list[Priority], Field(max_length=1000)] = []
    state: dict[Identifier, Body] = {}
    rules: list[Rule] = []
    skills: Annotated[list[Skill], Field(max_length=100)] = []
    conflicts: list[Conflict] = []
    settle: list[Settlement] = []
    confirm: list[FactId] = []
    retire: list[Retirement] = []
    reach: dict[FactId, Reach] = {}

    @property
    def is_empty(self) -> bool:
        """An empty `forward` or `warnings` says something: it clears the list."""
        return not any(value for name, value in self if name != "span") and self.forward is self.warnings is None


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


def lint(plan: Plan) -> Iterator[str]:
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
