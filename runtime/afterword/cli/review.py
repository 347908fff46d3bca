"""Commands for the rules and skills that wait for a person."""

from typing import TYPE_CHECKING

import click

from afterword import Record, rendering
from afterword.cli.completion import complete_id
from afterword.cli.frame import confirm, json_option, main, plain, print_json, print_table, say, with_memory
from afterword.sessions import consent
from afterword.sessions.consent import screened

if TYPE_CHECKING:
    from afterword.memory import Memory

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
        found = [
            screened(r) for name in ([status] if status else ["pending", "active"]) for r in listing(_STATUSES[name])
        ]
        if as_json:
            print_json([record.to_dict() for record in found])
        else:
            rows = [(r.short_id, status or r.status, r.scope, _summary(r) + _by(r)) for r in found]
            print_table(("id", "status", "scope", type), rows, f"No {type}s.")

    _add_decisions(group, (type,))

    @group.command(help=f"Withdraw an active {type}.")
    @click.argument("id")
    @click.option("--reason")
    @with_memory
    def retire(memory: "Memory", id: str, reason: str | None) -> None:
        from afterword.facade import review

        record = review.retire(memory, id, reason)
        say([f"Retired the {record.type} {record.short_id}.", *memory.notices])


def _add_decisions(group: click.Group, types: tuple[str, ...]) -> None:
    what = " and ".join(f"{type}s" for type in types)
    ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...|all", shell_complete=complete_id)

    @group.command(help=f"Activate {what} that are waiting.")
    @ids_argument
    @_yes_option
    @with_memory
    def approve(memory: "Memory", ids: tuple[str, ...], yes: bool) -> None:
        from afterword.facade import review

        if chosen := review.chosen(memory, "approve", types, ids):
            confirm(review.question(memory, approve=chosen) + "\n", yes)
        tell(memory, *memory.review(approve=[record.id for record in chosen]))

    @group.command(help=f"Turn down {what} that are waiting. They are not proposed again.")
    @ids_argument
    @click.option("--yes", is_flag=True, hidden=True)
    @with_memory
    def reject(memory: "Memory", ids: tuple[str, ...], yes: bool) -> None:
        from afterword.facade import review

        tell(memory, *memory.review(reject=[record.id for record in review.chosen(memory, "reject", types, ids)]))


_add_decisions(main, ("rule", "skill"))
_add_shared_commands(rules, "rule")
_add_shared_commands(skills, "skill")


@rules.command()
@click.argument("text")
@click.option("--why", default="", help="The reason for it.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="The files that it is about. Repeatable.")
@click.option("--scope", type=click.Choice(["project", "user"]), default="project", help="user: for every project.")
@click.option("--pending", is_flag=True, help="Only propose it.")
@click.option("--yes", is_flag=True, hidden=True)
@json_option
@with_memory
def add(
    memory: "Memory", text: str, why: str, paths: tuple[str, ...], scope: str, pending: bool, yes: bool, as_json: bool
) -> None:
    """Add a rule. It is active at once, unless this is an agent's shell."""
    record = memory.propose_rule(text, why, paths, scope)
    say(memory.notices, err=as_json)
    if not pending and not consent.in_agent_shell():
        record = memory.approve(record.id)
    if as_json:
        print_json([record.to_dict()])
    else:
        waits = " A person approves it with /afterword:rules." * (record.status == "pending")
        click.echo(f"The rule {record.short_id} is {record.status}.{waits}")


@skills.command()
@click.argument("id")
@json_option
@with_memory
def show(memory: "Memory", id: str, as_json: bool) -> None:
    """Print a skill as its file would be."""
    from afterword.facade import review

    skill = review.skill(memory, id)
    if as_json:
        print_json([skill.to_dict()])
    else:
        click.echo(review.skill_text(memory, skill))


@skills.command()
@click.argument("id")
@with_memory
def write(memory: "Memory", id: str) -> None:
    """Write an approved skill's file again, from the store."""
    click.echo(f"Wrote {memory.write_skill(id)}")


def _summary(record: Record) -> str:
    if record.type == "skill" and record.data:
        frequency = record.data.get("frequency")
        return plain(f"{record.key}: {record.data['description']}" + f" ({frequency})" * bool(frequency))
    paths = record.data.get("paths") or []
    return plain(record.text + f" (for {', '.join(paths)})" * bool(paths))


def tell(memory: "Memory", approved: list[Record], rejected: list[Record]) -> None:
    values = {"approved": approved, "rejected": rejected, "notices": memory.notices}
    click.echo(rendering.render(memory.workspace.home, "reviewed.md", **values))


def _by(record: Record) -> str:
    return f" (by {plain(record.origin['author'])})" if record.origin.get("author") else ""
