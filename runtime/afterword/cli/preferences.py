"""Commands for preferences: what the person has said about how they want things done."""

from typing import TYPE_CHECKING

import click

from afterword import Record, clock
from afterword.cli import rules
from afterword.cli.frame import (
    complete_id,
    confirm,
    json_option,
    main,
    plain,
    print_records,
    print_table,
    say,
    with_memory,
)
from afterword.store.records import SHORT_ID

if TYPE_CHECKING:
    from afterword.api import Memory
    from afterword.browse.chosen_project import ChosenProject
    from afterword.browse.inbox import Outcome


@main.group(short_help="What you said about how you want things done.")
def preferences() -> None:
    """What you said about how you want things done. Each session is told it, as your words."""


@preferences.command("list")
@json_option
@with_memory
def list_(memory: "Memory", as_json: bool) -> None:
    """List them with your own words, in the order in which an agent is told."""
    from afterword.browse.preferences import listed

    found = listed(memory.workspace)
    if as_json:
        print_records(memory, found)
        return
    rows = [
        (one.short_id, len(one.said) or "", clock.day(max(one.said, default=one.valid_from)), _described(one))
        for one in found
    ]
    print_table(("id", "times", "last", "preference"), rows, "None yet. Correct your agent, and it is kept here.")


@preferences.command()
@click.argument("ids", nargs=-1, required=True, metavar="ID...", shell_complete=complete_id)
@with_memory
def drop(memory: "Memory", ids: tuple[str, ...]) -> None:
    """Move some to the archive, so that no session is told them."""
    from afterword.browse.preferences import drop

    _print(drop(_project_of(memory), list(ids)))


@preferences.command()
@click.argument("id", shell_complete=complete_id)
@click.option("--yes", is_flag=True, help="Do not ask about its check. It has no effect in an agent's shell.")
@with_memory
def rule(memory: "Memory", id: str, yes: bool) -> None:
    """Make one a rule. If it has a check, this shows what that would stop, and asks."""
    from afterword.browse.preferences import as_a_rule, make_rule

    chosen = _project_of(memory)
    chosen.require_person("make a preference a rule")
    proposed = as_a_rule(chosen, id)
    if proposed.check:
        click.echo(rules.approval_question(memory, [proposed]))
        confirm("Approve it?", yes)
    _print(make_rule(chosen, id, proposed.check))


def _project_of(memory: "Memory") -> "ChosenProject":
    from afterword.browse.chosen_project import ChosenProject

    return ChosenProject(memory.workspace, memory.workspace.project, agent="")


def _print(outcome: "Outcome") -> None:
    say(outcome.text.splitlines())
    if outcome.changeset:
        click.echo(f"To take it back: afterword undo {outcome.changeset[:SHORT_ID]}")


def _described(preference: Record) -> str:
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
