"""Commands that serve a host or a browser. A host waits for them, so this imports little."""

import sys
import threading
from contextlib import suppress

import click

from afterword.api import Memory
from afterword.cli.frame import with_folder, with_memory
from afterword.cli.menu import main
from afterword.home import Home
from afterword.host_specs import HOSTS, SPECS
from afterword.sessions import consent


@main.command()
@click.option("--host", type=click.Choice(HOSTS), help="The host that is starting it, for each record's origin.")
@with_folder
def mcp(folder: str, host: str | None) -> None:
    """Serve the memory tools over standard input and output."""
    from afterword.server import mcp_library

    mcp_library.preload()
    from afterword.hosts import adapter
    from afterword.server import stdio

    stdio.serve(Home(), folder, host or "", adapter)


@main.command(hidden=True)
@click.argument("host", type=click.Choice([name for name, spec in SPECS.items() if spec.has_bridge]))
def bridge(host: str) -> None:
    """Answer a host's events and tool calls, a line of JSON each, until standard input closes."""
    from afterword.hosts.bridge import serve

    serve(Home(), host)


@main.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free one.")
@click.option("--no-open", is_flag=True, help="Only print the address.")
@with_memory
def ui(memory: Memory, port: int, no_open: bool) -> None:
    """Review, search and undo in your browser. Only this machine can reach it."""
    from afterword.viewer.app import Viewer

    viewer = Viewer(memory.workspace, port)
    click.echo(f"Afterword is at {viewer.url}\nCtrl-C stops it.")
    if consent.in_agent_shell():
        click.echo("This is an agent's shell, so proposed rules and skills are hidden and cannot be approved.")
    if not no_open and sys.stdout.isatty():
        _open(viewer.url)
    with suppress(KeyboardInterrupt):
        viewer.run()


def _open(url: str) -> None:
    import webbrowser

    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
