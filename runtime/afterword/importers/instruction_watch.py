"""The instruction files that were imported, and whether one has been edited since. Every start asks."""

import os
from pathlib import Path

from afterword.store.database import Database
from afterword.workspace import Workspace

SOURCE = "instructions"


def followed(db: Database, project: str) -> dict[str, str]:
    """Return the stamp that each imported file had when it was last read, by its name."""
    return dict(db.rows("SELECT name, stamp FROM instruction_files WHERE project = ?", [project]))


def note(workspace: Workspace, project: str, name: str, read_at: str = "") -> None:
    """Record that a file has been read, unless the import took it from somewhere else than its name says."""
    file = path_of(workspace, name)
    if project in workspace.scopes and (not read_at or read_at.startswith(f"{file}, ")):
        workspace.db.execute("INSERT OR REPLACE INTO instruction_files VALUES (?, ?, ?)", [project, name, _stamp(file)])


def edited(workspace: Workspace) -> list[tuple[str, str]]:
    """Return the project and the name of each file that is there, and is not as it was read."""
    known = [(project, *one) for project in workspace.scopes for one in followed(workspace.db, project).items()]
    return [(project, name) for project, name, stamp in known if _stamp(path_of(workspace, name)) not in ("", stamp)]


def path_of(workspace: Workspace, name: str) -> Path:
    return workspace.checkout.root / os.path.expanduser(name)


def _stamp(file: Path) -> str:
    return f"{file.stat().st_mtime_ns}:{file.stat().st_size}" if os.path.isfile(file) else ""
