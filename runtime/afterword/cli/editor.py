"""Correcting a record in the person's own editor."""

import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import click

from afterword import InvalidInput, Record
from afterword.cli.frame import say
from afterword.sessions import consent
from afterword.text import encoding

if TYPE_CHECKING:
    from afterword.api import Memory
    from afterword.results import WrittenRecord

_SCRIPT_SECONDS = 5
_DIVIDER = "\n---\n"  # the text stands below the other fields, so that it needs no quoting


def edit_fields(memory: "Memory", record: Record) -> "WrittenRecord":
    """Open a record's fields in $EDITOR, and store what comes back. A mistake reopens what was typed."""
    import yaml

    from afterword.results import WrittenRecord
    from afterword.write import by_hand

    fields = by_hand.editable_fields(record)
    text = fields.pop("text", None)
    page = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=100)
    if text is not None:
        page += f"---\n{text}\n"
    while True:
        typed = _edited(page)
        if not typed.strip() or typed == page:
            return WrittenRecord(*record)
        try:
            return memory.edit(record.id, **_read_page(typed, has_text=text is not None))
        except InvalidInput as error:
            say(str(error).splitlines(), err=True)
            if not sys.stdin.isatty() or not click.confirm("Edit it again?", default=True):
                raise click.ClickException(f"Nothing was changed. You wrote:\n{typed}") from None
            page = typed + "\n"


def _edited(page: str) -> str:
    """Return a page as the editor left it. With no terminal nobody can type, so only a script is waited for."""
    if sys.stdin.isatty() and not consent.in_agent_shell():
        return click.edit(page, extension=".yaml", require_save=False) or ""
    script = os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if script and not consent.in_agent_shell():
        with TemporaryDirectory() as folder, suppress(OSError, ValueError, subprocess.SubprocessError):
            file = Path(folder, "record.yaml")
            file.write_text(page, encoding="utf-8")
            command = [*shlex.split(script), str(file)]
            subprocess.run(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, timeout=_SCRIPT_SECONDS, check=True)
            return encoding.read_text(file)
    raise InvalidInput("An editor needs a terminal. Give the change as an option, such as --text.")


def _read_page(typed: str, *, has_text: bool) -> dict[str, object]:
    if not has_text:
        return _read_fields(typed)
    head, divider, text = f"\n{typed}".partition(_DIVIDER)
    if not divider:
        raise InvalidInput("Keep the line with three hyphens. The text goes below it.")
    return _read_fields(head) | {"text": text.strip()}


def _read_fields(head: str) -> dict[str, object]:
    import yaml

    try:
        fields = yaml.load(head, yaml.BaseLoader) or {}  # every value stays text: `key: no` is no boolean
    except yaml.YAMLError as error:
        raise InvalidInput(f"The fields are not valid YAML. Quote a value that has a colon in it.\n{error}") from None
    if not isinstance(fields, dict) or "id" in fields:
        raise InvalidInput("Write each field as `name: value`.")
    return fields
