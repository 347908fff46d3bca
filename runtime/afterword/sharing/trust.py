"""Which clones' shared files the person lets Afterword read. Every start asks, so this imports little."""

import os

from afterword.workspace import Workspace

FOLDER = ".afterword"


def may_have_files(workspace: Workspace) -> bool:
    """Say whether there is reason to look. Git removes the folder with its last file, and that deletion counts too."""
    if os.path.lexists(workspace.checkout.root / FOLDER):
        return True
    return bool(workspace.db.value("SELECT 1 FROM trusted_clones WHERE project = ?", [workspace.project]))


def clone_of(workspace: Workspace) -> tuple[str, str]:
    """Return the project and a mark of the clone, which is the same in all of its worktrees."""
    checkout = workspace.checkout
    return workspace.project, checkout.disk_mark() if checkout.common_dir else ascii(str(checkout.root))


def is_trusted(workspace: Workspace) -> bool:
    return bool(workspace.db.value("SELECT 1 FROM trusted_clones WHERE project = ? AND clone = ?", clone_of(workspace)))


def set_trust(workspace: Workspace, trusted: bool) -> None:
    """Start or stop reading this clone's files. The caller has made sure that a person asked for this."""
    db = workspace.db
    with db.transaction(durable=True):
        if trusted:
            db.execute("INSERT OR IGNORE INTO trusted_clones VALUES (?, ?)", clone_of(workspace))
        else:
            db.execute("DELETE FROM trusted_clones WHERE project = ? AND clone = ?", clone_of(workspace))
