"""Commands that install Afterword, check an installation and show it off."""

import os
import re
import shutil
import sys
import tempfile
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import get_completion_class

from afterword.cli.frame import json_option, main, plain, print_json, with_folder
from afterword.cli.settings import ask_after_exit
from afterword.cli.writing import run_purge
from afterword.config import HOSTS
from afterword.errors import AfterwordError
from afterword.home import Home
from afterword.rendering import PLUGIN_ROOT
from afterword.sessions import consent
from afterword.setup.installer import Installer, installer

if TYPE_CHECKING:
    from afterword.setup.demo import Session
    from afterword.setup.doctor import Finding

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
    from afterword.api import Memory

    with Memory.open(folder) as memory:
        run_purge(memory, lambda dry_run: memory.purge_secrets(dry_run=dry_run), asks=asks, as_json=as_json)


def _print(name: str, finding: "Finding") -> None:
    status = click.style(f"{finding.status:<8}", fg=_COLOURS.get(finding.status), dim=finding.status == "skipped")
    click.echo(f"{status} {name:<12} {plain(finding.text)}")
    if finding.fix:
        click.echo(f"{'':<21} Fix: {plain(finding.fix)}")


_SHELLS = ("bash", "zsh", "fish")


@main.command()
@click.argument("shell", required=False, type=click.Choice(_SHELLS))
def completion(shell: str | None) -> None:
    """Print a shell's completion script.

    \b
    bash:  eval "$(afterword completion bash)"   in ~/.bashrc
    zsh:   eval "$(afterword completion zsh)"    in ~/.zshrc, after compinit
    fish:  afterword completion fish | source    in ~/.config/fish/config.fish
    """
    shell = shell or os.path.basename(os.environ.get("SHELL", ""))
    if shell not in _SHELLS or not (completer := get_completion_class(shell)):
        raise click.UsageError(f"Name the shell: {', '.join(_SHELLS)}.")
    click.echo(completer(main, {}, "afterword", "_AFTERWORD_COMPLETE").source())


_MARGIN = 13
_DEMO_COLOURS = {"you": "cyan", "agent": "magenta", "afterword": "green"}


@main.command()
def demo() -> None:
    """Watch one session being remembered by the next. Needs no account, and touches nothing of yours."""
    import yaml

    from afterword.setup.demo import Session, Stage

    recording = yaml.safe_load((PLUGIN_ROOT / "templates" / "demo" / "recording.yaml").read_text(encoding="utf-8"))
    _paragraph(
        "The model's part is a recording, written for this demo. The hooks, the MCP server and the store are the "
        "real ones, running in a scratch folder."
    )
    with tempfile.TemporaryDirectory(prefix="afterword-demo-") as folder:
        stage = Stage(Path(folder).resolve(), recording["files"])
        first = Session(stage)
        _heading("1. A session does some work")
        offer = _work(first, recording["turns"])
        _heading("2. It stops, and takes one quiet turn")
        report = _capture(first, offer, recording)
        _heading("3. What was saved")
        _block(line for line in report.splitlines() if line.startswith("- "))
        first.fire("SessionEnd", reason="prompt_input_exit")
        _heading("4. The next session starts with this briefing")
        second = Session(stage)
        start = second.fire("SessionStart", source="startup")
        _block(line for line in start.get("additionalContext", "").splitlines() if line)
        click.echo()
        _say("afterword", start.get("systemMessage", ""))
        _heading("5. You have the last word")
        _correct(second, recording["correction"])
    click.echo("\nThe scratch folder is gone. To use this in your own work: afterword install")


def _work(session: "Session", turns: list[dict[str, Any]]) -> str:
    """Returns what the last stop asked for."""
    answer = session.fire("SessionStart", source="startup")
    for turn in turns:
        _say("you", turn["prompt"])
        session.fire("UserPromptSubmit", prompt=turn["prompt"])
        calls = [call for step in turn["tools"] for call in step.items()]
        for tool, arguments in calls:
            session.use(tool, arguments)
        counts = Counter(tool for tool, _ in calls)
        _say("agent", "(" + ", ".join(f"{count} {tool}" for tool, count in counts.items()) + ")", dim=True)
        _say("", turn["answer"])
        answer = session.fire("Stop", last_assistant_message=turn["answer"], stop_hook_active=False)
    return str(answer.get("additionalContext", ""))


def _capture(session: "Session", offer: str, recording: dict[str, Any]) -> str:
    """Returns the save's report."""
    from afterword.hosts.claude_code.adapter import TOOL_PREFIX

    if not (asked := re.fullmatch(r"run /\S+ -q -s (\w+)", offer)):
        raise AfterwordError("The Stop hook offered no capture. `afterword doctor` looks for the cause.")
    _say("afterword", offer)
    session.call("memory_search", {"query": f"brief:{asked[1]}"})
    for tool, arguments in recording["stray"].items():
        _say("agent", f"(strays back to the work: {arguments['command']})", dim=True)
        _say("afterword", session.use(tool, arguments))
    _say("agent", "(1 memory_save)", dim=True)
    report = session.call("memory_save", {"span": asked[1], **recording["plan"]})
    ending = session.fire("PostToolUse", tool_name=f"{TOOL_PREFIX}memory_save", tool_input={})
    _say("afterword", ending.get("stopReason", "").partition("\n")[0])
    return report


def _correct(session: "Session", correction: dict[str, Any]) -> None:
    _say("you", "/afterword:rules approve all")
    typed = session.fire("UserPromptExpansion", command_name="afterword:rules", command_args="approve all")
    _say("afterword", typed.get("reason", ""))
    _say("you", correction["prompt"])
    session.fire("UserPromptSubmit", prompt=correction["prompt"])
    _say("agent", "(1 memory_remember)", dim=True)
    for line in session.call("memory_remember", correction["fact"]).splitlines()[:2]:
        _say("afterword", line.strip())


def _width() -> int:
    return max(40, min(shutil.get_terminal_size().columns, 100) - 1)


def _paragraph(text: str) -> None:
    click.echo(textwrap.fill(text, _width()))


def _heading(text: str) -> None:
    click.secho(f"\n── {text} ".ljust(_width() + 1, "─"), bold=True)


def _say(speaker: str, text: str, dim: bool = False) -> None:
    for line in textwrap.wrap(text.removeprefix("Afterword: "), _width() - _MARGIN, break_on_hyphens=False):
        click.echo(
            click.style(f"  {speaker}".ljust(_MARGIN), fg=_DEMO_COLOURS.get(speaker)) + click.style(line, dim=dim)
        )
        speaker = ""


def _block(lines: Iterable[str]) -> None:
    for line in lines:
        hanging = "    " if line.startswith("- ") else "  "
        filled = textwrap.fill(line, _width(), initial_indent="  ", subsequent_indent=hanging, break_on_hyphens=False)
        click.secho(filled, fg="yellow" if line.startswith("#") else None)
