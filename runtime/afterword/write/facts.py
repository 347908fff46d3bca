"""Writing facts. Every new fact, and every fact that joins another scope's, goes through `put_fact`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from afterword import clock
from afterword.errors import NotFound
from afterword.repo import fingerprints
from afterword.repo.checkout import Checkout
from afterword.scope import branch_records, location, visibility
from afterword.scope.freshness import Freshness
from afterword.scope.visibility import Place, View
from afterword.store import USER, audiences, new_id, records
from afterword.store.changes import PRIVATE_KINDS, Change
from afterword.store.database import Database
from afterword.store.records import FOREVER, REACHES, SHORT_ID, Record
from afterword.workspace import Workspace
from afterword.write import conflicts
from afterword.write.reconcile import Draft, Near, Neighbours, Repeat, Write, Writer, is_close, reconcile

RETIREMENT = "retirement"  # the kind of a state document by which a branch hides facts
_MOST_CLOSE = 3


class Source(NamedTuple):
    """Who writes a fact, and from where."""

    writer: Writer
    place: Place | None = None  # if None, the fact's own scope
    on_branch: Mapping[str, Any] = {}  # the details that put a record on the place's branch
    workspace: Workspace | None = None  # with one, a correction is linked to the files of the fact that it replaces
    is_plan: bool = False
    stems_from: Sequence[Record] = ()  # facts whose words it repeats, though it does not replace them

    @property
    def branch(self) -> str:
        return self.place.branch if self.place else ""


class Written(NamedTuple):
    record: Record
    is_new: bool
    replaced: Sequence[Record] = ()  # on its branch alone, if it has one and they do not
    close: Sequence[Record] = ()  # current facts that it may have made wrong
    disputed: Sequence[Record] = ()  # those of the replaced that a conflict now asks about
    remarks: Sequence[str] = ()  # what the writer would not expect


def put_fact(change: Change, new: Draft, source: Source, near: Near = ()) -> Written:
    """Add a fact, or find that it repeats one. Close the facts that it replaces, and ask about those that it disputes.

    `near` is what a search for it found. The closest of those are returned, for the writer to judge.
    """
    decided = reconcile(new, _neighbours(change, new, source), source.writer)
    if isinstance(decided, Repeat):
        return _keep(change, new, source, decided)
    if new.stored:
        written = _move_in(change, new, new.stored, decided)
    else:
        written = _add(change, new, source, decided, _close_to(change.db, new, decided, near))
    for rival in decided.disputed:
        conflicts.ask_between(change, written.record, rival)
    return written._replace(disputed=decided.disputed)


def _neighbours(change: Change, new: Draft, source: Source) -> Neighbours:
    if source.writer in ("merge", "split", "preference"):  # these name all of a fact's rivals
        return Neighbours()
    db, scope, now = change.db, new.scope, change.at
    under_key = records.slot(db, scope.project, "fact", new.key, new.at) if new.key else []
    timeline = [record for record in under_key if record.holds_in == scope]
    if source.writer == "import":  # it has compared the words with all that its source ever said
        return Neighbours(timeline)

    place = source.place or Place(*scope)
    alike, past = [], []
    for record in records.with_text(db, (place.project, USER), "fact", new.text, -FOREVER):
        if record.set_aside or not place.is_in_scope_of(record):
            continue
        holds_now = record.is_current and record.valid_from <= now
        is_hidden = holds_now and bool(place.branch and scope.branch) and not holds_in(db, place, record)
        if record.has_ended or is_hidden:
            past.append(record)
        overlaps = (record.valid_to is None or record.valid_to > new.at) and record.valid_from <= max(new.at, now)
        if overlaps and record.status != "archived" and not is_hidden:
            alike.append(record)
    return Neighbours(timeline, _on_another_branch(change, new, place), alike, past)


def _on_another_branch(change: Change, new: Draft, place: Place) -> Record | None:
    """Return the fact that the writer sees under the new one's key, if their scopes differ in the branch alone."""
    starts_now = new.at <= change.at <= max(new.at, new.until)
    if not new.key or not (new.scope.branch or starts_now):
        return None
    seen = visibility.fact_under_key(change.db, place, new.key)
    if seen and seen.holds_in != new.scope and seen.holds_in._replace(branch=new.scope.branch) == new.scope:
        return seen
    return None


