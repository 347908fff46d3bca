"""The plugin's `commands/`, for hosts that need them in a form of their own."""

from typing import NamedTuple

import yaml

from afterword.hosts import names
from afterword.rendering import PLUGIN_ROOT


class Command(NamedTuple):
    name: str
    spellings: list[str]  # what a person may type after the slash
    description: str
    body: str  # for the model, with `$ARGUMENTS` where the person's words go

    @property
    def announced(self) -> str:
        """The body, for a host whose hooks see only what a command expands to."""
        return f"{names.ANNOUNCEMENT}/afterword:{self.name} $ARGUMENTS\n\n{self.body}"


def commands() -> list[Command]:
    found = []
    for file in sorted((PLUGIN_ROOT / "commands").glob("*.md")):
        _, front, body = file.read_text(encoding="utf-8").split("---\n", 2)
        about = yaml.safe_load(front)
        spellings = [f"afterword:{file.stem}", *([about["name"]] if "name" in about else [])]
        found.append(Command(file.stem, spellings, about["description"], body.strip()))
    return found
