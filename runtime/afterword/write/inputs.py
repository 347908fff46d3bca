"""What a writer may give for each kind of record. Parsing checks it whole, so one error names every bad field."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from afterword import clock, limits
from afterword.errors import AfterwordError, InvalidInput
from afterword.text.redaction import redact_value
from afterword.write.coercion import as_meant

Resolver = Callable[[str, str], str]  # a record's type and what the plan calls it, to its id
_MOST_ERRORS = 50
HOW_TO_SETTLE = '{"conflict": ID, "choice": "stored|claim|both|other"}, and only for other, "text": the whole fact'


def identifier(value: str) -> str:
    """Check a category, name or state key, by Sibyl's rules."""
    if not 1 <= len(value.strip()) <= 1024 or re.search(r'[\x00-\x1f\x7f<>|;"`]|\.\.', value):
        raise ValueError('must have 1 to 1,024 characters, and no control character, "..", or any of < > | ; " `')
    return value.strip()


def bounded(value: Any) -> Any:
    limits.check_json(value, "it")
    return value


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def reference_to(type: str) -> AfterValidator:
    def resolve(reference: str, info: ValidationInfo) -> str:
        assert info.context
        try:
            return str(info.context["resolve"](type, reference))
        except AfterwordError as error:
            raise ValueError(str(error)) from None

    return AfterValidator(resolve)


Prose = Annotated[str, AfterValidator(bounded)]
Text = Annotated[str, Field(min_length=1), AfterValidator(bounded)]
Label = Annotated[str, Field(max_length=1024)]
Lines = Annotated[list[Text], Field(max_length=1000)]
Paths = Annotated[list[Label], Field(max_length=200)]
Ids = Annotated[list[Label], Field(max_length=200)]
Identifier = Annotated[str, AfterValidator(identifier)]
Body = Annotated[Any, AfterValidator(bounded)]
Scope = Annotated[Literal["project", "user"], BeforeValidator(_word)]
FactScope = Annotated[Literal["project", "user", "package", "branch"], BeforeValidator(_word)]
Kind = Annotated[Literal["fact", "decision", "lesson", "preference", "question"], BeforeValidator(_word)]
Reach = Annotated[Literal["core", "topic", "once"], BeforeValidator(_word)]
FactId = Annotated[str, reference_to("fact")]


class Part(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, coerce_numbers_to_str=True, defer_build=True
    )


class Fact(Part):
    text: Text
    kind: Kind | None = None  # None: that of the fact that it replaces
    why: Prose = ""
    key: Label = ""
    supersedes: Annotated[list[FactId], Field(max_length=100)] = []
    files: Paths = []
    cues: Lines = []
    reach: Reach | None = None  # None: that of the fact that it replaces, else the usual one for its kind
    scope: FactScope | None = None  # None: by its kind, and where it was saved
    ships: bool | None = None  # saved on a branch: whether a merge makes it true of the trunk. None: not said
    valid_from: Annotated[float, BeforeValidator(clock.parse)] | None = None


class Address(Part):
    category: Identifier
    name: Identifier


class Entity(Address):
    body: Body = {}


class State(Part):
    key: Identifier
    body: Body


class Event(Part):
    kind: Identifier
    body: Annotated[dict[str, Any], AfterValidator(bounded)]
    category: Identifier | None = None
    name: Identifier | None = None


class Priority(Part):
    title: Annotated[Label, Field(min_length=1)]
    rank: int | None = None
    status: Annotated[Literal["open", "done"], BeforeValidator(_word)] = "open"
    entity: Label | None = None


def _without_exceptions(globs: list[str]) -> list[str]:
    if any(glob.startswith("!") for glob in globs):
        raise ValueError("a glob cannot make an exception with `!`, so name the files that the rule is for")
    return globs


class Rule(Part):
    text: Annotated[str, Field(min_length=1, max_length=2000)]
    why: Prose = ""
    paths: Annotated[Paths, AfterValidator(_without_exceptions)] = []
    scope: Scope = "project"
    check: Body = None  # `review.sound_check` judges it, so that a bad one need not lose a plan


class PlannedRule(Rule):
    quote: Prose = ""  # the person's words. With them, it is told as a preference until it is approved


class Preference(Part):
    """The ids are looked up as it is written, so that a wrong one loses nothing else."""

    quote: Annotated[str, Field(max_length=2000)] = ""
    text: Annotated[str, Field(max_length=2000)] = ""
    again: Label = ""
    ends: Ids = []
    check: Body = None
    scope: Scope = "project"
    mistake: bool = False

    @model_validator(mode="after")
    def _says_something(self) -> "Preference":
        if not (self.text or self.again or (self.quote and not self.ends)):
            raise ValueError("needs a `text`, or the id of a listed preference in `again`")
        return self


class Skill(Part):
    name: Label
    description: Text
    triggers: Lines = []
    parameters: dict[Label, Prose] = {}
    steps: Lines = []
    safety: Lines = []
    example: Prose = ""
    frequency: Label = ""


class EditedSkill(Skill):
    body: Prose = ""  # an imported skill has its procedure as one text


class Conflict(Part):
    fact: FactId | None = None
    claim: Text
    question: Text


class Settlement(Part):
    conflict: Annotated[str, reference_to("conflict")]
    choice: Annotated[Literal["stored", "claim", "both", "other"], BeforeValidator(_word)] | None = None
    text: Prose = ""
    answer: Prose = ""  # the person's words. With no `choice`, they count only if they are one side's

    @model_validator(mode="after")
    def _is_whole(self) -> "Settlement":
        if not (self.choice or self.answer) or bool(self.text) != (self.choice == "other"):
            raise ValueError(f"must be {HOW_TO_SETTLE}")
        return self


P = TypeVar("P", bound=Part)


def clean(raw: Any, what: str = "The plan", part: type[Part] | None = None) -> Any:
    """Check the limits and take out secrets. It comes first, so that repeats are compared as they are stored."""
    if limits.check_json(raw, what, limits.PLAN_BYTES) > limits.TEXT_BYTES and part:
        parse(part, raw, lambda type, reference: reference)  # redaction is slow, so a field's own limit goes before it
    return redact_value(as_meant(raw, part))


def parse(part: type[P], cleaned: Any, resolve: Resolver | None = None) -> P:
    try:
        return part.model_validate(as_meant(cleaned, part), context={"resolve": resolve})
    except ValidationError as error:
        raise InvalidInput(f"Nothing was written. Fix these fields and try again:\n{describe(error, part)}") from None


def describe(error: ValidationError, part: type[Part] | None = None) -> str:
    """Word a line for each bad field."""
    lines = []
    for problem in error.errors(include_url=False, include_input=False)[:_MOST_ERRORS]:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:60]}" for step in problem["loc"])
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden" and part:
            message = "is not a field. The fields are " + ", ".join(_holder(part, problem["loc"]).model_fields)
        elif problem["type"] == "string_too_short":
            message = "is empty, or holds only a <private> passage"
        elif problem["type"] == "model_type":
            message = "must be an object"
        lines.append(f"- {place.lstrip('.') or 'plan'}: {message}")
    if error.error_count() > _MOST_ERRORS:
        lines.append(f"- and {error.error_count() - _MOST_ERRORS} more")
    return "\n".join(lines)


def _holder(part: type[Part], place: tuple[int | str, ...]) -> type[Part]:
    if len(place) == 1:
        return part
    listed: Any = part.model_fields[str(place[0])].annotation
    holder: type[Part] = listed.__args__[0]
    return holder
