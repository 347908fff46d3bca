"""Commands that bring memory in from other tools, and write it out."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from afterword.api import Memory
from afterword.browse.wording import counted
from afterword.cli.frame import json_option, plain, print_json, print_table, progress_bar, with_folder, with_memory
from afterword.cli.menu import main
from afterword.home import Home
from afterword.importers import importing, offering, places
from afterword.importers.job import ELSEWHERE, Imported, Skipped, Watcher
from afterword.rendering import PLUGIN_ROOT
from afterword.repo.checkout import Checkout
from afterword.sessions import consent
from afterword.store.records import SHORT_ID, TYPES

_MOST_UNPLACED = 5


def _mapping(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in pair.strip("=") for pair in given):
        raise click.BadParameter("write it as NAME=FOLDER.")
    return dict(pair.split("=", 1) for pair in given)


@main.command("import")
@click.argument("source", required=False, type=click.Choice(list(places.SOURCES), case_sensitive=False))
@click.argument("path", required=False, type=click.Path(path_type=Path))
@click.option("--dry-run", is_flag=True, help="Say what would be imported, and write nothing.")
@click.option("--trust", is_flag=True, help="jsonl: keep approvals and your quoted words. Only a person can.")
@click.option(
    "--map",
    "mapping",
    multiple=True,
    metavar="NAME=FOLDER",
    callback=_mapping,
    help="Put the source's project NAME, or its old folder, into the project at FOLDER. Repeatable.",
)
@click.option(
    "--here", "only_here", is_flag=True, help="transcripts, claude-memory, codex-memory: only this project's."
)
@click.option("--sensitive", is_flag=True, help="claude-mem: also bring the observations that it marked sensitive.")
@json_option
@with_folder
def import_(folder: str, source: str | None, path: Path | None, as_json: bool, **options: Any) -> None:
    """Bring in memory from another tool, or from an export. With no source, list what is on this machine."""
    if source is None:
        _list_found(folder, as_json)
        return
    bar = progress_bar(hidden=source == "claude-memory")  # it would draw over that one's questions
    with Memory.open(folder) as memory, bar as (show, say):
        watcher = _OnTheTerminal(partial(show, f"Importing {source}"), say)
        try:
            result = importing.run(memory.workspace, source, path, watcher=watcher, **options)
        except KeyboardInterrupt:
            if not options["dry_run"]:
                click.echo("\nWhat was imported so far stays. Run it again to go on.", err=True)
            raise
    if as_json:
        print_json(result.to_dict())
    else:
        click.echo("\n".join(map(plain, _report(result))))


@main.command()
@click.option("--format", type=click.Choice(["jsonl", "markdown"], case_sensitive=False), default="jsonl")
@click.option("--all", "all_projects", is_flag=True, help="Every project in the store, not only this one.")
@click.option("--scope", type=click.Choice(["project", "user"], case_sensitive=False), help="Default: both.")
@click.option("--type", "types", type=click.Choice(TYPES, case_sensitive=False), multiple=True, help="Repeatable.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Default: standard output.")
@with_memory
def export(memory: Memory, format: str, output: Path | None, **choice: Any) -> None:
    """Write this project's memory and your own: jsonl for `import jsonl`, or markdown for reading."""
    if output:
        memory.workspace.home.refuse_to_overwrite(output)
    with nullcontext(sys.stdout) if output is None else _replacing(output) as file:
        held = memory.export(file, format, **choice)
    private = []
    if held.personal:
        private.append(counted(held.personal, "personal note"))
    if held.conversations == 1:
        private.append("1 part of a conversation")
    elif held.conversations:
        private.append(f"{held.conversations:,} parts of conversations")
    if private:
        advice = "For a teammate, use `afterword share` or `sync add --team`."
        click.echo(f"It holds {' and '.join(private)}. {advice}", err=True)
    if consent.in_agent_shell():
        click.echo("This is an agent's shell, so rules and skills that nobody has approved are left out.", err=True)


