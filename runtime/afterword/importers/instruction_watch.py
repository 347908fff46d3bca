"""The instruction files that were imported, and whether one has been edited since. Every start asks."""

import os
from pathlib import Path

from afterword.store import USER
from afterword.store.database import Database
from afterword.workspace import Workspace

SOURCE = "instructions"


def followed(db: Database, project: str) -> dict[str, str]:
    """Return the stamp that each imported file had when it was last read, by its name."""
    return dict(db.rows("SELECT name, stamp FROM instruction_files WHERE project = ?", [project]))


def note(workspace: Workspace, project: str, name: str) -> None:
    """Record that one of this checkout's or the user's files has been read. A commit of it will count as an edit."""
    checkout, file = workspace.checkout, path_of(workspace, name)
    is_the_projects = project == workspace.project and not name.startswith(("~", "/"))
    stamp = _stamp(file)
    if is_the_projects and not checkout.has_committed(file.resolve()) and not checkout.git("check-ignore", "--", name):
        stamp += checkout.head_stamp()
    if is_the_projects or project == USER:
        workspace.db.execute("INSERT OR REPLACE INTO instruction_files VALUES (?, ?, ?)", [project, name, stamp])


def edited(workspace: Workspace) -> list[tuple[str, str]]:
    """Return the project and the name of each file that is there, and is not as it was read."""
    return [
        (project, name)
        for project in workspace.scopes
        for name, stamp in followed(workspace.db, project).items()
        if (now := _stamp(path_of(workspace, name))) not in ("", stamp)
        and now + workspace.checkout.head_stamp() != stamp
    ]


def path_of(workspace: Workspace, name: str) -> Path:
    return workspace.checkout.root / os.path.expanduser(name)


def _stamp(file: Path) -> str:
    return f"{file.stat().st_mtime_ns}:{file.stat().st_size}" if os.path.isfile(file) else ""
