"""Commands that keep one memory on several machines, and share a project's with a team."""

import sys
from dataclasses import asdict
from typing import Any, TextIO

import click

from afterword.api import Memory
from afterword.browse.wording import counted
from afterword.cli.frame import (
    json_option,
    plain,
    print_json,
    print_records,
    print_table,
    progress_bar,
    say,
    with_folder,
    with_memory,
)
from afterword.cli.menu import main
from afterword.merge.lines import of_version
from afterword.sessions import consent
from afterword.sharing.following import Reading
from afterword.store import audiences
from afterword.store.records import SHORT_ID
from afterword.sync import channels, joining, notices, running
from afterword.sync.channels import Channel
from afterword.sync.running import Outcome
from afterword.workspace import Workspace

_NO_CHANNEL = "There is no channel. To start one: afterword sync add NAME LOCATION"
_dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would leave this machine, and send nothing.")
_key_file_option = click.option(
    "--key-file", type=click.File(encoding="utf-8-sig", errors="replace"), help="The channel's key, or - to type it."
)


@main.group(invoke_without_command=True)
@_dry_run_option
@json_option
@with_folder
def sync(folder: str, dry_run: bool, as_json: bool) -> None:
    """Sync with every channel now. It also happens by itself, in the background."""
    if click.get_current_context().invoked_subcommand:
        if dry_run:
            raise click.UsageError("Put --dry-run after `add`, or use it with no subcommand.")
        return

    with Memory.open(folder) as memory:
        if not dry_run:
            _run(memory, None, as_json)
        elif as_json:
            print_json(previews_by_channel(memory.workspace))
        else:
            for name, lines in previews_by_channel(memory.workspace).items():
                _print_preview(name, lines)


@sync.command()
@click.argument("name")
@click.argument("location")
@_key_file_option
@click.option(
    "--team", is_flag=True, help="Share this project's facts, decisions, lessons and rules, and nothing else."
)
@click.option("--episodes", is_flag=True, help="Send recorded conversations too. Not for a team.")
@click.option("--manual", is_flag=True, help="Sync only when `afterword sync` is run.")
@_dry_run_option
@json_option
@with_memory
def add(
    memory: Memory, name: str, location: str, key_file: TextIO | None, dry_run: bool, as_json: bool, **options: bool
) -> None:
    """Start or join a channel. LOCATION is a folder, git+URL or postgresql://…"""
    channel = joining.planned(memory.workspace, name, location, **options)
    if dry_run:
        lines = preview(memory.workspace, channel)
        if as_json:
            print_json(lines)
        else:
            _print_preview(name, lines)
        return
    if joining.add(memory.workspace, channel, _key_in(key_file) if key_file else None):
        who, flags = ("A teammate", "--team --key-file -") if channel.is_team else ("Another machine", "--key-file -")
        click.echo(
            f"There was no channel there, so {name} is a new one. To see its key: afterword sync key {name}",
            err=as_json,
        )
        click.echo(f"{who} joins with: afterword sync add {name} LOCATION {flags}", err=as_json)
    _run(memory, name, as_json)


@sync.command()
@click.argument("name")
@_key_file_option
@with_memory
def key(memory: Memory, name: str, key_file: TextIO | None) -> None:
    """Print a channel's key, or with --key-file enter the one that replaced it.

    Whoever has the key and can reach the location reads all that is there, and can write to it.
    """
    if key_file:
        joining.enter_key(memory.workspace, name, _key_in(key_file))
        _run(memory, name, as_json=False)
    else:
        click.echo(joining.key_of(memory.workspace, name))


@sync.command()
@click.argument("name")
@click.option("--force", is_flag=True, help="Replace it even though someone else has replaced it first.")
@with_memory
def rotate(memory: Memory, name: str, force: bool) -> None:
    """Replace a channel's key, so that the old one reads and writes nothing new."""
    joining.rotate(memory.workspace, name, force=force)
    click.echo(f"The key of {name} is replaced. To see the new one: afterword sync key {name}")
    click.echo(f"Every other device that stays enters it with: afterword sync key {name} --key-file -")
    _run(memory, name, as_json=False)


@sync.command()
@json_option
@with_memory
def status(memory: Memory, as_json: bool) -> None:
    """List the channels, and when each last worked."""
    found = channels.statuses(memory.workspace.db)
    if as_json:
        print_json(found)
        return
    for one in found:
        audience = "your machines" if one["team"] is None else f"the team of {one['team']}"
        click.echo(plain(f"{one['name']}: {one['location']}, for {audience}{'' if one['automatic'] else ', by hand'}"))
        click.echo(f"  {plain(one['summary'])}")
    if not found:
        click.echo(_NO_CHANNEL)


@sync.command()
@click.argument("name")
@with_memory
def remove(memory: Memory, name: str) -> None:
    """Leave a channel, and forget its key. Nothing is deleted, here or there."""
    channel = joining.remove(memory.workspace, name)
    click.echo(f"Left {channel.name}. What came from it stays here, and what was sent stays at its location.")


def _key_in(file: TextIO) -> str:
    return str(click.prompt("Key", hide_input=True, err=True)) if file.isatty() else file.read(4096)


def preview(workspace: Workspace, channel: Channel) -> list[dict[str, Any]]:
    """Return the very lines that would be sealed and sent."""
    return [of_version(*version) for version in joining.preview(workspace, channel)]


def previews_by_channel(workspace: Workspace) -> dict[str, list[dict[str, Any]]]:
    consent.require_person("see what would be sent")  # it has the rules that nobody has approved
    return {channel.name: preview(workspace, channel) for channel in channels.every(workspace.home)}


