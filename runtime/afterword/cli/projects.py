"""Commands that say which folders share a memory, and which facts a branch has to itself."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import click

from afterword import clock
from afterword.api import Memory
from afterword.cli.frame import Command, confirm, json_option, plain, print_json, print_table, with_memory
from afterword.cli.menu import main
from afterword.projects import commands
from afterword.projects.commands import Done
from afterword.store.projects import Project
from afterword.store.records import SHORT_ID
from afterword.sync import channels
from afterword.sync.audience import Audience
from afterword.workspace import Workspace

_FOLDER = click.Path(exists=True, file_okay=False)


@main.group(invoke_without_command=True)
@click.pass_context
def projects(context: click.Context) -> None:
    """List projects, or rearrange them. Name one by its name, its id or a folder."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@projects.command("list")
@click.option("--all", "even_if_empty", is_flag=True, help="Also those that hold nothing.")
@json_option
@with_memory
def list_(memory: Memory, even_if_empty: bool, as_json: bool) -> None:
    """List the projects that have memory. A star marks this one."""
    found = commands.listed(memory.workspace, even_if_empty=even_if_empty)
    if as_json:
        print_json([one.to_dict() for one in found])
        return
    rows = []
    for one in found:
        no_folder = f"(no folder, was {one.project.folder})" if one.project.folder else "(no folder)"
        folders = one.folders or [no_folder]
        written = clock.day(one.written_at) if one.written_at else ""
        name = f"* {one.project.name}" if one.is_here else one.project.name
        where = [*folders, *one.remotes, *(f"linked to {other}" for other in one.links)]
        rows.append((one.project.id[:SHORT_ID], name, one.facts, written, "\n".join(where)))
    print_table(("id", "name", "facts", "written", "where"), rows, "")


def _rearranging(command: Callable[..., Done]) -> Command:
    """Add the preview, the question on a terminal, and the line on how to undo it."""

    @click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
    @click.option("--yes", "-y", is_flag=True, help="Do not ask.")
    @json_option
    @with_memory
    @functools.wraps(command)
    def run(memory: Memory, dry_run: bool, yes: bool, as_json: bool, **arguments: Any) -> None:
        asks = not (yes or dry_run or as_json) and sys.stdin.isatty()
        done = command(memory.workspace, dry_run=dry_run or asks, **arguments)
        if as_json:
            print_json({"lines": done.lines, "changeset": done.changeset or None})
            return
        for line in done.lines:
            indent = "  " if line.startswith(" ") else ""
            click.echo(indent + plain(line))
        if asks:
            confirm("Go ahead?", yes)
            done = command(memory.workspace, dry_run=False, **arguments)
        undo = f"Done. To take it back: afterword undo {done.changeset[:SHORT_ID]}"
        click.echo(undo if done.changeset else "This was a preview, and nothing was changed.")

    return run


@projects.command()
@click.argument("source")
@click.argument("target", default=".")
@_rearranging
def merge(workspace: Workspace, source: str, target: str, dry_run: bool) -> Done:
    """Put one project's memory and folders into another, by default this one."""
    joining, staying = _find(workspace, source), _find(workspace, target)
    return commands.merge(workspace, joining, staying, teams=_teams(workspace), dry_run=dry_run)


@projects.command()
@click.argument("folder", required=False, type=_FOLDER)
@_rearranging
def split(workspace: Workspace, folder: str | None, dry_run: bool) -> Done:
    """Give a clone, by default this one, a project of its own, with what was learned in it."""
    return commands.split(workspace, folder or str(workspace.checkout.folder), teams=_teams(workspace), dry_run=dry_run)


@projects.command()
@click.argument("names", nargs=-1, required=True, metavar="[PROJECT] NAME")
@_rearranging
def rename(workspace: Workspace, names: tuple[str, ...], dry_run: bool) -> Done:
    """Change what a project is called, by default this one."""
    if len(names) > 2:
        raise click.UsageError("Give one name. Quote it if it has spaces.")
    project = names[0] if len(names) == 2 else "."
    return commands.rename(workspace, _find(workspace, project), names[-1], dry_run=dry_run)


@projects.command()
@click.argument("name", metavar="PROJECT")
@click.argument("folder", required=False, type=_FOLDER)
@_rearranging
def move(workspace: Workspace, name: str, folder: str | None, dry_run: bool) -> Done:
    """Have a folder, by default this one, use a project whose own folder has moved or gone."""
    return commands.move(workspace, _find(workspace, name), folder or str(workspace.checkout.folder), dry_run=dry_run)


@projects.command()
@click.argument("name", metavar="PROJECT")
@_rearranging
def forget(workspace: Workspace, name: str, dry_run: bool) -> Done:
    """Move all of a project's records to the archive."""
    return commands.forget(workspace, _find(workspace, name), dry_run=dry_run)


@projects.command()
@click.argument("name", metavar="PROJECT")
@click.option("--remove", is_flag=True, help="End the link.")
@_rearranging
def link(workspace: Workspace, name: str, remove: bool, dry_run: bool) -> Done:
    """Let this project read another's facts. `afterword projects` lists the links."""
    return commands.link(workspace, _find(workspace, name), is_linked=not remove, dry_run=dry_run)


def _teams(workspace: Workspace) -> dict[str, str]:
    """Return the name of each team channel, by the id of its project."""
    teams = [channel for channel in channels.every(workspace.home) if channel.is_team]
    return {Audience(workspace.db, channel).channel.project: channel.name for channel in teams}


def _find(workspace: Workspace, reference: str) -> Project:
    return commands.find(workspace, str(workspace.checkout.folder) if reference == "." else reference)


@main.command()
@click.argument("decision", type=click.Choice(["keep", "drop"], case_sensitive=False), required=False)
@click.argument("name", required=False)
@json_option
@with_memory
def branches(memory: Memory, decision: str | None, name: str | None, as_json: bool) -> None:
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
