"""Writing facts: choosing where one holds, finding its neighbours, and doing what `reconcile` decides."""

import copy
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from afterword import clock
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.repo import fingerprints
from afterword.repo.checkout import Checkout
from afterword.scope import branch_records, location, visibility
from afterword.scope.freshness import Freshness
from afterword.scope.visibility import Place, View
from afterword.store import decisions, records
from afterword.store.changes import PRIVATE_KINDS, Change
from afterword.store.records import FOREVER, REACHES, SHORT_ID, USER, Record, Scope
from afterword.workspace import Workspace
from afterword.write import conflicts, inputs
from afterword.write.inputs import Fact
from afterword.write.reconcile import Add, Dispute, Draft, Keep, Neighbours, Replace, Writer, reconcile


def link_to_files(checkout: Checkout, text: str, files: Iterable[str]) -> dict[str, Any]:
    """The data that links a text to files. It reads them, so call it before taking the write lock where you can."""
    paths = list(dict.fromkeys(checkout.relative(file) for file in files))
    code = [taken for path in paths if (taken := fingerprints.take(checkout, path, text))]
    if not code:
        return {"files": paths} if paths else {}
    uncommitted = checkout.line_of_work not in ("", checkout.default_branch) and checkout.git(
        "--literal-pathspecs", "status", "--porcelain", "--", *(taken["path"] for taken in code)
    )
    return {"files": paths, "code": code, "uncommitted": bool(uncommitted)}


def missing_files(checkout: Checkout, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not os.path.lexists(checkout.root / path)]


RETIREMENT = "retirement"


def retire_on_branch(change: Change, branch: Mapping[str, Any], ids: Sequence[str], reason: str) -> Record:
    """`branch` is the data that puts a record on one. It quotes no fact, so that purging one leaves no words here."""
    text = f"Retired on {branch['branch']}: {', '.join(id[:SHORT_ID] for id in ids)}"
    data = {"name": RETIREMENT, "body": {"retired": list(ids)}, "hides": list(ids), "why": reason or None, **branch}
    id = records.new_id()
    return change.add("state", text, kind=RETIREMENT, key=f"{RETIREMENT}|{id}", data=data, id=id)


def lift_retirement(change: Change, branch: str, id: str) -> None:
    """The fact holds on the branch again."""
    for record in branch_records.held(change.db, change.project):
        if (record.kind, record.branch) == (RETIREMENT, branch) and id in record.hides:
            change.restate(record, "lifted", {"hides": [other for other in record.hides if other != id]})


Near = Sequence[tuple[Record, float | None]]
_MOST_BRANCH_CONFIRMATIONS = 4


class Written(NamedTuple):
    record: Record
    is_new: bool
    replaced: Sequence[Record] = ()  # on its branch alone, if it has one and they do not
    close: Sequence[Record] = ()  # current facts that it may have made wrong
    clashes: Sequence[Record] = ()
    remarks: Sequence[str] = ()  # what the writer would not expect


def find(workspace: Workspace, type: str, reference: str) -> Record:
    """A record of one type by its id, or a fact by its key."""
    if type == "fact" and (record := by_key(workspace, reference)):
        return record
    record = records.find(workspace.db, reference, workspace.project)
    if record.type != type:
        raise NotFound(f"{record.short_id} is a {record.type}, not a {type}.")
    return record


def by_key(workspace: Workspace, key: str) -> Record | None:
    if not any(records.slot(workspace.db, project, "fact", key) for project in workspace.scopes):
        return None  # without asking git
    return visibility.fact_under_key(workspace.db, location.place(workspace), key)


