"""The lines of an export or of a channel. Whoever wrote them, what passes here has the shapes that we rely on."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
    model_validator,
)

from afterword import clock, limits
from afterword.errors import InvalidInput, require
from afterword.merge import resolving
from afterword.merge.merging import INHERITED, Version
from afterword.privacy.tombstones import Tombstone
from afterword.store.decisions import Decision
from afterword.store.records import DETAILS, FACT_KINDS, Record, can_be_for_a_team
from afterword.text.redaction import redact, redact_value
from afterword.write import inputs
from afterword.write.inputs import Prose

FORMAT, VERSION = "afterword", 3
_SPAN = r"\[(0|[1-9][0-9]{0,9})(,(0|[1-9][0-9]{0,9})){2}\]"
_STATUSES = dict.fromkeys(("rule", "skill"), ("active", "pending", "rejected", "archived"))


def _past(timestamp: float, info: ValidationInfo) -> float:
    """Refuse a time in the future. A file can be imported again once the clocks are right.

    A channel's entry cannot wait, and is redated.
    """
    require(info.context or timestamp <= clock.now() + clock.SKEW, "is in the future. Check both machines' clocks")
    return timestamp


Id = Annotated[str, Field(pattern="^[0-9a-f]{8,64}$")]
ProjectId = Annotated[str, Field(pattern="^([0-9a-f]{8,64})?$")]
Audience = Annotated[str, Field(pattern="^([0-9a-f]{8,64}( [+-][0-9a-f]{12})*)?$", max_length=65536)]
Label = Annotated[str, Field(max_length=4096)]
Timestamp = Annotated[float, Field(ge=clock.FIRST, le=clock.LAST)]
Past = Annotated[float, Field(ge=0), AfterValidator(_past)]
Origin = Annotated[dict[Annotated[str, Field(max_length=64)], Label], Field(max_length=32)]


class _Line(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


L = TypeVar("L", bound=_Line)


class ProjectLine(_Line):
    id: Id
    name: Label
    marks: Annotated[list[Annotated[list[Label], Field(min_length=2, max_length=2)]], Field(max_length=1000)]
    aliases: list[Id] = []
    apart: bool = False  # it was split from another


class ArrangementLine(_Line):
    """A project was merged into the `other`, or was split from it and has these `versions`."""

    project: ProjectLine
    other: ProjectLine
    is_merge: bool
    clock: Timestamp
    versions: list[Id]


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


class _ChangedFile(_Line):
    path: str
    lines: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]


class _Work(_Line):
    base: str = ""
    files: list[_ChangedFile] = []


class _TrackedLine(_Line):
    id: Label
    at: Timestamp


class _Tracking(_Line):
    lines: list[_TrackedLine] = []
    closed: dict[str, Timestamp] = {}
    cleared_at: Timestamp = 0
    landing_of: Label = ""


# The details that are checked more closely than by the type that `Record` gives them.
_NARROWER: dict[str, Any] = {
    "reach": Literal["core", "topic", "once"],
    "created_at": Timestamp,
    "written_at": Timestamp,
    "since": dict[str, Timestamp],
    "tracking": _Tracking,
    "work": _Work,
    "code": list[_Fingerprint],
    "code_on_branches": list[list[_Fingerprint]],
}
_SHAPES: dict[str, Any] = {name: (_NARROWER.get(name, detail.shape), None) for name, detail in DETAILS.items()}
_Data = create_model("_Data", __base__=_Line, **_SHAPES)  # names that only another store knows pass as they are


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
    audience: Audience | None = None  # left out before version 3


class _Decided(_Line):
    model_config = ConfigDict(extra="forbid")

    status: str = ""
    valid_from: Timestamp | Literal["now"] = 0
    valid_to: Timestamp | Literal["now"] | None = None
    supersedes: Id | None = None
    notes: Annotated[dict[str, Any], AfterValidator(_shaped)] = {}
    dropped: list[str] = []
    reopens: bool = False
    approves: Label = ""
    of: list[Id] = []
    own: bool = False
    private: bool = False
    audience: Audience = ""
    proposed: bool = True


class DecisionLine(_Line):
    clock: Timestamp
    changeset: Id
    step: Annotated[int, Field(ge=0, lt=1 << 31)]
    verb: Literal["add", "patch", "undo"]
    data: _Decided

    def decision(self) -> Decision:
        data = {name: getattr(self.data, name) for name in _Decided.model_fields if name in self.data.model_fields_set}
        notes = {"notes": redact_value(data["notes"])} if "notes" in data else {}
        reason = data.get("notes", {}).get("reason")  # format 2 had no other mark for these two
        if reason == "Its project was forgotten":
            data["private"] = True
        if reason in ("It is no longer in Claude Code's memory.", "Its file in .afterword/ was changed or deleted"):
            notes["notes"]["source_gone"] = True
        return Decision(self.clock, self.changeset, self.step, self.verb, data | notes)


class PurgedLine(_Line):
    version: Id
    project: ProjectId
    words: Label
    key: Label
    clock: Timestamp
    spans: Annotated[str, Field(pattern=rf"^(\[{_SPAN}(,{_SPAN})*\])?$")] = ""
    withdrawn: bool = False

    def tombstone(self, project: str) -> Tombstone:
        return Tombstone(self.version, project, self.words, self.key, self.clock, self.spans, self.withdrawn)


_OF_VERSION = ("id", "text", "project", "type", "kind", "key")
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
    decisions: list[DecisionLine] | None = None  # left out by a store that has never merged: its rows say it all

    @property
    def beliefs(self) -> list[Belief]:
        return [*self.earlier, self]

    @model_validator(mode="after")
    def _holds_together(self, info: ValidationInfo) -> Self:
        limits.check_json(self.text, "its text", 4 * limits.TEXT_BYTES)
        require(self.type != "fact" or self.kind in FACT_KINDS, "a fact's kind must be one of ours")
        require(self.key or self.type not in ("entity", "state", "skill"), f"this {self.type} needs a key")
        needs = _NEEDS.get(self.type, ())
        if (self.type, self.kind) == ("state", "handoff"):
            needs += ("since",)
        said = [(row.status, row.data, True) for row in self.beliefs]
        for decision in self.decisions or ():
            data, is_add = decision.data, decision.verb == "add"
            said.append((data.status or ("" if is_add else "active"), data.notes, is_add))
            require(not set(needs) & set(data.dropped), f"its data needs {' and '.join(needs)}")
            require(not is_add or "valid_from" in data.model_fields_set, "its first decision gives it no start")
            require("status" not in data.model_fields_set or data.status, "a decision gives it no status")
            require(decision.verb == "undo" or not (data.of or data.own), "only an undo can name changesets")
            require(decision.verb != "undo" or data.of, "an undo names no changeset")
        allowed = _STATUSES.get(self.type, ("active", "cold", "archived"))
        for status, fields, is_whole in said:
            require(status in allowed, f"its status must be one of {', '.join(allowed)}")
            require(not is_whole or all(name in fields for name in needs), f"its data needs {' and '.join(needs)}")
            require(self.type != "skill" or isinstance(fields.get("body", ""), str), "a skill's body must be text")
        for row in self.beliefs:
            require(row.status != "archived" or row.valid_to is not None, "it is archived, but its window is open")
        if not info.context:
            self._check_times()
        return self

    def _check_times(self) -> None:
        for row in self.beliefs:
            require(row.valid_to is None or row.valid_to >= row.valid_from, "its window ends before it starts")
            require(row.retracted_at is None or row.retracted_at >= row.recorded_at, "its times are out of order")
            is_started = row.valid_from <= clock.now() + clock.SKEW
            require(is_started or self.type in ("fact", "episode"), "it starts in the future")
        for row, later in pairwise(self.beliefs):
            require(row.retracted_at is not None and row.retracted_at <= later.recorded_at, "its rows overlap in time")

    def version(self, project: str, undoes: Mapping[str, str] | None = None) -> Version:
        """Return it redacted, with no row dated ahead of this machine. `undoes` gives the target of each undo."""
        text, rows = redact(self.text), []
        require(text.strip(), "it holds only a private passage")
        shared = {"id": self.id, "project": project, "type": self.type, "kind": redact(self.kind), "text": text}
        for belief in self.beliefs:
            row: dict[str, Any] = {name: getattr(belief, name) for name in Belief.model_fields} | shared
            data = redact_value(row.pop("data"))
            row["origin"] = redact_value(belief.origin)
            row["audience"] = belief.audience or ""
            rows.append(Record(seq=0, doc=0, key=self.key and redact(self.key), **row).with_data(data))
        if self.audience is None:
            rows = [row._replace(audience=_audience_by_source(rows[0])) for row in rows]
        require(len({row.searchable for row in rows}) == 1, "its rows are not of one version")
        if self.decisions is None:
            return Version(_in_order(rows), resolving.of_history(rows, undoes or {}))
        return Version(_in_order(rows), [decision.decision() for decision in self.decisions])


def _audience_by_source(first_row: Record) -> str:
    """Work out the audience of a version that comes without one. Whatever was read from a file is private."""
    is_imported = first_row.origin.get("source") not in (None, "jsonl")
    if is_imported or first_row.from_enclosing or not can_be_for_a_team(first_row):
        return ""
    return INHERITED


def _in_order(rows: list[Record]) -> list[Record]:
    """Clamp another store's times, so that each row ends by the time that the next begins, and all by now.

    A start or an end that was planned stays.
    """
    now = clock.now()
    dated: list[Record] = []
    next_begins = now
    for row in reversed(rows):
        written = max(row.recorded_at, row.retracted_at or 0)
        start, end = row.valid_from, row.valid_to
        if now < start <= written:
            start = now
        if end is not None:
            end = max(start, now if now < end <= written else end)
        retracted = None
        if dated or row.retracted_at is not None:
            retracted = next_begins = min(row.retracted_at or next_begins, next_begins)
        next_begins = min(row.recorded_at, next_begins)
        dated.append(row._replace(valid_from=start, valid_to=end, recorded_at=next_begins, retracted_at=retracted))
    return dated[::-1]


def parse(model: type[L], fields: Any, *, any_time: bool = False) -> L:
    try:
        return model.model_validate(fields, context=any_time)
    except ValidationError as error:
        raise InvalidInput(inputs.describe(error).replace("- plan: ", "- ").replace("\n-", ";")[2:]) from None


def of_version(rows: list[Record], decisions: list[Decision] | None) -> dict[str, Any]:
    *earlier, last = rows
    line = {name: getattr(last, name) for name in _OF_VERSION} | _belief(last)
    line["earlier"] = [_belief(row) for row in earlier]
    return line if decisions is None else line | {"decisions": [decision._asdict() for decision in decisions]}


def _belief(row: Record) -> dict[str, Any]:
    """Describe one row. One that came with no audience, and is only being rewritten, still has none."""
    belief = {name: getattr(row, name) for name in Belief.model_fields}
    return belief | {"audience": None} if row.audience == INHERITED else belief
