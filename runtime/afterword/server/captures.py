"""Captures that a server asks for, where no hook can."""

import os

from afterword.capture import prompt
from afterword.sessions import state, tracker
from afterword.workspace import Workspace

_CAP = 10_000
_HOST = "mcp"
_ENDS_AT_THE_SAVE = ("claude-code",)  # hosts in which a hook can end the turn after a tool call


def offered(workspace: Workspace, token: str) -> str | None:
    """The prompt for a span that a hook has offered. None if there is no such span."""
    span = state.span(workspace.db, token)
    session = state.get(workspace.db, span.session) if span else None
    if not span or not session:
        return None
    tracker.refuse_if_paused(session)
    if span.kind == "auto" and session.host in _ENDS_AT_THE_SAVE:
        with tracker.tracking(workspace, session.id, session.host, move=False) as tracked:
            tracked.set(direct=span.token)
        session = tracked.session
    return prompt.compose(workspace, session, span, _CAP)


def begin(workspace: Workspace, session: str, kind: str, *, preview: bool) -> str:
    """Offer a span of the kind "manual" or "save", and return its prompt. The session lasts as long as this process."""
    with tracker.tracking(workspace, session, _HOST) as tracked:
        span = tracked.offer(kind)
        tracked.set(previewing=preview, host_pid=os.getpid(), ended_at=None)
    return prompt.compose(workspace, tracked.session, span, _CAP, preview=preview)


def end_preview(workspace: Workspace, session: str) -> None:
    """A server cannot see a turn end, so a preview holds until it has given its report."""
    with tracker.tracking(workspace, session, _HOST) as tracked:
        tracked.set(previewing=False)


def material(workspace: Workspace, key: str) -> str | None:
    """What /afterword:learn asks the model to fetch. None for any other key."""
    span = state.span(workspace.db, key.removeprefix("learn:")) if key.startswith("learn:") else None
    if not span or span.kind != "learn":
        return None
    from afterword.capture import learn_material

    tracker.refuse_if_paused(state.get(workspace.db, span.session))
    return learn_material.hand_over(workspace, span)
