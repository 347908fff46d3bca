"""The options that choose records by their properties. `list` and `forget` share them."""

import functools
from typing import TYPE_CHECKING, Any

import click

from afterword import Hit
from afterword.cli.frame import Command
from afterword.facade import FACT_KINDS, REACHES, TYPES

if TYPE_CHECKING:
    from afterword.memory import Memory

SCOPES = click.Choice(["project", "user"], case_sensitive=False)
_KINDS = click.Choice([*FACT_KINDS, *TYPES[1:]], case_sensitive=False)
_OPTIONS = {
    "kinds": click.option(
        "--kind", "kinds", multiple=True, type=_KINDS, help="Repeatable. Default: every kind of fact."
    ),
    "reach": click.option("--reach", type=click.Choice(REACHES, case_sensitive=False)),
    "branch": click.option("--branch", metavar="NAME", help="Only what was learned on this branch."),
    "file": click.option("--file", metavar="PATH", type=click.Path(), help="Only what is about this file or folder."),
    "since": click.option("--since", metavar="DATE", help="Only what became true on or after this date."),
    "until": click.option("--until", metavar="DATE", help="Only what became true on or before this date."),
    "session": click.option("--session", metavar="ID", help="Only what this session wrote. `last` is the latest."),
    "stale": click.option("--stale", is_flag=True, help="Only facts whose code has changed."),
    "scope": click.option("--scope", type=SCOPES),
}


def with_filters(command: Command) -> Command:
    """Passes those that were given as `filters`."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        given = {name: options.pop(name) for name in _OPTIONS}
        if blank := [name for name, value in given.items() if isinstance(value, str) and not value.strip()]:
            raise click.UsageError(f"--{blank[0]} is empty.")
        command(*arguments, filters={name: value for name, value in given.items() if value}, **options)

    return functools.reduce(lambda command, option: option(command), reversed(_OPTIONS.values()), run)


def matching(memory: "Memory", filters: dict[str, Any], limit: int | None, **more: Any) -> list[Hit]:
    from afterword.facade import changes

    filters, kinds = dict(filters), filters.get("kinds", ())
    if filters.get("session") == "last":
        filters["session"] = changes.latest_session(memory.workspace)
    types, filters["kinds"] = (
        [one for one in kinds if one not in FACT_KINDS],
        [one for one in kinds if one in FACT_KINDS],
    )
    found = memory.list_records(limit, **filters, **more) if filters["kinds"] or not types else []
    filters |= {"kinds": (), "types": types}
    found += memory.list_records(limit, **filters, **more) if types else []
    return sorted(found, key=lambda hit: -hit.record.valid_from)[:limit]
