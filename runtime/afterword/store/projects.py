"""Which project a checkout belongs to. A project is known by several marks, so that no single change loses it.

`disk` is this copy of the repository, wherever it moves. `remote` and `root` (its first commit) are shared by its
clones, on any machine. `path` is for a folder with no repository.
"""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from afterword.repo.checkout import Checkout
from afterword.store import notes
from afterword.store.database import Database
from afterword.store.records import new_id

Mark = tuple[str, str]
FORMER = "former remote"
UNREGISTERED = "unregistered"  # stands for the project of a folder that is off and has none


class Project(NamedTuple):
    id: str
    name: str
    folder: str


def identify(db: Database, checkout: Checkout, *, learn: bool) -> str:
    """The project's id, registered if it is new. `learn` asks git for marks that it may have gained."""
    folder, local = folder_of(checkout), local_mark(checkout)
    project = next(iter(with_mark(db, local)), None)
    if project and not learn:
        return project
    known = marks_of(db, project) if project else []
    root = next((mark for kind, mark in known if kind == "root"), "") or _root_commit(db, checkout)
    marks = [mark for mark in (local, ("remote", checkout.remote()), ("root", root)) if mark[1]]
    if project and set(marks) <= set(known) and get(db, project).folder == folder:
        return project
    with db.transaction():
        project = match(db, marks) or _outgrown_folder(db, folder) or new_id()
        before = next((one for one in every(db) if one.id == project), None)
        is_renamed = before and before.folder and before.name != before.folder.rpartition("/")[2]
        register(
            db, Project(project, before.name if before and is_renamed else folder.rpartition("/")[2], folder), marks
        )
        _retire_remotes(db, project, checkout.remote())
    return project


def _retire_remotes(db: Database, project: str, remote: str) -> None:
    """A new clone of the starter that a project began as is not that project. Another machine may still call it so."""
    others = [mark for kind, mark in marks_of(db, project) if kind == "remote" and mark != remote]
    if remote and others:
        in_use = remote_names(("remote", clone.remote()) for clone in clones(db, project))
        sql = (
            f"UPDATE OR REPLACE project_marks SET kind = '{FORMER}' WHERE project = ? AND kind = 'remote' AND mark = ?"
        )
        db.execute_many(sql, [(project, mark) for mark in others if mark.rpartition("/")[2] not in in_use])


def match_another_machines(db: Database, marks: Sequence[Mark]) -> str | None:
    """One of the two may not have heard that the repository was renamed."""
    formerly = [
        ({"remote": FORMER, FORMER: "remote"}[kind], mark) for kind, mark in marks if kind in ("remote", FORMER)
    ]
    return match(db, [mark for mark in marks if mark[0] != FORMER]) or match(db, formerly)


def recognise(db: Database, checkout: Checkout) -> str | None:
    """Like `identify`, but it writes nothing."""
    known = next(iter(with_mark(db, local_mark(checkout))), None)
    return known or match(db, [("remote", checkout.remote()), ("root", _root_commit(db, checkout))])


def _root_commit(db: Database, checkout: Checkout) -> str:
    """Find the first commit. A shallow clone asks the projects that go by its remote's name."""

    def namesakes() -> Iterator[str]:
        name = checkout.remote().rpartition("/")[2]
        for project in every(db):
            if name in {project.name.lower(), *remote_names(marks_of(db, project.id))}:
                yield project.folder

    return checkout.root_commit(namesakes())


def folders(db: Database, project: str) -> list[str]:
    """Every one that it has had on this machine, the latest last."""
    latest = db.column("SELECT folder FROM projects WHERE id = ? AND folder != ''", [project])
    return [*notes.get(db, f"folders:{project}", ()), *latest]


def leave_folder(db: Database, project: Project, folder: str) -> bool:
    """Take an earlier folder off its list. Returns whether it was there."""
    earlier = notes.get(db, f"folders:{project.id}", [])
    if folder not in earlier or project.folder in ("", folder):
        return False
    notes.put(db, f"folders:{project.id}", [one for one in earlier if one != folder])
    return True


def clones(db: Database, project: str) -> list[Checkout]:
    """Those that are on this machine, one for each repository."""
    found = (Checkout(folder) for folder in folders(db, project) if os.path.isdir(folder))
    marks = marks_of(db, project)
    return list({mark: one for one in found if (mark := local_mark(one)) in marks}.values())


def match(db: Database, marks: Iterable[Mark]) -> str | None:
    """The project that these marks belong to, if any.

    A first commit is shared by unrelated repositories that were cloned from one template. So it does not count when
    both sides have remotes and those name different repositories. A fork keeps its name, and does count.
    """
    marks = sorted(marks, key=lambda mark: mark[0] == "root")
    names = remote_names(marks)
    for mark in marks:
        for project in with_mark(db, mark):
            theirs = remote_names(marks_of(db, project))
            if mark[0] != "root" or not names or not theirs or names & theirs:
                return project
    return None


def register(db: Database, project: Project, marks: Iterable[Mark]) -> None:
    if project.folder and (earlier := [one for one in folders(db, project.id) if one != project.folder]):
        notes.put(db, f"folders:{project.id}", earlier)
    db.execute(
        """INSERT INTO projects (id, name, folder) VALUES (?, ?, ?)
           ON CONFLICT (id) DO UPDATE SET name = excluded.name, folder = excluded.folder WHERE excluded.folder != ''""",
        project,
    )
    db.execute_many("INSERT OR IGNORE INTO project_marks VALUES (?, ?, ?)", [(*mark, project.id) for mark in marks])


def get(db: Database, id: str) -> Project:
    if id == UNREGISTERED:
        return Project(id, "(none)", "")
    return Project._make(db.rows("SELECT id, name, folder FROM projects WHERE id = ?", [id])[0])


def every(db: Database) -> list[Project]:
    return [Project._make(row) for row in db.rows("SELECT id, name, folder FROM projects WHERE number ORDER BY name")]


def marks_of(db: Database, project: str) -> list[Mark]:
    return db.rows("SELECT kind, mark FROM project_marks WHERE project = ?", [project])


def folder_of(checkout: Checkout) -> str:
    return str(checkout.main_root).encode("utf-8", "replace").decode()


def local_mark(checkout: Checkout) -> Mark:
    return ("disk", checkout.disk_mark()) if checkout.git_dir else ("path", folder_of(checkout))


def clone_name(local: Sequence[str]) -> str:
    """For a record's origin, which may be exported and so names no path."""
    import zlib

    return f"{zlib.crc32(local[1].encode()):08x}"


def with_mark(db: Database, mark: Mark) -> list[str]:
    """Return the projects that have a mark. One that was split off comes after the one that it left."""
    sql = """SELECT project FROM project_marks WHERE kind = ? AND mark = ?
             ORDER BY project IN (SELECT project FROM arrangements)"""
    return db.column(sql, mark)


def _outgrown_folder(db: Database, folder: str) -> str | None:
    """The project of a plain folder in which someone has since run `git init`."""
    found = with_mark(db, ("path", folder))
    db.execute("DELETE FROM project_marks WHERE kind = 'path' AND mark = ?", [folder])
    return next(iter(found), None)


def remote_names(marks: Iterable[Mark]) -> set[str]:
    return {mark.rpartition("/")[2] for kind, mark in marks if kind == "remote"}
