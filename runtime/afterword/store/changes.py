"""Changesets: the one way that records are written, in one transaction or in batches, and taken back."""

import json
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from afterword import background_sync, clock
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.store import USER, audiences, check_flags, column_list, keywords, marks, new_id, news, records
from afterword.store.connection import Parameters
from afterword.store.database import Database
from afterword.store.records import FOREVER, SHORT_ID, Record
from afterword.text.redaction import redact, redact_value

MERGED = "merged"  # in the origin of a changeset that wrote what follows from other stores' decisions
CLONE = "clone"  # in the origin of a write to a project that has several on this machine
BACKGROUND = ("sync", "correction", "enclosing", "parting", "rearranged")  # the kinds of those that start no sync
# What these write is no team's business: it comes from the person's own places, or is their own tidying.
PRIVATE_KINDS = ("import", "learn", "enclosing", "projects", "parting", "rearranged", "draft")
_NOUNS = {"entity": ("entity", "entities"), "state": ("state document", "state documents")}
# A host that records every turn as an episode would bury the saves.
_WORTH_LISTING = "NOT (kind = 'record' AND json_extract(origin, '$.host') IS NOT NULL)"
# The changesets that someone asked for. A kind that is not named here counts as Afterword's own doing. Where both make
# one kind, only a hook's or a server's names a host, and only a command's names the commit that it was given at.
ASKED_FOR = """(
    kind IN ('remember', 'edit', 'widen', 'team', 'forget', 'entity', 'state', 'event', 'rule', 'approve',
             'reject', 'save', 'learn', 'projects')
    OR kind IN ('import', 'record') AND json_extract(origin, '$.host') IS NULL
    OR kind IN ('landing', 'branch') AND json_extract(origin, '$.commit') IS NOT NULL
    OR kind = 'capture' AND (SELECT kind FROM spans WHERE token = json_extract(origin, '$.span')) = 'manual'
)"""
_NOTHING_TO_UNDO = (
    "There is nothing to undo among the changes that you made here. "
    "`afterword log` also lists the automatic ones, and `afterword undo ID` takes one of those back."
)
_TOUCHED_THE_USERS = """SELECT 1 FROM records WHERE (changeset = ?1 OR retracted_by = ?1)
                        AND +project = '' AND +status != 'pending' LIMIT 1"""
_INSERT = f"""INSERT INTO records (digest, {column_list(records.COLUMNS)})
              VALUES (?, {marks(records.COLUMNS)})"""
_DEDUPLICATED = ("fact", "rule", "conflict")


class Overtaken(Refused):
    """A record changed between being read and being written."""


class Changeset(NamedTuple):
    """One entry in the log. `text` holds counts and never a record's words, so a purge leaves nothing in it."""

    seq: int
    id: str
    project: str
    kind: str
    text: str
    at: float
    origin: dict[str, str]
    fingerprint: str | None
    undoes: str | None
    undone_by: str | None
    is_redo: bool = False  # it undid an undo, so that the first change stands again. It is worked out, not stored

    def to_dict(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in ("id", "kind", "text", "origin", "undoes", "undone_by")}
        return {**shown, "at": clock.iso(self.at)}


COLUMNS = tuple(name for name in Changeset._fields if name != "is_redo")


