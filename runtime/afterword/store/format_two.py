"""Working out who may have what was stored before format 3, when a record had no audience."""

import json
import os
from collections.abc import Callable
from functools import cache
from typing import Any

from afterword.repo.checkout import Checkout
from afterword.store import arrangements, decisions, notes, projects, records
from afterword.store.arrangements import Arrangement
from afterword.store.changes import PRIVATE_KINDS
from afterword.store.database import Database
from afterword.store.decisions import Decision
from afterword.store.records import Record
from afterword.text import quoting
from afterword.text.hashing import short_hash

_FORGOTTEN = "Its project was forgotten"
_NARROWING = short_hash("audiences", 8)  # stands for a changeset, and is the same on every machine


def audience_of(first_row: Record) -> str:
    """Return the audience of a version that arrives without one. Whatever was read from a file is private."""
    is_private = first_row.origin.get("source") not in (None, "jsonl") or records.COPY_OF in first_row.data
    return first_row.project if records.can_be_for_a_team(first_row) and not is_private else ""


def is_private(decided: dict[str, Any]) -> bool:
    """Say whether a decision that arrives without the mark was part of forgetting a project."""
    return bool(decided.get("notes", {}).get("reason") == _FORGOTTEN)


def migrate(db: Database) -> None:
    """Give each fact and rule its audience, and mark the decisions and rearrangements that are the person's own."""
    db.execute(
        f"""UPDATE decisions SET data = json_set(data, '$.private', json('true')) WHERE verb = 'patch' AND (
                changeset IN (SELECT id FROM changesets WHERE kind IN ({records.marks(PRIVATE_KINDS)}))
                OR json_extract(data, '$.notes.reason') = ?)""",
        [*PRIVATE_KINDS, _FORGOTTEN],
    )
    db.execute("UPDATE records SET kind = 'fact' WHERE kind = 'preference' AND json_type(data, '$.shared') = 'text'")
    db.execute(
        f"""UPDATE records SET audience = project WHERE type IN ('fact', 'rule') AND kind != 'preference'
            AND json_type(data, '$.{records.COPY_OF}') IS NULL"""
    )
    for version in _from_private_sources(db):
        db.execute("UPDATE records SET audience = '' WHERE id = ?", [version])
        for added in decisions.of(db, version)[:1]:  # so that the person's other machines hear of it
            decisions.put(db, version, Decision(added.clock + 1e-6, _NARROWING, 0, "patch", {"audience": ""}), "")
    _note_arrangements(db)


def _from_private_sources(db: Database) -> set[str]:
    """Return the versions that were learned or read from a place that git has never had, and their corrections."""
    clause = """WHERE seq = doc AND audience != '' AND (json_extract(origin, '$.source') != 'jsonl'
                OR changeset IN (SELECT id FROM changesets WHERE kind = 'learn'))"""
    committed = cache(lambda project, path: _committed_words(db, project, path))
    private = {row.id for row in records.select(db, clause) if not _was_committed(row, committed)}
    sql = """SELECT id, supersedes, ifnull(json_extract(data, '$.sources'), '[]') FROM records
             WHERE seq = doc AND audience != '' AND json_extract(origin, '$.source') IS NULL
             AND (supersedes IS NOT NULL OR type = 'rule') ORDER BY seq"""
    for version, earlier, sources in db.rows(sql) if private else ():
        if private.intersection([earlier, *json.loads(sources)]):
            private.add(version)
    return private


def _was_committed(row: Record, committed: Callable[[str, str], set[str]]) -> bool:
    name = row.origin.get("file", "")
    paths = {"share": ".afterword", "instructions": name, "memory-bank": f":(glob)**/{name}"}
    path = paths.get(row.origin.get("source", ""))
    return bool(path) and set(quoting.words(row.text)) - {"for"} <= committed(row.project, path or "")


def _committed_words(db: Database, project: str, path: str) -> set[str]:
    folder = db.value("SELECT folder FROM projects WHERE id = ?", [project]) or ""
    if not os.path.isdir(folder):
        return set()
    history = Checkout(folder).git("log", "--branches", "--remotes", "--patch", "--format=", "--", path)
    return set(quoting.words(history or ""))


def _note_arrangements(db: Database) -> None:
    done = notes.under(db, "regrouped:")
    sql = "SELECT id, at FROM changesets WHERE id IN (SELECT value FROM json_each(?)) ORDER BY seq"
    for changeset, at in db.rows(sql, [json.dumps([id for id in done if done[id]["move"]])]):
        source, target = done[changeset]["move"][:2]
        before = {one["id"]: set(map(tuple, one["marks"])) for one in done[changeset]["before"]}
        if not before[target]:
            arrangements.put(db, Arrangement(target, at, split_from=source))
        elif not projects.marks_of(db, source):
            brought = tuple(sorted(before[source] - before[target]))
            arrangements.put(db, Arrangement(source, at, merged_into=target, marks=brought))
