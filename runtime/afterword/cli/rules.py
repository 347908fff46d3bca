"""Commands for preferences, and for rules and skills, which only a person activates."""

import json
import sys
from collections.abc import Sequence
from typing import Any

import click

from afterword import NotFound, Record, clock
from afterword.api import Memory
from afterword.browse import inbox
from afterword.browse import preferences as kept
from afterword.browse.chosen_project import ChosenProject
from afterword.browse.inbox import Outcome
from afterword.checks import Act, act_in, judge, trial, unfinished
from afterword.checks.acts import Kind
from afterword.cli.frame import (
    complete_id,
    confirm,
    json_option,
    plain,
    print_json,
    print_records,
    print_table,
    say,
    with_memory,
)
from afterword.cli.menu import main
from afterword.sessions import consent
from afterword.sessions.consent import screened
from afterword.store.records import SHORT_ID
from afterword.write import review, skill_doubts
from afterword.write import skills as skill_files

_STATUSES = {"pending": "pending", "active": "active", "rejected": "rejected", "retired": "archived"}
_status_option = click.option("--status", type=click.Choice(list(_STATUSES)), help="Default: pending and active.")
_yes_option = click.option("--yes", is_flag=True, help="Do not ask. It has no effect in an agent's shell.")


@main.group()
def rules() -> None:
    """Standing instructions. Only a person activates one."""


@main.group()
def skills() -> None:
    """Procedures extracted from repeated work. Only a person activates one."""


def _add_shared_commands(group: click.Group, type: str) -> None:
    @group.command("list", help=f"List {type}s.")
    @_status_option
    @json_option
    @with_memory
    def list_(memory: Memory, status: str | None, as_json: bool) -> None:
        listing = memory.rules if type == "rule" else memory.skills
        statuses = [_STATUSES[status]] if status else ["pending", "active"]
        found = [screened(record) for each in statuses for record in listing(each)]
        if as_json:
            print_records(memory, found)
        else:
            rows = [(record.short_id, status or record.status, record.scope, _summary(record)) for record in found]
            print_table(("id", "status", "scope", type), rows, f"No {type}s.")
            say(f"{one.key}: {flag}" for one in found if (flag := skill_doubts.flag(memory.workspace, one)))

    _add_decisions(group, (type,))

    @group.command(help=f"Withdraw an active {type}.")
    @click.argument("id")
    @click.option("--reason")
    @with_memory
    def retire(memory: Memory, id: str, reason: str | None) -> None:
        record = memory.forget(review.find(memory.workspace, id, "active").id, reason)
        say([f"Retired the {record.type} {record.short_id}.", *record.notices])


def _add_decisions(group: click.Group, types: tuple[str, ...]) -> None:
    what = " and ".join(f"{type}s" for type in types)
    ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...|all", shell_complete=complete_id)

    @group.command(help=f"Activate {what} that are waiting.")
    @ids_argument
    @_yes_option
    @with_memory
    def approve(memory: Memory, ids: tuple[str, ...], yes: bool) -> None:
        chosen = _chosen(memory, "approve", types, ids)
        if chosen:
            confirm(review.review_question(memory.workspace, chosen) + "\n", yes)
        click.echo(inbox.review(ChosenProject(memory.workspace), approve=[record.id for record in chosen]).text)

    @group.command(help=f"Turn down {what} that are waiting. They are not proposed again.")
    @ids_argument
    @with_memory
    def reject(memory: Memory, ids: tuple[str, ...]) -> None:
        chosen = _chosen(memory, "reject", types, ids)
        click.echo(inbox.review(ChosenProject(memory.workspace), reject=[record.id for record in chosen]).text)


_add_decisions(main, ("rule", "skill"))
_add_shared_commands(rules, "rule")
_add_shared_commands(skills, "skill")


def _from_json(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    try:
        return None if text is None else json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"It is not JSON: {error}. Write each backslash twice.") from None


