"""The plan: everything that one save should do."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError, model_validator

from afterword.write.inputs import (
    Address,
    Body,
    Conflict,
    Entity,
    Fact,
    FactId,
    FactScope,
    Identifier,
    Ids,
    Lines,
    Part,
    PlannedRule,
    Preference,
    Priority,
    Prose,
    Reach,
    Settlement,
    Skill,
    bounded,
    describe,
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
    next: Lines = []  # these three add to the handoff
    warn: Lines = []
    after_merge: Lines = []
    close: Lines = []  # its steps and warnings, by their ids or their words
    forward: Lines | None = None  # these two replace a whole list. None keeps it
    warnings: Lines | None = None
    extra: Annotated[dict[str, Any], AfterValidator(bounded)] = {}
    preferences: Annotated[list[Preference], Field(max_length=200)] = []
    facts: list[Fact] = []
    entities: list[Entity] = []
    archive: list[Archival] = []
    priorities: Annotated[list[Priority], Field(max_length=1000)] = []
    state: dict[Identifier, Body] = {}
    rules: list[PlannedRule] = []
    skills: Annotated[list[Skill], Field(max_length=100)] = []
    conflicts: list[Conflict] = []
    settle: list[Settlement] = []
    confirm: list[FactId] = []
    retire: list[Retirement] = []
    reach: dict[FactId, Reach] = {}
    used: Ids = []  # the notes that helped, by the model's own word
    wrong: Ids = []

    @property
    def is_empty(self) -> bool:
        """Say whether the plan asks for nothing. An empty `forward` or `warnings` does ask: it clears the list."""
        if self.forward is not None or self.warnings is not None:
            return False
        return not any(value for name, value in self if name != "span")


def without_bad_preferences(cleaned: Any) -> tuple[Any, list[str]]:
    """Take the malformed preferences out of a plan, and say why. A capture may have only one call."""
    if not isinstance(cleaned, dict) or not cleaned.get("preferences"):
        return cleaned, []
    given = cleaned["preferences"]
    kept, flags = [], []
    for place, item in enumerate(given if isinstance(given, list) else [given]):
        try:
            Preference.model_validate(item)
            kept.append(item)
        except ValidationError as error:
            causes = describe(error, Preference).replace("- plan: ", "- it ").replace("\n- ", "; ").removeprefix("- ")
            flags.append(f"preferences[{place}] was left out: {causes}")
    return cleaned | {"preferences": kept}, flags