class FactWriter:
    """One changeset's writes of facts, from one place.

    A plan's facts hold for that place. Others hold for the project, or where the fact that they correct does.
    `on_branch` is the data that puts a record on the place's branch. Facts in `for_the_trunk` are changed for every
    branch, because a person has answered a question about them.
    """

    def __init__(
        self, workspace: Workspace, change: Change, writer: Writer, on_branch: dict[str, Any], *, is_plan: bool
    ) -> None:
        self.workspace, self.change, self.writer, self._db = workspace, change, writer, change.db
        self.place, self.on_branch, self._is_plan = location.place(workspace), on_branch, is_plan
        self.for_the_trunk: Collection[str] = ()
        self.stems_from: Sequence[Record] = ()  # facts whose words it repeats, though it does not replace them

    @property
    def is_held_to_the_project(self) -> bool:
        """Nobody sees what this writer does, so only a person can give its facts to every project."""
        return self.writer == "quiet" or self.workspace.asker == "agent's shell"

    def write(self, fact: Fact, linked: dict[str, Any], near: Near = ()) -> Written:
        change = self.change
        if is_held := fact.scope == "user" and self.is_held_to_the_project:
            linked = linked | {"meant_for": "user"}
        named = [record for id in fact.supersedes if (record := records.get(self._db, id))]
        key = fact.key or next((record.key for record in named if record.key), None)
        seen = visibility.fact_under_key(self._db, self.place, key) if key else None
        is_users = fact.scope == "user" and not is_held
        is_ours = seen and self.place.is_inside(seen.package) and (seen.project == USER) == is_users
        before = next(iter(named), seen if is_ours else None)
        kind = fact.kind or (before.kind if before and before.kind != "question" else "fact")
        scope = self._scope(fact, kind, before, is_named=bool(named))
        at = change.at if fact.valid_from is None else fact.valid_from
        until = min(at + clock.DAY - 1e-6, change.at) if at == clock.start_of_day(at) else 0.0
        new = Draft(fact.text, scope, at, until, key, kind, fact.why, linked.get("files", ()), fact.cues, named)
        near = [(current, cosine) for old, cosine in near if (current := records.get(self._db, old.id))]
        decided = reconcile(new, self._neighbours(new, seen)._replace(near=near), self.writer)
        remarks = [already_replaced(self.workspace, record) for record in named if record.tier == "archive"]
        match decided:
            case Keep(record, replaced):
                written = self._keep(new, record, replaced, linked)
                written = written._replace(record=self.set_reach(written.record, self._reach(fact, record)))
            case Dispute(write, close, clashes):
                written = self._add(new, write, linked, self._reach(fact, before, close))._replace(
                    close=close, clashes=clashes
                )
            case _:
                written = self._add(new, decided, linked, self._reach(fact, before))
        if is_held and written.is_new:
            change.tell_the_person(change.project)
        return written._replace(remarks=[*remarks, *written.remarks])

    def retire(self, record: Record, reason: str, *, everywhere: bool = False) -> bool:
        """Returns whether that is for this branch alone."""
        is_local = bool(self.place.branch) and not everywhere and record.id not in self.for_the_trunk
        if is_local and record.branch != self.place.branch:
            retire_on_branch(self.change, self.on_branch, [record.id, *record.hides], reason)
            return True
        self.change.archive(record, reason)
        if is_local and record.hides:  # what it had replaced here does not come back
            retire_on_branch(self.change, self.on_branch, record.hides, reason)
        return False

    def confirm(self, record: Record) -> Record:
        """The fact is true of the code as it is here. If that is a branch, it still fits the trunk's code too."""
        change, freshness = self.change, Freshness(self.workspace)
        paths = [freshness.present_path(path, record) for path in record.files]
        linked: dict[str, Any] = {"code": []} | link_to_files(self.workspace.checkout, record.text, paths)
        if self.place.branch and record.branch != self.place.branch and record.data.get("code"):
            others = [code for code in record.data.get("code_on_branches", ()) if code != linked["code"]]
            also = [*others, linked["code"]][-_MOST_BRANCH_CONFIRMATIONS:]
            return change.restate(record, "confirmed", {"code_on_branches": also}, status="active")
        if paths == record.files:
            origin = change.origin | {name: record.origin[name] for name in ("author",) if name in record.origin}
            return change.restate(record, "confirmed", linked, status="active", origin=origin)
        return _reissue(change, record, record.project, record.data | linked)

    def set_reach(self, record: Record, reach: str | None) -> Record:
        is_ours = record.tier != "archive" and (self.writer != "quiet" or record.project != USER)
        if reach and reach != record.data.get("reach") and is_ours:
            return self.change.restate(record, "updated", {"reach": reach})
        return record

    def _reach(self, fact: Fact, before: Record | None, close: Sequence[Record] = ()) -> str | None:
        """A model's repeat or correction never narrows a reach. A mistake made in two sessions is no one-off."""
        wanted = [fact.reach, before.data.get("reach") if before else None]
        if self.writer == "person" and not self._is_plan:
            return wanted[0] or wanted[1]
        session = self.change.origin.get("session")
        earlier = (one for one in (before, *close) if one and one.origin.get("session") != session)
        if fact.kind == "lesson" and any(one.kind == "lesson" for one in earlier) and "once" in wanted:
            wanted.append("topic")
        return min(filter(None, wanted), key=REACHES.index, default=None)

    def where(self, conflict: Record) -> "FactWriter":
        """Return a writer for a person's answer, which holds where its question was raised, wherever it is given."""
        other = copy.copy(self)
        other.writer = "person"
        sides = (conflict.data.get(side) or "" for side in ("fact", "rival", "claim_of"))
        other.stems_from = list(filter(None, (decisions.last_row(self._db, side) for side in sides)))
        if (conflict.branch, conflict.package) != (self.place.branch, self.place.package):
            other.place = Place(self.place.project, conflict.branch, conflict.package)
            other.on_branch = {"branch": conflict.branch} if conflict.branch else {}
        return other

    def in_place_of(self, record: Record) -> Record | None:
        """Return the fact itself if it holds here, else the one that has replaced or shadowed it here, if any."""
        later = records.successor(self._db, record)
        under_key = visibility.fact_under_key(self._db, self.place, record.key) if record.key else None
        hiding = (one for one in branch_records.held(self._db, self.place.project) if record.id in one.hides)
        return next((one for one in (later, under_key, *hiding) if one and self.holds_here(one)), None)

    def holds_here(self, record: Record) -> bool:
        return bool(self._visible([record]))

    def _scope(self, fact: Fact, kind: str, before: Record | None, *, is_named: bool) -> Scope:
        place, project = self.place, self.change.project
        if fact.scope == "user":
            return Scope(project if self.is_held_to_the_project else USER)
        if fact.scope == "project":
            return Scope(project)
        if fact.scope == "package":
            return Scope(project, package=place.package)
        if before and (is_named or not self._is_plan or before.id in self.for_the_trunk):
            package = before.package
        else:
            package = place.package if self._is_plan and kind != "preference" else ""
        if fact.scope == "branch":
            return Scope(project, place.branch, package)
        if not self._is_plan or (before and before.id in self.for_the_trunk):
            return Scope(project, before.branch if before else "", package)
        # A preference is about the person. Anything else that a branch corrects may be wrong only there.
        corrects = before and before.text != fact.text and (before.kind, kind) != ("preference", "preference")
        return Scope(project, place.branch if kind in ("fact", "decision") or corrects else "", package)

    def _neighbours(self, new: Draft, seen: Record | None) -> Neighbours:
        scope, now = new.scope, self.change.at
        under_key = records.slot(self._db, scope.project, "fact", new.key, new.at) if new.key else []
        is_beside = seen and seen.holds_in != scope and seen.holds_in._replace(branch=scope.branch) == scope
        found = [
            record
            for record in records.with_text(self._db, self.workspace.scopes, "fact", new.text, -FOREVER)
            if self.place.has_branch(record.branch, record.doc) and self.place.is_inside(record.package)
            if not record.data.get("set_aside")
        ]
        current = [record for record in found if record.tier != "archive" and record.valid_from <= now]
        hidden = [record for record in current if self.place.branch and scope.branch and not self.holds_here(record)]
        alike = [
            record
            for record in found
            if (record.valid_to is None or record.valid_to > new.at) and record.valid_from <= max(new.at, now)
            if record.status != "archived" and record not in hidden
        ]
        return Neighbours(
            timeline=[record for record in under_key if record.holds_in == scope],
            other_branch=seen if is_beside and (scope.branch or new.at <= now <= max(new.at, new.until)) else None,
            alike=alike,
            past=[record for record in found if record.tier == "archive" or record in hidden],
        )

    def _visible(self, found: Sequence[Record]) -> list[Record]:
        view = View(self.workspace.scopes, ("fact",), place=self.place)
        return visibility.visible(self._db, view, [record.doc for record in found])

    def _keep(self, new: Draft, record: Record, replaced: Sequence[Record], linked: dict[str, Any]) -> Written:
        if record.status == "cold":
            record = self.change.restate(record, "revived", status="active")
        has_new_code = linked.get("code") and linked["code"] != record.data.get("code")
        if self.writer == "person" and has_new_code and linked["files"] == record.files:
            record = self.confirm(record)
        if self.writer == "person" and self.place.branch:
            lift_retirement(self.change, self.place.branch, record.id)
        hides = self._give_way(new, replaced, record.id)
        if hides and record.branch == new.scope.branch:
            record = self.change.restate(record, "updated", {"hides": list(dict.fromkeys(record.hides + hides))})
        elif hides:
            retire_on_branch(self.change, self.on_branch, [id for id in hides if id != record.id], "")
        return Written(record, False, replaced)

    def _add(self, new: Draft, write: Add | Replace, linked: dict[str, Any], reach: str | None) -> Written:
        replaced, repeated = (write.replaced, write.repeated) if isinstance(write, Replace) else ((), None)
        id, before = records.new_id(), next(iter(replaced), None)
        remarks: list[str] = []
        data = {name: value for name, value in repeated.data.items() if name not in _OF_ONE_VERSION} if repeated else {}
        if before and not repeated:
            linked, remarks = self._carry_over(new, before, linked)
        reach = reach or (before.data.get("reach") if before else None)
        data |= {name: value for name, value in (("why", new.why), ("cues", new.cues), ("reach", reach)) if value}
        data |= linked
        data |= (self.on_branch if new.scope.branch == self.place.branch else {}) | new.scope.data
        record = self.change.add(
            "fact",
            new.text,
            kind=repeated.kind if repeated and new.kind == "fact" else new.kind,
            key=new.key or (repeated.key if repeated in replaced and repeated else None),
            data=data | {"hides": self._give_way(new, replaced, id) or None},
            project=new.scope.project,
            valid_from=new.at,
            valid_to=write.valid_to,
            supersedes=next((record.id for record in (*new.supersedes, *replaced)), None),
            id=id,
            audience=self._audience([*replaced, *filter(None, [repeated])]),
        )
        if before and not record.audience and records.can_be_for_a_team(record) and self._db.home.channels.exists():
            remarks.append(f"Like {before.short_id}, it is private. For a team: afterword share --team {id[:8]}")
        if record.tier == "archive" and (later := records.successor(self._db, record)):
            remarks.append(
                f"{record.short_id} is kept as history, because {later.short_id} has held since "
                f"{clock.day(later.valid_from)}: {later.text[:200]!r}. To replace that one, name it in `supersedes`."
            )
        return Written(record, True, replaced, remarks=remarks)

    def _audience(self, sources: Sequence[Record]) -> str | None:
        return records.audience_after([*self.stems_from, *sources]) if self.change.kind not in PRIVATE_KINDS else ""

    def _carry_over(self, new: Draft, before: Record, linked: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """A corrected fact is still about the same files. Its old reason and cues may be just what was wrong."""
        left = [f"its reason ({before.why[:120]!r})"] if before.why and not new.why else []
        left += ["its cues"] if before.data.get("cues") and not new.cues else []
        if before.files and not new.files:
            paths = [Freshness(self.workspace).present_path(path, before) for path in before.files]
            gone = missing_files(self.workspace.checkout, paths) if before.data.get("code") else []
            linked = linked | link_to_files(
                self.workspace.checkout, new.text, [one for one in paths if one not in gone]
            )
            left += [f"{path}, which is gone" for path in gone]
        return linked, [f"Not carried over from {before.short_id}: {'; '.join(left)}."] if left else []

    def _give_way(self, new: Draft, replaced: Sequence[Record], successor: str) -> list[str]:
        """Close those that the new fact's scope may close. Returns the ids that it must hide instead."""
        hides = []
        for record in replaced:
            hides += record.hides
            if new.scope.branch and record.branch != new.scope.branch:
                hides.append(record.id)
            else:
                self.change.close(record, new.at, by=successor)
        if new.scope.branch and new.key:  # the trunk's, where a retirement or an older branch already hides it
            under_key = records.slot(self._db, new.scope.project, "fact", new.key, self.change.at)
            hides += [record.id for record in under_key if record.holds_in == new.scope._replace(branch="")]
        return [id for id in dict.fromkeys(hides) if id != successor] if new.scope.branch else []


_OF_ONE_VERSION = ("branch", "package", "hides", "uncommitted", "replaced_by", records.COPY_OF)


def already_replaced(workspace: Workspace, record: Record) -> str:
    """For someone who acts on a fact that has changed since they saw it."""
    if later := records.successor(workspace.db, record):
        return f"The fact {record.short_id} is no longer current. It is now {later.short_id}: {later.text[:200]!r}."
    return f"The fact {record.short_id} is no longer current."


def widen(change: Change, record: Record) -> Record:
    """Move a fact to the user's scope, where every project sees it."""
    if record.tier == "archive":
        raise Refused(f"{record.short_id} is no longer current.")
    if record.project == USER:
        return record
    if record.key and (holder := visibility.fact_under_key(change.db, Place(USER), record.key)):
        change.close(holder)
    return _reissue(
        change, record, USER, {name: record.data[name] for name in ("why", "cues", "reach") if name in record.data}
    )


def _reissue(change: Change, record: Record, project: str, data: dict[str, Any]) -> Record:
    change.close(record, by=(id := records.new_id()))
    return change.add(
        "fact", record.text, kind=record.kind, key=record.key, data=data, project=project, supersedes=record.id, id=id
    )


_OF_ITS_SOURCE = (
    "why",
    "cues",
    "files",
    "code",
    "code_on_branches",
    "loaded_by",
    "shared",
    "written_at",
    records.COPY_OF,
)


def fields_of(record: Record) -> dict[str, Any]:
    """Those that can be edited, as they are."""
    if record.type == "fact":
        fields = {"text": record.text, "why": record.why, "kind": record.kind, "key": record.key or ""}
        return fields | {"reach": record.reach, "files": record.files, "cues": record.data.get("cues", [])}
    if record.type == "rule":
        return {"text": record.text, "why": record.why, "paths": record.data.get("paths", []), "scope": record.scope}
    if record.type == "skill":
        names = [*inputs.Skill.model_fields, "body"]
        return {name: record.data[name] for name in names if name in record.data and name != "frequency"}
    raise InvalidInput(f"{record.short_id} is a {record.type}. Only a fact, a rule or a skill can be edited.")


def edit_fact(workspace: Workspace, change: Change, record: Record, edits: Mapping[str, Any]) -> Record:
    """It holds where the old one did. An edit that changes nothing returns the record as it is."""
    if record.tier == "archive":
        raise Refused(f"{already_replaced(workspace, record)} Nothing was changed.")
    before = fields_of(record)
    new = inputs.parse(inputs.Fact, inputs.clean(before | dict(edits), "The fact", inputs.Fact))
    changed = {name for name in before if getattr(new, name) != before[name]}
    if changed <= {"reach"}:
        return change.restate(record, "updated", {"reach": new.reach}, status="active") if changed else record
    if "key" in changed and (holder := visibility.fact_under_key(change.db, Place(*record.holds_in), new.key)):
        raise Refused(f"The key {new.key!r} is taken by {holder.short_id}. Edit or forget that fact instead.")
    data = {name: value for name, value in record.data.items() if name not in _OF_ITS_SOURCE}
    data |= {"why": new.why or None, "cues": new.cues or None} | ({"reach": new.reach} if "reach" in changed else {})
    if changed & {"text", "files"}:
        data |= link_to_files(workspace.checkout, new.text, new.files)
    else:
        data |= {name: record.data.get(name) for name in ("files", "code", "code_on_branches")}
    change.close(record, by=(id := records.new_id()))
    written = change.add(
        "fact",
        new.text,
        kind=new.kind or record.kind,
        key=new.key or None,
        data=data,
        project=record.project,
        valid_from=max(change.at, record.valid_from),
        valid_to=record.valid_to,
        supersedes=record.id,
        id=id,
    )
    for hiding in branch_records.held(change.db, record.project):
        if record.id in hiding.hides:  # a branch that had replaced or retired it has not changed its mind
            change.restate(hiding, "updated", {"hides": [*hiding.hides, id]})
    conflicts.follow_facts(change)
    return written
