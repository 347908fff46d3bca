"""The next thing to ask the person, as one line, and their answer to it. A host draws the line and relays a key.

The caller makes sure that a person gave the answer. No tool call may lead here.
"""

from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from afterword import rendering
from afterword.browse import inbox, trials
from afterword.browse.chosen_project import ChosenProject
from afterword.browse.inbox import Outcome, Outdated
from afterword.errors import InvalidInput
from afterword.index import lists
from afterword.recall.sources import disputes
from afterword.scope import location
from afterword.store import news, records
from afterword.store.records import Record
from afterword.workspace import Workspace

Kind = Literal["rule", "skill", "conflict", "everywhere"]
_MOST_CONFLICTS = 20
_CONFLICT_LABELS = {"claim": "the new claim", "stored": "the stored fact", "both": "both"}


class Question(NamedTuple):
    kind: Kind
    mark: str  # names the question, and is another once one of its records has changed
    line: str
    choices: dict[str, str]  # a label for each answer. The first is the yes
    record: Record


def next_question(workspace: Workspace, skip: Collection[str] = ()) -> Question | None:
    """Return the newest thing that waits, less those whose marks are in `skip`. Asking writes nothing."""
    return next((question for question in _questions(workspace) if question.mark not in skip), None)


def answer(workspace: Workspace, mark: str, choice: str) -> Outcome:
    """Carry out the person's answer, unless the question has changed since it was asked.

    A yes to a check that they have not been shown approves nothing. Its outcome shows the check and has no changeset,
    and the same answer then approves it.
    """
    question = next((one for one in _questions(workspace) if one.mark == mark), None)
    if question is None:
        raise Outdated("That has been answered or changed since it was asked. Nothing was changed.")
    if choice not in question.choices:
        raise InvalidInput(f"The answer is one of: {', '.join(question.choices)}.")
    chosen, record = ChosenProject.on_a_persons_word(workspace), question.record
    if choice == "approve" and trials.is_unseen(workspace, record):
        shown = {"records": [record], "trials": trials.show(workspace, [record]), "again": ""}
        return Outcome(rendering.render(workspace.home, "notices/unseen-check.md", **shown), None)
    if question.kind == "conflict":
        outcome = inbox.settle(chosen, record.id, choice)
    elif question.kind == "everywhere":
        outcome = inbox.widen(chosen, record.id) if choice == "widen" else inbox.keep_here(chosen, record.id)
    else:
        outcome = inbox.review(chosen, **{choice: [record.id]})
    news.note_arrival(workspace.db)
    return outcome


def undo(workspace: Workspace, changeset: str) -> Outcome:
    """Take back an answer, so that its question waits again."""
    done = ChosenProject.on_a_persons_word(workspace).memory.undo(changeset)
    news.note_arrival(workspace.db)
    return Outcome("\n".join(["Your answer is taken back.", *done.notices]), done.id)


def _questions(workspace: Workspace) -> Iterator[Question]:
    def asked(kind: Kind, choices: dict[str, str], record: Record, *others: Record | None) -> Question:
        line = rendering.render(workspace.home, "notices/question.md", kind=kind, record=record, others=others)
        return Question(kind, " ".join(inbox.marks([record, *others])), line, choices, record)

    db, host = workspace.db, workspace.origin.get("host", "")
    for record in reversed(records.waiting(db, workspace.scopes)):
        if not record.is_loaded_by(host):
            no = "keep as a preference" if record.quote else "reject"
            yield asked("rule" if record.type == "rule" else "skill", {"approve": "approve", "reject": no}, record)
    for conflict, stored in disputes(workspace, _MOST_CONFLICTS, location.place(workspace)):
        possible = inbox.choices(conflict, stored)
        choices = {choice: label for choice, label in _CONFLICT_LABELS.items() if choice in possible}
        yield asked("conflict", choices, conflict, stored, records.get(db, conflict.rival))
    for record in reversed(lists.meant_for_the_user(db, workspace.project)):
        yield asked("everywhere", {"widen": "every project", "keep": "only this one"}, record)
