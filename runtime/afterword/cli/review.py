"""The `review` command, which asks the inbox's questions one at a time and carries out each answer."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import click

from afterword import AfterwordError
from afterword.api import Memory
from afterword.branches.landing import BranchFacts
from afterword.browse import inbox
from afterword.browse.chosen_project import ChosenProject
from afterword.browse.inbox import Outcome
from afterword.cli import editor
from afterword.cli.frame import plain, say, with_memory
from afterword.cli.menu import main
from afterword.refresh import refresh
from afterword.scope import location
from afterword.sessions import consent
from afterword.store import records
from afterword.store.records import Record
from afterword.write.review import review_question


@main.command()
@with_memory
def review(memory: Memory) -> None:
    """Go through proposed rules and skills, conflicts, deleted branches and stale facts."""
    consent.require_person("review the inbox")
    waiting = list(Questions(memory))
    if not waiting:
        click.echo("Nothing is waiting.")
        return
    if not sys.stdin.isatty():
        say(f"{question.title}: {question.lines[0]}" for question in waiting)
        raise click.ClickException(
            "There is no terminal to ask on. Use `afterword ui`, or `approve`, `reject`, `branches` and `widen`."
        )
    click.echo("Press the key in brackets. It needs no Enter.")
    for place, first in enumerate(waiting, 1):
        question: Question | None = first
        while question:
            click.secho(f"\n{place} of {len(waiting)}: {plain(question.title)}", bold=True)
            for line in question.lines:
                click.echo(f"  {plain(line)}")
            choice = _ask([*question.choices, "skip", "quit"])
            if choice == "quit":
                return
            if choice == "skip":
                break
            asked = question
            try:
                question = asked.choices[choice]()
            except inbox.Outdated as error:
                click.echo(plain(str(error)), err=True)
                same = (one for one in Questions(memory) if (one.id, one.title) == (asked.id, asked.title))
                question = next(same, None)  # as it is now, unless it no longer waits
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
    """Return the key that was pressed. An arrow key stays whole, because it begins as Esc does."""
    return read if read.startswith("\x1b") else read[:1].lower()


_MOST_STALE = 50


class Question(NamedTuple):
    """The first letter of each choice is its key. A choice may return another question, which is asked next."""

    id: str
    title: str
    lines: list[str]
    choices: "dict[str, Callable[[], Question | None]]"


class Questions:
    """Every answer first checks that the records that it was asked about are still as they were shown."""

    def __init__(self, started_in: Memory) -> None:
        self._started_in = started_in.workspace
        self._chosen = ChosenProject(self._started_in)
        self._memory = self._chosen.memory
        self._branch = location.branch(self._chosen.workspace)

    def __iter__(self) -> Iterator[Question]:
        refresh(self._chosen.workspace, "list")
        waiting = inbox.waiting(self._chosen)
        yield from map(self._about_a_proposal, waiting.proposals)
        yield from (self._about_a_conflict(conflict, stored) for conflict, stored in waiting.conflicts)
        yield from map(self._about_a_branch, waiting.branches)
        yield from map(self._about_a_preference, waiting.held)
        stale, _ = inbox.stale(self._chosen, None, _MOST_STALE)
        yield from map(self._about_a_stale_fact, stale)

    def _about_a_proposal(self, record: Record) -> Question:
        def decide(verdict: str) -> None:
            self._require_unchanged([record])
            click.echo(inbox.review(self._chosen, **{verdict: [record.id]}).text)

        def edit() -> Question:
            self._require_unchanged([record])
            return self._about_a_proposal(editor.edit_fields(self._memory, record))

        title = f"A proposed {record.type}"
        if author := record.origin.get("author"):
            title += f" from {author}"
        lines = review_question(self._chosen.workspace, [record]).splitlines()
        if record.quote:
            times = f" {len(record.said)} times" if len(record.said) > 1 else ""
            lines.append(f'You said{times}: "{record.quote}" If you reject the rule, that stays a preference.')
        if record.why:
            lines.append(f"Why: {record.why}")
        return Question(
            record.id,
            title,
            lines,
            {"approve": partial(decide, "approve"), "reject": partial(decide, "reject"), "edit": edit},
        )

    def _about_a_conflict(self, conflict: Record, stored: Record | None) -> Question:
        shown = [conflict, stored, records.get(self._started_in.db, conflict.rival)]

        def settle(choice: str) -> None:
            text = click.prompt("The whole fact, as it should be stored") if choice == "other" else ""
            self._carry_out(shown, partial(inbox.settle, self._chosen, conflict.id, choice, text))

        lines = [conflict.text, f"1: {stored.text}" if stored else "", f"2: {conflict.claim}"]
        labels = {
            "stored": "1 is right" if stored else "dismiss it",
            "claim": "2 is right",
            "both": "both hold",
            "other": "answer with another fact",
        }
        choices = [*inbox.choices(conflict, stored), "other"]
        return Question(
            conflict.id,
            "A conflict",
            [line for line in lines if line],
            {labels[choice]: partial(settle, choice) for choice in choices},
        )

    def _about_a_branch(self, branch: BranchFacts) -> Question:
        def answer(act: Callable[[ChosenProject, str], Outcome]) -> None:
            self._carry_out(branch.facts + branch.hidden, partial(act, self._chosen, branch.name), deleted=branch.name)

        lines = [f"It had: {fact.text}" for fact in branch.facts[:10]]
        lines += [f"It ended: {fact.text}" for fact in branch.hidden[:10]]
        return Question(
            branch.name,
            f"The branch {branch.name} was deleted unmerged",
            lines,
            {"keep": partial(answer, inbox.keep_branch), "drop": partial(answer, inbox.drop_branch)},
        )

    def _about_a_preference(self, fact: Record) -> Question:
        def answer(act: Callable[[ChosenProject, str], Outcome]) -> None:
            self._carry_out([fact], partial(act, self._chosen, fact.id))

        return Question(
            fact.id,
            "A preference that may be for every project",
            [fact.text, f'You said: "{fact.quote}"'] if fact.quote else [fact.text],
            {"widen": partial(answer, inbox.widen), "keep here": partial(answer, inbox.keep_here)},
        )

    def _about_a_stale_fact(self, fact: Record) -> Question:
        def confirm() -> Outcome:
            return inbox.decide(self._chosen, f"Confirmed the fact {fact.short_id}", confirm=[fact.id])

        def edit() -> Outcome:
            edited = editor.edit_fields(self._memory, fact)
            said = "Nothing was changed." if edited == fact else f"Saved as {edited.short_id}."
            return Outcome("\n".join([said, *edited.notices]), None)

        def forget() -> Outcome:
            return Outcome("Archived, for every branch.", self._memory.forget(fact.id, "Its code changed").changeset)

        acts = {"confirm": confirm, "edit": edit, "forget": forget}
        return Question(
            fact.id,
            f"The code in {', '.join(fact.files)} has changed, moved or gone",
            [fact.text],
            {label: partial(self._carry_out, [fact], act) for label, act in acts.items()},
        )

    def _carry_out(self, shown: Sequence[Record | None], act: Callable[[], Outcome], deleted: str = "") -> None:
        self._require_unchanged(shown, deleted)
        say(act().text.splitlines())

    def _require_unchanged(self, shown: Sequence[Record | None], deleted: str = "") -> None:
        afresh = ChosenProject(self._started_in)  # so that nothing is remembered of how its checkout was
        inbox.require_unchanged(afresh, inbox.Shown(inbox.marks(shown), self._branch, deleted))
