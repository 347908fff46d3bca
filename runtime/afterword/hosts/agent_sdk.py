"""Agents written in Python with the Claude Agent SDK. The hooks and the tools run in the agent's own process."""

import asyncio
import json
import os
import weakref
from collections.abc import Mapping
from typing import Any

from afterword import servers
from afterword.home import Home
from afterword.hooks import entry, runner
from afterword.hooks.events import Answer, Event
from afterword.hosts import names
from afterword.hosts.claude_code import ClaudeCode
from afterword.limits import dig
from afterword.repo.checkout import Checkout
from afterword.switch import is_disabled
from afterword.text.encoding import utf16_length

_EVENTS = ("UserPromptSubmit", "PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop", "SubagentStart", "PreCompact")


def agent_options(
    project: str | os.PathLike[str] = ".",
    home: str | os.PathLike[str] | None = None,
    *,
    capture: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Return keyword arguments for `ClaudeAgentOptions`: yours, with Afterword's hooks and tools merged in.

    With `capture`, the agent takes a capture turn after enough work. That turn's closing `.` is then the run's
    `result`, and the answer is the assistant message before it.
    """
    from claude_agent_sdk import HookMatcher

    from afterword.server.in_process import sdk_server
    from afterword.server.toolbox import Toolbox

    folder, place = Checkout(project).folder, Home(home)
    toolbox = Toolbox(place, folder, HOST.name)
    hooks = _Hooks(place, AgentSdk(str(folder), capture))
    weakref.finalize(hooks, toolbox.close)
    theirs = options.get("hooks") or {}
    callback: Any = hooks.run
    return {
        "cwd": folder,
        **options,
        "hooks": theirs | {name: [*theirs.get(name, ()), HookMatcher(hooks=[callback])] for name in _EVENTS},
        # The CLI takes a server named plain "memory" for one of its own.
        "mcp_servers": {**options.get("mcp_servers", {}), "afterword": sdk_server(toolbox)},
        # The CLI would otherwise run an installed Afterword plugin's hooks as well. This value opts no session out.
        "env": {**options.get("env", {}), "AFTERWORD_DISABLE": "1" if is_disabled(os.environ) else "duplicate"},
    }


class AgentSdk(ClaudeCode):
    name = "agent-sdk"
    counts_in_shell = False
    captures_after_exit = asks_about_acts = has_typed_commands = False
    tool_prefix = "mcp__afterword__"

    def __init__(self, folder: str = "", capture: bool = False) -> None:
        self.folder, self.capture = folder, capture

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        event = super().parse(payload, {})
        if event is None:
            return None
        return event._replace(project_folder=self.folder, headless=not self.capture, can_ask=False)

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        return {"offer": answer.offer} if answer.offer else super().render(payload, answer)


class _Hooks:
    """The SDK has no hook for a session's start, so the briefing goes with the first event that can carry it."""

    def __init__(self, home: Home, host: AgentSdk) -> None:
        self.home, self.host = home, host
        self.owed: dict[str, str] = {}  # for each session met, the kind of start that it has still to be given

    async def run(self, payload: Mapping[str, Any], tool_use_id: str | None, context: object) -> dict[str, Any]:
        try:
            return await asyncio.to_thread(self._answer, payload)
        except Exception as error:
            self.home.report_problem("A hook", error)
            return {}

    def _answer(self, payload: Mapping[str, Any]) -> dict[str, Any]:
        event, session = payload["hook_event_name"], payload["session_id"]
        is_main = not payload.get("agent_id")
        if event == "PreCompact":
            if is_main:
                self.owed[session] = "compact"
            return {}
        briefing = ""
        # "resume" is also right for a new session: it gives a briefing only to one that has had none.
        source = self.owed.get(session, "resume")
        if source and is_main and event in ("UserPromptSubmit", "PostToolUse"):
            self.owed[session] = ""
            briefing = _context(self._send(payload, hook_event_name="SessionStart", source=source))
        output = self._send(payload)
        if span := output.pop("offer", ""):  # nobody watches a screen, so the capture prompt can be the offer itself
            call = {"skill": "afterword:capture", "args": names.quiet_capture(span)}
            briefing = _context(self._send(payload, hook_event_name="PostToolUse", tool_name="Skill", tool_input=call))
        if briefing:
            text = "\n\n".join(filter(None, [briefing, _context(output)]))
            fits = utf16_length(text) <= self.host.context_cap
            output["hookSpecificOutput"] = {"hookEventName": event, "additionalContext": text if fits else briefing}
        return output

    def _send(self, payload: Mapping[str, Any], **changes: Any) -> dict[str, Any]:
        payload = {**payload, **changes}
        if payload["hook_event_name"] in ("UserPromptSubmit", "PostToolUseFailure"):  # a server has the model loaded
            request = entry.encode(self.host.name, os.getpid(), dict(os.environ), json.dumps(payload).encode())
            if len(request) < servers.MOST_BYTES and (answer := servers.first_answer(self.home.path, request)):
                return dict(json.loads(answer.strip() or "{}"))
        return runner.respond(self.home, self.host, payload, os.environ, os.getpid()) or {}


def _context(output: Mapping[str, Any]) -> str:
    text: str = dig(output, "hookSpecificOutput", "additionalContext")
    return text


HOST = AgentSdk()
