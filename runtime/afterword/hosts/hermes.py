"""Hermes, through the memory provider and the plugin in `hooks/hermes/`."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from afterword import limits, rendering
from afterword.errors import InvalidInput, Refused
from afterword.home import Home
from afterword.hooks.events import Answer, Event, Tool
from afterword.hosts import names
from afterword.hosts.bridged import BridgedHost, Message
from afterword.limits import dig
from afterword.sessions.guard import Role
from afterword.sessions.state import Session, Span
from afterword.text.redaction import redact
from afterword.transcripts import Usage, total
from afterword.transcripts.codex import patched

if TYPE_CHECKING:
    from afterword.server.toolbox import Toolbox

_ROLES: dict[str, Role] = {
    "read_file": "look",
    "search_files": "look",
    "skill_view": "look",
    "skills_list": "look",
    "tool_search": "entry",
    "tool_describe": "entry",
    "write_file": "edit",
    "patch": "edit",
    "terminal": "shell",
}
_COMMAND = re.compile(r"\s*\$afterword:([a-z]+)(?:\s+|$)(.*)", re.DOTALL)
_WITH_A_MODEL = ("capture", "save", "preview", "setup", "recall", "forget")
_USAGE = {"cache_read_tokens": "cache_read_input_tokens", "cache_write_tokens": "cache_creation_input_tokens"}
_EPISODE_CHARACTERS = limits.TEXT_BYTES // 8
# Where a message is a person's. Elsewhere, as in cron or a webhook, it may be a program's.
_WITH_PEOPLE = ("tui", "telegram", "discord", "slack", "whatsapp", "signal", "matrix", "mattermost")


class Hermes(BridgedHost):
    name = "hermes"

    def describe(self, home: Home) -> Message:
        return {"guidance": rendering.render(home, "hosts/hermes.md")}

    def exchange(self, toolbox: "Toolbox", payload: Message) -> Message:
        if payload.get("read_only") and payload["event"] != "before_tool":
            return _look(toolbox, payload)
        home = toolbox.home
        match payload["event"]:
            case "turn":
                return self._sync(toolbox, payload)
            case "command" if payload["name"] in _WITH_A_MODEL:  # the plugin then sends it as a prompt
                return {}
            case "command":
                answer = self._command(home, payload, payload["name"], payload["text"])
            case "prompt" if command := _command_in(payload["text"]):
                # A message may be anyone's on a gateway, or an agent's in `hermes chat -q`, so it decides nothing.
                may_decide = command[0] == "resume" and payload.get("platform") in _WITH_PEOPLE
                answer = self._command(home, payload | {"headless": not may_decide}, *command)
                if "reply" in answer:  # Hermes calls the model all the same
                    answer["context"] = rendering.render(home, "hosts/hermes-answered.md")
            case _:
                return super().exchange(toolbox, payload)
        return self.completed(home, payload, answer)

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event:
        name, arguments = dig(payload, "tool"), dig(payload, "arguments", kind=dict)
        named = [dig(arguments, "path"), *patched(dig(arguments, "patch"))]
        files = tuple(filter(None, named)) if name in ("read_file", "write_file", "patch") else ()
        theirs = Tool(_ROLES.get(name, "other"), name, arguments, files, dig(arguments, "command"))
        event = super().parse(payload, environment)
        return event._replace(
            tool=names.our_tool(name, {}) or theirs,
            subagent=dig(payload, "subagent"),
            headless=bool(payload.get("headless") or payload.get("read_only")),
            automatic=bool(payload.get("automatic")),
            has_tools=not payload.get("lacks_tools"),
            continued=bool(payload.get("continued")),
            planning=bool(payload.get("final")),  # as in a plan mode, the turn cannot be given a capture
        )

    def render(self, payload: Mapping[str, Any], answer: Answer) -> Message:
        """Render an answer with our commands spelled in full, since a bare `/save` is Hermes's own."""
        is_command = payload["event"] == "command"
        context = names.respell(answer.context, "/") if is_command else answer.context
        return super().render(payload, answer._replace(context=context))

    def usage(self, session: Session, span: Span) -> Usage:
        if not (counted := dig(self.payload, "usage", kind=dict)):  # the capture was in an earlier Hermes process
            return Usage(span.input_tokens, span.cached_tokens, span.output_tokens)
        return total([{_USAGE.get(name, name): count for name, count in counted.items()}])

    def continued_by_another(self, session: Session, span: Span) -> bool:
        """Only one plugin's continuation is delivered, and ours can tell that it was not."""
        return bool(self.payload.get("displaced"))

    def _command(self, home: Home, payload: Message, name: str, words: str) -> Message:
        """Return a reply for the person, or else the context for the model."""
        answer = self.respond(home, payload | {"event": "command", "name": name, "text": words})
        if "reply" in answer:
            return answer
        body = _bodies()[name].replace("$ARGUMENTS", words)
        return answer | {"context": f"{answer.get('context', '')}\n\n{body}".strip()}

    def _sync(self, toolbox: "Toolbox", turn: Message) -> Message:
        """Record a finished turn, and answer its prompt if the plugin's hook did not hear that."""
        from afterword.api import Memory  # any host's hook may load this adapter, to trace a session

        if _command_in(turn["asked"]):  # its answer may quote a rule that nobody has approved
            return {}
        where = {name: turn.get(name) for name in ("session", "folder", "automatic")}
        missed = {} if turn["heard"] else self.respond(toolbox.home, where | {"event": "prompt", "text": turn["asked"]})
        self.respond(toolbox.home, where | {"event": "reply", "text": turn["answered"]})
        for author, text in (("user", turn["asked"]), ("assistant", turn["answered"])):
            with suppress(InvalidInput, Refused):  # it was all private, or memory is paused or off
                memory = Memory(toolbox.workspace(turn["session"], turn["folder"]))
                memory.record(_excerpt(text), turn["session"], author)
        return missed


def _command_in(prompt: str) -> tuple[str, str] | None:
    """Return the name and arguments of the command that a prompt spells, if it does."""
    found = _COMMAND.match(prompt)
    return (found[1], found[2]) if found and found[1] in _bodies() else None


def _bodies() -> dict[str, str]:
    return {command.name: command.body for command in names.commands()}


def _excerpt(text: str) -> str:
    """Redact a text and then shorten it, so that the cut cannot split a secret."""
    return redact(text[: limits.TEXT_BYTES])[:_EPISODE_CHARACTERS]


def _look(toolbox: "Toolbox", payload: Message) -> Message:
    """Answer a cron job or a subagent, which reads memory and leaves no session behind."""
    from afterword.api import Memory

    try:
        memory = Memory(toolbox.workspace(folder=payload["folder"]))
    except Refused:  # memory is off there
        return {}
    if payload["event"] == "start":
        return {"briefing": memory.briefing()}
    if payload["event"] == "prompt" and memory.workspace.settings.recall.on_prompt:
        hits = memory.relevant(payload["text"])
        return {"context": rendering.recalled(hits)}
    return {}


HOST = Hermes()
