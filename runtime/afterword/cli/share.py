"""Sharing facts and rules with a team, as files in the repository."""

from typing import TYPE_CHECKING

import click

from afterword.cli.frame import json_option, main, plain, print_json, with_memory
from afterword.facade import SHORT_ID

if TYPE_CHECKING:
    from afterword.memory import Memory
    from afterword.sharing.following import Reading


@main.command()
@click.argument("ids", nargs=-1, metavar="[ID... | trust | untrust]")
@click.option("--to", metavar="FILE", help="Keep the approved rules in a marked block of this file, such as AGENTS.md.")
@click.option("--team", is_flag=True, help="Write no file, and let a team's channel carry these private ones.")
@json_option
@with_memory
def share(memory: "Memory", ids: tuple[str, ...], to: str | None, team: bool, as_json: bool) -> None:
    """Write facts and rules under .afterword/, or trust the files there.

    An ID may be a fact's key. With no arguments, it says whether the files are read, and which are broken.
    """
    word = ids[0].lower() if len(ids) == 1 else ""
    if to is not None and ids:
        raise click.UsageError("--to writes all the approved rules, and takes no ids.")
    if team and not ids:
        raise click.UsageError("--team needs the ids of the facts or rules.")
    if team:
        given = memory.share_with_team(*ids)
        if as_json:
            print_json([record.to_dict() for record in given])
        else:
            click.echo(f"The next sync sends {_count(len(given), 'record')} to this project's team, if it has one.")
    elif to is not None:
        block = memory.share_rules_to(to)
        if as_json:
            print_json(block.to_dict())
        elif block.rules or block.changed:
            done = "now has" if block.changed else "already has"
            click.echo(f"{plain(str(block.path))} {done} {_count(len(block.rules), 'approved rule')}.")
        else:
            click.echo("This project has no approved rules to share.")
        private = [rule.short_id for rule in memory.rules() if rule.scope == "project" and not rule.audience]
        if private and not as_json:
            click.echo(f"Private rules were left out. To add them, first: afterword share --team {' '.join(private)}")
    elif not ids or word in ("trust", "untrust"):
        reading = memory.trust_shared(word == "trust") if ids else memory.shared()
        if as_json:
            print_json(reading.to_dict())
        else:
            _describe(memory, reading)
    elif as_json:
        print_json([shared.to_dict() for shared in memory.share(*ids)])
    else:
        for shared in memory.share(*ids):
            click.echo(f"{'Wrote' if shared.changed else 'Already in'} {plain(str(shared.path))}")
        if not memory.shared().trusted:
            click.echo("To follow edits to these files, and read those of others: afterword share trust")


def _describe(memory: "Memory", reading: "Reading") -> None:
    files = f"{_count(reading.files, 'file')} in .afterword/"
    if reading.trusted:
        click.echo(f"{files}. This clone follows that folder. To stop: afterword share untrust")
    else:
        click.echo(f"{files}. This clone does not read that folder. To start: afterword share trust")
    for changeset in reversed(memory.log()):
        if changeset.id in reading.changesets:
            click.echo(
                f"{plain(changeset.text).capitalize()}. To take it back: afterword undo {changeset.id[:SHORT_ID]}"
            )
    if waiting := [rule for rule in memory.rules("pending") if rule.data.get("shared")]:
        click.echo(f"{_count(len(waiting), 'shared rule')} to review: afterword rules list")
    for path, cause in reading.problems.items():
        click.echo(f"{plain(path)} was not read: {plain(cause)}.", err=True)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
