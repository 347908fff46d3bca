"""Turning Afterword on and off in each host."""

import sys
from collections.abc import Callable
from functools import partial

import click

from afterword.cli.frame import main
from afterword.cli.settings import ask_after_exit
from afterword.config import HOSTS
from afterword.errors import AfterwordError
from afterword.home import Home
from afterword.setup.installer import Installer, installer

_host_argument = click.argument("host", required=False, type=click.Choice(HOSTS, case_sensitive=False))
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")


@main.command()
@_host_argument
@_dry_run_option
def install(host: str | None = None, dry_run: bool = False) -> None:
    """Turn Afterword on in one host, or in all that are found. Run it again to update or repair."""
    from afterword.bootstrap import launcher, staging

    home, wanted = Home(), _installers(host)
    found = [each for each in wanted if each.is_present()]
    if not found:
        missing = [f"{each.name} was not found. {each.how_to_get}" for each in wanted]
        raise click.ClickException(
            "\n".join(missing if host else ["There is no coding agent to install into.", *missing])
        )
    plugin = staging.location(home)
    if dry_run:
        click.echo("This is a dry run. Install would:\n")
    _show("afterword", staging.refresh(home, dry_run=dry_run) + launcher.add(plugin, dry_run=dry_run), "up to date")
    done = [each for each in found if _attempt(each, partial(each.install, plugin, dry_run=dry_run), "already on")]
    if absent := [each.name for each in wanted if each not in found]:
        click.echo(f"Not found: {', '.join(absent)}")
    if done and not dry_run:
        _fetch_model(home)
        if sys.stdin.isatty() and sys.stdout.isatty() and any(each.name == "claude-code" for each in done):
            ask_after_exit(home)
        click.echo(f"\nAfterword is on in {', '.join(each.name for each in done)}. Memories are kept in {home.path}")
        for step in filter(None, [*map(_what_is_left, done), launcher.advice()]):
            click.echo(step)
        _offer(done[0].name if len(done) == 1 else "")
    if done != found:
        raise click.exceptions.Exit(1)


@main.command()
@_host_argument
@_dry_run_option
def uninstall(host: str | None, dry_run: bool) -> None:
    """Turn Afterword off in one host, or in all. Memories and settings are kept."""
    from afterword.bootstrap import launcher, runtimes, staging
    from afterword.server import hook_socket

    home = Home()
    if dry_run:
        click.echo("This is a dry run. Uninstall would:\n")
    unchanged = "not installed" if host else ""
    done = [_attempt(each, partial(each.uninstall, dry_run=dry_run), unchanged) for each in _installers(host)]
    others = [each for each in _installers(None) if host and each.name != host]
    if all(done) and not any(map(_may_be_installed, others)):
        changes = launcher.remove(dry_run=dry_run)
        changes += staging.remove(home, dry_run=dry_run, is_in_use=hook_socket.is_any_running(home))
        _show("afterword", changes, "nothing to remove")
        if not dry_run and runtimes.cache().exists():
            click.echo(f"\nTo free the space that its dependencies take, delete {runtimes.cache()}")
    if not dry_run and home.database.exists():
        click.echo(f"Your memories are still in {home.path}")
    if not all(done):
        raise click.exceptions.Exit(1)


def _offer(host: str) -> None:
    from afterword.facade import imports

    folder = click.get_current_context().find_root().params.get("project") or "."
    click.echo(f"\n{imports.offer(folder, host)}")


def _installers(host: str | None) -> list[Installer]:
    return [installer(name) for name in ([host] if host else HOSTS)]


def _attempt(host: Installer, change: Callable[[], list[str]], unchanged: str) -> bool:
    """One host's failure does not keep the others from their turn."""
    try:
        _show(host.name, change(), unchanged)
    except (AfterwordError, OSError) as error:
        click.echo(f"Error: {host.name}: {error}", err=True)
        return False
    return True


def _show(subject: str, changes: list[str], unchanged: str) -> None:
    if changes:
        click.echo(click.style(subject, bold=True) + "".join(f"\n  - {change}" for change in changes))
    elif unchanged:
        click.echo(f"{click.style(subject, bold=True)}: {unchanged}")


def _what_is_left(host: Installer) -> str:
    caution = host.caution()
    return "\n".join(filter(None, [caution and f"{host.name}: {caution[0]} To fix: {caution[1]}", host.next_step()]))


def _may_be_installed(host: Installer) -> bool:
    try:
        return host.is_installed()
    except (AfterwordError, OSError):
        return True


def _fetch_model(home: Home) -> None:
    from afterword.index import maintenance

    try:
        maintenance.fetch_model(home)
    except AfterwordError as error:
        click.echo(f"\n{error}\nEach session tries again. Until then, search uses keywords alone.")
