"""Work that no capture turn covered: its digest, its trace in the journal, and the capture after exit."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import closing

from afterword import clock, system, transcripts
from afterword.errors import InvalidInput
from afterword.home import Home
from afterword.hooks.events import Host
from afterword.rendering import PLUGIN_ROOT
from afterword.repo.checkout import Checkout
from afterword.sessions import activity, prompts, spans, state, texts, tracker, writing
from afterword.sessions.state import Session, Span
from afterword.store.database import Database
from afterword.switch import is_still_off
from afterword.transcripts import Turn, digests
from afterword.transcripts.digests import Digest
from afterword.workspace import Workspace

_TRANSCRIPT_TAIL = 8 << 20
# A session this quiet is over: sooner if its host's process is unknown, and in the end whoever now has that id.
_ABANDONED, _ABANDONED_AT_LAST = 12 * clock.HOUR, 7 * clock.DAY
_GRACE = 60.0
_MOST_AT_A_START = 5


def digest(workspace: Workspace, host: Host, session: Session, offset: int) -> Digest:
    """Sum a session up from its transcript's end, and from the activity log for what is earlier or missing."""
    db = workspace.db
    logged = [Turn("user", text) for text in activity.since(db, session.id, "prompt", session.saved_at, 50)]
    logged += [Turn("edit", path) for path in activity.since(db, session.id, "edit", session.saved_at, 50)]
    logged += [Turn("assistant", text) for text in activity.since(db, session.id, "answer", session.saved_at, 2)]
    return digests.digest([*logged, *_turns_in_transcript(workspace, host, session, offset)])


def _turns_in_transcript(workspace: Workspace, host: Host, session: Session, offset: int) -> Iterator[Turn]:
    for turn in host.turns(transcripts.read(session.transcript, offset, last=_TRANSCRIPT_TAIL)):
        if turn.at is not None and session.was_paused_at(turn.at):
            continue
        if turn.author == "edit":
            yield turn._replace(text=workspace.checkout.relative(turn.text))
        elif turn.author == "user" and not turn.question:
            # Whatever a host's own reader lets through, only the person's words count as asked.
            yield turn._replace(text=prompts.own_words(turn.text))
        else:
            yield turn


def keep_digest(workspace: Workspace, host: Host, session: Session) -> None:
    """Keep a digest for the next capture's prompt, since at a compaction the model forgets its uncaptured work."""
    if session.activity > session.saved_upto and not session.is_paused:
        found = digest(workspace, host, session, session.saved_offset)
        texts.put(workspace.db, session.id, "digest", found._asdict())


def trace(workspace: Workspace, host: Host, session: Session, span: Span) -> None:
    """Write what was asked, the files changed and the last answer to the journal, with no model."""
    from afterword.write import documents

    if withdraw_if_off(workspace, span):
        return
    found = digest(workspace, host, session, span.transcript_offset)
    asker = "a program asked" if session.headless else "asked"
    body = {asker: found.asked, "files changed": found.files, "last answer": "".join(found.answers[-1:])}
    with workspace.change("trace", span=span.token).applying() as change:
        latest = state.span(workspace.db, span.token)
        if latest is None or latest.status != "offered":
            return
        if any(body.values()):
            documents.add_event(change, "session_trace", body)
        changeset = change.id if change.counts else None
        writing.mark_saved(workspace, span, changeset, by_model=False)
        if span.kind == "exit":  # the model was asked, and saved nothing
            state.put_span(workspace.db, latest._replace(status="dropped", changeset=changeset))


def withdraw_if_off(workspace: Workspace, span: Span) -> bool:
    """Give a span up if its session or its project is off, and say whether it was."""
    is_off = is_still_off(workspace.home, span.session) or bool(workspace.switch.off_by())
    if is_off and state.span(workspace.db, span.token) == span:
        state.put_span(workspace.db, span._replace(status="withdrawn"))
    return is_off


