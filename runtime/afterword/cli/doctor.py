"""The command that checks an installation."""

import sys
from typing import TYPE_CHECKING

import click

from afterword.cli.forgetting import run_purge
from afterword.cli.frame import json_option, main, plain, print_json, with_folder
from afterword.home import Home
from afterword.sessions import consent

if TYPE_CHECKING:
    from afterword.setup.doctor import Finding

_COLOURS = {"ok": "green", "fixed": "green", "note": "yellow", "problem": "red"}


@main.command()
@click.option("--fix", is_flag=True, help="Repair what can be repaired without touching any memory.")
@click.option("--erase-secrets", is_flag=True, help="Erase the secrets that it finds in memory. The records stay.")
@click.option("--yes", is_flag=True, help="With --erase-secrets: do not ask.")
@json_option
@with_folder
def doctor(folder: str, fix: bool, erase_secrets: bool, yes: bool, as_json: bool) -> None:
    """Check the install, hooks, store, indexes and model. It exits with 1 while a problem remains."""
    from afterword.setup.doctor import Checkup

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
        print_json(
            [
                {
                    "id": name,
                    "status": found.status,
                    "text": found.text,
                    "fix": found.fix,
                    "fixable": bool(found.repair),
                }
                for name, found in findings.items()
            ]
        )
    else:
        verdict = f"{problems} problem{'s' * (problems > 1)}." if problems else "No problems."
        repairable = ", ".join(name for name, finding in findings.items() if finding.repair)
        click.echo(f"\n{verdict}" + f" `afterword doctor --fix` takes care of: {repairable}." * bool(repairable))
        if findings["secrets"].status == "problem" and sys.stdin.isatty() and not consent.in_agent_shell():
            click.echo()
            _erase_secrets(folder, asks=True)
            problems -= 1
    sys.exit(1 if problems else 0)


def _erase_secrets(folder: str, *, asks: bool, as_json: bool = False) -> None:
    from afterword.memory import Memory

    with Memory.open(folder) as memory:
        run_purge(memory, lambda dry_run: memory.purge_secrets(dry_run=dry_run), asks=asks, as_json=as_json)


def _print(name: str, finding: "Finding") -> None:
    status = click.style(f"{finding.status:<8}", fg=_COLOURS.get(finding.status), dim=finding.status == "skipped")
    click.echo(f"{status} {name:<12} {plain(finding.text)}")
    if finding.fix:
        click.echo(f"{'':<21} Fix: {plain(finding.fix)}")
