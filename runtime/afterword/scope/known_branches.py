"""What was last seen of each branch that memory was saved on. Git forgets a deleted branch, and this outlasts it."""

from typing import NamedTuple

from afterword.repo.sighting import Sighting
from afterword.scope.branch_records import records_by_branch
from afterword.store import marks
from afterword.store.database import Database
from afterword.text import encoding
from afterword.workspace import Workspace


class Branch(NamedTuple):
    """A branch that memory was saved on. A name that is used again is another branch."""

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


# A row has the fields of a branch, with those of its sighting in place of `seen`.
_COLUMNS = [*(name for name in Branch._fields if name != "seen"), *Sighting._fields]


def every(db: Database, project: str) -> list[Branch]:
    """Return a project's branches, except those that landed and were then deleted, of which nothing more is asked."""
    return _select(db, project, "gone_at IS NULL OR landed_on = ''")


def named(db: Database, project: str, name: str) -> list[Branch]:
    """Return the branches that have had this name, earliest first."""
    return _select(db, project, "name = ?", name)


def living(db: Database, project: str, name: str) -> Branch | None:
    found = _select(db, project, "name = ? AND gone_at IS NULL", name)
    return found[0] if found else None


def put(db: Database, project: str, branch: Branch) -> None:
    row = branch._asdict() | branch.seen._asdict()
    updates = ", ".join(f"{name} = excluded.{name}" for name in _COLUMNS)
    sql = f"""INSERT INTO branches (project, {", ".join(_COLUMNS)}) VALUES (?, {marks(_COLUMNS)})
              ON CONFLICT (id) DO UPDATE SET {updates}"""
    db.execute(sql, [project, *(row[name] for name in _COLUMNS)])


def update(db: Database, project: str, before: Branch, after: Branch) -> None:
    """Store what has become of a branch, unless a save has put a newer sighting there meanwhile."""
    with db.transaction():
        if _select(db, project, "id = ?", before.id) in ([], [before]):
            put(db, project, after)


def _select(db: Database, project: str, condition: str, *values: str) -> list[Branch]:
    sql = f"SELECT {', '.join(_COLUMNS)} FROM branches WHERE project = ? AND ({condition}) ORDER BY rowid"
    found = []
    for columns in db.rows(sql, [project, *values]):
        row = dict(zip(_COLUMNS, columns, strict=True))
        seen = Sighting._make(row.pop(name) for name in Sighting._fields)
        row["is_slow"] = bool(row["is_slow"])
        found.append(Branch(seen=seen, **row))
    return found


def has_any(workspace: Workspace) -> bool:
    if workspace.checkout.git_dir is None:
        return False
    db, project = workspace.db, workspace.project
    has_old_saves = db.value("SELECT 1 FROM format_one_saves WHERE project = ? LIMIT 1", [project])
    return bool(has_old_saves or every(db, project) or records_by_branch(workspace))


def as_this_clones(workspace: Workspace, branch: Branch) -> Branch:
    """Return the branch, marked as this clone's. Only that clone can tell when it is gone."""
    checkout = workspace.checkout
    folder = encoding.storable(str(checkout.common_dir))
    return branch._replace(repository=checkout.disk_mark(), folder=folder)