@rules.command()
@click.argument("text")
@click.option("--why", default="", help="The reason for it.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="The files that it is about. Repeatable.")
@click.option("--scope", type=click.Choice(["project", "user"]), default="project", help="user: for every project.")
@click.option(
    "--check",
    metavar="JSON",
    callback=_from_json,
    help='What it stops, such as {"command": "npm ", "breaks": "npm install", "fine": "pnpm install"}.',
)
@click.option("--pending", is_flag=True, help="Only propose it.")
@json_option
@with_memory
def add(
    memory: Memory, text: str, why: str, paths: tuple[str, ...], scope: str, check: Any, pending: bool, as_json: bool
) -> None:
    """Add a rule. It is active at once, unless this is an agent's shell.

    If its check would have stopped a fifth of your recent work, you are asked first.
    """
    may_activate = not pending and not consent.in_agent_shell()

    def is_safe(rule: Record) -> bool:
        tried = trial.of(memory.workspace, rule)
        return tried is None or not tried.is_alarming

    record = memory.propose_rule(text, why, paths, scope, check, approve_if=is_safe if may_activate else None)
    say(record.notices, err=as_json)
    _print_trial(memory, screened(record), err=as_json)
    may_ask = may_activate and record.status != "active" and sys.stdin.isatty()
    if may_ask and click.confirm("Activate it all the same?", err=True):
        record = memory.approve(record.id)
    if as_json:
        print_records(memory, [record])
    elif record.status == "pending":
        click.echo(f"The rule {record.short_id} is pending. A person approves it with /afterword:rules.")
    else:
        click.echo(f"The rule {record.short_id} is {record.status}.")


def _print_trial(memory: Memory, rule: Record, *, err: bool = False) -> None:
    for line in trial.lines(memory.workspace, rule):
        click.echo(line, err=err)


@rules.command("test")
@click.argument("command", required=False)
@click.option("--read", metavar="FILE", help="Try reading this file.")
@click.option("--write", "written", metavar="FILE", help="Try writing to this file.")
@click.option("--adds", default="", metavar="TEXT", help="The text that --write adds.")
@click.option("--rule", "id", metavar="ID", shell_complete=complete_id, help="Only this rule, even if it is pending.")
@json_option
@with_memory
def try_checks(
    memory: Memory,
    command: str | None,
    read: str | None,
    written: str | None,
    adds: str,
    id: str | None,
    as_json: bool,
) -> None:
    """Say which rules would stop a shell command, a read or a write. Nothing is run.

    With none of those, show how each check would have done on your recent work.
    """
    asked: dict[Kind, str | None] = {"command": command, "read": read, "edit": written}
    given = [(kind, text) for kind, text in asked.items() if text is not None]
    if len(given) > 1 or (adds and written is None):
        raise click.UsageError("Give one of a command, --read and --write. --adds goes with --write.")
    chosen, checkout = _with_checks(memory, id), memory.workspace.checkout
    if given:
        memory.workspace.switch.require_on()  # where it is off, nothing is stopped
        kind, text = given[0]
        _print_verdicts(act_in(checkout, kind, text, adds, str(checkout.folder)), chosen, as_json)
    else:
        _print_trials(memory, chosen, as_json)


def _with_checks(memory: Memory, id: str | None) -> list[Record]:
    """Return the rule that was named, or else the active ones that have a check."""
    if id is None:
        return [rule for rule in memory.rules("active") if rule.check]
    rule = review.find(memory.workspace, id)
    if rule.status != "active":
        consent.require_person("try a rule that is not approved")
    if not rule.check:
        raise NotFound(f"The {rule.type} {rule.short_id} has no check.")
    return [rule]


def _print_verdicts(act: Act, chosen: Sequence[Record], as_json: bool) -> None:
    as_if_approved = [rule._replace(status="active", valid_to=None) for rule in chosen]
    stopping, owed = judge(act, as_if_approved), unfinished([act], as_if_approved)
    if as_json:
        print_json({"stopped_by": [rule.id for rule in stopping], "unfinished": [rule.id for rule in owed]})
        return
    say(f"Stopped by {rule.short_id}: {rule.text}" for rule in stopping)
    say(f"Before finishing, {rule.short_id} asks for more: {rule.text}" for rule in owed)
    if not stopping and not owed:
        click.echo("No check stops it." if chosen else "No active rule has a check.")


def _print_trials(memory: Memory, chosen: Sequence[Record], as_json: bool) -> None:
    if as_json:
        trials = {rule.id: trial.of(memory.workspace, rule) for rule in chosen}
        print_json([{"id": id, **one._asdict(), "is_alarming": one.is_alarming} for id, one in trials.items() if one])
        return
    for rule in chosen:
        say([f"{rule.short_id}: {rule.text}"])
        _print_trial(memory, rule)
    if not chosen:
        click.echo("No active rule has a check.")


@skills.command()
@click.argument("id")
@json_option
@with_memory
def show(memory: Memory, id: str, as_json: bool) -> None:
    """Print a skill as its file would be, or a revision that is waiting as a diff."""
    stored = review.find(memory.workspace, id)
    if stored.type != "skill":
        raise NotFound(f"{stored.short_id} is a rule, not a skill.")
    skill = screened(stored)
    if as_json:
        print_records(memory, [skill])
    elif skill != stored:  # its words were withheld from an agent's shell
        click.echo(skill.text)
    else:
        changed = "\n".join(skill_files.diff(memory.workspace, skill))
        click.echo(changed or skill_files.render(memory.workspace, skill).rstrip())


@skills.command()
@click.argument("id")
@with_memory
def write(memory: Memory, id: str) -> None:
    """Write an approved skill's file again, from the store."""
    click.echo(f"Wrote {memory.write_skill(id)}")


def _chosen(memory: Memory, verb: str, types: Sequence[str], ids: Sequence[str]) -> list[Record]:
    """Find the records that a person named. The word "all" stands for those of these types that are waiting."""
    consent.require_person(f"{verb} a {' or a '.join(types)}")
    found, _ = review.named(memory.workspace, ids, ())
    if "all" in map(str.lower, ids):
        return [record for record in found if record.type in types]
    return found


def _summary(record: Record) -> str:
    text = record.text
    if description := record.description:
        text = f"{record.key}: {description}"
    if frequency := record.frequency:
        text += f" ({frequency})"
    if paths := record.paths:
        text += f" (for {', '.join(paths)})"
    if record.check:
        text += " (with a check)"
    if author := record.origin.get("author"):
        text += f" (by {author})"
    return plain(text)


@main.group()
def preferences() -> None:
    """What you said about how you want things done. Each session is told it, as your words."""


@preferences.command("list")
@json_option
@with_memory
def list_preferences(memory: Memory, as_json: bool) -> None:
    """List them with your own words, in the order in which an agent is told."""
    found = kept.listed(memory.workspace)
    if as_json:
        print_records(memory, found)
        return
    rows = [
        (
            one.short_id,
            len(one.said) or "",
            clock.day(max(one.said, default=one.valid_from)),
            _described_preference(one),
        )
        for one in found
    ]
    print_table(("id", "times", "last", "preference"), rows, "None yet. Correct your agent, and it is kept here.")


@preferences.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...", shell_complete=complete_id)
@with_memory
def drop(memory: Memory, ids: tuple[str, ...]) -> None:
    """Move some to the archive, so that no session is told them."""
    _print_outcome(kept.drop(ChosenProject(memory.workspace), list(ids)))


@preferences.command("rule")
@click.argument("id", shell_complete=complete_id)
@click.option("--yes", is_flag=True, help="Do not ask about its check. It has no effect in an agent's shell.")
@with_memory
def make_a_rule(memory: Memory, id: str, yes: bool) -> None:
    """Make one a rule. If it has a check, this shows what that would stop, and asks."""
    chosen = ChosenProject(memory.workspace)
    chosen.require_person("make a preference a rule")
    proposed = kept.as_a_rule(chosen, id)
    if proposed.check:
        click.echo(review.review_question(memory.workspace, [proposed]))
        confirm("Approve it?", yes)
    _print_outcome(kept.make_rule(chosen, id, proposed.check))


def _print_outcome(outcome: Outcome) -> None:
    say(outcome.text.splitlines())
    if outcome.changeset:
        click.echo(f"To take it back: afterword undo {outcome.changeset[:SHORT_ID]}")


def _described_preference(preference: Record) -> str:
    lines = [plain(preference.text)]
    if preference.quote:
        lines.append(f'You said: "{plain(preference.quote)}"')
    else:
        lines.append("The agent's note of its own mistake." if preference.is_mistake else "A note, not in your words.")
    if preference.scope == "user":
        lines.append("For every project.")
    if preference.check:
        lines.append("It has a check, which acts only once this is a rule.")
    return "\n".join(lines)