@contextmanager
def _replacing(path: Path) -> Iterator[Any]:
    """Open a private file that appears whole, so that a failed export does not cost the one before it."""
    if path.exists() and not path.is_file():  # a pipe or a device
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise click.ClickException(f"There is no folder {path.parent}.")
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(mode=0o600)
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def offer(folder: str, host: str) -> str:
    """Say what this folder's project could bring in, or outside a project what the machine has. It opens no store."""
    checkout = Checkout(folder)
    if checkout.root in (PLUGIN_ROOT, Path.home()):
        return offering.for_the_machine(Home())
    return offering.offer(Home(), checkout, host, seconds=3) or offering.for_the_machine(Home())


def _list_found(folder: str, as_json: bool) -> None:
    found = importing.found(Checkout(folder).root)
    if as_json:
        print_json([{"source": source, "path": str(path)} for source, path in found])
        return
    print_table(("source", "found at"), found, "Found nothing to import in the usual places.")
    click.echo("\nTo see what one would bring: afterword import SOURCE [PATH] --dry-run")


@dataclass
class _OnTheTerminal(Watcher):
    """Shows an import's progress and what it skips, and puts its questions to the person."""

    show: Callable[[int, int], None]
    say: Callable[[str], None]

    def progress(self, done: int, total: int) -> None:
        self.show(done, total)

    def skipped(self, skipped: Skipped) -> None:
        self.say(f"Skipped {skipped.place}: {skipped.cause}")

    def choose(self, file: str, folders: Sequence[str]) -> str | None:
        if not sys.stdin.isatty() or consent.in_agent_shell():
            return None
        click.echo(plain(f"Claude Code keeps one folder for these projects. Whose is {file}?"), err=True)
        for number, folder in enumerate(folders, 1):
            click.echo(plain(f"  {number}. {folder}"), err=True)
        chosen = click.prompt("Its number, or 0 to leave it out", 0, type=click.IntRange(0, len(folders)), err=True)
        return folders[chosen - 1] if chosen else None


def _report(result: Imported) -> Iterator[str]:
    added = ", ".join(counted(number, type) for type, number in result.added.items())
    if result.recognised:
        nothing = "nothing new" if result.known or result.changed or result.ended else "nothing"
        yield f"{'Would import' if result.dry_run else 'Imported'} {added or nothing} from {result.source}."
    else:
        yield f"Recognised nothing to import as {result.source} in {', '.join(result.places)}."
    if result.projects:
        yield "Into: " + ", ".join(f"{name} ({number:,})" for name, number in result.projects.most_common())
    if result.source == "jsonl" and any(name.endswith(ELSEWHERE) for name in result.projects):
        yield "A clone of such a project finds its memory. To put it into another, import with --map NAME=FOLDER."
    for folder in result.unplaced[:_MOST_UNPLACED]:
        yield f"{folder} is gone. If it has moved, import again with --map {shlex.quote(folder)}=FOLDER"
    if len(result.unplaced) > _MOST_UNPLACED:
        yield f"So are {len(result.unplaced) - _MOST_UNPLACED:,} more folders, which --json lists."
    yield from (f"Nothing in the source is called {name}, so its --map did nothing." for name in result.unused_mappings)
    counts = {"Updated": result.changed, "Already known": result.known, "Skipped as bad": result.skipped_count}
    counts["Ended, because their files no longer say them"] = result.ended
    counts["Erased for good, as they were in the other store"] = result.erased
    yield from (f"{what}: {number:,}" for what, number in counts.items() if number)
    yield from (f"Left out ({number:,}): {why}" for why, number in result.left_out.items())
    if result.settings:
        chosen = ", ".join(f"{name} = {value}" for name, value in result.settings.items())
        yield f"Settings for this project, which an undo leaves in place: {chosen}"
    if result.pending:
        yield f"Waiting for your approval: {result.pending:,}. See `afterword ui`, or `rules list` and `skills list`."
    if result.dry_run:
        yield "This was a dry run. Nothing was written."
    elif result.changeset:
        yield f"To take it back: afterword undo {result.changeset[:SHORT_ID]}"
