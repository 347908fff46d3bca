"""What a session means for a write: whether it may go ahead, and which span it saves."""

from afterword.errors import Refused
from afterword.sessions import spans, state, texts
from afterword.sessions.state import Session, Span
from afterword.sessions.tracker import Tracker
from afterword.store.database import Database
from afterword.switch import is_still_off
from afterword.workspace import Workspace

OFF_IN_THIS_SESSION = "The person has turned Afterword off for this session. Do not try again."


def is_previewing(session: Session | None) -> bool:
    """Say whether a preview holds memory still. Unlike the guard, it has no time limit but the end of its turn."""
    return bool(session and session.previewing)


def refuse_if_paused(session: Session | None) -> None:
    if session and session.is_paused:
        raise Refused("The person has paused memory in this session. Nothing was written; do not try again.")


def require_on(workspace: Workspace) -> None:
    """Refuse in a folder that is off, and to the agent of a session that is."""
    workspace.switch.require_on()
    if is_still_off(workspace.home, workspace.origin.get("session", "")):
        raise Refused(OFF_IN_THIS_SESSION)


def require_writable(workspace: Workspace, *, even_if_paused: bool = False) -> None:
    require_on(workspace)
    session = state.get(workspace.db, workspace.origin.get("session", ""))
    if not even_if_paused:
        refuse_if_paused(session)
    if is_previewing(session):
        raise Refused("This is a preview, so nothing was written.")


def span_for(db: Database, session_id: str | None, token: str) -> Span | None:
    """Find the span that a save belongs to: the one that it names, else the one that its session has open."""
    if token and (named := state.span(db, token)):
        return named
    session = state.get(db, session_id or "")
    if session is None:
        return None
    span = state.latest_offer(db, session)
    if session.guard == "capture":
        return span
    if span and span.status == "offered" and span.kind in ("save", "learn"):
        return span
    return None


def mark_saved(workspace: Workspace, span: Span | None, changeset: str | None, *, by_model: bool = True) -> None:
    """Move the markers. Call it inside the save's transaction. A save with no span covers everything so far."""
    db = workspace.db
    session = state.get(db, span.session if span else workspace.origin.get("session", ""))
    if session is None:
        return
    tracker = Tracker(workspace, session)
    if span is None:
        tracker.read_tally()
        span = tracker.offer("save", guard=session.guard)
    span = state.span(db, span.token) or span
    state.put_span(db, span._replace(status="saved", changeset=changeset or span.changeset))
    tracker.session = spans.saved(tracker.session, span.upto, span.offered_at, span.transcript_offset)
    covered_at = session.saved_at if session.covered_at is None else session.covered_at
    tracker.set(covered_at=max(covered_at, span.offered_at) if by_model else covered_at)
    if span.kind == "save":
        tracker.set(deliberate_at=max(session.deliberate_at, span.offered_at))
    state.put(db, tracker.session)
    texts.take(db, session.id, "digest")
