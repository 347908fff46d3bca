"""Commands that copy the whole store and bring it back."""

from contextlib import closing
from pathlib import Path

import click

from afterword import clock, config
from afterword.cli.frame import json_option, main, print_json, print_table
from afterword.home import Home
from afterword.sessions import consent
from afterword.store import backups
from afterword.store.database import Database


@main.command()
@click.option("--list", "only_list", is_flag=True, help="List the backups, and make none.")
@json_option
def backup(only_list: bool, as_json: bool) -> None:
    """Copy the store, with every project in it. The oldest copies are rotated away."""
    home = Home()
    if only_list:
        files = backups.listed(home)
    else:
        with closing(Database(home)) as db:
            files = [backups.make(db, config.load(home.config).sleep.backups or config.Settings().sleep.backups)]
    if as_json:
        print_json([{"path": str(file), "at": clock.iso(file.stat().st_mtime)} for file in files])
    elif only_list:
        print_table(("made", "file"), [(clock.minute(file.stat().st_mtime), file) for file in files], "No backups yet.")
    else:
        click.echo(f"Backed up to {files[0]}")


@main.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--yes", is_flag=True, hidden=True)
def restore(file: Path | None, yes: bool) -> None:
    """Replace the store with a backup, by default the latest. The replaced store is kept."""
    from filelock import FileLock

    consent.require_person("restore a backup")  # it may hold rules that have since been retired
    home = Home()
    home.folder()
    with FileLock(home.maintenance_lock):
        used, kept = backups.restore(home, file)
    click.echo(f"Restored {used}" + f"\nThe store that it replaced is at {kept}" * bool(kept))