def _close_to(db: Database, new: Draft, decided: Write, near: Near) -> list[Record]:
    """Pick the few facts that a new one may have made wrong, as they are now: the search ran before this changeset."""
    replaced = {record.id for record in decided.replaced}
    close = (one.id for one, cosine in near if one.id not in replaced and is_close(new, one, cosine or 0))
    return [record for id in close if (record := records.get(db, id)) and not record.quote][:_MOST_CLOSE]


def _keep(change: Change, new: Draft, source: Source, decided: Repeat) -> Written:
    record = decided.record
    if source.writer in ("import", "copy"):  # these read the same words again and again, which confirms nothing
        return Written(record, is_new=False)
    if record.status == "cold":
        record = change.restate(record, "revived", status="active")
    if source.writer in ("person", "file") and source.branch:
        lift_retirement(change, source.branch, record.id)
    hides = _give_way(change, new, source, decided.replaced, record.id)
    if hides and record.branch == new.scope.branch:
        record = change.restate(record, "updated", hides=list(dict.fromkeys([*record.hides, *hides])))
    elif hides:
        retire_on_branch(change, source.on_branch, hides, "")
    record = set_reach(change, source, record, _reach(change, new, source, record))
    return Written(record, is_new=False, replaced=decided.replaced)


def _move_in(change: Change, new: Draft, stored: Record, decided: Write) -> Written:
    """Put a stored fact in the place of others. One that comes from a branch also takes the draft's details."""
    for record in decided.replaced:
        change.close(record, by=stored.id)
    if stored.holds_in != new.scope:
        supersedes = stored.supersedes or next((record.id for record in decided.replaced), None)
        stored = change.restate(stored, "landed", supersedes=supersedes, **new.details)
    return Written(stored, is_new=False, replaced=decided.replaced)


def _add(change: Change, new: Draft, source: Source, decided: Write, close: Sequence[Record]) -> Written:
    replaced, repeated = decided.replaced, decided.repeated
    if repeated and new.audience and not audiences.is_for_the_team(change.db, repeated):
        repeated = None  # a private fact's details must not leave with a committed file's words
    earlier = [*new.supersedes, *replaced]
    before = earlier[0] if earlier else None

    kind, key = new.kind, new.key
    details: dict[str, Any] = {}
    remarks: list[str] = []
    if repeated:
        details = repeated.data_without(records.OF_ONE_VERSION)
        if kind == "fact":
            kind = repeated.kind
        if not key and repeated in replaced:
            key = repeated.key
    elif replaced and source.workspace:
        details, remarks = _carry_over(source.workspace, new, replaced[0])
    if new.scope.branch == source.branch:
        details |= source.on_branch
    if any(old.ships == "no" and old.branch == new.scope.branch for old in earlier):
        details["ships"] = "no"
    details |= new.details

    id = new.id or new_id()
    own = {
        "why": new.why,
        "cues": list(new.cues),
        "files": list(new.files),
        "reach": _reach(change, new, source, before, close),
        "hides": _give_way(change, new, source, replaced, id),
        **new.scope.data,
    }
    details |= {name: value for name, value in own.items() if value}
    record = change.add(
        "fact",
        new.text,
        kind=kind,
        key=key,
        project=new.scope.project,
        valid_from=new.at,
        valid_to=decided.valid_to,
        supersedes=before.id if before else None,
        id=id,
        audience=_audience(change, new, source, decided),
        origin=new.origin,
        data=details,
    )
    if source.workspace:
        remarks += _surprises(change.db, record, [*replaced, *source.stems_from])
    return Written(record, is_new=True, replaced=replaced, close=close, remarks=remarks)


def _audience(change: Change, new: Draft, source: Source, decided: Write) -> str | None:
    if new.audience is not None:
        return new.audience
    if change.kind in PRIVATE_KINDS:
        return ""
    stems_from = [*source.stems_from, *decided.replaced]
    if decided.repeated:
        stems_from.append(decided.repeated)
    return audiences.after(change.db, stems_from)


