"""Commands that run the sleep cycle, and that back the store up and restore it."""

import signal
import threading
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import click

from afterword import backup as backing_up
from afterword import clock
from afterword.api import Memory
from afterword.browse.wording import counted
from afterword.cli.frame import json_option, plain, print_json, print_table, with_folder, with_memory
from afterword.cli.menu import main
from afterword.home import Home
from afterword.privacy.backups import listed
from afterword.sessions import consent
from afterword.sleep import cycle, queries, scheduler
from afterword.sleep.cycle import Pass
from afterword.sleep.steps import Step
from afterword.store import projects, records
from afterword.store.database import Database
from afterword.store.records import SHORT_ID
from afterword.workspace import Workspace

_SECONDS = click.FloatRange(0, 10**9, min_open=True)
_SHOWN_OF_EACH = 10


@main.command()
@click.option("--dry-run", is_flag=True, help="Say what distillation would do, and write nothing.")
@json_option
@with_memory
def sleep(memory: Memory, dry_run: bool, as_json: bool) -> None:
    """Run a pass of the sleep cycle now: upkeep, and distillation if you have turned it on."""
    done = memory.sleep(dry_run)
    if consent.in_agent_shell():
        done.steps = [_screened(step) for step in done.steps]
    if as_json:
        print_json(done.to_dict())
    else:
        _print_steps(memory, done)
        click.echo("This was a dry run. Nothing was written." if dry_run else _summary(done))
    if done.problems:
        raise click.ClickException("\n".join(done.problems))


@main.command()
@click.option("--consolidate-idle", "idle", type=_SECONDS, metavar="SECONDS", help="A pass runs after this long idle.")
@click.option("--consolidate-every", "every", type=_SECONDS, metavar="SECONDS", help="And at least this often.")
@click.option("--all", "all_projects", is_flag=True, help="Every project in the store, not only this one.")
@click.option("--no-consolidate", is_flag=True, help="Upkeep only: never distill.")
@click.option("--once", is_flag=True, help="Do the upkeep once, and exit.")
@with_folder
def engine(
    folder: str, idle: float | None, every: float | None, all_projects: bool, no_consolidate: bool, once: bool
) -> None:
    """Run the sleep cycle until interrupted. The MCP server runs the same cycle, so this is optional."""

    def workspaces(db: Database) -> list[Workspace]:
        return scheduler.of_every_project(db) if all_projects else scheduler.of_folders(db, [folder])

    # Opening a new project registers it.
    with closing(Database(Home()) if all_projects else Workspace.open(folder, Home()).db) as db:
        went_well = True
        for workspace in workspaces(db):
            _ = workspace.settings  # a bad one stops us here, where the running cycle would only report it
            if once:
                done = cycle.run(workspace, distill=False)
                _print_pass(workspace, done)
                went_well = went_well and not done.problems
    if once:
        raise SystemExit(0 if went_well else 1)
    click.echo("The sleep cycle is running. Press Ctrl-C to stop it.", err=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        scheduler.Scheduler(
            Home(),
            workspaces,
            idle=idle,
            every=every,
            distill=not no_consolidate,
            on_pass=_print_pass,
            on_problem=lambda line: click.echo(line, err=True),
        ).run(threading.Event())


def _print_pass(workspace: Workspace, done: Pass) -> None:
    name = projects.get(workspace.db, workspace.project).name
    click.echo(f"{clock.minute(clock.now())} {plain(name)}: {_summary(done)}")
    for problem in done.problems:
        click.echo(problem, err=True)


def _screened(step: Step) -> Step:
    return step._replace(text="(shown only to a person)") if step.action == "propose" else step


def _print_steps(memory: Memory, done: Pass) -> None:
    seen: Counter[str] = Counter()
    rows: list[tuple[str, str, str]] = []
    for step in done.steps:
        seen[step.action] += 1
        if seen[step.action] <= _SHOWN_OF_EACH:
            rows.append((step.action, step.id[:SHORT_ID], _describe(step)))
    more = {action: count - _SHOWN_OF_EACH for action, count in seen.items() if count > _SHOWN_OF_EACH}
    rows += [(action, "", f"and {count:,} more (--json lists all)") for action, count in more.items()]
    print_table(("step", "id", "text"), rows, "" if rows else _why_nothing(memory))


def _describe(step: Step) -> str:
    if step.action == "merge":
        return "\n".join([plain(step.text), *(f"takes in {r.short_id}: {plain(r.text)}" for r in step.sources[1:])])
    return plain(step.text.split("\n")[0].removesuffix(":"))


def _why_nothing(memory: Memory) -> str:
    db, project, settings = memory.workspace.db, memory.workspace.project, memory.workspace.settings.sleep
    if not settings.distill:
        return "Distillation is off. The setting sleep.distill turns it on."
    return (
        f"Nothing to distill. Warm facts: {records.count(db, project, 'fact'):,}, "
        f"of a budget of {settings.warm_budget:,}. "
        f"Journal entries: {queries.undigested(db, project):,}, of {settings.journal_budget:,}."
    )


def _summary(done: Pass) -> str:
    parts = ["Upkeep had problems." if done.problems else "Upkeep is done."]
    if done.pruned:
        parts.append(f"Old activity records pruned: {done.pruned:,}.")
    if done.backup:
        parts.append(f"Backed up as {done.backup.name}.")
    if done.changeset:
        steps = counted(len(done.steps), "step")
        parts.append(f"Distilled in {steps}. To take that back: afterword undo {done.changeset[:SHORT_ID]}")
    return " ".join(parts)


@main.command()
@click.option("--list", "only_list", is_flag=True, help="List the backups, and make none.")
@json_option
def backup(only_list: bool, as_json: bool) -> None:
    """Copy the store, with every project in it. The oldest copies are rotated away."""
    files = listed(Home()) if only_list else [backing_up.make(Home())]
    if as_json:
        print_json([{"path": str(file), "at": clock.iso(file.stat().st_mtime)} for file in files])
    elif only_list:
        print_table(("made", "file"), [(clock.minute(file.stat().st_mtime), file) for file in files], "No backups yet.")
    else:
        click.echo(f"Backed up to {files[0]}")


@main.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
def restore(file: Path | None) -> None:
    """Replace the store with a backup, by default the latest. The replaced store is kept."""
    used, kept = backing_up.restore(Home(), file)
    click.echo(f"Restored {used}")
    if kept:
        click.echo(f"The store that it replaced is at {kept}")