class Change:
    """The writes of one changeset. Reads made meanwhile see them."""

    def __init__(self, db: Database, project: str, kind: str, origin: Mapping[str, str], id: str | None = None) -> None:
        self.db, self.project, self.kind, self.id = db, project, kind, id or new_id()
        self.origin: dict[str, str] = {name: redact_value(value, name) for name, value in origin.items() if value}
        self.at = 0.0
        self.text = ""  # for the log, instead of the counts
        self.fingerprint: str | None = None
        self.undoes: str | None = None
        self.is_unseen = False  # an agent makes it, and nobody is shown a report
        self.counts: Counter[tuple[str, str]] = Counter()

    @contextmanager
    def applying(self, *, dry_run: bool = False, durable: bool = True) -> Iterator["Change"]:
        """Make the writes in the block one transaction. A dry run does all the same work and rolls it back.

        A long import enters this once for each batch, so that it never holds the write lock for long.
        """
        self.db.require_writing()
        with self.db.transaction(commit=not dry_run, durable=durable and not dry_run):
            self.at = self.at or round(self.db.now() + 1e-6, 6)
            self._log("")  # logged first, so that `db.now()` has reached this change
            yield self
            if self.counts:
                self.log()
                if self.is_unseen and self.db.value(_TOUCHED_THE_USERS, [self.id]):
                    self.tell_the_person(USER)
            else:
                self.db.execute("DELETE FROM changesets WHERE id = ?", [self.id])
                self.at = 0.0
        if self.counts and durable and not dry_run and self.kind not in BACKGROUND:
            background_sync.start(self.db.home)

    def tell_the_person(self, project: str) -> None:
        """Have this change shown at the next stop or start in that project."""
        news.add(self.db, project, "unseen", "", [self.id])

    def log(self) -> None:
        self._log(self.text or self.tally)

    @property
    def tally(self) -> str:
        return ", ".join(_phrase(*what, number) for what, number in sorted(self.counts.items()))

    def add(
        self,
        type: str,
        text: str,
        *,
        kind: str = "",
        key: str | None = None,
        data: Mapping[str, Any] | None = None,
        project: str | None = None,
        status: str = "active",
        valid_from: float | None = None,
        valid_to: float | None = None,
        supersedes: str | None = None,
        id: str | None = None,
        origin: Mapping[str, str] | None = None,
        audience: str | None = None,
        **details: Any,
    ) -> Record:
        """Write a new version. Whatever the caller passes is redacted here, on its way to the disk.

        `details` are fields of `Record`. `data` gives many at once, such as those of a record that is being copied.
        Unless it is given an `audience`, it is private if this kind of change is, or has that of what it supersedes.
        """
        self.counts["added", type] += 1
        record = Record(
            seq=0,
            doc=0,
            id=id or new_id(),
            project=self.project if project is None else project,
            type=type,
            kind=redact(kind),
            key=key and redact(key),
            status=status,
            valid_from=self.at if valid_from is None else valid_from,
            valid_to=valid_to,
            recorded_at=self.at,
            retracted_at=None,
            changeset=self.id,
            retracted_by=None,
            supersedes=supersedes,
            text=redact(text),
            origin=self.origin if origin is None else redact_value(dict(origin)),
        )
        if unknown := details.keys() - records.DETAILS.keys():
            raise TypeError(f"A record has no detail named {min(unknown)}.")
        given = {name: value for name, value in {**(data or {}), **details}.items() if value is not None}
        record = record.with_data(redact_value(given))
        if not records.can_be_for_a_team(record):
            return self.insert(record)
        if audience is None and self.kind not in PRIVATE_KINDS:
            earlier = records.get(self.db, supersedes) if supersedes else None
            audience = earlier.audience if earlier else audiences.of_project(self.db, record.project)
        return self.insert(record._replace(audience=audiences.narrowed(self.db, audience or "", record.project)))

    def restate(self, record: Record, verb: str, **fields: Any) -> Record:
        """Believe something else about a version. None removes a detail. Its words stay."""
        self.retract(record, verb)
        details = {name: value for name, value in fields.items() if name in records.DETAILS}
        return self.reassert(record.changed(**fields | redact_value(details)))

    def close(self, record: Record, at: float | None = None, by: str | None = None) -> Record:
        """End a version's window, because another takes its place. `by` is that one's id."""
        end = max(record.valid_from, self.at if at is None else at)
        return self.restate(record, "replaced", replaced_by=by or record.replaced_by or None, valid_to=end)

    def archive(self, record: Record, reason: str | None) -> Record:
        if record.status == "pending":  # it was never in force, so no view of the past may show it
            return self.restate(record, "rejected", reason=reason or "", status="rejected")
        end = max(record.valid_from, min(self.at, record.valid_to or FOREVER))
        return self.restate(record, "archived", reason=reason or "", status="archived", valid_to=end)

    def retract(self, record: Record, verb: str) -> None:
        sql = "UPDATE records SET retracted_at = ?, retracted_by = ? WHERE seq = ? AND retracted_at IS NULL"
        if not self.db.execute(sql, [self.at, self.id, record.seq]):
            raise Overtaken(f"The {record.type} {record.short_id} has just been changed by something else. Try again.")
        self.counts[verb, record.type] += 1

    def insert(self, record: Record) -> Record:
        """Write an already redacted row as it is, and index its version if it is new. This sets `seq` and `doc`."""
        seq = (self.db.value("SELECT seq FROM sqlite_sequence WHERE name = 'records'") or 0) + 1
        doc = self.db.value("SELECT doc FROM records WHERE id = ? LIMIT 1", [record.id]) or seq
        record = record._replace(seq=seq, doc=doc)
        digest = records.digest(record.text) if record.type in _DEDUPLICATED else None
        self.db.execute(_INSERT, [digest, *records.to_row(record)])
        if doc == seq:
            keywords.add(self.db, record)
        if record.check and record.type == "rule" and record.status == "active" and record.valid_to is None:
            check_flags.look_again(self.db.home)
        return record

    def reassert(self, record: Record) -> Record:
        """Believe a row again, from now."""
        return self.insert(
            record._replace(recorded_at=self.at, changeset=self.id, retracted_at=None, retracted_by=None)
        )

    def _log(self, text: str) -> None:
        row = [self.id, self.project, self.kind, text, self.at, json.dumps(self.origin), self.fingerprint, self.undoes]
        self.db.execute(
            """INSERT INTO changesets (id, project, kind, text, at, origin, fingerprint, undoes)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id)
               DO UPDATE SET text = excluded.text, fingerprint = excluded.fingerprint, undoes = excluded.undoes""",
            row,
        )


