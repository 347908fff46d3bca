"""Commands for rules and skills, which only a person activates."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from afterword import NotFound, Record, rendering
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
from afterword.sessions import consent
from afterword.sessions.consent import screened

if TYPE_CHECKING:
    from afterword.api import Memory
    from afterword.results import Decided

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
    def list_(memory: "Memory", status: str | None, as_json: bool) -> None:
        listing = memory.rules if type == "rule" else memory.skills
        statuses = [_STATUSES[status]] if status else ["pending", "active"]
        found = [screened(record) for each in statuses for record in listing(each)]
        if as_json:
            print_records(memory, found)
        else:
            rows = [(record.short_id, status or record.status, record.scope, _summary(record)) for record in found]
            print_table(("id", "status", "scope", type), rows, f"No {type}s.")

    _add_decisions(group, (type,))

    @group.command(help=f"Withdraw an active {type}.")
    @click.argument("id")
    @click.option("--reason")
    @with_memory
    def retire(memory: "Memory", id: str, reason: str | None) -> None:
        from afterword.write import review

        record = memory.forget(review.find(memory.workspace, id).id, reason)
        say([f"Retired the {record.type} {record.short_id}.", *record.notices])


def _add_decisions(group: click.Group, types: tuple[str, ...]) -> None:
    what = " and ".join(f"{type}s" for type in types)
    ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...|all", shell_complete=complete_id)

    @group.command(help=f"Activate {what} that are waiting.")
    @ids_argument
    @_yes_option
    @with_memory
    def approve(memory: "Memory", ids: tuple[str, ...], yes: bool) -> None:
        chosen = _chosen(memory, "approve", types, ids)
        if chosen:
            confirm(approval_question(memory, chosen) + "\n", yes)
        print_decided(memory, memory.review(approve=[record.id for record in chosen]))

    @group.command(help=f"Turn down {what} that are waiting. They are not proposed again.")
    @ids_argument
    @with_memory
    def reject(memory: "Memory", ids: tuple[str, ...]) -> None:
        chosen = _chosen(memory, "reject", types, ids)
        print_decided(memory, memory.review(reject=[record.id for record in chosen]))


_add_decisions(main, ("rule", "skill"))
_add_shared_commands(rules, "rule")
_add_shared_commands(skills, "skill")


@rules.command()
@click.argument("text")
@click.option("--why", default="", help="The reason for it.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="The files that it is about. Repeatable.")
@click.option("--scope", type=click.Choice(["project", "user"]), default="project", help="user: for every project.")
@click.option("--pending", is_flag=True, help="Only propose it.")
@json_option
@with_memory
def add(
    memory: "Memory", text: str, why: str, paths: tuple[str, ...], scope: str, pending: bool, as_json: bool
) -> None:
    """Add a rule. It is active at once, unless this is an agent's shell."""
    record = memory.propose_rule(text, why, paths, scope)
    say(record.notices, err=as_json)
    if not pending and not consent.in_agent_shell():
        record = memory.approve(record.id)
    if as_json:
        print_records(memory, [record])
    elif record.status == "pending":
        click.echo(f"The rule {record.short_id} is pending. A person approves it with /afterword:rules.")
    else:
        click.echo(f"The rule {record.short_id} is {record.status}.")


@skills.command()
@click.argument("id")
@json_option
@with_memory
def show(memory: "Memory", id: str, as_json: bool) -> None:
    """Print a skill as its file would be."""
    from afterword.write import review
    from afterword.write import skills as skill_files

    stored = review.find(memory.workspace, id)
    if stored.type != "skill":
        raise NotFound(f"{stored.short_id} is a rule, not a skill.")
    skill = screened(stored)
    if as_json:
        print_records(memory, [skill])
    elif skill != stored:  # its words were withheld from an agent's shell
        click.echo(skill.text)
    else:
        click.echo(skill_files.render(memory.workspace, skill).rstrip())


@skills.command()
@click.argument("id")
@with_memory
def write(memory: "Memory", id: str) -> None:
    """Write an approved skill's file again, from the store."""
    click.echo(f"Wrote {memory.write_skill(id)}")


def approval_question(memory: "Memory", proposed: Sequence[Record]) -> str:
    return rendering.render(memory.workspace.home, "notices/ask-review.md", approve=proposed, reject=())


def print_decided(memory: "Memory", decided: "Decided") -> None:
    approved, rejected = decided
    values = {"approved": approved, "rejected": rejected, "notices": decided.notices}
    click.echo(rendering.render(memory.workspace.home, "reviewed.md", **values))


def _chosen(memory: "Memory", verb: str, types: Sequence[str], ids: Sequence[str]) -> list[Record]:
    """Find the records that a person named. The word "all" stands for those of these types that are waiting."""
    from afterword.write import review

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
    if author := record.origin.get("author"):
        text += f" (by {author})"
    return plain(text)
