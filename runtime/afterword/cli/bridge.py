"""The command that our plugins for Oh-My-Pi, OpenCode and Hermes start."""

import click

from afterword.cli.frame import main
from afterword.home import Home


@main.command(hidden=True)
@click.argument("host", type=click.Choice(["oh-my-pi", "hermes", "opencode"]))
def bridge(host: str) -> None:
    """Answer a host's events and tool calls, a line of JSON each, until standard input closes."""
    from afterword.hosts.bridge import serve

    serve(Home(), host)