def log(db: Database, project: str, limit: int = 20, *, with_visitors: bool = True) -> list[Changeset]:
    """Return a project's latest changesets. A visitor's is a write from another project that stored something here."""
    visits = """OR kind IN ('remember', 'save', 'capture', 'undo') AND EXISTS (SELECT 1 FROM records
                WHERE (changeset = changesets.id OR retracted_by = changesets.id) AND +project = ?1)"""
    clause = f"WHERE (project = ?1 {visits if with_visitors else ''}) AND {_WORTH_LISTING} ORDER BY seq DESC LIMIT ?2"
    return select(db, clause, [project, limit])


def find(db: Database, reference: str | None, project: str) -> Changeset:
    """Find the changeset with this id or its start. With none, find the latest that was asked for and still stands."""
    if reference is None:
        standing = f"seq > 0 AND undone_by IS NULL AND {ASKED_FOR}"
        found = select(db, f"WHERE project = ? AND {standing} ORDER BY seq DESC LIMIT 1", [project])
    else:
        prefix = reference.strip().lower()
        found = select(db, "WHERE id >= ? AND id < ? LIMIT 2", [prefix, prefix + "~"]) if len(prefix) >= 6 else []
    if not found:
        raise NotFound(f"There is no changeset {reference[:60]!r}." if reference else _NOTHING_TO_UNDO)
    if len(found) > 1:
        raise InvalidInput(f"More than one changeset's id starts with {reference}. Give more of it.")
    return found[0]


def facts_touched(db: Database, changesets: Sequence[str]) -> list[Record]:
    """Return the first row of each version of a fact that these changesets wrote or restated, earliest first."""
    clause = """WHERE seq IN (SELECT doc FROM records WHERE changeset IN (SELECT value FROM json_each(?)))
                AND type = 'fact' ORDER BY seq"""
    return records.select(db, clause, [json.dumps(list(changesets))])


