"""Purging: the one way that anything leaves the store."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from afterword.errors import StoreError
from afterword.store import backups, decisions, keywords, lineage, notes, records, tombstones
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.store.tombstones import Tombstone

_SHORTEST_QUOTE = 12
_ERASED = "tombstones:erased"


class Erased(NamedTuple):
    ids: list[str]
    docs: list[int]
    backups: list[Path]  # which still hold it
    mentions: list[Record]  # other records that quote its words, and are the person's to purge


def versions_of(db: Database, start: Record) -> list[Record]:
    """What goes with a record. A branch's fact never replaced the trunk's, which therefore stays."""
    found = [one for one in lineage.versions(db, start) if one.type != "fact" or start.branch in ("", one.branch)]
    if not start.suits_a_team:  # so a teammate's fact under the same key is not part of its history
        found = [one for one in found if one.id == start.id or "author" not in one.origin]
    # A branch's retirement of one of them has a reason, which may repeat its words.
    clause = """WHERE project = ? AND type = 'state' AND kind = 'retirement' AND seq = doc AND EXISTS (
                    SELECT 1 FROM json_each(r.data, '$.hides') WHERE value IN (SELECT value FROM json_each(?)))"""
    return found + records.select(db, clause, [start.project, json.dumps([record.id for record in found])])


def erase(db: Database, versions: Sequence[Record] = (), clock: float = 0.0) -> Erased:
    """These versions, and whatever is covered by the tombstones that have come from elsewhere since the last time."""
    with db.transaction(durable=True):
        tombstones.put(db, [Tombstone.of(record, clock) for record in versions])
        versions = list(({record.id: record for record in versions} | _covered(db)).values())
        if not versions:
            return Erased([], [], [], [])
        ids = [record.id for record in versions]
        texts = {record.text for record in versions if len(record.text) >= _SHORTEST_QUOTE}
        listed = json.dumps(ids)
        for record in versions:
            keywords.remove(db, record)
        slots = {(record.project, record.type, record.key): record for record in versions}.values()
        related = {id for one in slots for id in decisions.under_the_key_of(db, one)}
        related |= {id for one in versions for id in decisions.with_the_words_of(db, one)}
        decisions.mark_unresolved(db, related - set(ids))
        db.execute("DELETE FROM decisions WHERE version IN (SELECT value FROM json_each(?))", [listed])
        db.execute("DELETE FROM records WHERE id IN (SELECT value FROM json_each(?))", [listed])
        db.execute("UPDATE injections SET record = '' WHERE record IN (SELECT value FROM json_each(?))", [listed])
        # Copies made for a model's eyes. A session's briefing is blanked and not dropped, since it was delivered.
        db.execute("UPDATE notes SET value = '\"\"' WHERE name GLOB 'briefing:*'")
        notes.clear(db, "section:")
        for text in texts:
            quote = text.rstrip(".")[:200]
            db.execute("DELETE FROM activity WHERE instr(text, ?)", [quote])
            db.execute("DELETE FROM notes WHERE instr(value, ?)", [json.dumps(quote, ensure_ascii=False)[1:-1]])
        db.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")  # a deleted term lingers until a merge
    db.execute("VACUUM")
    if db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise StoreError("It is erased, but a long read keeps old pages in the WAL. They go when that process ends.")
    clause = "WHERE seq = doc AND instr(text, ?) LIMIT 20"
    mentions = {found.id: found for text in texts for found in records.select(db, clause, [text.rstrip(".")])}
    return Erased(ids, [record.doc for record in versions], backups.holding(db.home, ids), list(mentions.values()))


def _covered(db: Database) -> dict[str, Record]:
    """Each gets a tombstone of its own, which may cover more: a duplicate's conflicts."""
    found: dict[str, Record] = {}
    while new := tombstones.after(db, notes.get(db, _ERASED, 0)):
        notes.put(db, _ERASED, new[-1][0])
        held = tombstones.still_held(db, [tombstone for _, tombstone in new])
        found |= {record.id: record for record in held}
        tombstones.put(db, [Tombstone(record.id, record.project) for record in held])
    return found
