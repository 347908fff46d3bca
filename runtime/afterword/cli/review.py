"""Commands for what waits for a person: rules, skills, conflicts and deleted branches."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import click

from afterword import AfterwordError, Record, rendering
from afterword.cli import frame
from afterword.cli.frame import (
    complete_id,
    confirm,
    json_option,
    main,
    plain,
    print_json,
    print_table,
    say,
    with_memory,
)
from afterword.sessions import consent
from afterword.sessions.consent import screened

if TYPE_CHECKING:
    from afterword.api import Memory
    from afterword.browse.chosen_project import ChosenProject
    from afterword.browse.inbox import Outcome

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


_MOST_STALE = 50


class _Item(NamedTuple):
    """One question. The first letter of each choice is its key. A choice may return an item, which is asked next."""

    id: str
    title: str
    lines: list[str]
    choices: "dict[str, Callable[[], _Item | None]]"


@main.command()
@with_memory
def review(memory: "Memory") -> None:
    """Go through proposed rules and skills, conflicts, deleted branches and stale facts."""
    from afterword.browse import inbox

    consent.require_person("review the inbox")
    items = list(_items(memory))
    if not items:
        click.echo("Nothing is waiting.")
    elif not sys.stdin.isatty():
        say(f"{item.title}: {item.lines[0]}" for item in items)
        raise click.ClickException(
            "There is no terminal to ask on. Use `afterword ui`, or `approve`, `reject`, `branches` and `widen`."
        )
    else:
        click.echo("Press the key in brackets. It needs no Enter.")
    for place, first in enumerate(items, 1):
        item: _Item | None = first
        while item:
            click.secho(f"\n{place} of {len(items)}: {plain(item.title)}", bold=True)
            for line in item.lines:
                click.echo(f"  {plain(line)}")
            choice = _ask([*item.choices, "skip", "quit"])
            if choice == "quit":
                return
            try:
                item = item.choices[choice]() if choice in item.choices else None
            except inbox.Outdated as error:
                click.echo(plain(str(error)), err=True)
                item = _as_it_is_now(memory, item)
            except (AfterwordError, click.ClickException) as error:
                click.echo(str(error), err=True)


def _ask(choices: list[str]) -> str:
    click.echo("  ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices) + " ", nl=False)
    keys = {choice[0]: choice for choice in choices} | {"\x1b": "quit"}
    while not (choice := keys.get(_key(click.getchar()))):
        click.echo("\a", nl=False)
    click.echo(choice)
    return choice


def _key(read: str) -> str:
    """An arrow key begins as Esc does."""
    return read if read.startswith("\x1b") else read[:1].lower()


def _afresh(memory: "Memory") -> "ChosenProject":
    """Open the project again, so that nothing is remembered of how its checkout was."""
    from afterword.browse.chosen_project import ChosenProject

    return ChosenProject(memory.workspace, memory.workspace.project, agent="")


def _as_it_is_now(memory: "Memory", item: _Item | None) -> _Item | None:
    return next((now for now in _items(memory) if item and (now.id, now.title) == (item.id, item.title)), None)


def _items(started_in: "Memory") -> Iterator[_Item]:
    from afterword.facade import review
    from afterword.browse import inbox

    chosen = _afresh(started_in)
    memory, on_branch = chosen.memory, inbox.branch(chosen)

    def check(records: Sequence[Record | None], deleted: str = "") -> None:
        inbox.require_unchanged(_afresh(memory), inbox.Shown(inbox.marks(records), on_branch, deleted))

    def does(records: Sequence[Record | None], act: "Callable[[], Outcome]", deleted: str = "") -> Callable[[], None]:
        def choice() -> None:
            check(records, deleted)
            say(act().text.splitlines())

        return choice

    def answer(conflict: Record, sides: Sequence[Record | None]) -> None:
        text = click.prompt("The whole fact, as it should be stored")
        does(sides, partial(inbox.settle, chosen, conflict.id, "other", text))()

    def correct(fact: Record) -> "Outcome":
        edited = frame.edit_fields(memory, fact)
        said = "Nothing was changed." if edited == fact else f"Saved as {edited.short_id}."
        return inbox.Outcome("\n".join([said, *memory.notices]), None)

    def forget(fact: Record) -> "Outcome":
        return inbox.Outcome("Archived, for every branch.", memory.forget(fact.id, "Its code changed").changeset)

    def proposal(record: Record) -> _Item:
        def decide(verdict: str) -> None:
            check([record])
            tell(memory, *memory.review(**{verdict: [record.id]}))

        def edit() -> _Item:
            check([record])
            return proposal(frame.edit_fields(memory, record))

        lines = review.question(memory, approve=[record]).splitlines() + [f"Why: {record.why}"] * bool(record.why)
        by = f" from {record.origin['author']}" if record.origin.get("author") else ""
        return _Item(
            record.id,
            f"A proposed {record.type}{by}",
            lines,
            {"approve": partial(decide, "approve"), "reject": partial(decide, "reject"), "edit": edit},
        )

    inbox.follow_branches(chosen)
    waiting = inbox.waiting(chosen)
    yield from map(proposal, waiting.proposed)
    for conflict, stored in waiting.conflicts:
        sides = [conflict, stored, inbox.rival(chosen, conflict)]
        lines = [conflict.text, f"1: {stored.text}" if stored else "", f"2: {conflict.data['claim']}"]
        labels = {"stored": "1 is right" if stored else "dismiss it", "claim": "2 is right", "both": "both hold"}
        choices = {
            labels[choice]: does(sides, partial(inbox.settle, chosen, conflict.id, choice))
            for choice in inbox.choices(conflict, stored)
        }
        own = {"answer with another fact": partial(answer, conflict, sides)}
        yield _Item(conflict.id, "A conflict", list(filter(None, lines)), {**choices, **own})
    for name, _, facts, hidden in waiting.branches:
        lines = [f"It had: {fact.text}" for fact in facts[:10]] + [f"It ended: {fact.text}" for fact in hidden[:10]]
        keep = does(facts + hidden, partial(inbox.keep_branch, chosen, name), name)
        drop = does(facts + hidden, partial(inbox.drop_branch, chosen, name), name)
        yield _Item(name, f"The branch {name} was deleted unmerged", lines, {"keep": keep, "drop": drop})
    for fact in inbox.held(chosen):
        widen, stay = (does([fact], partial(act, chosen, fact.id)) for act in (inbox.widen, inbox.keep_here))
        title = "A preference that may be for every project"
        yield _Item(fact.id, title, [fact.text], {"widen": widen, "keep here": stay})
    for fact in inbox.stale(chosen, None, _MOST_STALE)[0]:
        confirm = partial(inbox.decide, chosen, f"Confirmed the fact {fact.short_id}", confirm=[fact.id])
        acts = {"confirm": confirm, "edit": partial(correct, fact), "forget": partial(forget, fact)}
        title = f"The code in {', '.join(fact.files)} has changed, moved or gone"
        yield _Item(fact.id, title, [fact.text], {name: does([fact], act) for name, act in acts.items()})