def get(db: Database, id: str) -> Changeset | None:
    found = select(db, "WHERE id = ?", [id])
    return found[0] if found else None


def last(db: Database) -> int:
    return int(db.value("SELECT max(seq) FROM changesets WHERE seq > 0") or 0)


def undos_after(db: Database, seq: int) -> list[Changeset]:
    return select(db, "WHERE seq > ? AND undoes IS NOT NULL ORDER BY seq", [seq])


def corrections_after(db: Database, project: str, seq: int) -> list[Changeset]:
    return select(
        db, "WHERE project = ? AND seq > ? AND kind = 'correction' AND undone_by IS NULL ORDER BY seq", [project, seq]
    )


def with_fingerprint(db: Database, fingerprint: str) -> Changeset | None:
    """Return the standing changeset that already did this very thing."""
    found = select(db, "WHERE fingerprint = ? AND undone_by IS NULL", [fingerprint])
    return found[0] if found else None


def written(db: Database, changeset: str, limit: int = 200) -> list[Record]:
    """Return the rows that a changeset left standing when it ended."""
    clause = "WHERE changeset = ?1 AND retracted_by IS NOT ?1 ORDER BY seq LIMIT ?2"
    return records.select(db, clause, [changeset, limit])


def touches(db: Database, changeset: Changeset, types: Sequence[str], statuses: Sequence[str]) -> bool:
    """Return whether a changeset wrote or took back such a row."""
    sql = f"""SELECT 1 FROM records WHERE (changeset = ? OR retracted_by = ?)
              AND +type IN ({marks(types)}) AND +status IN ({marks(statuses)}) LIMIT 1"""
    return bool(db.value(sql, [changeset.id, changeset.id, *types, *statuses]))


def skills_touched(db: Database, changeset: str) -> list[Record]:
    clause = "WHERE (changeset = ?1 OR retracted_by = ?1) AND +type = 'skill' ORDER BY seq"
    return list({row.id: row for row in records.select(db, clause, [changeset])}.values())


def select(db: Database, clause: str, parameters: Parameters) -> list[Changeset]:
    """Return the changesets that match a clause, which follows `FROM changesets`."""
    found = []
    for row in db.rows(f"SELECT {', '.join(COLUMNS)} FROM changesets {clause}", parameters):
        fields = dict(zip(COLUMNS, row, strict=True))
        fields["origin"] = json.loads(fields["origin"])
        found.append(Changeset(**fields, is_redo=bool(fields["undoes"]) and _undoes_an_undo(db, fields["undoes"])))
    return found


def _undoes_an_undo(db: Database, target: str) -> bool:
    """Return whether undoing this changeset makes the first of its chain stand again."""
    sql = """WITH RECURSIVE chain (seq, undoes) AS (
                 SELECT seq, undoes FROM changesets WHERE id = ?
                 UNION ALL
                 SELECT earlier.seq, earlier.undoes FROM chain JOIN changesets AS earlier ON earlier.id = chain.undoes
                 WHERE earlier.seq < chain.seq
             ) SELECT count(*) FROM chain"""
    length = int(db.value(sql, [target]))
    return length > 0 and length % 2 == 0


def _phrase(verb: str, type: str, number: int) -> str:
    singular, plural = _NOUNS.get(type, (type, f"{type}s"))
    return f"{verb} {number} {singular if number == 1 else plural}"


_Slot = tuple[str, str]  # a state document's project and key


