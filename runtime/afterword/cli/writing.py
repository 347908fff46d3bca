"""Commands that store and correct records."""

from typing import TYPE_CHECKING, Any, BinaryIO

import click

from afterword import limits
from afterword.cli import describing
from afterword.cli.completion import complete_id
from afterword.cli.frame import json_option, main, plain, print_json, say, with_memory
from afterword.facade import FACT_KINDS, REACHES, SHORT_ID

if TYPE_CHECKING:
    from afterword.memory import Memory


@main.command()
@click.argument("text")
@click.option("--key", help="A name for the value. A later fact with the same key replaces this one.")
@click.option(
    "--kind",
    type=click.Choice(FACT_KINDS, case_sensitive=False),
    help="Default: that of the fact that it replaces, else fact.",
)
@click.option("--file", "files", multiple=True, metavar="PATH", help="Code that the fact describes. Repeatable.")
@click.option("--valid-from", metavar="DATE", help="When it became true. Default: now.")
@click.option(
    "--reach",
    type=click.Choice(REACHES, case_sensitive=False),
    help="core: in every briefing. topic: when its subject comes up. once: with its error, file or a close prompt.",
)
@click.option("--why", help="The reason for it.")
@click.option(
    "--scope",
    type=click.Choice(["project", "user", "package", "branch"], case_sensitive=False),
    help="Where it holds. user: in every project. Default: project, or where the fact that it corrects does.",
)
@click.option("--supersedes", multiple=True, metavar="ID", help="A fact that this one replaces. Repeatable.")
@json_option
@with_memory
def remember(memory: "Memory", as_json: bool, **fact: Any) -> None:
    """Store a fact."""
    from afterword.facade import facts

    written = facts.remember(memory, **fact)
    record = written.record
    if as_json:
        print_json([record.to_dict()])
    else:
        did = "Remembered" if written.is_new else "Already had"
        click.echo(f"{did} {record.short_id}: {plain(record.text)}{describing.where(record)}")
        for old in written.replaced:
            click.echo(f"  which replaced {old.short_id}: {plain(old.text)}")
    say(written.remarks, err=as_json)
    if record.data.get("meant_for") and record.scope != "user":
        say([f"It is kept in this project until a person runs: afterword widen {record.short_id}"], err=as_json)
    if written.close and not as_json:
        click.echo("These still hold too. If one is now wrong: afterword forget ID")
        for other in written.close:
            click.echo(f"  {other.short_id}: {plain(other.text)}{describing.where(other)}")


@main.command()
@click.argument("id", shell_complete=complete_id)
@click.option("--text")
@click.option("--why", help="The reason for it. An empty value clears this field, or any below.")
@click.option("--key")
@click.option("--kind", type=click.Choice(FACT_KINDS, case_sensitive=False))
@click.option("--reach", type=click.Choice(REACHES, case_sensitive=False))
@click.option(
    "--file", "files", multiple=True, type=click.Path(), metavar="PATH", help="Repeatable. Replaces the list."
)
@click.option("--cue", "cues", multiple=True, metavar="WORDS", help="Words that should find it. Repeatable.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="A rule's files. Repeatable.")
@json_option
@with_memory
def edit(memory: "Memory", id: str, as_json: bool, **given: Any) -> None:
    """Correct a fact, a rule or a waiting skill. With no option, it opens in $EDITOR."""
    from afterword.cli import editor

    before = memory.get(id)
    edits = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
    edits = {name: value for name, value in edits.items() if value not in (None, [])}
    record = memory.edit(before.id, **edits) if edits else editor.edit(memory, before)
    if as_json:
        print_json([record.to_dict()])
    elif record == before:
        click.echo("Nothing was changed.")
    else:
        now = f", which is now {record.short_id}" if record.id != before.id else ""
        click.echo(f"Edited {before.short_id}{now}: {plain(record.text)}")
        click.echo(f"To take it back: afterword undo {record.changeset[:SHORT_ID]}")
    say(memory.notices, err=as_json)


@main.command()
@click.argument("id", shell_complete=complete_id)
@json_option
@with_memory
def widen(memory: "Memory", id: str, as_json: bool) -> None:
    """Share a fact with every project."""
    record = memory.widen(id)
    if as_json:
        print_json([record.to_dict()])
    else:
        click.echo(f"Every project now knows {record.short_id}: {plain(record.text)}")


@main.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@json_option
@with_memory
def save(memory: "Memory", file: BinaryIO, dry_run: bool, as_json: bool) -> None:
    """Apply a plan, from a JSON file or - for standard input.

    \b
    {"summary": "Moved the API.", "forward": ["Update the proxy"],
     "facts": [{"text": "The API listens on 4000.", "key": "api-port"}],
     "rules": [{"text": "Use pnpm, not npm."}]}
    """
    report = memory.save(limits.load_json(file.read(limits.PLAN_BYTES + 1), "The plan", limits.PLAN_BYTES), dry_run)
    if as_json:
        print_json(report.to_dict())
    else:
        click.echo(report.text)


@main.command()
@with_memory
def reindex(memory: "Memory") -> None:
    """Rebuild the keyword index, and embed every record."""
    from afterword.facade import indexes

    if lack := indexes.reindex(memory):
        click.echo(f"The keyword index is up to date, but search is by keywords only. {plain(lack)}")
    else:
        click.echo("The indexes are up to date.")
