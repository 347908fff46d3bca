"""Changesets: the one way that records are written."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from afterword import background_sync, clock
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.store import keywords, notes, records
from afterword.store.database import Database, Parameters
from afterword.store.records import FOREVER, Record, new_id
from afterword.text.redaction import redact, redact_value

SCOPED = "scoped"  # in the origin of a save that chose where each fact holds, as those of version 0.1 did not
MERGED = "merged"  # in the origin of a changeset that wrote what follows from other stores' decisions
CLONE = "clone"  # in the origin of a write to a project that has several on this machine
BACKGROUND = ("sync", "correction", "enclosing", "parting", "rearranged")  # the kinds of those that start no sync
# What these write is no team's business: it comes from the person's own places, or is their own tidying.
PRIVATE_KINDS = ("import", "learn", "enclosing", "projects", "parting", "rearranged", "draft")
_PLURALS = {"entity": "entities", "state": "state documents"}
# A host that records every turn as an episode would bury the saves.
_WORTH_LISTING = "NOT (kind = 'record' AND json_extract(origin, '$.host') IS NOT NULL)"
# The changesets that someone asked for. A kind that is not named here counts as Afterword's own doing. Where both make
# one kind, only a hook's or a server's names a host, and only a command's names the commit that it was given at.
_ASKED_FOR = """(
    kind IN ('remember', 'edit', 'widen', 'forget', 'entity', 'state', 'event', 'rule', 'approve', 'reject',
             'save', 'learn', 'projects')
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
_DEDUPLICATED = ("fact", "rule", "conflict")


class Overtaken(Refused):
    """A record changed between being read and being written."""


class Changeset(NamedTuple):
    """`text` holds counts and never a record's words, so that purging a record leaves nothing in the log."""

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

    @property
    def is_redo(self) -> bool:
        return bool(self.undoes) and self.text.startswith("redid ")

    def to_dict(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in ("id", "kind", "text", "origin", "undoes", "undone_by")}
        return {**shown, "at": clock.iso(self.at)}


class Change:
    """The writes of one changeset. Reads made meanwhile see them."""

    def __init__(self, db: Database, project: str, kind: str, origin: Mapping[str, str], id: str | None = None) -> None:
        self.db, self.project, self.kind, self.id = db, project, kind, id or new_id()
        self.origin: dict[str, str] = redact_value({name: value for name, value in origin.items() if value})
        self.at = 0.0
        self.text = ""  # for the log, instead of the counts
        self.fingerprint: str | None = None
        self.undoes: str | None = None
        self.is_unseen = False  # an agent makes it, and nobody is shown a report
        self.counts: Counter[tuple[str, str]] = Counter()

    @contextmanager
    def applying(self, *, dry_run: bool = False, durable: bool = True) -> Iterator["Change"]:
        """One transaction. A dry run does all the same work and rolls it back.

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
                    self.tell_the_person(records.USER)
            else:
                self.db.execute("DELETE FROM changesets WHERE id = ?", [self.id])
                self.at = 0.0
        if self.counts and durable and not dry_run and self.kind not in BACKGROUND:
            background_sync.start(self.db.home)

    def tell_the_person(self, project: str) -> None:
        """At the next stop or start in that project."""
        notes.put(self.db, f"untold:{self.id}:{project}", project)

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
    ) -> Record:
        """Write a new version. Whatever the caller passes is redacted here, on its way to the disk.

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
            data=redact_value({name: value for name, value in (data or {}).items() if value is not None}),
            origin=self.origin if origin is None else redact_value(dict(origin)),
        )
        if not records.can_be_for_a_team(record):
            return self.insert(record)
        if audience is None and self.kind not in PRIVATE_KINDS:
            earlier = records.get(self.db, supersedes) if supersedes else None
            audience = earlier.audience if earlier else record.project
        return self.insert(record._replace(audience=audience or ""))

    def restate(self, record: Record, verb: str, notes: Mapping[str, Any] | None = None, **fields: Any) -> Record:
        """Believe something else about a version. `notes` join its data, where None removes a name. Its words stay."""
        self.retract(record, verb)
        data = record.data | redact_value(dict(notes or {}))
        kept = {name: value for name, value in data.items() if value is not None or name not in (notes or ())}
        return self.reassert(record._replace(data=kept, **fields))

    def close(self, record: Record, at: float | None = None, by: str | None = None) -> Record:
        """End a version's window, because another takes its place. `by` is that one's id."""
        end = max(record.valid_from, self.at if at is None else at)
        return self.restate(record, "replaced", {"replaced_by": by} if by else None, valid_to=end)

    def archive(self, record: Record, reason: str | None) -> Record:
        if record.status == "pending":  # it was never in force, so no view of the past may show it
            return self.restate(record, "rejected", {"reason": reason or ""}, status="rejected")
        end = max(record.valid_from, min(self.at, record.valid_to or FOREVER))
        return self.restate(record, "archived", {"reason": reason or ""}, status="archived", valid_to=end)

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
        row = record._asdict() | {
            "valid_to": FOREVER if record.valid_to is None else record.valid_to,
            "digest": records.digest(record.text) if record.type in _DEDUPLICATED else None,
            "data": json.dumps(record.data, ensure_ascii=False),
            "origin": json.dumps(record.origin, ensure_ascii=False),
        }
        self.db.execute(f"INSERT INTO records ({', '.join(row)}) VALUES ({records.marks([*row])})", [*row.values()])
        if doc == seq:
            keywords.add(self.db, record)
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