def undo(change: Change, target: Changeset, running_keys: Sequence[str]) -> None:
    """Retract what a changeset asserted and reassert what it retracted, leaving earlier beliefs on record.

    Handoffs and the state documents under `running_keys` are rewritten by most saves. One that has been since is left
    as it is. A later change to any other record blocks the undo, unless it was a merge: that is worked out again.
    """
    db, name = change.db, target.id[:SHORT_ID]
    if target.seq < 0:  # how an import files the changesets that it carries in
        raise Refused(f"Changeset {name} was made in another store. Undo the import instead.")
    if target.undone_by:
        raise Refused(f"Changeset {name} was already undone, by {target.undone_by[:SHORT_ID]}.")
    documents = records.select(db, "WHERE (changeset = ?1 OR retracted_by = ?1) AND +type = 'state'", [target.id])
    running = {(row.project, str(row.key)) for row in documents if row.kind == "handoff" or row.key in running_keys}
    if later := _later_changes(db, target, running):
        raise Refused(
            f"Changeset {name} cannot be undone, because {later[-1][:SHORT_ID]} changed the same records later. "
            "Undo that first."
        )
    rewritten = {slot for slot in running if _was_rewritten(db, slot, documents, target)}
    left = [row.id for row in documents if (row.project, row.key) in rewritten]
    values = {"at": change.at, "id": change.id, "target": target.id, "left": json.dumps(left)}
    kept = "AND id NOT IN (SELECT value FROM json_each(:left))"
    displaced = records.select(db, f"WHERE retracted_by = :target AND changeset != :target {kept} ORDER BY seq", values)
    written = db.rows(f"SELECT DISTINCT type, id FROM records WHERE changeset = :target {kept}", values)
    coming_back = {record.id for record in displaced}
    change.counts.update(("took back", type) for type, id in written if id not in coming_back)
    sql = f"""UPDATE records SET retracted_at = :at, retracted_by = :id
              WHERE id IN (SELECT id FROM records WHERE (changeset = :target OR retracted_by = :target) {kept})
              AND +retracted_at IS NULL"""
    db.execute(sql, values)
    for record in displaced:
        change.counts["restored", record.type] += 1
        change.reassert(record)
    if not change.counts and not left:
        raise Refused(f"The records of changeset {name} were purged, so there is nothing to undo.")
    if rewritten:
        change.counts["left as since rewritten", "state"] = len(rewritten)
    _mark(change, target)
    for slot in running - rewritten:
        _skip_undone_versions(change, slot)


def _mark(change: Change, target: Changeset) -> None:
    """Mark the target as undone, and the first changeset of its chain as undone or as standing again."""
    change.undoes = target.id
    chain = chain_of(change.db, target)
    is_redo = _undoes_an_undo(change.db, target.id)
    sql = "UPDATE changesets SET undone_by = ? WHERE id = ?"
    change.db.execute(sql, [change.id, target.id])
    change.db.execute(sql, [None if is_redo else change.id, chain[-1].id])
    if is_redo:
        change.text = f"redid {chain[-1].id[:SHORT_ID]}: {chain[-1].text}"


def chain_of(db: Database, changeset: Changeset) -> list[Changeset]:
    """Return a changeset, what it undid, what that undid, and so on."""
    chain = [changeset]
    while (earlier := get(db, chain[-1].undoes or "")) and earlier.seq < chain[-1].seq:
        chain.append(earlier)
    return chain


def _later_changes(db: Database, target: Changeset, running: set[_Slot]) -> list[str]:
    """Return the later changesets that touched the same versions or keys, less those that cancel out."""
    touched = f"""
        WITH mine AS (
            SELECT id, project, type, key, branch, package FROM records
            WHERE (changeset = :id OR retracted_by = :id)
            AND NOT (type = 'state' AND key IN (SELECT value FROM json_each(:running)))
        ), theirs AS (
            SELECT changeset, retracted_by FROM mine JOIN records USING (id)
            UNION SELECT changeset, retracted_by
                  FROM (SELECT DISTINCT project, type, {records.plain_key_sql("key")} AS plain, branch, package
                        FROM mine WHERE type NOT IN ('event', 'episode'))
                  CROSS JOIN records INDEXED BY records_by_plain_key USING (project, type, branch, package)
                  WHERE key IS NOT NULL AND {records.plain_key_sql("key")} = plain
        )
        SELECT changeset FROM theirs UNION SELECT retracted_by FROM theirs"""
    values = {"id": target.id, "seq": target.seq, "running": json.dumps([key for _, key in running])}
    later = select(db, f"WHERE seq > :seq AND id IN ({touched}) ORDER BY seq", values)
    firsts = [chain_of(db, changeset)[-1] for changeset in later]
    firsts = [first for first in firsts if MERGED not in first.origin]
    counts = Counter(first.id for first in firsts)
    return [first.undone_by or first.id for first in firsts if counts[first.id] % 2]