def _run(memory: Memory, name: str | None, as_json: bool) -> None:
    workspace = memory.workspace
    with progress_bar() as (show, _):
        outcomes = running.run(workspace.db, name, show)
    if as_json:
        print_json([asdict(outcome) for outcome in outcomes])
    else:
        for outcome in outcomes:
            _print_outcome(outcome)
        say(notices.corrections(workspace).splitlines() if outcomes else [_NO_CHANNEL])
        if workspace.asker == "person":
            say(notices.synced(workspace).splitlines())
    if any(outcome.error for outcome in outcomes):
        sys.exit(1)


def _print_outcome(outcome: Outcome) -> None:
    counts = {"received": outcome.received, "sent": outcome.sent, "erased": outcome.erased}
    done = ", ".join(f"{what} {number:,}" for what, number in counts.items() if number)
    if done or not outcome.error:
        click.echo(f"{outcome.channel}: {done or 'up to date'}.")
    if outcome.error:
        how = "is offline" if outcome.offline else "failed"
        click.echo(f"{outcome.channel} {how}: {plain(outcome.error)}", err=True)


def _print_preview(name: str, lines: list[dict[str, Any]]) -> None:
    def described(line: dict[str, Any]) -> tuple[str, ...]:
        data, has_ended = line["data"], line["valid_to"] is not None or line["retracted_at"] is not None
        more = {
            "Why": data.get("why"),
            "Files": ", ".join(data.get("files", ())),
            "Cues": "; ".join(data.get("cues", ())),
        }
        text = "\n".join([line["text"], *(f"{label}: {value}" for label, value in more.items() if value)])
        kind = line["kind"] if line["type"] == "fact" else line["type"]
        if has_ended:
            kind += " (ended)"
        return line["id"][:SHORT_ID], kind, line["origin"].get("author", ""), text

    print_table(("id", "kind", "author", "text"), map(described, lines), f"Nothing would leave for {name}.")
    if lines:
        click.echo(f"\nThese {len(lines):,} would leave for {name}. Nothing was sent. --json shows every field.")


@main.command()
@click.argument("ids", nargs=-1, metavar="[ID... | trust | untrust]")
@click.option("--to", metavar="FILE", help="Keep the approved rules in a marked block of this file, such as AGENTS.md.")
@click.option("--team", is_flag=True, help="Write no file, and let a team's channel carry these private ones.")
@json_option
@with_memory
def share(memory: Memory, ids: tuple[str, ...], to: str | None, team: bool, as_json: bool) -> None:
    """Write facts and rules under .afterword/, or trust the files there.

    An ID may be a fact's key. With no arguments, it says whether the files are read, and which are broken.
    """
    word = ids[0].lower() if len(ids) == 1 else ""
    if to is not None and ids:
        raise click.UsageError("--to writes all the approved rules, and takes no ids.")
    if team and not ids:
        raise click.UsageError("--team needs the ids of the facts or rules.")
    if team:
        _give_to_the_team(memory, ids, as_json)
    elif to is not None:
        _write_rules(memory, to, as_json)
    elif ids and word not in ("trust", "untrust"):
        _write_files(memory, ids, as_json)
    else:
        reading = memory.trust_shared(word == "trust") if ids else memory.shared()
        if as_json:
            print_json(reading.to_dict())
        else:
            _describe(memory, reading)


def _give_to_the_team(memory: Memory, ids: tuple[str, ...], as_json: bool) -> None:
    given = memory.share_with_team(*ids)
    if as_json:
        print_records(memory, given)
    else:
        click.echo(f"The next sync sends {counted(len(given), 'record')} to this project's team, if it has one.")


def _write_rules(memory: Memory, file: str, as_json: bool) -> None:
    block = memory.share_rules_to(file)
    if as_json:
        print_json(block.to_dict())
        return
    if block.rules or block.changed:
        done = "now has" if block.changed else "already has"
        click.echo(f"{plain(str(block.path))} {done} {counted(len(block.rules), 'approved rule')}.")
    else:
        click.echo("This project has no approved rules to share.")
    own = [rule for rule in memory.rules() if rule.scope == "project"]
    if private := [rule.short_id for rule in own if not audiences.is_for_the_team(memory.workspace.db, rule)]:
        click.echo(f"Private rules were left out. To add them, first: afterword share --team {' '.join(private)}")


def _write_files(memory: Memory, ids: tuple[str, ...], as_json: bool) -> None:
    files = memory.share(*ids)
    if as_json:
        print_json([shared.to_dict() for shared in files])
        return
    for shared in files:
        click.echo(f"{'Wrote' if shared.changed else 'Already in'} {plain(str(shared.path))}")
    if not memory.shared().trusted:
        click.echo("To follow edits to these files, and read those of others: afterword share trust")


def _describe(memory: Memory, reading: Reading) -> None:
    files = f"{counted(reading.files, 'file')} in .afterword/"
    if reading.trusted:
        click.echo(f"{files}. This clone follows that folder. To stop: afterword share untrust")
    else:
        click.echo(f"{files}. This clone does not read that folder. To start: afterword share trust")
    for changeset in reversed(memory.log()):
        if changeset.id in reading.changesets:
            click.echo(
                f"{plain(changeset.text).capitalize()}. To take it back: afterword undo {changeset.id[:SHORT_ID]}"
            )
    if waiting := [rule for rule in memory.rules("pending") if rule.shared]:
        click.echo(f"{counted(len(waiting), 'shared rule')} to review: afterword rules list")
    for path, cause in reading.problems.items():
        click.echo(f"{plain(path)} was not read: {plain(cause)}.", err=True)