def log(db: Database, project: str, limit: int = 20) -> list[Changeset]:
    return select(db, f"WHERE project = ? AND {_WORTH_LISTING} ORDER BY seq DESC LIMIT ?", [project, limit])


def find(db: Database, reference: str | None, project: str) -> Changeset:
    """Find the changeset with this id or its start. With none, find the latest that was asked for and still stands."""
    if reference is None:
        standing = f"seq > 0 AND undone_by IS NULL AND {_ASKED_FOR}"
        found = select(db, f"WHERE project = ? AND {standing} ORDER BY seq DESC LIMIT 1", [project])
    else:
        prefix = reference.strip().lower()
        found = select(db, "WHERE id >= ? AND id < ? LIMIT 2", [prefix, prefix + "~"]) if len(prefix) >= 6 else []
    if not found:
        raise NotFound(f"There is no changeset {reference[:60]!r}." if reference else _NOTHING_TO_UNDO)
    if len(found) > 1:
        raise InvalidInput(f"More than one changeset's id starts with {reference}. Give more of it.")
    return found[0]


def unscoped_saves(db: Database, project: str, after: int, trunks: Sequence[str]) -> list[Changeset]:
    """The standing captures and saves that version 0.1 made on branches, earliest first."""
    clause = f"""INDEXED BY unscoped_saves WHERE project = ? AND seq > ? AND kind IN ('capture', 'save')
                 AND undone_by IS NULL AND json_extract(origin, '$.{SCOPED}') IS NULL
                 AND json_extract(origin, '$.branch') NOT IN ({records.marks(["", *trunks])}) ORDER BY seq"""
    return select(db, clause, [project, after, "", *trunks])


def facts_touched(db: Database, changesets: Sequence[str]) -> list[Record]:
    """The first row of each version of a fact that these changesets wrote or restated, earliest first."""
    clause = """WHERE seq IN (SELECT doc FROM records WHERE changeset IN (SELECT value FROM json_each(?)))
                AND type = 'fact' ORDER BY seq"""
    return records.select(db, clause, [json.dumps(list(changesets))])


def get(db: Database, id: str) -> Changeset | None:
    return next(iter(select(db, "WHERE id = ?", [id])), None)


def last(db: Database) -> int:
    return int(db.value("SELECT max(seq) FROM changesets WHERE seq > 0") or 0)


def undos_after(db: Database, seq: int) -> list[Changeset]:
    return select(db, "WHERE seq > ? AND undoes IS NOT NULL ORDER BY seq", [seq])


def corrections_after(db: Database, project: str, seq: int) -> list[Changeset]:
    return select(
        db, "WHERE project = ? AND seq > ? AND kind = 'correction' AND undone_by IS NULL ORDER BY seq", [project, seq]
    )


def with_fingerprint(db: Database, fingerprint: str) -> Changeset | None:
    """The standing changeset that already did this very thing."""
    return next(iter(select(db, "WHERE fingerprint = ? AND undone_by IS NULL", [fingerprint])), None)


def written(db: Database, changeset: str, limit: int = 200) -> list[Record]:
    """The rows that a changeset left standing when it ended."""
    clause = "WHERE changeset = ?1 AND retracted_by IS NOT ?1 ORDER BY seq LIMIT ?2"
    return records.select(db, clause, [changeset, limit])


def touches(db: Database, changeset: Changeset, types: Sequence[str], statuses: Sequence[str]) -> bool:
    """Whether a changeset wrote or took back such a row."""
    sql = f"""SELECT 1 FROM records WHERE (changeset = ? OR retracted_by = ?)
              AND +type IN ({records.marks(types)}) AND +status IN ({records.marks(statuses)}) LIMIT 1"""
    return bool(db.value(sql, [changeset.id, changeset.id, *types, *statuses]))


def skills_touched(db: Database, changeset: str) -> list[Record]:
    clause = "WHERE (changeset = ?1 OR retracted_by = ?1) AND +type = 'skill' ORDER BY seq"
    return list({row.id: row for row in records.select(db, clause, [changeset])}.values())


def select(db: Database, clause: str, parameters: Parameters) -> list[Changeset]:
    rows = db.rows(f"SELECT {', '.join(Changeset._fields)} FROM changesets {clause}", parameters)
    return [Changeset._make(row)._replace(origin=json.loads(row[6])) for row in rows]


def _phrase(verb: str, type: str, number: int) -> str:
    plural = _PLURALS.get(type, f"{type}s")
    return f"{verb} {number} {plural if number != 1 else 'state document' if type == 'state' else type}"
