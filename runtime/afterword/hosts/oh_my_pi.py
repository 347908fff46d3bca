"""Oh-My-Pi, through the extension in `hooks/oh-my-pi/`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from afterword.hooks.events import SKILLS, Event, Tool
from afterword.hosts.base import tokens
from afterword.hosts.bridged import ExtensionHost
from afterword.limits import Row, dig
from afterword.sessions.guard import Role, role_of_ours
from afterword.sessions.state import Session, Span
from afterword.transcripts import Turn, Usage, rows_since
from afterword.transcripts.codex import patched

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("read", "grep", "glob", "ast_grep"), "look"),
    **dict.fromkeys(("edit", "write", "ast_edit"), "edit"),
    "bash": "shell",
    "think": "entry",
}
_LINES = re.compile(r"(:(raw|L?\d[\dL,+-]*))+$")  # as in `app.py:10-40`


class OhMyPi(ExtensionHost):
    name = "oh-my-pi"
    asks_about_acts = True

    def tool(self, payload: Mapping[str, Any]) -> Tool:
        return _tool(dig(payload, "tool"), dig(payload, "arguments", kind=dict), bool(payload.get("ours")))

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event:
        event = super().parse(payload, environment)
        skill = re.fullmatch(r"skill://([\w-]+)(/SKILL\.md)?", dig(event.tool.arguments, "path"))
        if skill and skill[1] in SKILLS and event.kind == "after_tool":
            return event._replace(kind="command", name=skill[1])
        return event

    def turns(self, rows: Iterable[Row]) -> Iterator[Turn]:
        return _turns(rows)

    def usage(self, session: Session, span: Span) -> Usage:
        return _usage(rows_since(session, span), span.token)

    def continued_by_another(self, session: Session, span: Span) -> bool:
        """Only one extension's continuation is delivered, and ours can tell that it was not."""
        return bool(self.payload.get("displaced"))


def _tool(name: str, arguments: dict[str, Any], is_ours: bool) -> Tool:
    if is_ours:
        return Tool(role_of_ours(name, arguments), name, arguments)
    paths = [path for path in dig(arguments, "paths", kind=list) or [arguments.get("path")] if isinstance(path, str)]
    if name == "write" and paths and paths[0].startswith("xd://"):
        # A tool that is not always loaded is called this way. The host then reports the call itself too.
        return Tool("entry" if paths[0].startswith("xd://memory_") else "other", name, arguments)
    role = _ROLES.get(name, "other")
    paths = paths or patched(dig(arguments, "input"))
    files = tuple(_LINES.sub("", path) for path in paths if "://" not in path and (name == "read" or role == "edit"))
    return Tool(role, name, arguments, files, dig(arguments, "command"))


def _turns(rows: Iterable[Row]) -> Iterator[Turn]:
    """Yield what was said. Hidden messages, ours included, are rows of another type."""
    for row in rows:
        message = dig(row, "message", kind=dict) if row.get("type") == "message" else {}
        blocks = dig(message, "content", kind=list)
        text = dig(message, "content") or "\n".join(filter(None, (dig(block, "text") for block in blocks)))
        if text and message.get("role") == "assistant":
            yield Turn("assistant", text)
        elif text and message.get("role") == "user" and message.get("attribution") != "agent":
            yield Turn("user", text)


def _usage(rows: Iterable[Row], token: str) -> Usage:
    """Return the cost of the turn that the capture prompt with this span's token began."""
    counts, is_inside = [], False
    for row in rows:
        if row.get("customType") == "session-stop-continuation" or dig(row, "message", "role") == "user":
            is_inside = token in dig(row, "content")
        elif is_inside:
            counts.append(dig(row, "message", "usage", kind=dict))
    return Usage(tokens(counts, "input", "cacheWrite"), tokens(counts, "cacheRead"), tokens(counts, "output"))


HOST = OhMyPi()
