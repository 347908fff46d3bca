"""Which project a checkout belongs to. A project is known by several marks, so that no single change loses it.

`disk` is this copy of the repository, wherever it moves. `remote` and `root` (its first commit) are shared by its
clones, on any machine. `path` is for a folder with no repository.
"""

import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from afterword.repo.checkout import Checkout
from afterword.store import new_id
from afterword.store.database import Database
from afterword.text import encoding

Mark = tuple[str, str]
FORMER = "former remote"
UNREGISTERED = "unregistered"  # stands for the project of a folder that is off and has none


class Project(NamedTuple):
    id: str
    name: str
    folder: str


def identify(db: Database, checkout: Checkout, *, learn: bool) -> str:
    """Return the project's id, and register it if it is new. `learn` asks git for marks that it may have gained."""
    folder, local = folder_of(checkout), local_mark(checkout)
    project = _first_with_mark(db, local)
    if project and not learn:
        return project
    known = marks_of(db, project) if project else []
    roots = [mark for kind, mark in known if kind == "root"]
    root = roots[0] if roots else _root_commit(db, checkout)
    marks = [mark for mark in (local, ("remote", checkout.remote()), ("root", root)) if mark[1]]
    if project and set(marks) <= set(known) and get(db, project).folder == folder:
        return project
    if db.is_only_reading:
        return match(db, marks) or new_id()
    with db.transaction():
        project = match(db, marks) or _outgrown_folder(db, folder) or new_id()
        register(db, Project(project, _name_in(db, project, folder), folder), marks)
        _retire_remotes(db, project, checkout.remote())
    return project


def rooted(db: Database, checkout: Checkout) -> Checkout:
    """Give a folder without git the root of the nearest one, from itself up, that has a memory.

    A folder that holds all sorts of things, such as the home folder, shares its memory with none below it.
    """
    if checkout.git_dir or has_own_memory(db, checkout.folder):
        return checkout
    home = Path(os.path.realpath(os.path.expanduser("~")))
    too_wide = {home, *home.parents, *(home / name for name in ("Desktop", "Documents", "Downloads"))}
    for folder in checkout.folder.parents:
        if folder in too_wide or folder.stat().st_mode & stat.S_ISVTX:  # which marks one that all users share
            break
        if has_own_memory(db, folder):
            inside = Checkout(checkout.folder)
            inside.root = folder
            return inside
    return checkout


def has_own_memory(db: Database, folder: Path) -> bool:
    """Say whether a folder without git has records, was given a project by hand, or was one elsewhere before a move."""
    sql = """SELECT 1 FROM project_marks AS m WHERE kind = 'path' AND mark = ?1 AND (
                 EXISTS (SELECT 1 FROM records WHERE project = m.project AND from_enclosing = '')
                 OR EXISTS (SELECT 1 FROM regrouped_projects AS r JOIN changesets AS c ON c.id = r.changeset
                            WHERE r.project = m.project AND c.undone_by IS NULL AND c.undoes IS NULL))"""
    moved = "SELECT folder FROM plain_folders JOIN projects ON id = project WHERE inode = ?"
    earlier = db.column(moved, [str(folder.stat().st_ino)]) if os.path.isdir(folder) else []
    return bool(db.value(sql, [encoding.storable(folder)])) or not all(map(os.path.isdir, earlier))


def _name_in(db: Database, project: str, folder: str) -> str:
    """Return a project's name once it is in this folder. It is named after its folder, unless a person renamed it."""
    for name, earlier in db.rows("SELECT name, folder FROM projects WHERE id = ?", [project]):
        if earlier and name != os.path.basename(earlier):
            return str(name)
    return os.path.basename(folder)


def _retire_remotes(db: Database, project: str, remote: str) -> None:
    """Mark as former the remotes that no clone here uses any more.

    A new clone of the starter that a project began as is not that project. Another machine may still call it so.
    """
    others = [mark for kind, mark in marks_of(db, project) if kind == "remote" and mark != remote]
    if remote and others:
        in_use = remote_names(("remote", clone.remote()) for clone in clones(db, project)) | kept_together(db, project)
        sql = "UPDATE OR REPLACE project_marks SET kind = ? WHERE project = ? AND kind = 'remote' AND mark = ?"
        db.execute_many(sql, [(FORMER, project, mark) for mark in others if repository_name(mark) not in in_use])


def kept_together(db: Database, project: str) -> set[str]:
    """Return the names of the repositories that a person has chosen to have in one project."""
    return set(db.column("SELECT remote_name FROM kept_together WHERE project = ?", [project]))


