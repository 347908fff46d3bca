"""Sends each event to its handler, whichever the host.

A hook is a new process each time, so a module that only some events need is imported for those.
"""

import os
from collections.abc import Mapping

from afterword.environment import of_hook
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, Event, Host
from afterword.sessions import state
from afterword.store.database import Database


def handle(db: Database, host: Host, event: Event, environment: Mapping[str, str]) -> Answer:
    """Answer an event. Whatever reads a variable meanwhile gets the hook's, in whichever process this runs."""
    outer = of_hook.set(environment)
    try:
        hook = HookContext(db, host, event, environment)
        if source := _unfinished_start(hook):
            from afterword.hooks import starting

            starting.take_over(hook, source)
        return _answer(hook)
    finally:
        of_hook.reset(outer)


def _unfinished_start(hook: HookContext) -> str:
    """Return how the session began, if it has yet to take over from the one before it."""
    for source in ("fork", "clear", "resume"):
        if hook.has_flag(source):
            return source
    session = state.get(hook.db, hook.event.session)
    if session and session.awaits_lineage and os.path.exists(hook.event.transcript):
        return "fork"
    return ""


def _answer(hook: HookContext) -> Answer:
    match hook.event.kind:
        case "start":
            from afterword.hooks import starting

            return starting.start(hook)
        case "subagent_start":
            from afterword.hooks import starting

            return starting.start_subagent(hook)
        case "command":
            from afterword.hooks import commands

            return commands.run(hook)
        case "prompt":
            from afterword.hooks import prompting

            return prompting.prompt(hook)
        case "before_tool" | "after_tool" | "tool_failed":
            from afterword.hooks import tool_calls

            return tool_calls.answer(hook)
        case "display" | "reply" | "stop" | "stop_failed" | "end":
            from afterword.hooks import stopping

            return stopping.answer(hook)
        case "before_compact":
            from afterword.hooks import uncaptured

            uncaptured.keep_digest(hook.workspace, hook.host, hook.track())
            return Answer()
        case "relay":  # the mod's own adapter answers it
            return Answer()
