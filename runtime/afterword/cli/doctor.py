"""The command that checks an installation."""

import sys
from typing import TYPE_CHECKING

import click

from afterword.cli.frame import json_option, main, plain, print_json, with_folder
from afterword.home import Home

if TYPE_CHECKING:
    from afterword.doctor.checks import Finding

_COLOURS = {"ok": "green", "fixed": "green", "note": "yellow", "problem": "red"}


@main.command()
@click.option("--fix", is_flag=True, help="Repair what can be repaired without touching any memory.")
@json_option
@with_folder
def doctor(folder: str, fix: bool, as_json: bool) -> None:
    """Check the install, hooks, store, indexes and model. It exits with 1 while a problem remains."""
    from afterword.doctor.checks import Checkup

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
    sys.exit(1 if problems else 0)


def _print(name: str, finding: "Finding") -> None:
    status = click.style(f"{finding.status:<8}", fg=_COLOURS.get(finding.status), dim=finding.status == "skipped")
    click.echo(f"{status} {name:<12} {plain(finding.text)}")
    if finding.fix:
        click.echo(f"{'':<21} Fix: {plain(finding.fix)}")
