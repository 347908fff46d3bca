"""Correcting a record in the person's own editor."""

import sys

import click
import yaml

from afterword import InvalidInput, Record
from afterword.api import Memory
from afterword.cli.frame import say
from afterword.errors import require
from afterword.results import WrittenRecord
from afterword.sessions import consent
from afterword.write import revision

_DIVIDER = "\n---\n"  # the text stands below the other fields, so that it needs no quoting


def edit_fields(memory: Memory, record: Record) -> WrittenRecord:
    """Open a record's fields in $EDITOR, and store what comes back. A mistake reopens what was typed."""
    if not (sys.stdin.isatty() and sys.stdout.isatty()) or consent.in_agent_shell():
        raise InvalidInput("An editor needs a terminal. Give the change as an option, such as --text.")
    fields = revision.editable_fields(record)
    revision.require_editable(memory.workspace, record)
    text = fields.pop("text", None)
    page = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=100)
    if text is not None:
        page += f"---\n{text}\n"
    while True:
        typed = click.edit(page, extension=".yaml", require_save=False) or ""
        if not typed.strip() or typed == page:
            return WrittenRecord(*record)
        try:
            return memory.edit(record.id, **_read_page(typed, has_text=text is not None))
        except InvalidInput as error:
            say(str(error).splitlines(), err=True)
            if not click.confirm("Edit it again?", default=True):
                raise click.ClickException(f"Nothing was changed. You wrote:\n{typed}") from None
            page = typed + "\n"


def _read_page(typed: str, *, has_text: bool) -> dict[str, object]:
    head, divider, text = f"\n{typed}".partition(_DIVIDER) if has_text else (typed, "", "")
    require(divider or not has_text, "Keep the line with three hyphens. The text goes below it.")
    try:
        fields = yaml.load(head, yaml.BaseLoader) or {}  # every value stays text: `key: no` is no boolean
    except yaml.YAMLError as error:
        raise InvalidInput(f"The fields are not valid YAML. Quote a value that has a colon in it.\n{error}") from None
    require(isinstance(fields, dict) and "id" not in fields, "Write each field as `name: value`.")
    return {**fields, "text": text.strip()} if has_text else dict(fields)
