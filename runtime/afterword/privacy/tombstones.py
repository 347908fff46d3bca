"""What is left of a purged version, so that no import, sync or restore brings it back."""

import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from afterword.privacy import erase_words
from afterword.store import notes, records
from afterword.store.database import Database
from afterword.store.records import Record

_QUOTED = ("fact", "rival", "first_fact", "claim_of")  # the facts whose words a conflict may repeat


class Tombstone(NamedTuple):
    """A fact's `words` and `key` are digests. They catch the same fact where another machine learned it too.

    One with `spans` stands for some of a version's words, and the version itself stays. One that is `withdrawn` takes
    a version from a team, and spares its author's own.
    """

    version: str
    project: str = ""
    words: str = ""
    key: str = ""
    clock: float = 0.0
    spans: str = ""
    withdrawn: bool = False

    @classmethod
    def of(cls, record: Record, clock: float) -> "Tombstone":
        if record.type != "fact":
            return cls(record.id, record.project, clock=clock)
        return cls(record.id, record.project, records.seal(record.text), _key(record), clock)


def put(db: Database, tombstones: Iterable[Tombstone]) -> None:
    sql = f"""INSERT INTO tombstones ({", ".join(Tombstone._fields)}) VALUES ({records.marks(Tombstone._fields)})
              ON CONFLICT (version, spans) DO UPDATE SET withdrawn = excluded.withdrawn, clock = excluded.clock
              WHERE withdrawn AND excluded.clock != 0 AND (excluded.clock > clock OR NOT excluded.withdrawn)"""
    db.execute_many(sql, tombstones)


def withdrawn_at(db: Database, version: str) -> float | None:
    clock: float | None = db.value("SELECT clock FROM tombstones WHERE version = ? AND withdrawn", [version])
    return clock


def lift_withdrawal(db: Database, version: str) -> None:
    db.execute("DELETE FROM tombstones WHERE version = ? AND withdrawn", [version])


def after(db: Database, seq: int, limit: int = -1) -> list[tuple[int, Tombstone]]:
    sql = f"SELECT seq, {', '.join(Tombstone._fields)} FROM tombstones WHERE seq > ? ORDER BY seq LIMIT ?"
    return [(row[0], Tombstone._make((*row[1:-1], bool(row[-1])))) for row in db.rows(sql, [seq, limit])]


def last(db: Database) -> int:
    return int(db.value("SELECT max(seq) FROM tombstones") or 0)


def adopt_notes(db: Database) -> None:
    """Version 0.1 keeps a note for each purged id, and one of its servers may still be running."""
    if names := db.column("SELECT name FROM notes WHERE name >= 'purged:' AND name < 'purged:~'"):
        with db.transaction():
            put(db, [Tombstone(name.removeprefix("purged:")) for name in names])
            notes.clear(db, "purged:")


def has(db: Database, version: str, spans: str = "") -> bool:
    sql = """SELECT 1 FROM tombstones WHERE version = ?1 AND spans IN ('', ?2)
             UNION ALL SELECT 1 FROM notes WHERE name = 'purged:' || ?1"""
    return bool(db.value(sql, [version, spans]))


def spans_of(db: Database, version: str) -> list[str]:
    return db.column("SELECT spans FROM tombstones WHERE version = ? AND spans != ''", [version])


def eraser(db: Database, version: str) -> erase_words.Edit:
    return erase_words.eraser(spans_of(db, version))


def of_words(db: Database, project: str, text: str) -> str | None:
    """The id of a purged fact that said this."""
    sql = "SELECT version, project, clock FROM tombstones WHERE words IN (?, ?)"
    found = db.rows(sql, [records.seal(text), records.digest(text)])
    return next((version for version, purged_in, at in found if project in reach(db, purged_in, at)), None)


def reach(db: Database, project: str, purged_at: float) -> set[str]:
    """Where a purge in this project holds: also in any that it has been merged into or split into since."""
    done, moves = notes.under(db, "regrouped:"), list[list[str]]()
    sql = "SELECT id FROM changesets WHERE id IN (SELECT value FROM json_each(?)) AND at >= ? ORDER BY seq"
    for id in db.column(sql, [json.dumps([id for id in done if done[id]["move"]]), purged_at]):
        source, target = done[id]["move"][:2]
        if [target, source] in moves:  # the two cancel out
            moves.remove([target, source])
        else:
            moves.append([source, target])
    reached = {project}
    for source, target in moves:
        if source in reached:
            reached.add(target)
    return reached


def covers(db: Database, record: Record, learned_at: float) -> bool:
    """The same words, learned again after the purge, are a new fact."""
    if has(db, record.id):
        return True
    if record.type == "conflict":
        return any(has(db, record.data[name]) for name in _QUOTED if record.data.get(name))
    learned_at = 0 if record.data.get("shared") else learned_at  # the file was there before, however late it was read
    sql = """SELECT 1 FROM tombstones WHERE words IN (?1, ?5) AND project = ?2 AND clock >= ?3
             AND (key IN ('', ?4) OR ?4 = '')"""
    values = [records.digest(record.text), record.project, learned_at, _key(record)]
    return record.type == "fact" and bool(db.value(sql, [*values, records.seal(record.text)]))


def still_held(db: Database, tombstones: Sequence[Tombstone]) -> list[Record]:
    """The versions in the store that these cover. It reads every row, as a purge does anyway."""
    if not tombstones:
        return []
    ids, words = (  # a seal begins with the digest
        json.dumps(list(filter(None, column)))
        for column in zip(*((t.version, t.words[:20]) for t in tombstones), strict=True)
    )
    clause = """WHERE seq IN (SELECT max(seq) FROM records WHERE type = 'conflict'
                OR id IN (SELECT value FROM json_each(?)) OR digest IN (SELECT value FROM json_each(?)) GROUP BY id)"""
    sql = """SELECT ifnull((SELECT min(clock) FROM decisions WHERE version = ? AND verb = 'add'), recorded_at)
             FROM records WHERE seq = ?"""
    found = records.select(db, clause, [ids, words])
    return [record for record in found if covers(db, record, db.value(sql, [record.id, record.doc]))]


def _key(record: Record) -> str:
    return records.digest(record.key) if record.key else ""
