"""The lines of a JSONL export. Whoever wrote the file, what passes here has the shapes that the rest relies on."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from afterword import clock, limits
from afterword.store.records import FACT_KINDS
from afterword.transfer.job import require
from afterword.write.inputs import Prose

# Version 2 may hold facts for one branch or package, which a reader of version 1 would take for the whole project's.
# An export with none is written as version 1, so that every release reads it.
FORMAT, VERSION = "afterword", 2
_STATUSES = dict.fromkeys(("rule", "skill"), ("active", "pending", "rejected", "archived"))


def _past(timestamp: float) -> float:
    """A belief dated ahead would win over every correction until that date."""
    require(timestamp <= clock.now() + clock.SKEW, "is in the future. Check both machines' clocks")
    return timestamp


Id = Annotated[str, Field(pattern="^[0-9a-f]{8,64}$")]
ProjectId = Annotated[str, Field(pattern="^([0-9a-f]{8,64})?$")]
Label = Annotated[str, Field(max_length=4096)]
Timestamp = Annotated[float, Field(gt=-6e10, lt=2.5e11)]  # the calendar's range
Past = Annotated[float, Field(ge=0), AfterValidator(_past)]
Origin = Annotated[dict[Annotated[str, Field(max_length=64)], Label], Field(max_length=32)]


class _Line(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class ProjectLine(_Line):
    id: Id
    name: Label
    marks: Annotated[list[Annotated[list[Label], Field(min_length=2, max_length=2)]], Field(max_length=1000)]


class ChangesetLine(_Line):
    id: Id
    project: ProjectId
    kind: Label
    text: Label
    at: Past
    origin: Origin = {}
    undoes: Id | None = None
    undone_by: Id | None = None


class _Fingerprint(_Line):
    path: str
    whole: str = ""
    places: list[Annotated[list[str], Field(min_length=2, max_length=2)]] = []


class _Data(_Line):
    """The fields of a record's data that our code reads. Others pass as they are."""

    why: str = ""
    name: str = ""
    claim: str = ""
    branch: str = ""
    package: str = ""
    reach: Literal["core", "topic", "once"] = "topic"
    set_aside: str = ""
    replaced_by: str = ""
    merged_into: str = ""
    first_fact: str = ""
    hides: list[str] = []
    description: str = ""
    example: str = ""
    fact: str = ""
    rival: str = ""
    created_at: Timestamp = 0
    since: dict[str, Timestamp] = {}
    parameters: dict[str, str] = {}
    code: list[_Fingerprint] = []
    code_on_branches: list[list[_Fingerprint]] = []
    files: list[str] = []
    cues: list[str] = []
    paths: list[str] = []
    loaded_by: list[str] = []
    sources: list[str] = []
    triggers: list[str] = []
    steps: list[str] = []
    safety: list[str] = []


def _shaped(data: dict[str, Any]) -> dict[str, Any]:
    limits.check_json(data, "it", 4 * limits.TEXT_BYTES)
    _Data.model_validate(data)
    return data


class Belief(_Line):
    """What differs between the rows of one version."""

    status: str
    valid_from: Timestamp
    valid_to: Timestamp | None
    recorded_at: Past
    retracted_at: Past | None
    changeset: Id
    retracted_by: Id | None
    supersedes: Id | None
    data: Annotated[dict[str, Any], AfterValidator(_shaped)]
    origin: Origin


_NEEDS = {"entity": ("name", "created_at"), "state": ("name",), "conflict": ("claim",), "skill": ("description",)}


class RecordLine(Belief):
    """A version as it is last believed, with its `earlier` rows. It is one line, so it arrives whole or not at all."""

    id: Id
    project: ProjectId
    type: Literal["fact", "entity", "skill", "state", "rule", "conflict", "event", "episode"]
    kind: Prose
    key: Prose | None
    text: Annotated[str, Field(min_length=1)]
    earlier: list[Belief] = []

    @property
    def beliefs(self) -> list[Belief]:
        return [*self.earlier, self]

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        limits.check_json(self.text, "its text", 4 * limits.TEXT_BYTES)
        require(self.type != "fact" or self.kind in FACT_KINDS, "a fact's kind must be one of ours")
        require(self.key or self.type not in ("entity", "state", "skill"), f"this {self.type} needs a key")
        needs = _NEEDS.get(self.type, ()) + (("since",) if (self.type, self.kind) == ("state", "handoff") else ())
        for row in self.beliefs:
            allowed = _STATUSES.get(self.type, ("active", "cold", "archived"))
            require(row.status in allowed, f"its status must be one of {', '.join(allowed)}")
            require(all(name in row.data for name in needs), f"its data needs {' and '.join(needs)}")
            require(self.type != "skill" or isinstance(row.data.get("body", ""), str), "a skill's body must be text")
            require(row.valid_to is None or row.valid_to >= row.valid_from, "its window ends before it starts")
            require(row.status != "archived" or row.valid_to is not None, "it is archived, but its window is open")
            require(row.retracted_at is None or row.retracted_at >= row.recorded_at, "its times are out of order")
            is_started = row.valid_from <= clock.now() + clock.SKEW
            require(is_started or self.type in ("fact", "episode"), "it starts in the future")
        for row, later in pairwise(self.beliefs):
            require(row.retracted_at is not None and row.retracted_at <= later.recorded_at, "its rows overlap in time")
        return self
