"""The plan: everything that one save should do."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

from afterword.write.inputs import (
    Address,
    Body,
    Conflict,
    Entity,
    Fact,
    FactId,
    Identifier,
    Lines,
    Part,
    Priority,
    Prose,
    Rule,
    Skill,
    Text,
    bounded,
    reference_to,
)


class Archival(Address):
    reason: Prose = ""


class Settlement(Part):
    conflict: Annotated[str, reference_to("conflict")]
    answer: Text


class Retirement(Part):
    fact: FactId
    reason: Prose = ""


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

    @property
    def is_empty(self) -> bool:
        return not any(value for name, value in self if name != "span")
