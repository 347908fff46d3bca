"""Our tools and commands by name, for hosts that have no command event and give our tools no namespace of their own."""

import re
from typing import Any

from afterword import rendering
from afterword.home import Home
from afterword.hosts.events import Event, Tool
from afterword.sessions.guard import role_of_ours

# The catalog would cost a hook its YAML parser.
_TOOLS = re.compile(r"memory_(save|search|remember|recall|list|forget|[sg]et_state|record_event|review|configure)")
_SKILLS = {"save-session": "save", "preview-save": "preview", "capture-work": "capture"}
_COMMANDS = ("save", "preview", "capture", "setup", "pause", "last", "rules")


def our_tool(name: str, arguments: dict[str, Any]) -> Tool | None:
    """A hook's `ask` reaches nobody in these hosts. A call that needs it is left to the server, which asks itself."""
    if not _TOOLS.fullmatch(name):
        return None
    role = role_of_ours(name, arguments)
    return Tool("other" if role == "ours_asks" else role, name, arguments)


def prompt(event: Event, text: str, sigil: str) -> Event:
    """A command, if the text starts with one of our skills, or with `afterword:` and a command's name."""
    found = re.match(rf"\s*\[?{re.escape(sigil)}(afterword:)?([\w-]+)(?:\]\(.*?\))?(?:\s|$)", text)
    if found and (found[2] in _SKILLS or (found[1] and found[2] in _COMMANDS)):
        name = _SKILLS.get(found[2], found[2])
        return event._replace(kind="command", name=name, text=text[found.end() :], typed=True)
    return event._replace(kind="prompt", text=text, typed=True)


def respell(text: str, sigil: str) -> str:
    """Our texts name commands as Claude Code does."""
    return re.sub(r"(?<![^\s`])/(?:afterword:|(?=save run\b))", f"{sigil}afterword:", text)


def offer(span: str) -> str:
    """The person sees this line. The brief that it points to stays off the screen."""
    return rendering.render(Home(), "hosts/offer.md", span=span)
