"""Hermes, through the memory provider in `hooks/hermes/`. It cannot be given an extra turn, so nothing is offered."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from afterword import limits, rendering
from afterword.errors import InvalidInput, Refused
from afterword.home import Home
from afterword.hooks.events import Event, Tool
from afterword.hosts.bridged import BridgedHost, Message
from afterword.sessions.guard import Role
from afterword.sessions.transcripts import dig
from afterword.store import activity, sessions

if TYPE_CHECKING:
    from afterword.server.toolbox import Toolbox

_ROLES: dict[str, Role] = {
    "read_file": "look",
    "search_files": "look",
    "write_file": "edit",
    "patch": "edit",
    "terminal": "shell",
}
_EPISODE_CHARACTERS = limits.TEXT_BYTES // 8


class Hermes(BridgedHost):
    name = "hermes"

    def describe(self, home: Home) -> Message:
        return {"guidance": rendering.render(home, "hosts/hermes.md")}

    def exchange(self, toolbox: "Toolbox", payload: Message) -> Message:
        if payload.get("read_only"):
            return _look(toolbox, payload)
        if payload["event"] == "turn":
            return self._sync(toolbox, payload)
        return super().exchange(toolbox, payload)

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event:
        name, path = dig(payload, "tool"), dig(payload, "path")
        files = (path,) if path and name in ("read_file", "write_file", "patch") else ()
        tool = Tool(_ROLES.get(name, "other"), name, {}, files, dig(payload, "command"))
        return super().parse(payload, environment)._replace(tool=tool)

    def _sync(self, toolbox: "Toolbox", turn: Message) -> Message:
        """Hermes tells of a turn's tool calls only when it is over, so what they recall comes with the next prompt."""
        from afterword.memory import Memory

        where = {"session": turn["session"], "folder": turn["folder"]}
        events = [{"event": "prompt", "text": turn["asked"]}] * (not turn["heard"])
        workspace = toolbox.workspace(turn["session"], turn["folder"])
        session = sessions.get(workspace.db, turn["session"])
        # A save that went through has covered the calls before it.
        saves = [place for place, call in enumerate(turn["calls"], 1) if call["tool"] == "memory_save"]
        saved = saves[-1] if saves and session and session.saved_upto >= session.activity else 0
        events += [{"event": "after_tool", **call} for call in turn["calls"][saved:]]
        recalled = [self.respond(toolbox.home, where | event).get("context") for event in events]

        if (session := sessions.get(workspace.db, turn["session"])) and not session.is_paused:
            activity.note(workspace.db, session, "answer", turn["answered"])
        for author, text in (("user", turn["asked"]), ("assistant", turn["answered"])):
            with suppress(InvalidInput, Refused):  # it was all private, or the session is paused
                Memory(workspace).record(_excerpt(text), turn["session"], author)
        return {"context": "\n\n".join(filter(None, recalled))}


def _excerpt(text: str) -> str:
    """The cut follows the redaction, so that it cannot split a secret."""
    from afterword.text.redaction import redact

    return redact(text[: limits.TEXT_BYTES])[:_EPISODE_CHARACTERS]


def _look(toolbox: "Toolbox", payload: Message) -> Message:
    """A cron job or a subagent reads memory, and leaves no session behind."""
    from afterword.memory import Memory

    memory = Memory(toolbox.workspace(folder=payload["folder"]))
    if payload["event"] == "start":
        return {"briefing": memory.briefing()}
    if payload["event"] == "prompt" and memory.workspace.settings.recall.on_prompt:
        hits = memory.relevant(payload["text"])
        return {"context": rendering.render(toolbox.home, "recalled.md", hits=hits, rules=())}
    return {}


HOST = Hermes()