def hand_over(workspace: Workspace, span: Span) -> None:
    """Leave a span to a process of its own. The host gives its exit hook 1.5 s, and then kills its children."""
    command = [sys.executable, "-I", "-X", "utf8", str(PLUGIN_ROOT / "hooks" / "run.py"), "after-exit", span.token]
    system.start_detached(command, env={**os.environ, "AFTERWORD_HOME": str(workspace.home.path)})


def sweep(workspace: Workspace, find_host: Callable[[str], Host]) -> None:
    """Trace the sessions whose host was killed, and the hand-overs whose process died."""
    db, now, limits = workspace.db, clock.now(), workspace.settings.capture
    claims = _end_abandoned_sessions(workspace, now)
    # A trace can be written by whoever comes first. A model's capture is given its time.
    claims += state.open_spans(db, "trace", now - _GRACE if limits.after_exit else now)
    claims += state.open_spans(db, "exit", now - limits.after_exit_seconds - _GRACE)
    for span in claims[: _MOST_AT_A_START * 2]:
        if session := state.get(db, span.session):
            trace(workspace_of(db, session), find_host(session.host), session, span)


def _end_abandoned_sessions(workspace: Workspace, now: float) -> list[Span]:
    """End a few sessions whose host has gone, this project's first, and return their uncaptured work."""
    db = workspace.db
    abandoned = [one for one in state.unended(db) if one.id != workspace.origin["session"] and _is_over(one, now)]
    abandoned.sort(key=lambda session: session.project != workspace.project)
    claims = []
    for session in abandoned[:_MOST_AT_A_START]:
        with tracker.tracking(workspace_of(db, session), session.id, session.host, move=False) as tracked:
            if tracked.session.ended_at is None and (span := tracked.end()):
                claims.append(span)
    return claims


def workspace_of(db: Database, session: Session) -> Workspace:
    """Make a past session's workspace, though its worktree may have been removed since."""
    try:
        checkout = Checkout(session.folder)
    except InvalidInput:
        checkout = Checkout("/")
    return Workspace(db, checkout, project=session.project, origin={"host": session.host, "session": session.id})


def _is_over(session: Session, now: float) -> bool:
    if not session.host_pid:
        return now - session.seen_at > _ABANDONED
    return not system.is_running(session.host_pid) or now - session.seen_at > _ABANDONED_AT_LAST


def run_after_exit(token: str, find_host: Callable[[str], Host]) -> None:
    """Finish the span that `hand_over` left, in the process that it started."""
    home = Home()
    try:
        with closing(Database(home)) as db:
            span = state.span(db, token)
            if span and (session := state.get(db, span.session)):
                _capture_or_trace(workspace_of(db, session), find_host(session.host), session, span)
    except Exception as error:
        home.report_problem("The capture after exit", error)


def _capture_or_trace(workspace: Workspace, host: Host, session: Session, span: Span) -> None:
    if withdraw_if_off(workspace, span):
        return
    if claimed := _claim_for_model(workspace, host, session, span):
        span = claimed
        try:
            host.capture_after_exit(workspace, session, span)
        except Exception as error:
            workspace.home.log(f"No model captured session {session.id}, so it gets a trace: {error!r}")
    trace(workspace, host, session, span)  # which does nothing once the span is saved


def _claim_for_model(workspace: Workspace, host: Host, session: Session, span: Span) -> Span | None:
    """Make a trace's span one for a model to capture, if the settings and the limits allow that."""
    db, limits = workspace.db, workspace.settings.capture
    if not limits.after_exit or session.headless or not host.captures_after_exit:
        return None
    if spans.within(state.rate_limited_at(db, session.host), limits.rate_limit_pause_seconds, clock.now()):
        return None
    with db.transaction():
        is_unclaimed = span.kind == "trace" and state.span(db, span.token) == span
        if not is_unclaimed or len(state.quiet_captures_today(db)) >= limits.daily_cap:
            return None
        claimed = span._replace(kind="exit")
        state.put_span(db, claimed)
    return claimed
