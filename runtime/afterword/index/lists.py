"""Queries for lists of records, latest first."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.scope.visibility import View
from afterword.store import marks, records
from afterword.store.database import Database
from afterword.store.records import Record

_PAGE = 200


class Narrowing(NamedTuple):
    branch: str | None = None  # that it holds on or was learned on
    file: str | None = None  # or a folder
    session: str | None = None  # or the start of its id

    def sql(self, projects: Sequence[str]) -> tuple[str, list[str]]:
        """Return the terms to add to a condition on `records AS r`, and their parameters."""
        condition, values = "", []
        branch, file, session = self
        if branch:
            condition += " AND ? IN (r.branch, json_extract(r.origin, '$.branch'))"
            values.append(branch)
        if file:
            condition += f""" AND r.doc IN (SELECT doc FROM record_files WHERE project IN ({marks(projects)})
                              AND (? IN (path, '.') OR path > ? AND path < ?))"""
            values += [*projects, file, f"{file}/", f"{file}0"]
        if session:
            condition += " AND instr((SELECT json_extract(origin, '$.session') FROM records WHERE seq = r.doc), ?) = 1"
            values.append(session)
        return condition, values


def narrowed(db: Database, found: Sequence[Record], narrowing: Narrowing) -> set[int]:
    """Return the `seq` of those of these rows that pass."""
    condition, values = narrowing.sql(list({record.project for record in found}))
    sql = f"SELECT r.seq FROM records AS r WHERE r.seq IN (SELECT value FROM json_each(?)) {condition}"
    return set(db.column(sql, [json.dumps([record.seq for record in found]), *values]))


def newest(db: Database, view: View, narrowing: Narrowing, skip: int = 0) -> Iterator[Record]:
    """Yield what a view may see, by when it became true, less the first `skip`."""
    # Where a fact holds is not in the index, so that is asked only of the rows that are reached.
    now = db.now()
    condition, values = view.sql(now, anywhere=True)
    holds, of_place = view.sql(now)
    narrower, of_narrowing = narrowing.sql(view.projects)
    condition, values = condition + narrower, [*values, *of_narrowing]
    # Present beliefs are sorted from an index alone, without reading any record's text.
    index = "INDEXED BY believed_by_kind" if view.known_at is None else "NOT INDEXED"
    sql = f"""SELECT r.seq FROM records AS r {index}
              WHERE r.project IN ({marks(view.projects)}) AND r.type IN ({marks(view.types)}) AND {condition}
              ORDER BY r.valid_from DESC, r.seq DESC LIMIT ? OFFSET ?"""
    clause = "JOIN json_each(?) AS wanted ON r.seq = wanted.value ORDER BY wanted.key"
    holding = f"""SELECT r.seq FROM json_each(?) AS wanted CROSS JOIN records AS r ON r.seq = wanted.value
                  WHERE {holds} ORDER BY wanted.key"""
    first = skip + _PAGE
    for limit, offset in ((first, 0), (-1, first)):  # most callers want only the first few
        found = db.column(sql, [*view.projects, *view.types, *values, limit, offset])
        for start in range(0, len(found), _PAGE):
            seen = db.column(holding, [json.dumps(found[start : start + _PAGE]), *of_place])
            wanted, skip = seen[skip:], max(skip - len(seen), 0)
            yield from records.select(db, clause, [json.dumps(wanted)])
        if len(found) < first:
            return


def meant_for_the_user(db: Database, project: str) -> list[Record]:
    clause = """INDEXED BY facts_meant_for_the_user WHERE project = ? AND retracted_at IS NULL AND type = 'fact'
                AND meant_for = 'user' AND valid_to > ? ORDER BY valid_to, seq"""
    return records.select(db, clause, [project, db.now()])
