"""The detached process that deals with a session's leftover work: by a model if the person agreed, else by a trace."""

import asyncio
from contextlib import closing

from afterword import clock
from afterword.home import Home
from afterword.hosts import leftovers
from afterword.hosts.claude_code import TOOL_PREFIX
from afterword.sessions import spans, tracker
from afterword.store import sessions
from afterword.store.database import Database
from afterword.store.sessions import Session, Span
from afterword.workspace import Workspace

# A fork is sent the tools of the conversation that it copies, so ours must answer to the names that they had there.
_SERVER = TOOL_PREFIX.split("__")[1]
_TOOLS = ("memory_save", "memory_search", "memory_recall", "memory_list", "memory_get_state")


def main(token: str) -> None:
    home = Home()
    try:
        with closing(Database(home)) as db:
            span = sessions.span(db, token)
            if span and (session := sessions.get(db, span.session)):
                finish(leftovers.workspace_of(db, session), session, span)
    except Exception as error:
        home.report_problem("The capture after exit", error)


def finish(workspace: Workspace, session: Session, span: Span) -> None:
    if claimed := _claim_for_model(workspace, session, span):
        span = claimed
        try:
            asyncio.run(_capture(workspace, session, span))
        except Exception as error:
            workspace.home.log(f"No model captured session {session.id}, so it gets a trace: {error!r}")
    leftovers.trace(workspace, session, span)  # which does nothing once the span is saved


def _claim_for_model(workspace: Workspace, session: Session, span: Span) -> Span | None:
    db, limits = workspace.db, workspace.settings.capture
    if not limits.after_exit or session.headless or session.host != "claude-code":
        return None
    if spans.within(tracker.rate_limited_at(db, session.host), limits.rate_limit_pause_seconds, clock.now()):
        return None
    with db.transaction():
        if (
            sessions.span(db, span.token) != span
            or span.kind != "trace"
            or tracker.offers_today(db) >= limits.daily_cap
        ):
            return None
        sessions.put_span(db, span := span._replace(kind="exit"))
    return span


async def _capture(workspace: Workspace, session: Session, span: Span) -> None:
    from afterword import background_model
    from afterword.capture import brief
    from afterword.server.in_process import sdk_server
    from afterword.server.toolbox import Toolbox
    from afterword.transcripts.claude_code import total

    limits = workspace.settings.capture
    with closing(Toolbox(workspace.home, workspace.checkout.folder, session.host)) as toolbox:
        outcome = await background_model.ask(
            brief.compose(workspace, session, span, 20_000),
            seconds=limits.after_exit_seconds,
            max_turns=limits.after_exit_turns,
            cwd=workspace.checkout.folder,
            resume=session.id,
            fork_session=True,
            mcp_servers={_SERVER: sdk_server(toolbox, _TOOLS, session=session.id, span=span.token)},
            allowed_tools=[TOOL_PREFIX + name for name in _TOOLS],
        )
    sessions.set_usage(workspace.db, span.token, *total(outcome.usages))
    if outcome.failure:
        workspace.home.log(f"The capture of session {session.id} after exit ended early: {outcome.failure}")
