"""The command that walks through what waits for a person, with a key for each choice."""

import sys
from collections.abc import Callable, Iterator, Sequence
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
    from afterword.viewer.inbox import Outcome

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
    from afterword.viewer import shown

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
            except shown.Outdated as error:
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
    from afterword.facade.projects import ChosenProject

    return ChosenProject(memory.workspace, memory.workspace.project, agent="")


def _as_it_is_now(memory: "Memory", item: _Item | None) -> _Item | None:
    return next((now for now in _items(memory) if item and (now.id, now.title) == (item.id, item.title)), None)


def _items(started_in: "Memory") -> Iterator[_Item]:
    from afterword.facade import review
    from afterword.viewer import inbox, shown

    chosen = _afresh(started_in)
    memory, on_branch = chosen.memory, shown.branch(chosen)

    def check(records: Sequence[Record | None], deleted: str = "") -> None:
        shown.require_unchanged(_afresh(memory), shown.Shown(shown.marks(records), on_branch, deleted))

    def does(records: Sequence[Record | None], act: "Callable[[], Outcome]", deleted: str = "") -> Callable[[], None]:
        def choice() -> None:
            check(records, deleted)
            say(act().text.splitlines())

        return choice

    def answer(conflict: Record, sides: Sequence[Record | None]) -> None:
        text = click.prompt("The whole fact, as it should be stored")
        does(sides, partial(inbox.settle, chosen, conflict.id, "other", text))()

    def correct(fact: Record) -> "Outcome":
        edited = editor.edit(memory, fact)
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
            return proposal(editor.edit(memory, record))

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
