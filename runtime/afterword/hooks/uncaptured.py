"""Work that no capture turn covered: its digest, its trace in the journal, and the capture after exit."""

import os
import subprocess
import sys
from contextlib import closing

from afterword import clock
from afterword.errors import InvalidInput
from afterword.home import Home
from afterword.hooks.events import Host, adapter
from afterword.rendering import PLUGIN_ROOT
from afterword.repo.checkout import Checkout
from afterword.sessions import activity, prompts, spans, state, texts, tracker, transcripts
from afterword.sessions.opting_out import is_still_off
from afterword.sessions.state import Session, Span
from afterword.sessions.transcripts import Digest, Turn
from afterword.store.database import Database
from afterword.workspace import Workspace

_TRANSCRIPT_TAIL = 8 << 20
# A session this quiet is over: sooner if its host's process is unknown, and in the end whoever now has that id.
_ABANDONED, _ABANDONED_AT_LAST = 12 * clock.HOUR, 7 * clock.DAY
_GRACE = 60.0
_MOST_AT_A_START = 5


def digest(workspace: Workspace, host: Host, session: Session, offset: int) -> Digest:
    """From the end of the transcript, with the activity records for whatever lies before that or is missing."""
    db, checkout = workspace.db, workspace.checkout
    noted = [Turn("user", text) for text in activity.since(db, session.id, "prompt", session.saved_at, 50)]
    noted += [Turn("edit", path) for path in activity.since(db, session.id, "edit", session.saved_at, 50)]
    noted += [Turn("assistant", text) for text in activity.since(db, session.id, "answer", session.saved_at, 2)]
    written = (
        turn._replace(text=checkout.relative(turn.text)) if turn.author == "edit" else turn
        for turn in host.turns(transcripts.read(session.transcript, offset, last=_TRANSCRIPT_TAIL))
        if turn.at is None or not session.was_paused_at(turn.at)
    )
    # Whatever a host's own reader lets through, only the person's words count as asked.
    said = (
        turn._replace(text=prompts.own_words(turn.text)) if turn.author == "user" and not turn.question else turn
        for turn in written
    )
    return transcripts.digest([*noted, *said])


def keep_digest(workspace: Workspace, host: Host, session: Session) -> None:
    """At a compaction the model forgets its uncaptured work, so the next capture's prompt will carry this."""
    if session.activity > session.saved_upto and not session.is_paused:
        found = digest(workspace, host, session, session.saved_offset)
        texts.put(workspace.db, session.id, "digest", found._asdict())


def trace(workspace: Workspace, session: Session, span: Span) -> None:
    """Write what was asked, the files changed and the last answer to the journal, with no model."""
    from afterword.write import documents

    if withdraw_if_off(workspace, span):
        return
    found = digest(workspace, adapter(session.host), session, span.transcript_offset)
    asker = "a program asked" if session.headless else "asked"
    body = {asker: found.asked, "files changed": found.files, "last answer": "".join(found.answers[-1:])}
    with workspace.change("trace", span=span.token).applying() as change:
        latest = state.span(workspace.db, span.token)
        if latest is None or latest.status != "offered":
            return
        if any(body.values()):
            documents.add_event(change, "session_trace", body)
        changeset = change.id if change.counts else None
        tracker.mark_saved(workspace, span, changeset, by_model=False)
        if span.kind == "exit":  # the model was asked, and saved nothing
            state.put_span(workspace.db, latest._replace(status="dropped", changeset=changeset))


def withdraw_if_off(workspace: Workspace, span: Span) -> bool:
    """Give a span up if its session or its project is off, and say whether it was."""
    is_off = is_still_off(workspace.home, span.session) or bool(workspace.switch.off_by())
    if is_off and state.span(workspace.db, span.token) == span:
        state.put_span(workspace.db, span._replace(status="withdrawn"))
    return is_off


def hand_over(workspace: Workspace, span: Span) -> None:
    """The host gives its exit hook 1.5 s, and kills the children of one that overruns."""
    subprocess.Popen(
        [sys.executable, "-I", "-X", "utf8", PLUGIN_ROOT / "hooks" / "run.py", "after-exit", span.token],
        env={**os.environ, "AFTERWORD_HOME": str(workspace.home.path)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def sweep(workspace: Workspace) -> None:
    """Trace the sessions whose host was killed, and the hand-overs whose process died."""
    db, now = workspace.db, clock.now()
    gone = [
        session for session in state.unended(db) if session.id != workspace.origin["session"] and _is_over(session, now)
    ]
    claims = []
    for session in sorted(gone, key=lambda session: session.project != workspace.project)[:_MOST_AT_A_START]:
        with tracker.tracking(workspace_of(db, session), session.id, session.host, move=False) as tracked:
            claims.append(tracked.end() if tracked.session.ended_at is None else None)
        tracker.set_flag(workspace.home, session.id, "hush", False)
    # A trace can be written by whoever comes first. A model's capture is given its time.
    claims += state.open_spans(db, "trace", now - _GRACE if workspace.settings.capture.after_exit else now)
    claims += state.open_spans(db, "exit", now - workspace.settings.capture.after_exit_seconds - _GRACE)
    for span in filter(None, claims[: _MOST_AT_A_START * 2]):
        if owner := state.get(db, span.session):
            trace(workspace_of(db, owner), owner, span)


def workspace_of(db: Database, session: Session) -> Workspace:
    """A past session's own, though its worktree may have been removed since."""
    try:
        checkout = Checkout(session.folder)
    except InvalidInput:
        checkout = Checkout("/")
    return Workspace(db, checkout, project=session.project, origin={"host": session.host, "session": session.id})


def _is_over(session: Session, now: float) -> bool:
    if not session.host_pid:
        return now - session.seen_at > _ABANDONED
    try:
        os.kill(session.host_pid, 0)
    except (ProcessLookupError, PermissionError):
        return True
    return now - session.seen_at > _ABANDONED_AT_LAST


def run_after_exit(token: str) -> None:
    home = Home()
    try:
        with closing(Database(home)) as db:
            span = state.span(db, token)
            if span and (session := state.get(db, span.session)):
                finish(workspace_of(db, session), session, span)
    except Exception as error:
        home.report_problem("The capture after exit", error)


def finish(workspace: Workspace, session: Session, span: Span) -> None:
    if withdraw_if_off(workspace, span):
        return
    if claimed := _claim_for_model(workspace, session, span):
        span = claimed
        try:
            adapter(session.host).capture_after_exit(workspace, session, span)
        except Exception as error:
            workspace.home.log(f"No model captured session {session.id}, so it gets a trace: {error!r}")
    trace(workspace, session, span)  # which does nothing once the span is saved


def _claim_for_model(workspace: Workspace, session: Session, span: Span) -> Span | None:
    db, limits = workspace.db, workspace.settings.capture
    if not limits.after_exit or session.headless or not adapter(session.host).captures_after_exit:
        return None
    if spans.within(state.rate_limited_at(db, session.host), limits.rate_limit_pause_seconds, clock.now()):
        return None
    with db.transaction():
        if state.span(db, span.token) != span or span.kind != "trace" or state.quiet_captures_today(db) >= limits.daily_cap:
            return None
        state.put_span(db, span := span._replace(kind="exit"))
    return span
