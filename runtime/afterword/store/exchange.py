"""Reading and writing records with their whole histories, for export and import.

The rows that a JSONL import writes belong to its own changeset, so that it can be undone, but keep their times. The
changesets that first wrote them are carried along under negative numbers made from those times. They sort below
this store's own, and a row finds its own again by its time.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby

from afterword.home import Home
from afterword.store import changes, keywords, marks, records
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record

_CARRIED = -(1 << 62)
_PAGE = 20  # versions, each of up to some megabytes


@contextmanager
def snapshot(home: Home) -> Iterator[Database]:
    """Open the store as it is now, however long it is read. Writers are not held up."""
    with closing(Database.at_least_for_reading(home, lambda db: db)) as db:
        db.execute("BEGIN")
        yield db


class Histories:
    """Versions as if the JSONL imports that were undone had never run.

    Otherwise undoing an import would read, in the store that it came from, as taking the records back there too.
    """

    def __init__(self, db: Database) -> None:
        self._db = db
        found = changes.select(db, "WHERE seq > 0 AND kind = 'import'", ())
        imports = [changeset for changeset in found if changeset.origin.get("source") == "jsonl"]
        self._imports = {changeset.id for changeset in imports}
        self._void = {id for changeset in imports if changeset.undone_by for id in (changeset.id, changeset.undone_by)}

    def standing(self, rows: Sequence[Record]) -> list[Record]:
        """Return one version's rows, less those that an undone import or its undo wrote."""
        kept: list[Record] = []
        for row in rows:
            if row.changeset not in self._void:
                kept.append(row)
            elif kept and kept[-1].retracted_by in self._void:
                kept[-1] = kept[-1]._replace(retracted_at=row.retracted_at, retracted_by=row.retracted_by)
        return kept

    def every(self, projects: Sequence[str]) -> Iterator[list[Record]]:
        """Yield each version's rows, under the changesets that first wrote them."""
        clause = f"""WHERE doc IN (SELECT seq FROM records WHERE seq > ? AND seq = doc
                     AND +project IN ({marks(projects)}) ORDER BY seq LIMIT {_PAGE}) ORDER BY doc, seq"""
        done = 0
        while page := records.select(self._db, clause, [done, *projects]):
            for _, rows in groupby(page, key=lambda row: row.doc):
                if kept := self.standing(list(rows)):
                    yield [self._attributed(row) for row in kept]
            done = page[-1].doc

    def changesets(self, projects: Sequence[str]) -> Iterator[Changeset]:
        clause = f"WHERE seq > ? AND +project IN ({marks(projects)}) ORDER BY seq LIMIT 1000"
        done = _CARRIED - 1
        while page := changes.select(self._db, clause, [done, *projects]):
            yield from (changeset for changeset in page if changeset.id not in self._void)
            done = page[-1].seq

    def _attributed(self, row: Record) -> Record:
        if row.changeset in self._imports:
            row = row._replace(changeset=self._carried_at(row.recorded_at) or row.changeset)
        if row.retracted_at is not None and row.retracted_by in self._imports:
            row = row._replace(retracted_by=self._carried_at(row.retracted_at) or row.retracted_by)
        return row

    def _carried_at(self, timestamp: float) -> str | None:
        id: str | None = self._db.value("SELECT id FROM changesets WHERE seq = ?", [_number(timestamp)])
        return id


def carry(db: Database, changeset: Changeset) -> None:
    """Put another store's changeset in the log, unless it is there."""
    row = {name: getattr(changeset, name) for name in changes.COLUMNS}
    row |= {"seq": _number(changeset.at), "origin": json.dumps(changeset.origin)}
    db.execute(f"INSERT OR IGNORE INTO changesets ({', '.join(row)}) VALUES ({marks([*row])})", [*row.values()])
    sql = "UPDATE changesets SET undone_by = ? WHERE id = ? AND seq < 0 AND undone_by IS NULL"
    db.execute(sql, [changeset.undone_by, changeset.id])


def rows_of(db: Database, id: str) -> list[Record]:
    return records.select(db, "WHERE id = ? ORDER BY +seq", [id])


def rows_after(db: Database, seq: int, limit: int) -> list[Record]:
    return records.select(db, "WHERE seq > ? ORDER BY seq LIMIT ?", [seq, limit])


def last_row(db: Database) -> int:
    return int(db.value("SELECT max(seq) FROM records") or 0)


def earlier_in_changeset(db: Database, row: Record) -> int:
    """Count the rows of its version that the same changeset wrote before it."""
    sql = "SELECT count(*) FROM records WHERE id = ? AND +changeset = ? AND +seq < ?"
    return int(db.value(sql, [row.id, row.changeset, row.seq]))


def drop(db: Database, version: Record) -> None:
    """Remove the copy that an undone import left, because the same version is arriving again."""
    keywords.remove(db, version)
    db.execute("DELETE FROM records WHERE id = ?", [version.id])


def count_private(db: Database, projects: Sequence[str], types: Sequence[str]) -> tuple[int, int]:
    """Count the versions that are personal notes, and those that are conversations."""
    sql = f"""SELECT total(NOT is_talk AND is_personal), total(is_talk) FROM (
                  SELECT type = 'episode' OR kind = 'session_trace' AS is_talk,
                         project = '' OR type = 'event' OR kind = 'handoff'
                         OR type IN ('fact', 'rule') AND audience = '' AS is_personal
                  FROM records WHERE seq = doc AND project IN ({marks(projects)}) AND type IN ({marks(types)}))"""
    personal, conversations = db.rows(sql, [*projects, *types])[0]
    return int(personal), int(conversations)


def _number(timestamp: float) -> int:
    return _CARRIED + round(timestamp * 1e6)
