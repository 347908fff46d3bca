"""A capture after the session has ended: a model is asked in a fork of its conversation."""

from contextlib import closing, suppress
from typing import Any

from afterword import background_model
from afterword.bootstrap import extras
from afterword.capture import prompt
from afterword.errors import AfterwordError
from afterword.index import models
from afterword.server.toolbox import Toolbox
from afterword.sessions import state
from afterword.sessions.guard import TOOL_ROLES
from afterword.sessions.state import Session, Span
from afterword.transcripts import total
from afterword.workspace import Workspace

_TOOLS = [name for name, role in TOOL_ROLES.items() if role in ("ours_save", "ours_read")]


async def capture(workspace: Workspace, session: Session, span: Span, tool_prefix: str) -> None:
    """Save the span, with the tools and the system prompt that the session had, so that the prompt cache can serve.

    Ours must answer to the names that they had there, and a hook denies all the others.
    """
    extras.require("claude_agent_sdk")
    from claude_agent_sdk import HookMatcher

    from afterword.server.in_process import sdk_server

    allowed = [tool_prefix + name for name in _TOOLS]

    async def deny_the_rest(call: Any, *_: object) -> Any:
        if call["tool_name"] in allowed:
            return {}
        denial = {"permissionDecision": "deny", "permissionDecisionReason": "Only memory_save runs in this turn."}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **denial}}

    server = tool_prefix.split("__")[1]
    limits = workspace.settings.capture
    with suppress(AfterwordError):  # no server is left to find the related facts by meaning
        model = workspace.settings.recall.model
        if not models.is_off(model):
            models.load(model)
    with closing(Toolbox(workspace.home, workspace.checkout.folder, session.host)) as toolbox:
        outcome = await background_model.ask(
            prompt.compose(workspace, session, span, prompt.ROOM),
            seconds=limits.after_exit_seconds,
            max_turns=limits.after_exit_turns,
            cwd=workspace.checkout.folder,
            resume=session.id,
            fork_session=True,
            tools={"type": "preset", "preset": "claude_code"},
            system_prompt={"type": "preset", "preset": "claude_code"},
            mcp_servers={server: sdk_server(toolbox, _TOOLS, session=session.id, span=span.token)},
            allowed_tools=allowed,
            hooks={"PreToolUse": [HookMatcher(hooks=[deny_the_rest])]},
        )
    state.set_usage(workspace.db, span.token, *total(outcome.usages))
    if outcome.failure:
        workspace.home.log(f"The capture of session {session.id} after exit ended early: {outcome.failure}")