def match_another_machines(db: Database, marks: Sequence[Mark]) -> str | None:
    """Match another machine's marks. One of the two machines may not have heard that the repository was renamed."""
    if project := match(db, [mark for mark in marks if mark[0] != FORMER]):
        return project
    swapped = {"remote": FORMER, FORMER: "remote"}
    return match(db, [(swapped[kind], mark) for kind, mark in marks if kind in swapped])


def recognise(db: Database, checkout: Checkout) -> str | None:
    """Return the id of a checkout's project, if it has one. Unlike `identify`, it writes nothing."""
    known = _first_with_mark(db, local_mark(rooted(db, checkout)))
    return known or match(db, [("remote", checkout.remote()), ("root", _root_commit(db, checkout))])


def _root_commit(db: Database, checkout: Checkout) -> str:
    """Find the first commit. A shallow clone asks the projects that go by its remote's name."""

    def namesakes() -> Iterator[str]:
        name = repository_name(checkout.remote())
        for project in every(db):
            if name in {project.name.lower(), *remote_names(marks_of(db, project.id))}:
                yield project.folder

    return checkout.root_commit(namesakes())


def folders(db: Database, project: str) -> list[str]:
    """Return every folder that a project has had on this machine, the latest last."""
    earlier = db.column("SELECT folder FROM earlier_folders WHERE project = ? ORDER BY rowid", [project])
    return earlier + db.column("SELECT folder FROM projects WHERE id = ? AND folder != ''", [project])


def set_earlier_folders(db: Database, project: str, earlier: Sequence[str]) -> None:
    with db.transaction():
        db.execute("DELETE FROM earlier_folders WHERE project = ?", [project])
        db.execute_many("INSERT OR IGNORE INTO earlier_folders VALUES (?, ?)", [(project, one) for one in earlier])


def leave_folder(db: Database, project: Project, folder: str) -> bool:
    """Take an earlier folder off a project's list. Returns whether it was there."""
    if project.folder in ("", folder) or folder not in folders(db, project.id):
        return False
    db.execute("DELETE FROM earlier_folders WHERE project = ? AND folder = ?", [project.id, folder])
    return True


def clones(db: Database, project: str) -> list[Checkout]:
    """Return a project's checkouts on this machine, one for each repository."""
    marks, found = marks_of(db, project), {}
    for checkout in (Checkout(folder) for folder in folders(db, project) if os.path.isdir(folder)):
        mark = local_mark(checkout)
        if mark in marks:
            found[mark] = checkout
    return list(found.values())


def match(db: Database, marks: Iterable[Mark]) -> str | None:
    """Return the project that these marks belong to, if any.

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
    if project.folder:
        set_earlier_folders(db, project.id, [one for one in folders(db, project.id) if one != project.folder])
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
    return encoding.storable(checkout.main_root)


def local_mark(checkout: Checkout) -> Mark:
    return ("disk", checkout.disk_mark()) if checkout.git_dir else ("path", folder_of(checkout))


def clone_name(local: Sequence[str]) -> str:
    """Name a clone for a record's origin, which may be exported and so must name no path."""
    import zlib

    return f"{zlib.crc32(local[1].encode()):08x}"


def with_mark(db: Database, mark: Mark) -> list[str]:
    """Return the projects that have a mark. One that was split off comes after the one that it left."""
    sql = """SELECT project FROM project_marks WHERE kind = ? AND mark = ?
             ORDER BY project IN (SELECT project FROM arrangements)"""
    return db.column(sql, mark)


def _first_with_mark(db: Database, mark: Mark) -> str | None:
    found = with_mark(db, mark)
    return found[0] if found else None


def _outgrown_folder(db: Database, folder: str) -> str | None:
    """Take the path mark from a plain folder in which someone has since run `git init`, and return its project."""
    project = _first_with_mark(db, ("path", folder))
    db.execute("DELETE FROM project_marks WHERE kind = 'path' AND mark = ?", [folder])
    return project


def repository_name(remote: str) -> str:
    return remote.rpartition("/")[2]


def remote_names(marks: Iterable[Mark]) -> set[str]:
    return {repository_name(mark) for kind, mark in marks if kind == "remote"}


def local_marks(marks: Iterable[Mark]) -> list[Mark]:
    """Return those that stand for a clone or a folder on this machine."""
    return [mark for mark in marks if mark[0] in ("disk", "path")]
