"""What is left of a purged version, so that no import, sync or restore brings it back."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from afterword.privacy import erase_words
from afterword.store import USER, marks, records, regroupings
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text import quoting
from afterword.text.hashing import short_hash
from afterword.text.quoting import Span

_HEIRS = "0" * 32  # no version's id begins so
_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|$)", re.MULTILINE)
_LEAD_IN = re.compile(r"^/\S+ |^\W+|: |\b[Rr]emember (?:that )?")  # a bullet, a command or a label before a statement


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

    @classmethod
    def of_heirs(cls, preference: Record) -> "Tombstone":
        """Return one for the rules and new wordings that any machine has made of a preference."""
        return cls(_heirs_of(preference.id), preference.project)

    @property
    def is_for_heirs(self) -> bool:
        return self.version.startswith(_HEIRS)


def _heirs_of(version: str) -> str:
    return _HEIRS + short_hash(version, 8)


def put_covered(db: Database, record: Record) -> None:
    """Give a covered record its own tombstone. A preference's heirs go too, if those of its source or its twin did."""
    put(db, [Tombstone(record.id, record.project)])
    if record.kind == "preference":
        twin = of_words(db, record.project, record.text)
        if any(has(db, _heirs_of(id)) for id in (*record.sources, twin) if id):
            put(db, [Tombstone.of_heirs(record)])


def put(db: Database, tombstones: Iterable[Tombstone]) -> None:
    sql = f"""INSERT INTO tombstones ({", ".join(Tombstone._fields)}) VALUES ({marks(Tombstone._fields)})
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


def has(db: Database, version: str, spans: str = "") -> bool:
    """Return whether a version was purged whole, or at these very positions."""
    return bool(db.value("SELECT 1 FROM tombstones WHERE version = ? AND spans IN ('', ?)", [version, spans]))


def spans_of(db: Database, version: str) -> list[str]:
    return db.column("SELECT spans FROM tombstones WHERE version = ? AND spans != ''", [version])


def eraser(db: Database, version: str) -> erase_words.Edit:
    return erase_words.eraser(spans_of(db, version))


def of_words(db: Database, project: str, text: str) -> str | None:
    """Return the id of a purged fact that said this, if there is one."""
    sql = "SELECT version, project, clock FROM tombstones WHERE words IN (?, ?)"
    found = db.rows(sql, [records.seal(text), records.digest(text)])
    return next((version for version, purged_in, at in found if project in reach(db, purged_in, at)), None)


def without_purged_facts(db: Database, project: str, text: str, said_at: float) -> str:
    """Blank each sentence that is, word for word, a fact that was purged after it was said.

    Only digests are left of a purged fact, so a part of one or a paraphrase cannot be recognised.
    """
    sql = "SELECT words, project, clock FROM tombstones WHERE words != '' AND clock >= ?"
    purged = {words for words, purged_in, at in db.rows(sql, [said_at]) if _holds_in(db, project, purged_in, at)}
    if not purged:
        return text
    digests = {words[: records.DIGEST_LENGTH] for words in purged}
    spans = [
        (start, end)
        for start, end in _statements(text)
        if records.digest(text[start:end]) in digests and quoting.whole(text[start:end])
    ]
    return quoting.blanked(text, spans)


def _holds_in(db: Database, project: str, purged_in: str, purged_at: float) -> bool:
    return purged_in in (project, USER) or project in reach(db, purged_in, purged_at)


def _statements(text: str) -> Iterator[Span]:
    """Yield where a fact might stand in a text: up to three sentences, with or without what leads into the first."""
    sentences = list(_SENTENCE.finditer(text))
    for place, first in enumerate(sentences):
        starts = [0, *(lead_in.end() for lead_in in _LEAD_IN.finditer(first[0]))]
        for last in sentences[place : place + 3]:
            yield from ((first.start() + start, last.end()) for start in starts[:4])


def reach(db: Database, project: str, purged_at: float) -> set[str]:
    """Return where a purge in this project holds: also in any that it has been merged into or split into since."""
    moves: list[tuple[str, str]] = []
    for source, target in regroupings.moves_since(db, purged_at):
        if (target, source) in moves:  # the two cancel out
            moves.remove((target, source))
        else:
            moves.append((source, target))
    reached = {project}
    for source, target in moves:
        if source in reached:
            reached.add(target)
    return reached


def covers(db: Database, record: Record, learned_at: float) -> bool:
    """Return whether a purge covers a record. The same words, learned again after the purge, are a new fact."""
    if has(db, record.id):
        return True
    if (record.type == "rule" or record.kind == "preference") and any(has(db, _heirs_of(id)) for id in record.sources):
        return True
    if record.type == "conflict":
        quoted = (record.fact, record.rival, record.first_fact, record.claim_of)  # it may repeat their words
        return any(has(db, id) for id in quoted if id)
    if record.type != "fact":
        return False
    if record.shared:
        learned_at = 0  # the file was there before, however late it was read
    sql = """SELECT 1 FROM tombstones WHERE words IN (?1, ?5) AND project = ?2 AND clock >= ?3
             AND (key IN ('', ?4) OR ?4 = '')"""
    values = [records.digest(record.text), record.project, learned_at, _key(record)]
    return bool(db.value(sql, [*values, records.seal(record.text)]))


def still_held(db: Database, tombstones: Sequence[Tombstone]) -> list[Record]:
    """Return the versions in the store that these cover. It reads every row, as a purge does anyway."""
    if not tombstones:
        return []
    ids = json.dumps([one.version for one in tombstones])
    words = json.dumps([one.words[: records.DIGEST_LENGTH] for one in tombstones if one.words])
    clause = """WHERE seq IN (SELECT max(seq) FROM records WHERE type = 'conflict'
                OR sources IS NOT NULL AND (type = 'rule' OR kind = 'preference')
                OR id IN (SELECT value FROM json_each(?)) OR digest IN (SELECT value FROM json_each(?)) GROUP BY id)"""
    sql = """SELECT ifnull((SELECT min(clock) FROM decisions WHERE version = ? AND verb = 'add'), recorded_at)
             FROM records WHERE seq = ?"""
    found = records.select(db, clause, [ids, words])
    return [record for record in found if covers(db, record, db.value(sql, [record.id, record.doc]))]


def _key(record: Record) -> str:
    return records.digest(record.key) if record.key else ""
