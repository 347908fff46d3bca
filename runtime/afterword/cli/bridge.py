"""The command that the Oh-My-Pi extension and the Hermes provider start."""

import click

from afterword.cli.frame import main
from afterword.home import Home


@main.command(hidden=True)
@click.argument("host", type=click.Choice(["oh-my-pi", "hermes"]))
def bridge(host: str) -> None:
    """Answer a host's events and tool calls, a line of JSON each, until standard input closes."""
    from afterword.hosts.bridge import serve

    serve(Home(), host)
