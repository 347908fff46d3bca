"""The command that walks through what waits for a person, with a key for each choice."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import click

from afterword import AfterwordError, Record
from afterword.cli import editor
from afterword.cli.frame import main, plain, say, with_memory
from afterword.cli.review import tell
from afterword.sessions import consent

if TYPE_CHECKING:
    from afterword.facade.projects import ChosenProject
    from afterword.memory import Memory

_MOST_STALE = 50


class _Item(NamedTuple):
    """The first letter of each choice is its key. One may return an item, which is then asked about."""

    title: str
    lines: list[str]
    choices: "dict[str, Callable[[], _Item | None]]"


@main.command()
@with_memory
def review(memory: "Memory") -> None:
    """Go through proposed rules and skills, conflicts, deleted branches and stale facts."""
    from afterword.facade.projects import ChosenProject

    consent.require_person("review the inbox")
    items = list(_items(ChosenProject(memory.workspace, memory.workspace.project, agent="")))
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


def _items(chosen: "ChosenProject") -> Iterator[_Item]:
    from afterword.facade import inbox

    memory = chosen.memory

    def does(said: str, act: Callable[[], object]) -> Callable[[], None]:
        def choice() -> None:
            act()
            say([said, *memory.notices])

        return choice

    def settle(conflict: Record, side: str | None) -> None:
        answer = "" if side else click.prompt("What holds")
        report = memory.save(inbox.settling_plan(chosen, conflict.id, side, answer, ""))
        is_open = any(entry.note == "still open" for entry in report.entries)
        click.echo("That does not say what holds, so the question stays open." if is_open else "Settled.")

    inbox.follow_branches(chosen)
    waiting = inbox.waiting(chosen)
    yield from (_proposal(memory, record) for record in waiting.proposed)
    for conflict, fact, *_ in waiting.conflicts:
        lines = [conflict.text, f"1: {fact.text}" if fact else "", f"2: {conflict.data['claim']}"]
        sides = {"1 is right": "fact", "2 is right": "claim", "answer in your words": None}
        choices = {name: partial(settle, conflict, side) for name, side in sides.items() if fact or side != "fact"}
        yield _Item("A conflict", list(filter(None, lines)), dict(choices))
    for branch in waiting.branches:
        keep, drop = partial(memory.keep_branch, branch.name), partial(memory.drop_branch, branch.name)
        lines = [f"It had: {fact.text}" for fact in branch.facts[:10]] or [""]
        yield _Item(
            f"The branch {branch.name} was deleted unmerged",
            lines,
            {"keep": does("Kept.", keep), "drop": does("Dropped.", drop)},
        )
    for fact in inbox.held(chosen):
        widen, stay = partial(memory.widen, fact.id), partial(inbox.keep_here, chosen, fact.id)
        answers = {"widen": does("Every project knows it.", widen), "keep here": does("Kept here.", stay)}
        yield _Item("A preference that may be for every project", [fact.text], dict(answers))
    for fact in inbox.stale(chosen, None, _MOST_STALE)[0]:
        acts = {
            "confirm": does("Confirmed.", partial(memory.save, {"confirm": [fact.id]})),
            "edit": does("Done.", partial(editor.edit, memory, fact)),
            "forget": does("Archived.", partial(memory.forget, fact.id, "Its code changed")),
        }
        yield _Item(f"The code in {', '.join(fact.files)} has changed, moved or gone", [fact.text], dict(acts))


def _proposal(memory: "Memory", record: Record) -> _Item:
    from afterword.facade import review

    lines = review.question(memory, approve=[record]).splitlines() + [f"Why: {record.why}"] * bool(record.why)
    by = f" from {record.origin['author']}" if record.origin.get("author") else ""
    return _Item(
        f"A proposed {record.type}{by}",
        lines,
        {
            "approve": lambda: tell(memory, *memory.review(approve=[record.id])),
            "reject": lambda: tell(memory, *memory.review(reject=[record.id])),
            "edit": lambda: _proposal(memory, editor.edit(memory, record)),
        },
    )
