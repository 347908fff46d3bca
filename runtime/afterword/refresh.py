"""Bringing memory up to date with git and the disk. A way in calls `refresh`, and nothing below one does.

Hooks call it at every start and prompt, so each step first makes a cheap test, and imports its code only after that.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple

from afterword.errors import InvalidInput, StoreError
from afterword.store import projects
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.sessions.state import Session
    from afterword.sharing.following import Reading

Occasion = Literal["open", "search", "list", "write", "briefing", "start"]
IN_A_HURRY, AT_LEISURE = 1.5, 60.0  # seconds for git


class Refreshed(NamedTuple):
    notice: str = ""  # what the person has yet to be told. Only a start has any, and it then counts as told
    shared: "Reading | None" = None  # what was found in the shared files, if there was reason to look


def refresh(
    workspace: Workspace, occasion: Occasion, *, session: "Session | None" = None, seconds: float = IN_A_HURRY
) -> Refreshed:
    """Follow whatever has changed that the caller's next step depends on.

    - `open`, once for a new process or session: the project's other clones, and the projects that enclose it.
      This can change `workspace.project`.
    - `search`: the branches, but only if this checkout's HEAD has moved.
    - `list` and `write`: the branches.
    - `briefing`: the branches and the shared files. Given a session, also Claude Code's memory.
    - `start`: as for a briefing, and it returns a notice for the person.

    What there is no time for waits for the next call, and so does everything if the store cannot be written.
    """
    if workspace.switch.off_by():
        return Refreshed()
    if occasion == "open":
        _follow_project(workspace)
        return Refreshed()
    from afterword.branches import noticing as branches

    if occasion == "search":
        branches.notice_if_moved(workspace)
        return Refreshed()
    branches.notice(workspace, seconds)
    if occasion in ("list", "write"):
        return Refreshed()
    from afterword.importers import noticing as claude_memory
    from afterword.sharing import noticing as shared_files

    shared = shared_files.notice(workspace, seconds)
    if session:
        claude_memory.pick_up(workspace, session)
    if shared and occasion == "start":
        from afterword.sharing import following

        return Refreshed(following.news(workspace, shared), shared)
    return Refreshed(shared=shared)


def loaded_by_host(workspace: Workspace, host: str) -> list[str]:
    """Return the ids of the picked-up facts that a host loads from its own memory, so that they are not told twice."""
    from afterword.importers import noticing as claude_memory

    return claude_memory.loaded_by(workspace, host)


def _follow_project(workspace: Workspace) -> None:
    from afterword.projects import enclosing

    db, checkout = workspace.db, workspace.checkout
    with suppress(StoreError, InvalidInput):
        if workspace.clone:
            from afterword.projects import split

            split.if_they_differ(db, checkout, workspace.project)
            workspace.project = projects.identify(db, checkout, learn=False)
        enclosing.follow(db, checkout, workspace.project)
