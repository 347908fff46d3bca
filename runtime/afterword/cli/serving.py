"""The command that hosts start."""

import click

from afterword.cli.frame import main, with_folder
from afterword.config import HOSTS
from afterword.home import Home


@main.command()
@click.option("--host", type=click.Choice(HOSTS), help="The host that is starting it, for each record's origin.")
@with_folder
def mcp(folder: str, host: str | None) -> None:
    """Serve the memory tools over standard input and output."""
    from afterword.server import stdio

    stdio.serve(Home(), folder, host or "")
