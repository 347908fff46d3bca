"""Commands that run the sleep cycle: one pass now, or the cycle alone."""

from collections import Counter
from contextlib import closing, suppress
from typing import TYPE_CHECKING

import click

from afterword import clock
from afterword.cli.frame import json_option, main, plain, print_json, print_table, with_folder, with_memory
from afterword.home import Home
from afterword.sessions import consent
from afterword.store import projects, records, upkeep
from afterword.store.database import Database
from afterword.store.records import SHORT_ID
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.memory import Memory
    from afterword.sleep.cycle import Pass
    from afterword.sleep.steps import Step

_SECONDS = click.FloatRange(0, 10**9, min_open=True)
_SHOWN_OF_EACH = 10


@main.command()
@click.option("--dry-run", is_flag=True, help="Say what distillation would do, and write nothing.")
@json_option
@with_memory
def sleep(memory: "Memory", dry_run: bool, as_json: bool) -> None:
    """Run a pass of the sleep cycle now: upkeep, and distillation if you have turned it on."""
    from afterword.sleep import cycle

    done = cycle.run(memory.workspace, dry_run=dry_run)
    if consent.in_agent_shell():
        done.steps = [s._replace(text="(shown only to a person)") if s.action == "propose" else s for s in done.steps]
    if as_json:
        print_json(done.to_dict())
    else:
        _print_steps(memory.workspace, done)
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
    import signal
    import threading

    from afterword.sleep import cycle, scheduler

    def workspaces(db: Database) -> list[Workspace]:
        return scheduler.of_every_project(db) if all_projects else scheduler.of_folders(db, [folder])

    def tell(workspace: Workspace, done: "Pass") -> None:
        name = projects.get(workspace.db, workspace.project).name
        click.echo(f"{clock.minute(clock.now())} {plain(name)}: {_summary(done)}")
        for problem in done.problems:
            click.echo(problem, err=True)

    home, failed = Home(), False
    with closing(Database(home) if all_projects else Workspace.open(folder, home).db) as db:
        for workspace in workspaces(db):
            _ = workspace.settings  # a bad setting stops it here, with its message
            if once:
                tell(workspace, done := cycle.run(workspace, distill=False))
                failed = failed or bool(done.problems)
    if once:
        raise SystemExit(int(failed))
    click.echo("The sleep cycle is running. Press Ctrl-C to stop it.", err=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        scheduler.Scheduler(
            home,
            workspaces,
            idle=idle,
            every=every,
            distill=not no_consolidate,
            on_pass=tell,
            on_problem=lambda line: click.echo(line, err=True),
        ).run(threading.Event())


def _print_steps(workspace: Workspace, done: "Pass") -> None:
    seen: Counter[str] = Counter()
    rows: list[tuple[str, str, str]] = []
    for step in done.steps:
        seen[step.action] += 1
        if seen[step.action] <= _SHOWN_OF_EACH:
            rows.append((step.action, step.id[:SHORT_ID], _told(step)))
    more = {action: count - _SHOWN_OF_EACH for action, count in seen.items() if count > _SHOWN_OF_EACH}
    rows += [(action, "", f"and {count:,} more (--json lists all)") for action, count in more.items()]
    print_table(("step", "id", "text"), rows, "" if rows else _why_nothing(workspace))


def _told(step: "Step") -> str:
    if step.action == "merge":
        return "\n".join([plain(step.text), *(f"takes in {r.short_id}: {plain(r.text)}" for r in step.sources[1:])])
    return plain(step.text.split("\n")[0].removesuffix(":"))


def _why_nothing(workspace: Workspace) -> str:
    db, settings = workspace.db, workspace.settings.sleep
    if not settings.distill:
        return "Distillation is off. The setting sleep.distill turns it on."
    facts, entries = records.count(db, workspace.project, "fact"), upkeep.undigested(db, workspace.project)
    return (
        f"Nothing to distill. Warm facts: {facts:,}, of a budget of {settings.warm_budget:,}. "
        f"Journal entries: {entries:,}, of {settings.journal_budget:,}."
    )


def _summary(done: "Pass") -> str:
    parts = ["Upkeep had problems." if done.problems else "Upkeep is done."]
    if done.pruned:
        parts.append(f"Old activity records pruned: {done.pruned:,}.")
    if done.backup:
        parts.append(f"Backed up as {done.backup.name}.")
    if done.changeset:
        steps = f"{len(done.steps):,} step{'s' * (len(done.steps) != 1)}"
        parts.append(f"Distilled in {steps}. To take that back: afterword undo {done.changeset[:SHORT_ID]}")
    return " ".join(parts)
