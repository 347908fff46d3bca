"""Our tools and commands by name, for hosts that have no command event and give our tools no namespace of their own."""

import re
from typing import Any

from afterword import rendering
from afterword.home import Home
from afterword.hooks.events import COMMANDS, SKILLS, Event, Tool
from afterword.sessions import prompts
from afterword.sessions.guard import TOOL_ROLES, role_of_ours

ANNOUNCEMENT = "The user typed "


def our_tool(name: str, arguments: dict[str, Any]) -> Tool | None:
    """A hook's `ask` reaches nobody in these hosts. A call that needs it is left to the server, which asks itself."""
    if name not in TOOL_ROLES:
        return None
    role = role_of_ours(name, arguments)
    return Tool("other" if role == "ours_asks" else role, name, arguments)


def prompt(event: Event, text: str, sigil: str) -> Event:
    """A command, if the text starts with one of our skills, or with `afterword:` and a command's name."""
    typed = prompts.as_typed(text)  # an editor may put its context first
    found = re.match(rf"\s*\[?{re.escape(sigil)}(afterword:)?([\w-]+)(?:\]\(.*?\))?(?:\s|$)", typed)
    if found and (found[2] in SKILLS or (found[1] and found[2] in COMMANDS)):
        name = SKILLS.get(found[2], found[2])
        return event._replace(kind="command", name=name, text=typed[found.end() :], typed=True)
    return event._replace(kind="prompt", text=text, typed=True)


def announced_in(text: str) -> str:
    """The command whose expansion this is, as it was typed."""
    found = re.search(rf"^{ANNOUNCEMENT}(/afterword:.*)", text, re.MULTILINE)
    return found[1] if found else ""


def spells(line: str, command: Event) -> bool:
    return line.split() == [f"/afterword:{command.name}", *command.text.split()]


def respell(text: str, sigil: str) -> str:
    """Our texts name commands as Claude Code does."""
    return re.sub(r"(?<![^\s`])/(?:afterword:|(?=save run\b))", f"{sigil}afterword:", text)


def offer(span: str) -> str:
    """The person sees this line. The capture prompt that it points to stays off the screen."""
    return rendering.render(Home(), "hosts/offer.md", span=span)


def quiet_capture(span: str) -> str:
    """The arguments with which the capture command gives an offered span's prompt."""
    return f"-q -s {span}"


def capturing() -> str:
    """What the person sees in place of a capture's prompt."""
    return rendering.render(Home(), "hosts/capturing.md")
