"""The command that archives records, or erases them for good."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from afterword import Hit
from afterword.cli import describing
from afterword.cli.completion import complete_id
from afterword.cli.filters import matching, with_filters
from afterword.cli.frame import confirm, json_option, main, print_json, say, with_memory
from afterword.facade import SHORT_ID
from afterword.sessions.consent import screened

if TYPE_CHECKING:
    from afterword.facade.purges import Erased
    from afterword.memory import Memory


@main.command()
@click.argument("ids", nargs=-1, metavar="[ID|KEY]...", shell_complete=complete_id)
@with_filters
@click.option("--reason", help="Kept with it in the archive.")
@click.option("--purge", is_flag=True, help="Erase it, its versions and its quoted words. This cannot be undone.")
@click.option("--one-version", is_flag=True, help="With --purge: leave its other versions.")
@click.option("--words", metavar="TEXT", help="With --purge: erase just these words, wherever they stand.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
@with_memory
def forget(
    memory: "Memory",
    ids: tuple[str, ...],
    filters: dict[str, Any],
    reason: str | None,
    purge: bool,
    one_version: bool,
    words: str | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Move records to the archive, by id or by the filters of `list`."""
    if sum(map(bool, (ids, filters, words))) != 1:
        raise click.UsageError("Give either ids, or filters such as --session last, or --purge --words TEXT.")
    if (words or one_version) and not purge:
        raise click.UsageError("--words and --one-version go with --purge.")
    hits = matching(memory, filters, None) if filters else []
    if filters and not hits:
        if as_json:
            print_json([])
        else:
            click.echo("Nothing matches.")
        return
    ids = ids or tuple(hit.id for hit in hits)
    if purge:

        def erase(dry_run: bool) -> "Erased":
            if words:
                return memory.purge_words(words, dry_run=dry_run)
            return memory.purge(*ids, one_version=one_version, dry_run=dry_run)

        # A script that names what it means has always gone ahead without a question.
        asks = not yes and (bool(filters) or (sys.stdin.isatty() and not as_json))
        run_purge(memory, erase, asks=asks, dry_run=dry_run, as_json=as_json)
        return
    if dry_run or (filters and not yes):
        hits = hits or [Hit(screened(memory.get(id)), 0.0, {}) for id in ids]
        if as_json and dry_run:
            print_json([hit.to_dict() for hit in hits])
        else:
            describing.print_hits(hits, "")
        if dry_run:
            return
        confirm(f"\nForget {'these ' + str(len(hits)) if hits[1:] else 'it'}?", yes)
    _archive(memory, ids, reason, as_json)


def run_purge(
    memory: "Memory", erase: Callable[[bool], "Erased"], *, asks: bool, dry_run: bool = False, as_json: bool = False
) -> None:
    """`erase` takes whether this is a dry run."""
    from afterword.facade import purges

    def show(erased: "Erased", preview: bool) -> None:
        if as_json:
            print_json(purges.to_dict(erased))
        else:
            click.echo(purges.told(memory, erased, preview=preview))

    if asks or dry_run:
        show(planned := erase(True), preview=True)
        if dry_run or purges.is_empty(planned):
            return
        confirm("\nErase for good?", yes=False)
    show(erase(False), preview=False)


def _archive(memory: "Memory", ids: Sequence[str], reason: str | None, as_json: bool) -> None:
    were_gone = {record.id for record in map(memory.get, ids) if record.status in ("archived", "rejected")}
    found = [screened(record) for record in memory.forget_all(ids, reason)]
    if as_json:
        print_json([record.to_dict() for record in found])
    elif found[10:]:
        click.echo(f"Archived {len(found) - len(were_gone)} records.")
    else:
        say(f"{'Already archived' if one.id in were_gone else 'Archived'} {one.short_id}: {one.text}" for one in found)
    say(memory.notices, err=as_json)
    if not as_json and (changeset := next((one.changeset for one in found if one.id not in were_gone), None)):
        click.echo(f"To bring {'them' if found[1:] else 'it'} back: afterword undo {changeset[:SHORT_ID]}")
