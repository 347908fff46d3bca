"""Superseded by `afterword.refresh`."""

from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.workspace import Workspace


def at_a_start(workspace: Workspace, session: Session, reason: str) -> None:
    from afterword.refresh import loaded_by_host, refresh

    refresh(workspace, "briefing", session=session)
    told = activity.already_injected(workspace.db, session)
    if ids := [(id, 0) for id in loaded_by_host(workspace, session.host) if id not in told]:
        activity.note_injection(workspace.db, session, reason, ids)
