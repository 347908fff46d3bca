"""Editing a record's fields in the person's own editor."""

import sys
from typing import TYPE_CHECKING

import click

from afterword import InvalidInput, Record
from afterword.cli.frame import plain

if TYPE_CHECKING:
    from afterword.memory import Memory


def edit(memory: "Memory", record: Record) -> Record:
    """The text stands below the other fields, so that it needs no quoting. A mistake reopens what was typed."""
    import yaml

    from afterword.facade import facts

    fields = facts.editable(record)
    text = fields.pop("text", None)
    page = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=100)
    page += "" if text is None else f"---\n{text}\n"
    while (typed := click.edit(page, extension=".yaml", require_save=False)) and typed.strip() and typed != page:
        try:
            return memory.edit(record.id, **_read(typed, has_text=text is not None))
        except InvalidInput as error:
            click.echo("\n".join(map(plain, str(error).splitlines())), err=True)
            if not sys.stdin.isatty() or not click.confirm("Edit it again?", default=True):
                raise click.ClickException(f"Nothing was changed. You wrote:\n{typed}") from None
            page = typed + "\n"
    return record


def _read(typed: str, *, has_text: bool) -> dict[str, object]:
    import yaml

    head, found, text = f"\n{typed}".partition("\n---\n") if has_text else (typed, "", "")
    if has_text and not found:
        raise InvalidInput("Keep the line with three hyphens. The text goes below it.")
    try:
        fields = yaml.load(head, yaml.BaseLoader) or {}  # every value stays text: `key: no` is no boolean
    except yaml.YAMLError as error:
        raise InvalidInput(f"The fields are not valid YAML. Quote a value that has a colon in it.\n{error}") from None
    if not isinstance(fields, dict) or "id" in fields:
        raise InvalidInput("Write each field as `name: value`.")
    return fields | ({"text": text.strip()} if has_text else {})
