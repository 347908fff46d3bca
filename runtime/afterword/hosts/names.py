"""Our tools and commands by name, for hosts that have no command event and give our tools no namespace of their own."""

import re
from typing import Any, NamedTuple

from afterword import rendering
from afterword.home import Home
from afterword.hooks.events import COMMANDS, SKILLS, Event, Tool
from afterword.sessions import prompts
from afterword.sessions.guard import TOOL_ROLES, role_of_ours
from afterword.text import frontmatter

ANNOUNCEMENT = "The user typed "


def our_tool(name: str, arguments: dict[str, Any]) -> Tool | None:
    """Return the tool if it is ours. A hook's `ask` reaches nobody in these hosts, so the server does the asking."""
    if name not in TOOL_ROLES:
        return None
    role = role_of_ours(name, arguments)
    return Tool("other" if role == "ours_asks" else role, name, arguments)


def prompt(event: Event, text: str, sigil: str) -> Event:
    """Make the event a prompt, or a command if the text starts with one of our skills or `afterword:NAME`."""
    typed = prompts.as_typed(text)  # an editor may put its context first
    found = re.match(rf"\s*\[?{re.escape(sigil)}(afterword:)?([\w-]+)(?:\]\(.*?\))?(?:\s|$)", typed)
    if found and (found[2] in SKILLS or (found[1] and found[2] in COMMANDS)):
        name = SKILLS.get(found[2], found[2])
        return event._replace(kind="command", name=name, text=typed[found.end() :], typed=True)
    return event._replace(kind="prompt", text=text, typed=True)


def announced_in(text: str) -> str:
    """Return the command whose expansion this is, as it was typed."""
    found = re.search(rf"^{ANNOUNCEMENT}(/afterword:.*)", text, re.MULTILINE)
    return found[1] if found else ""


def spells(line: str, command: Event) -> bool:
    """Say whether a typed line is exactly this command."""
    return line.split() == [f"/afterword:{command.name}", *command.text.split()]


def respell(text: str, sigil: str) -> str:
    """Give the commands in a text the host's sigil. Our texts name them as Claude Code does."""
    return re.sub(r"(?<![^\s`])/(?:afterword:|(?=save run\b))", f"{sigil}afterword:", text)


def offer(span: str) -> str:
    """Return the line that asks for a capture. The person sees it, and not the prompt that it points to."""
    return rendering.render(Home(), "hosts/offer.md", span=span)


def quiet_capture(span: str) -> str:
    """Return the arguments with which the capture command gives an offered span's prompt."""
    return f"-q -s {span}"


def capturing() -> str:
    """Return what the person sees in place of a capture's prompt."""
    return rendering.render(Home(), "hosts/capturing.md")


class Command(NamedTuple):
    name: str
    spellings: list[str]  # what a person may type after the slash
    description: str
    body: str  # for the model, with `$ARGUMENTS` where the person's words go

    @property
    def announced(self) -> str:
        """Return the body, for a host whose hooks see only what a command expands to."""
        return f"{ANNOUNCEMENT}/afterword:{self.name} $ARGUMENTS\n\n{self.body}"


def commands() -> list[Command]:
    """Read the plugin's `commands/`, for a host that needs them in a form of its own."""
    found = []
    for file in sorted((rendering.PLUGIN_ROOT / "commands").glob("*.md")):
        header, body = frontmatter.split(file.read_text(encoding="utf-8"))
        about = frontmatter.fields(header or "")
        spellings = [f"afterword:{file.stem}"]
        if "name" in about:
            spellings.append(about["name"])
        found.append(Command(file.stem, spellings, about["description"], body.strip()))
    return found
