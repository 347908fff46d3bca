"""OpenCode, through the plugin in `hooks/opencode/`."""

from collections.abc import Mapping
from typing import Any

from afterword.hooks.events import SKILLS, Answer, Event, Tool
from afterword.hosts import names
from afterword.hosts.bridged import ExtensionHost
from afterword.limits import dig
from afterword.sessions import activity, state
from afterword.sessions.guard import Role
from afterword.sessions.state import Session, Span
from afterword.store.database import Database
from afterword.transcripts import Usage
from afterword.transcripts.codex import patched

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("read", "grep", "glob", "list", "lsp"), "look"),
    **dict.fromkeys(("edit", "write", "apply_patch"), "edit"),
    "bash": "shell",
}


class OpenCode(ExtensionHost):
    name = "opencode"

    def tool(self, payload: Mapping[str, Any]) -> Tool:
        # OpenCode's permissions allow whatever they do not name, so its `ask` is no proof that anyone was asked.
        name, arguments = dig(payload, "tool"), dig(payload, "arguments", kind=dict)
        if ours := names.our_tool(name, arguments):
            return ours
        if name == "skill" and dig(arguments, "name") in SKILLS:
            return Tool("entry", name, arguments)
        files = filter(None, [dig(arguments, "filePath"), *patched(dig(arguments, "patchText"))])
        return Tool(_ROLES.get(name, "other"), name, arguments, tuple(files), dig(arguments, "command"))

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event:
        event = super().parse(payload, environment)
        if event.kind == "after_tool" and event.tool.role == "entry":
            return event._replace(kind="command", name=event.tool.arguments["name"])
        return event

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        if event.kind == "stop" and not event.continued:
            session = state.get(db, event.session)
            if session and not session.is_paused:  # OpenCode has no transcript file for a trace to read this from
                activity.note(db, session, "answer", event.text)
        return super().handle(db, event, environment)

    def usage(self, session: Session, span: Span) -> Usage:
        """Return the plugin's count of its latest capture turn."""
        return Usage(*(dig(self.payload, "usage", name, kind=int) for name in Usage._fields))


HOST = OpenCode()
