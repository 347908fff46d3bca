"""What a new session would be sent, worked out as a real start does: after following git and the disk."""

from afterword import clock
from afterword.recall import why
from afterword.refresh import loaded_by_host, refresh
from afterword.sessions.state import Session
from afterword.store.records import Record
from afterword.workspace import Workspace


def at_start(workspace: Workspace, host: str | None = None) -> why.Start:
    host = host or why.latest_host(workspace)
    _refresh_as_for_a_start(workspace)
    return why.at_start(workspace, host, loaded_by_host(workspace, host))


def at_first_prompt(workspace: Workspace, host: str | None, prompt: str, fact: Record | None) -> why.Reply:
    host = host or why.latest_host(workspace)
    _refresh_as_for_a_start(workspace)
    return why.at_first_prompt(workspace, host, loaded_by_host(workspace, host), prompt, fact)


def _refresh_as_for_a_start(workspace: Workspace) -> None:
    now = clock.now()
    # It names no host, so that it is not taken for a sign that our hooks run in Claude Code.
    stand_in = Session("", "", workspace.project, str(workspace.checkout.folder), started_at=now, seen_at=now)
    refresh(workspace, "briefing", session=stand_in)
