"""Hands a session its briefing, and keeps the text so that a rebuild can be compared with it."""

from afterword import clock, rendering
from afterword.recall import briefing
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import notes
from afterword.workspace import Workspace


def deliver(workspace: Workspace, session: Session, kept: str | None = None, cap: int = briefing.HOST_CAP) -> str:
    """Build, then compare bytes. An in-process host passes the text it `kept`, and gets that object back if equal."""
    db, note = workspace.db, f"briefing:{session.id}"
    built = briefing.build(workspace, cap)
    text = built.text
    before: str | None = notes.get(db, note) if kept is None else kept
    if before == text:
        text = before
    elif before is not None:
        workspace.home.log(f"Briefing rebuilt for session {session.id}: {len(before)} -> {len(text)} chars")
    with db.transaction():
        notes.put(db, note, text)
        record(workspace, session, "briefing", built)
    return text


def was_delivered(workspace: Workspace, session: Session) -> bool:
    return notes.get(workspace.db, f"briefing:{session.id}") is not None


def inherit(workspace: Workspace, parent: Session, fork: Session) -> None:
    """A fork's context already holds all that its parent was given."""
    db = workspace.db
    if (text := notes.get(db, f"briefing:{parent.id}")) is not None:
        notes.put(db, f"briefing:{fork.id}", text)
    activity.note_injection(db, fork, "fork", [(id, 0) for id in activity.already_injected(db, parent)])


def record(workspace: Workspace, session: Session, reason: str, built: briefing.Briefing, subagent: str = "") -> None:
    if built.text:
        sizes = [("", rendering.estimate_tokens(built.text)), *((id, 0) for id in built.held)]
        activity.note_injection(workspace.db, session, reason, sizes, subagent)


def clock_lines(workspace: Workspace, session: Session) -> str:
    """Outside the comparison, because it differs every time."""
    return rendering.render(workspace.home, "clock.md", now=clock.now(), began=session.began_at)
