"""Each branch's records, and what was last seen of it. Git forgets a deleted branch, and this outlasts it."""

import json
from typing import NamedTuple

from afterword.repo.sighting import Sighting
from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import Record


class Branch(NamedTuple):
    """A name that is used again is another branch. Kept as JSON, so a field with a default needs no migration."""

    id: str
    name: str
    seen: Sighting = Sighting()
    repository: str = ""  # the mark of the clone that had it. Only that one can tell that it is gone
    folder: str = ""  # of that clone
    landed_on: str = ""  # the trunk that has all of its work
    landed_at: float = 0.0  # when that last was so
    gone_at: float | None = None
    checked: str = ""  # what git looked like when proof was last sought
    is_slow: bool = False  # git ran out of time then


def held(db: Database, project: str) -> list[Record]:
    """What holds now or later on one branch alone, and every branch's handoffs. Earliest first."""
    clause = """INDEXED BY records_on_branches WHERE project = ? AND branch != '' AND valid_to > ?
                AND retracted_at IS NULL ORDER BY +doc"""
    return records.reaching_past(records.select(db, clause, [project, now := db.now()]), now)


def set_aside(db: Database, project: str) -> list[Record]:
    """The records of branches that went with no proof of a merge, on which nobody has decided. Earliest first."""
    clause = """INDEXED BY records_on_branches WHERE project = ? AND branch != '' AND retracted_at IS NULL
                AND status = 'archived' AND set_aside != '' ORDER BY +doc"""
    return records.select(db, clause, [project])


def every(db: Database, project: str) -> list[Branch]:
    """Except for those that landed and were then deleted, of which nothing more is asked."""
    clause = "json_extract(state, '$.gone_at') IS NULL OR json_extract(state, '$.landed_on') = ''"
    return _select(db, project, clause)


def named(db: Database, project: str, name: str) -> list[Branch]:
    """Those that have had this name, earliest first."""
    return _select(db, project, "json_extract(state, '$.name') = ?", name)


def living(db: Database, project: str, name: str) -> Branch | None:
    return next((branch for branch in named(db, project, name) if branch.gone_at is None), None)


def put(db: Database, project: str, branch: Branch) -> None:
    state = json.dumps(branch._asdict() | {"seen": branch.seen._asdict()})
    sql = "INSERT INTO branches VALUES (?, ?, ?) ON CONFLICT (id) DO UPDATE SET state = excluded.state"
    db.execute(sql, [branch.id, project, state])


def update(db: Database, project: str, before: Branch, after: Branch) -> None:
    """Unless a save has put a newer sighting there meanwhile."""
    with db.transaction():
        if _select(db, project, "id = ?", before.id) in ([], [before]):
            put(db, project, after)


def _select(db: Database, project: str, condition: str, *values: str) -> list[Branch]:
    sql = f"SELECT state FROM branches WHERE project = ? AND ({condition}) ORDER BY rowid"
    states = map(json.loads, db.column(sql, [project, *values]))
    return [Branch(**state | {"seen": Sighting(**state["seen"])}) for state in states]
