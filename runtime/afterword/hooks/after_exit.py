"""The detached process that records a session's uncaptured work: by a model if the person agreed, else by a trace."""

from contextlib import closing

from afterword import clock
from afterword.home import Home
from afterword.hooks import uncaptured
from afterword.hooks.events import adapter
from afterword.sessions import spans, state, tracker
from afterword.sessions.state import Session, Span
from afterword.store.database import Database
from afterword.workspace import Workspace


def main(token: str) -> None:
    home = Home()
    try:
        with closing(Database(home)) as db:
            span = state.span(db, token)
            if span and (session := state.get(db, span.session)):
                finish(uncaptured.workspace_of(db, session), session, span)
    except Exception as error:
        home.report_problem("The capture after exit", error)


def finish(workspace: Workspace, session: Session, span: Span) -> None:
    if uncaptured.withdraw_if_off(workspace, span):
        return
    if claimed := _claim_for_model(workspace, session, span):
        span = claimed
        try:
            adapter(session.host).capture_after_exit(workspace, session, span)
        except Exception as error:
            workspace.home.log(f"No model captured session {session.id}, so it gets a trace: {error!r}")
    uncaptured.trace(workspace, session, span)  # which does nothing once the span is saved


def _claim_for_model(workspace: Workspace, session: Session, span: Span) -> Span | None:
    db, limits = workspace.db, workspace.settings.capture
    if not limits.after_exit or session.headless or not adapter(session.host).captures_after_exit:
        return None
    if spans.within(tracker.rate_limited_at(db, session.host), limits.rate_limit_pause_seconds, clock.now()):
        return None
    with db.transaction():
        if state.span(db, span.token) != span or span.kind != "trace" or tracker.offers_today(db) >= limits.daily_cap:
            return None
        state.put_span(db, span := span._replace(kind="exit"))
    return span