def _reach(change: Change, new: Draft, source: Source, before: Record | None, close: Sequence[Record] = ()) -> str:
    """Choose between the reach that was given and the earlier one. A model's repeat or correction never narrows it."""
    wanted = [reach for reach in (new.reach, before.stated_reach if before else "") if reach]
    if not wanted:
        return ""
    if not source.is_plan and source.writer != "quiet":
        return wanted[0]
    session = change.origin.get("session")
    has_recurred = any(
        record and record.kind == "lesson" and record.origin.get("session") != session for record in (before, *close)
    )
    if (
        new.kind == "lesson" and has_recurred and "once" in wanted
    ):  # a mistake that was made in two sessions is no one-off
        wanted.append("topic")
    return min(wanted, key=REACHES.index)


def set_reach(change: Change, source: Source, record: Record, reach: str) -> Record:
    may_change = record.is_current and (source.writer != "quiet" or record.project != USER)
    if reach and reach != record.stated_reach and may_change:
        return change.restate(record, "updated", reach=reach)
    return record


def _carry_over(workspace: Workspace, new: Draft, before: Record) -> tuple[dict[str, Any], list[str]]:
    """Link a correction to the old fact's files, and name what it leaves: the reason and cues may be what was wrong."""
    linked: dict[str, Any] = {}
    left = []
    if before.why and not new.why:
        left.append(f"its reason ({before.why[:120]!r})")
    if before.cues and not new.cues:
        left.append("its cues")
    if before.files and not new.files:
        paths = [Freshness(workspace).present_path(path, before) for path in before.files]
        gone = missing_files(workspace.checkout, paths) if before.code else []
        linked = link_to_files(workspace.checkout, new.text, [path for path in paths if path not in gone])
        left += [f"{path}, which is gone" for path in gone]
    if not left:
        return linked, []
    return linked, [f"Not carried over from {before.short_id}: {'; '.join(left)}."]


def _surprises(db: Database, record: Record, stems_from: Sequence[Record]) -> list[str]:
    """Say if a new fact has turned out private, or has been filed as history."""
    remarks = []
    if stems_from and is_kept_from_a_team(db, record):
        private = [one for one in stems_from if not audiences.is_for_the_team(db, one)] or stems_from
        remarks.append(f"Like {private[0].short_id}, it is private. {how_to_share(record)}")
    if record.has_ended and (later := records.successor(db, record)):
        remarks.append(
            f"{record.short_id} is kept as history, because {later.short_id} has held since "
            f"{clock.day(later.valid_from)}: {later.text[:200]!r}. To replace that one, name it in `supersedes`."
        )
    return remarks


def is_kept_from_a_team(db: Database, fact: Record) -> bool:
    """Say whether this store syncs, and only its audience keeps a fact from the project's team."""
    return db.home.channels.exists() and records.can_be_for_a_team(fact) and audiences.described(db, fact) == "private"


def how_to_share(fact: Record) -> str:
    return f"For a team: afterword share --team {fact.short_id}"


def _give_way(change: Change, new: Draft, source: Source, replaced: Sequence[Record], successor: str) -> list[str]:
    """Close the replaced facts that the new one's scope may close, and return the ids that it must hide instead."""
    branch = new.scope.branch
    hides: list[str] = []
    for record in replaced:
        hides += record.hides
        if branch and record.branch != branch:
            hides.append(record.id)
        else:
            change.close(record, new.at, by=successor)
    if not branch:
        return []
    # The trunk's fact too, though a retirement or an older branch already hides it. An edit only changes the wording.
    if new.key and source.writer != "edit":
        under_key = records.slot(change.db, new.scope.project, "fact", new.key, change.at)
        hides += [record.id for record in under_key if record.holds_in == new.scope._replace(branch="")]
    return [id for id in dict.fromkeys(hides) if id != successor]


def holds_again(workspace: Workspace, record: Record) -> bool:
    """Say whether an ended fact holds in this checkout, because the work that ended it has been taken back."""
    return record.has_ended and record.retracted_at is None and record.doc in location.place(workspace).restored


def to_archive(place: Place, fact: Record) -> Record:
    """Return a fact as it is archived. If work that was taken back had retired it, that work no longer matters."""
    return fact.changed(work=fact.work | {"files": []}) if fact.doc in place.restored and fact.work else fact


