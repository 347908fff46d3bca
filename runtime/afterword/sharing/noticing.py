"""Whether there are shared files to look at. Every start asks, so having none imports nothing more."""

import os
from typing import TYPE_CHECKING

from afterword.store import notes
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.sharing.following import Reading

FOLDER = ".afterword"
IN_A_HURRY, AT_LEISURE = 1.5, 60.0  # seconds


def notice(workspace: Workspace, seconds: float = IN_A_HURRY) -> "Reading | None":
    """Follow the files, if this clone is trusted. What there is no time for waits for the next look."""
    # Git removes the folder with its last file, and that deletion counts too.
    if not os.path.lexists(workspace.checkout.root / FOLDER) and not trusted_clones(workspace):
        return None
    if workspace.switch.off_by():
        return None
    from afterword.sharing import following

    return following.look(workspace, seconds)


def at_a_start(workspace: Workspace) -> str:
    """Follow the files. Returns what the person has yet to be told about them."""
    if not (reading := notice(workspace)):
        return ""
    from afterword.sharing import following

    return following.news(workspace, reading)


def trusted_clones(workspace: Workspace) -> list[str]:
    return list(notes.get(workspace.db, trust_note(workspace), []))


def trust_note(workspace: Workspace) -> str:
    return f"share-trust:{workspace.project}"
