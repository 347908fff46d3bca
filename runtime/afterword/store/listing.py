"""Records by their properties, with no query."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import Record, View, marks

_PAGE = 200


class Narrowing(NamedTuple):
    branch: str | None = None  # that it holds on or was learned on
    file: str | None = None  # or a folder
    session: str | None = None  # or the start of its id


def newest(db: Database, view: View, narrowing: Narrowing, skip: int = 0) -> Iterator[Record]:
    """What a view may see, by when it became true, less the first `skip`."""
    # Where a fact holds is not in the index, so that is asked only of the rows that are reached.
    (condition, values), (holds, of_place) = view._replace(place=None).sql(now := db.now()), view.sql(now)
    branch, file, session = narrowing
    if branch:
        condition += " AND ? IN (r.branch, json_extract(r.origin, '$.branch'))"
        values.append(branch)
    if file:
        condition += f""" AND r.doc IN (SELECT doc FROM record_files WHERE project IN ({marks(view.projects)})
                          AND (? IN (path, '.') OR path > ? AND path < ?))"""
        values += [*view.projects, file, f"{file}/", f"{file}0"]
    if session:
        condition += " AND instr((SELECT json_extract(origin, '$.session') FROM records WHERE seq = r.doc), ?) = 1"
        values.append(session)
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
    clause = """INDEXED BY held_facts WHERE project = ? AND retracted_at IS NULL AND type = 'fact'
                AND json_extract(data, '$.meant_for') = 'user' AND valid_to > ? ORDER BY valid_to, seq"""
    return records.select(db, clause, [project, db.now()])
