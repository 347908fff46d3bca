"""Which project a checkout belongs to. A project is known by several marks, so that no single change loses it.

`disk` is this copy of the repository, wherever it moves. `remote` and `root` (its first commit) are shared by its
clones, on any machine. `path` is for a folder with no repository.
"""

from collections.abc import Iterable
from typing import NamedTuple

from afterword.repo.checkout import Checkout
from afterword.store.database import Database
from afterword.store.records import new_id

Mark = tuple[str, str]


class Project(NamedTuple):
    id: str
    name: str
    folder: str


def identify(db: Database, checkout: Checkout, *, learn: bool) -> str:
    """The project's id, registered if it is new. `learn` asks git for marks that it may have gained."""
    folder = str(checkout.main_root).encode("utf-8", "replace").decode()
    local = ("disk", checkout.disk_mark()) if checkout.git_dir else ("path", folder)
    project = next(iter(_with_mark(db, local)), None)
    if project and not learn:
        return project
    known = marks_of(db, project) if project else []
    root = next((mark for kind, mark in known if kind == "root"), "") or checkout.root_commit()
    marks = [mark for mark in (local, ("remote", checkout.remote()), ("root", root)) if mark[1]]
    if project and set(marks) <= set(known) and get(db, project).folder == folder:
        return project
    with db.transaction():
        project = match(db, marks) or _outgrown_folder(db, folder) or new_id()
        register(db, Project(project, folder.rpartition("/")[2], folder), marks)
    return project


def match(db: Database, marks: Iterable[Mark]) -> str | None:
    """The project that these marks belong to, if any.

    A first commit is shared by unrelated repositories that were cloned from one template. So it does not count when
    both sides have remotes and those name different repositories. A fork keeps its name, and does count.
    """
    marks = sorted(marks, key=lambda mark: mark[0] == "root")
    names = _remote_names(marks)
    for mark in marks:
        for project in _with_mark(db, mark):
            theirs = _remote_names(marks_of(db, project))
            if mark[0] != "root" or not names or not theirs or names & theirs:
                return project
    return None


def register(db: Database, project: Project, marks: Iterable[Mark]) -> None:
    db.execute(
        """INSERT INTO projects (id, name, folder) VALUES (?, ?, ?)
           ON CONFLICT (id) DO UPDATE SET name = excluded.name, folder = excluded.folder WHERE excluded.folder != ''""",
        project,
    )
    db.execute_many("INSERT OR IGNORE INTO project_marks VALUES (?, ?, ?)", [(*mark, project.id) for mark in marks])


def get(db: Database, id: str) -> Project:
    return Project._make(db.rows("SELECT id, name, folder FROM projects WHERE id = ?", [id])[0])


def every(db: Database) -> list[Project]:
    return [Project._make(row) for row in db.rows("SELECT id, name, folder FROM projects WHERE number ORDER BY name")]


def marks_of(db: Database, project: str) -> list[Mark]:
    return db.rows("SELECT kind, mark FROM project_marks WHERE project = ?", [project])


def _with_mark(db: Database, mark: Mark) -> list[str]:
    return db.column("SELECT project FROM project_marks WHERE kind = ? AND mark = ?", mark)


def _outgrown_folder(db: Database, folder: str) -> str | None:
    """The project of a plain folder in which someone has since run `git init`."""
    found = _with_mark(db, ("path", folder))
    db.execute("DELETE FROM project_marks WHERE kind = 'path' AND mark = ?", [folder])
    return next(iter(found), None)


def _remote_names(marks: Iterable[Mark]) -> set[str]:
    return {mark.rpartition("/")[2] for kind, mark in marks if kind == "remote"}
