"""Commands that show and change settings."""

import json
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click

from afterword import config as settings
from afterword import switch
from afterword.api import Memory
from afterword.cli.frame import json_option, print_json, print_table, say, with_folder
from afterword.cli.menu import main
from afterword.errors import StoreError
from afterword.home import Home
from afterword.repo.checkout import Checkout
from afterword.sessions import consent, state
from afterword.store import USER, check_flags, projects
from afterword.store.database import Database
from afterword.workspace import settings_at
from afterword.write.by_hand import skill_folders

AFTER_EXIT_QUESTION = """\
When a session ends with uncaptured work, a model can capture it in the background. Each such capture resends
the conversation and spends your own usage, on the login or API key that Claude Code uses in that session.
Without it, the work gets a short trace that costs nothing.
Capture after exit?"""
_ASKED_AT_SETUP = {
    "skills.host": "Host whose skill folder to use",
    "skills.folder": "Another folder for skills (empty for the host's own)",
    "skills.format": "Skill format",
    "save.priorities_key": "State key for priorities",
    "save.priorities_cap": "Most priorities",
    "save.entity_categories": "Entity categories, with commas",
    "save.extra_captures": "Extra things for /save to record, with commas",
    "save.dry_run_default": "Should a bare /save only preview",
}


@main.command()
@click.argument("words", nargs=-1, metavar="[NAME [VALUE]]")
@click.option("--unset", is_flag=True, help="Go back to the default.")
@click.option("--here", is_flag=True, help="Change it for this project only.")
@json_option
@with_folder
def config(folder: str, words: tuple[str, ...], unset: bool, here: bool, as_json: bool) -> None:
    """Show the settings, or change one: afterword config save.priorities_cap 10"""
    home, checkout = Home(), Checkout(folder)
    if words and words[0] in ("get", "set"):  # as other tools have it
        words = words[1:]
    name, *value = words or ("",)
    if len(value) > 1:
        raise click.UsageError("Give one value. Quote it if it has spaces.")
    if value or unset:
        consent.require_person("change settings")
        home.folder()
        changes = {name: None if unset else value[0]}
        if here:
            with Memory.open(folder) as memory:
                memory.configure(changes, project_only=True)
        else:
            settings.edit(home.config, changes)
    values = settings_at(home, checkout).to_dict()
    if name:
        settings.find(name)
        values = {name: values[name]}
    if as_json:
        print_json(values)
    elif name:
        click.echo(f"{name} = {json.dumps(values[name], ensure_ascii=False)}")
    else:
        click.echo(f"From {home.config}, and the environment:\n")
        rows = [
            (name, json.dumps(value, ensure_ascii=False), settings.find(name).about) for name, value in values.items()
        ]
        print_table(("setting", "value", "meaning"), rows, "")


@main.command()
@click.argument("folder", required=False, type=click.Path(exists=True, file_okay=False))
@with_folder
def off(here: str, folder: str | None) -> None:
    """Turn memory off for a project, or for every project below a folder."""
    home = Home()
    if consent.in_agent_shell() and _would_lift_a_check(home, folder or here):
        consent.require_person("turn Afterword off where a rule has a check")
    root = switch.turn(home, folder or here, off=True)
    _opt_out_open_sessions(home)
    say([f"Afterword is off in {root} and every folder below it, and in their clones and worktrees."])
    click.echo("What it has stored stays, for you to list, export or purge. `afterword on` turns it back on.")


def _would_lift_a_check(home: Home, folder: str) -> bool:
    """Say whether an approved check holds in the folder's project, or in a project below it."""
    if not home.database.exists():
        return False
    checkout = Checkout(folder)
    with closing(Database(home)) as db:
        below = [one.id for one in projects.every(db) if Path(one.folder).is_relative_to(checkout.root)]
        return bool(check_flags.checked_rules(db, [USER, projects.recognise(db, checkout) or USER, *below]))


def _opt_out_open_sessions(home: Home) -> None:
    """Mark the sessions that are open where memory is now off. If the store is busy, each one's next hook does."""
    if not home.database.exists():
        return
    with suppress(StoreError), closing(Database(home, patience=1)) as db:
        for session in state.unended(db):
            if switch.Switch(home, session.folder).off_by():
                switch.mark_opted_out(home, session.id, still_off=True)


@main.command()
@click.argument("folder", required=False, type=click.Path(file_okay=False))
@with_folder
def on(here: str, folder: str | None) -> None:
    """Turn memory back on, also for one project in a folder that stays off."""
    consent.require_person("turn Afterword on")
    home = Home()
    if switch.Switch(home, folder or here).off_by():
        root = switch.turn(home, folder or here, off=False)
        say([f"Afterword is on in {root}. What was said there while it was off stays out of memory."])
    else:
        click.echo("Afterword was not off there.")
    say(f"It is still off in {other}." for other in switch.folders_off(home))


@main.command()
@click.option("--yes", is_flag=True, help="Accept what is inferred, and ask nothing.")
@with_folder
def setup(folder: str, yes: bool) -> None:
    """Set up /save and skills. Run it again to change your answers."""
    consent.require_person("change settings")
    home, checkout = Home(), Checkout(folder)
    known = settings.load(home.config)
    values = {name: known.to_dict()[name] for name in _ASKED_AT_SETUP}
    before = dict(values)
    in_use = skill_folders(checkout.root)
    print_table(("setting", "value"), [(name, _typed(value) or "(none)") for name, value in values.items()], "")
    if in_use and values["skills.host"] == "auto":
        click.echo(f"\nThis project keeps skills in {in_use[0]}. With auto, each host uses its own folder.")
    asking = not yes and sys.stdin.isatty()
    if asking and not click.confirm("\nKeep these?", default=True):
        values = {name: _ask(name, value) for name, value in values.items()}
    changes = {name: value for name, value in values.items() if value != before[name] or not known.is_set_up}
    home.folder()
    settings.edit(home.config, changes)
    if asking:
        ask_after_exit(home)
    click.echo(f"Settings are in {home.config}")


def ask_after_exit(home: Home) -> None:
    """Ask whether to capture after exit, unless that has been answered before."""
    if "capture.after_exit" not in settings.load(home.config).chosen and not consent.in_agent_shell():
        settings.edit(home.config, {"capture.after_exit": click.confirm(f"\n{AFTER_EXIT_QUESTION}", default=False)})


def _ask(name: str, value: Any) -> Any:
    spec = settings.find(name)

    def convert(text: str) -> Any:
        try:
            return spec.read(text, name)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    choices = f" ({', '.join(spec.choices)})" if spec.choices else ""
    return click.prompt(_ASKED_AT_SETUP[name] + choices, default=_typed(value), value_proc=convert)


def _typed(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(value) if isinstance(value, list) else str(value)
