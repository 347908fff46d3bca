"""Commands that install Afterword, check an installation and show it off."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click

from afterword.api import Memory
from afterword.bootstrap import runtimes, staging
from afterword.cli.frame import json_option, plain, print_json, with_folder
from afterword.cli.import_export import offer
from afterword.cli.menu import main
from afterword.cli.settings import ask_after_exit
from afterword.cli.writing import run_purge
from afterword.errors import AfterwordError
from afterword.home import Home
from afterword.host_specs import HOSTS
from afterword.index import maintenance
from afterword.server import hook_socket
from afterword.sessions import consent
from afterword.setup.doctor import Checkup, Finding
from afterword.setup.installer import Installer, installer

_host_argument = click.argument("host", required=False, type=click.Choice(HOSTS, case_sensitive=False))
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")


@main.command()
@_host_argument
@_dry_run_option
def install(host: str | None = None, dry_run: bool = False) -> None:
    """Turn Afterword on in one host, or in all that are found. Run it again to update or repair."""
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
    _show(
        "afterword",
        staging.refresh(home, dry_run=dry_run) + staging.add_launcher(plugin, dry_run=dry_run),
        "up to date",
    )
    done = [each for each in found if _attempt(each, partial(each.install, plugin, dry_run=dry_run), "already on")]
    if absent := [each.name for each in wanted if each not in found]:
        click.echo(f"Not found: {', '.join(absent)}")
    if done and not dry_run:
        _fetch_model(home)
        if sys.stdin.isatty() and sys.stdout.isatty() and any(each.name == "claude-code" for each in done):
            ask_after_exit(home)
        click.echo(f"\nAfterword is on in {', '.join(each.name for each in done)}. Memories are kept in {home.path}")
        for each in done:
            if caution := each.caution(Path.cwd()):
                click.echo(f"{each.name}: {caution.text} To fix: {caution.fix}")
            click.echo(each.next_step())
        if advice := staging.launcher_advice():
            click.echo(advice)
        folder = click.get_current_context().find_root().params.get("project") or "."
        click.echo("\n" + offer(folder, done[0].name if len(done) == 1 else ""))
    if done != found:
        raise click.exceptions.Exit(1)


@main.command()
@_host_argument
@_dry_run_option
def uninstall(host: str | None, dry_run: bool) -> None:
    """Turn Afterword off in one host, or in all. Memories and settings are kept."""
    home = Home()
    if dry_run:
        click.echo("This is a dry run. Uninstall would:\n")
    unchanged = "not installed" if host else ""
    done = [_attempt(each, partial(each.uninstall, dry_run=dry_run), unchanged) for each in _installers(host)]
    others = [each for each in _installers(None) if host and each.name != host]
    if all(done) and not any(map(_may_be_installed, others)):
        changes = staging.remove_launcher(dry_run=dry_run)
        changes += staging.remove(home, dry_run=dry_run, is_in_use=hook_socket.is_any_running(home))
        _show("afterword", changes, "nothing to remove")
        if not dry_run and runtimes.cache().exists():
            click.echo(f"\nTo free the space that its dependencies take, delete {runtimes.cache()}")
    if not dry_run and home.database.exists():
        click.echo(f"Your memories are still in {home.path}")
    if not all(done):
        raise click.exceptions.Exit(1)


def _installers(host: str | None) -> list[Installer]:
    return [installer(name) for name in ([host] if host else HOSTS)]


def _attempt(host: Installer, change: Callable[[], list[str]], unchanged: str) -> bool:
    """Make one host's changes, and say whether that worked. Its failure does not keep the others from their turn."""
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


def _may_be_installed(host: Installer) -> bool:
    try:
        return host.is_installed()
    except (AfterwordError, OSError):
        return True


def _fetch_model(home: Home) -> None:
    try:
        maintenance.fetch_model(home)
    except AfterwordError as error:
        click.echo(f"\n{error}\nEach session tries again. Until then, search uses keywords alone.")


_COLOURS = {"ok": "green", "fixed": "green", "note": "yellow", "problem": "red"}


@main.command()
@click.option("--fix", is_flag=True, help="Repair what can be repaired without touching any memory.")
@click.option("--erase-secrets", is_flag=True, help="Erase the secrets that it finds in memory. The records stay.")
@click.option("--yes", is_flag=True, help="With --erase-secrets: do not ask.")
@json_option
@with_folder
def doctor(folder: str, fix: bool, erase_secrets: bool, yes: bool, as_json: bool) -> None:
    """Check the install, hooks, store, indexes and model. It exits with 1 while a problem remains."""
    if erase_secrets:
        _erase_secrets(folder, asks=not yes, as_json=as_json)
        return
    findings = {}
    for name, finding in Checkup(Home(), folder).run(fix=fix):
        findings[name] = finding
        if not as_json:
            _print(name, finding)
    problems = sum(finding.status == "problem" for finding in findings.values())
    if as_json:
        print_json([{"id": name, **finding.to_dict()} for name, finding in findings.items()])
    else:
        click.echo(f"\n{_verdict(problems, findings)}")
        if findings["secrets"].status == "problem" and sys.stdin.isatty() and not consent.in_agent_shell():
            click.echo()
            _erase_secrets(folder, asks=True)
            problems -= 1
    sys.exit(1 if problems else 0)


def _verdict(problems: int, findings: dict[str, Finding]) -> str:
    verdict = {0: "No problems.", 1: "1 problem."}.get(problems, f"{problems} problems.")
    repairable = [name for name, finding in findings.items() if finding.repair]
    if repairable:
        verdict += f" `afterword doctor --fix` takes care of: {', '.join(repairable)}."
    return verdict


def _erase_secrets(folder: str, *, asks: bool, as_json: bool = False) -> None:
    with Memory.open(folder) as memory:
        run_purge(memory, lambda dry_run: memory.purge_secrets(dry_run=dry_run), asks=asks, as_json=as_json)


def _print(name: str, finding: Finding) -> None:
    status = click.style(f"{finding.status:<8}", fg=_COLOURS.get(finding.status), dim=finding.status == "skipped")
    click.echo(f"{status} {name:<12} {plain(finding.text)}")
    if finding.fix:
        click.echo(f"{'':<21} Fix: {plain(finding.fix)}")


@main.command()
def demo() -> None:
    """Watch one session being remembered by the next. Needs no account, and touches nothing of yours."""
    from afterword.setup.demo import play  # with the MCP client, which takes a second to load

    play()