def to_replace(db: Database, place: Place, fact: Record) -> Record:
    """Return what a correction of a fact replaces. One that only holds again here has a later version already."""
    later = records.successor(db, fact) if fact.doc in place.restored else None
    return later or to_archive(place, fact)


def retire(change: Change, source: Source, record: Record, reason: str, **details: Any) -> bool:
    """End a fact where the source is, and return whether that is for its branch alone. `details` say how it ended."""
    if source.branch and record.branch != source.branch:
        retire_on_branch(change, source.on_branch, [record.id, *record.hides], reason)
        return True
    change.archive(record.changed(**details), reason)
    if source.branch and record.hides:  # what it had replaced here does not come back
        retire_on_branch(change, source.on_branch, record.hides, reason)
    return False


def retire_on_branch(change: Change, on_branch: Mapping[str, Any], ids: Sequence[str], reason: str) -> Record:
    """Hide facts on one branch. The record quotes none of them, so that purging one leaves no words here."""
    id = new_id()
    return change.add(
        "state",
        f"Retired on {on_branch['branch']}: {', '.join(hidden[:SHORT_ID] for hidden in ids)}",
        kind=RETIREMENT,
        key=f"{RETIREMENT}|{id}",
        id=id,
        name=RETIREMENT,
        body={"retired": list(ids)},
        hides=list(ids),
        why=reason or None,
        **on_branch,
    )


def lift_retirement(change: Change, branch: str, id: str) -> None:
    """Let a fact hold on a branch again."""
    for record in branch_records.held(change.db, change.project):
        if (record.kind, record.branch) == (RETIREMENT, branch) and id in record.hides:
            change.restate(record, "lifted", hides=[other for other in record.hides if other != id])


def holds_in(db: Database, place: Place, fact: Record) -> bool:
    """Say whether a fact holds in a place, be it warm or cold."""
    return bool(visibility.visible(db, View((place.project, USER), ("fact",), place=place), [fact.doc]))


def link_to_files(checkout: Checkout, text: str, files: Iterable[str]) -> dict[str, Any]:
    """Return the details that link a text to files. It reads them, so try to call it before taking the write lock."""
    paths = list(dict.fromkeys(checkout.relative(file) for file in files))
    code = [taken for path in paths if (taken := fingerprints.take(checkout, path, text))]
    return {name: value for name, value in (("files", paths), ("code", code)) if value}


def missing_files(checkout: Checkout, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not os.path.lexists(checkout.root / path)]


def find(workspace: Workspace, type: str, reference: str) -> Record:
    """Find a record of one type by its id, or a fact by its key."""
    if type == "fact" and (record := by_key(workspace, reference)):
        return record
    record = by_id(workspace, reference)
    if record.type != type:
        raise NotFound(f"{record.short_id} is a {record.type}, not a {type}.")
    return record


def by_id(workspace: Workspace, reference: str) -> Record:
    """Find a record by its id. If that is the key of facts that hold only elsewhere, the error gives their ids."""
    db = workspace.db
    try:
        return records.find(db, reference, workspace.project)
    except NotFound:
        if others := records.slot(db, workspace.project, "fact", reference, db.now()):
            ids = ", ".join(fact.short_id for fact in others[:10])
            raise NotFound(f"No fact with the key {reference[:60]!r} holds here. Name one by its id: {ids}.") from None
        raise


def by_key(workspace: Workspace, key: str) -> Record | None:
    if not any(records.slot(workspace.db, project, "fact", key) for project in workspace.scopes):
        return None  # without asking git
    return visibility.fact_under_key(workspace.db, location.place(workspace), key)


def already_replaced(workspace: Workspace, record: Record) -> str:
    """Word a notice for someone who acts on a fact that has changed since they saw it."""
    if holds_again(workspace, record):
        return f"The fact {record.short_id} is no longer current. It holds here only because later work was taken back."
    if later := records.successor(workspace.db, record):
        return f"The fact {record.short_id} is no longer current. It is now {later.short_id}: {later.text[:200]!r}."
    return f"The fact {record.short_id} is no longer current."
