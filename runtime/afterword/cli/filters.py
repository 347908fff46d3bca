"""The filters that `list` and `forget` share."""

import functools
from typing import Any

import click

from afterword import Hit
from afterword.api import Memory
from afterword.cli.frame import SCOPES, Command
from afterword.store.records import FACT_KINDS, REACHES, TYPES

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
    """Add the filters as options, and pass those that were given as `filters`."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        given = {name: options.pop(name) for name in _OPTIONS}
        if blank := [name for name, value in given.items() if isinstance(value, str) and not value.strip()]:
            raise click.UsageError(f"--{blank[0]} is empty.")
        command(*arguments, filters={name: value for name, value in given.items() if value}, **options)

    for option in reversed(_OPTIONS.values()):
        run = option(run)
    return run


def matching(memory: Memory, filters: dict[str, Any], limit: int | None, **more: Any) -> list[Hit]:
    """List the records that pass the filters, latest first. `--kind` takes kinds of fact and types of record alike."""
    options = filters | more
    if options.get("session") == "last":
        from afterword.browse import changesets  # `list` seldom needs it

        options["session"] = changesets.latest_session(memory.workspace)
    kinds = options.pop("kinds", ())
    fact_kinds = [kind for kind in kinds if kind in FACT_KINDS]
    types = [kind for kind in kinds if kind not in FACT_KINDS]
    found = []
    if fact_kinds or not types:
        found += memory.list_records(limit, kinds=fact_kinds, **options)
    if types:
        found += memory.list_records(limit, types=types, **options)
    return sorted(found, key=lambda hit: -hit.record.valid_from)[:limit]
