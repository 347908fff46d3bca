"""The facts that branches have to themselves."""

from typing import TYPE_CHECKING

import click

from afterword.cli.frame import json_option, main, plain, print_json, with_memory
from afterword.facade import SHORT_ID

if TYPE_CHECKING:
    from afterword.memory import Memory


@main.command()
@click.argument("decision", type=click.Choice(["keep", "drop"], case_sensitive=False), required=False)
@click.argument("name", required=False)
@json_option
@with_memory
def branches(memory: "Memory", decision: str | None, name: str | None, as_json: bool) -> None:
    """List each branch's own facts, or keep or drop them."""
    found = memory.branches()
    if decision:
        if not name:
            raise click.UsageError(f"Name the branch: afterword branches {decision} NAME")
        done = memory.keep_branch(name) if decision == "keep" else memory.drop_branch(name)
        if as_json:
            print_json([done.to_dict()])
        else:
            click.echo(f"{plain(done.text)}. To take it back: afterword undo {done.id[:SHORT_ID]}")
    elif as_json:
        print_json([branch.to_dict() for branch in found])
    else:
        for branch in found:
            click.echo(f"{plain(branch.name)} ({branch.status})")
            for sign, facts in (("+", branch.facts), ("-", branch.hidden)):
                for fact in facts:
                    click.echo(f"  {sign} {fact.short_id}  {plain(fact.text)}")
        if any(branch.status == "set aside" for branch in found):
            click.echo("A deleted branch's facts are set aside when no merge of it can be found.")
            click.echo("If it was merged: afterword branches keep NAME. If not: afterword branches drop NAME")
        elif not found:
            click.echo("No branch has facts of its own.")
