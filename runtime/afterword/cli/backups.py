"""Commands that copy the whole store and bring it back."""

from pathlib import Path

import click

from afterword import clock
from afterword.cli.frame import json_option, main, print_json, print_table
from afterword.facade import backups
from afterword.home import Home


@main.command()
@click.option("--list", "only_list", is_flag=True, help="List the backups, and make none.")
@json_option
def backup(only_list: bool, as_json: bool) -> None:
    """Copy the store, with every project in it. The oldest copies are rotated away."""
    found = backups.listed(Home()) if only_list else [backups.make(Home())]
    if as_json:
        print_json([{"path": str(file), "at": clock.iso(made_at)} for file, made_at in found])
    elif only_list:
        print_table(("made", "file"), [(clock.minute(made_at), file) for file, made_at in found], "No backups yet.")
    else:
        click.echo(f"Backed up to {found[0].file}")


@main.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--yes", is_flag=True, hidden=True)
def restore(file: Path | None, yes: bool) -> None:
    """Replace the store with a backup, by default the latest. The replaced store is kept."""
    used, kept = backups.restore(Home(), file)
    click.echo(f"Restored {used}" + f"\nThe store that it replaced is at {kept}" * bool(kept))