def _was_rewritten(db: Database, slot: _Slot, documents: list[Record], target: Changeset) -> bool:
    """Return whether the document is now other than the changeset left it."""
    then = [row for row in documents if (row.project, row.key) == slot and row.changeset == target.id]
    left = [row.id for row in then if row.retracted_by != target.id and row.valid_to is None]
    now = records.under_key(db, slot[0], "state", slot[1])
    return ([now.id] if now else []) != left


def _skip_undone_versions(change: Change, slot: _Slot) -> None:
    """Take back any version that an earlier undo had to leave and this one uncovers. The one before it holds."""
    db, record = change.db, records.under_key(change.db, slot[0], "state", slot[1])
    while record and _is_from_undone(db, record):
        change.retract(record, "took back")
        record = records.get(db, record.supersedes or "")
        if record and not _is_from_undone(db, record):
            change.restate(record, "restored", valid_to=None)


def _is_from_undone(db: Database, record: Record) -> bool:
    sql = "SELECT undone_by FROM changesets WHERE id = (SELECT changeset FROM records WHERE seq = ?)"
    return bool(db.value(sql, [record.doc]))


T = TypeVar("T")

# A writer that finds SQLite busy tries again at least every 25 ms for its first 128 ms, so it lands in the first gap.
_HOLD_SECONDS = 0.09
_GAP_SECONDS = 0.03
_MOST_READ_AHEAD = 2000


def apply_in_batches(change: Change, items: Iterable[T], write: Callable[[T], object]) -> None:
    """Write many items in short transactions. Each is drawn while the write lock is free, and is written whole.

    No more are drawn than the next transaction is likely to take, so large ones do not pile up in memory.
    """
    remaining = iter(items)
    ready: deque[T] = deque()
    if isinstance(items, list):  # they are in memory already
        ready.extend(remaining)
    wanted, freed_at = 16, 0.0
    while True:
        for item in islice(remaining, max(0, wanted - len(ready))):
            ready.append(item)
            if time.monotonic() - freed_at > _HOLD_SECONDS:
                break
        if not ready:
            break
        time.sleep(max(0.0, freed_at + _GAP_SECONDS - time.monotonic()))
        with change.applying(durable=False):
            written, deadline = 0, time.monotonic() + _HOLD_SECONDS
            while ready and (not written or time.monotonic() < deadline):
                write(ready.popleft())
                written += 1
        wanted, freed_at = min(_MOST_READ_AHEAD, max(16, written * 2)), time.monotonic()
    if change.counts:
        with change.applying():  # a flushed commit takes the earlier ones to the disk with it
            return


def give_way(db: Database) -> None:
    """Let other processes write, between two transactions of a long job."""
    if not db.in_transaction:
        time.sleep(_GAP_SECONDS)


def chunks(items: Iterable[T], size: Callable[[T], int], most: int = 100) -> Iterator[list[T]]:
    """Yield lists of at most this many items, and of about a megabyte."""
    chunk, total = list[T](), 0
    for item in items:
        chunk.append(item)
        total += size(item)
        if total > 1 << 20 or len(chunk) == most:
            yield chunk
            chunk, total = [], 0
    if chunk:
        yield chunk
