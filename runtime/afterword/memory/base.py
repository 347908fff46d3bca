"""What every part of `Memory` stands on: the workspace, naming a record, and the guards on a write."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from afterword import clock
from afterword.clock import When
from afterword.errors import InvalidInput
from afterword.scope import location
from afterword.sessions import consent, state, tracker
from afterword.store import changes, records
from afterword.store.changes import Change
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import documents, facts, inputs
from afterword.write import skills as skill_files

if TYPE_CHECKING:
    pass

StrPath = str | os.PathLike[str]


class Base:
    def __init__(self, workspace: Workspace, *, person_was_asked: bool = False) -> None:
        self.workspace = workspace
        self.notices: list[str] = []  # what the latest write removed from its input, or did to a skill's file
        self._db = workspace.db
        self._person_was_asked = person_was_asked
        self._briefing = ""
        if consent.in_agent_shell():
            workspace.switch.require_on()
        if not person_was_asked and (workspace.origin.get("session") or workspace.origin.get("host")):
            workspace.asker = "agent"

    def get(self, id: str) -> Record:
        """A record by its id or the start of it, or a current fact by its key, or a skill by its name."""
        project = self.workspace.project
        named = facts.by_key(self.workspace, id) or records.under_key(self._db, project, "skill", id)
        return named or records.find(self._db, id, project)

    def _named(self, id_or_key: str) -> Record:
        workspace, keys = self.workspace, [id_or_key]
        if id_or_key == documents.HANDOFF:
            keys.append(records.handoff_key(workspace.checkout.line_of_work, location.package(workspace)))
        keyed = facts.by_key(workspace, id_or_key) or records.last_under_key(self._db, workspace.scopes, keys)
        return keyed or records.find(self._db, id_or_key, workspace.project, undone=True)

    def _session(self) -> state.Session | None:
        id = self.workspace.origin.get("session")
        return state.get(self._db, id) if id else None

    def _require_person(self, doing: str) -> None:
        if not self._person_was_asked:
            consent.require_person(doing)

    @contextmanager
    def _writing(self, kind: str, *, durable: bool = True, given: object = None) -> Iterator[Change]:
        """`given` is the input as it came, before redaction."""
        tracker.require_writable(self.workspace, even_if_paused=self._person_was_asked)
        with self.workspace.change(kind).applying(durable=durable) as change:
            yield change
        self.notices = inputs.removed(given)
        if kind != "approve" and any(type == "skill" for _, type in change.counts):
            self.notices += skill_files.follow(self.workspace, changes.skills_touched(self._db, change.id))


def parsed(part: type[inputs.P], /, **fields: Any) -> inputs.P:
    return inputs.parse(part, inputs.clean(fields, f"The {part.__name__.lower()}", part))


def timestamp(when: When | None, *, end_of_day: bool = False) -> float | None:
    return None if when is None else clock.parse(when, end_of_day=end_of_day)


def chosen(what: str, given: Sequence[str], allowed: Sequence[str]) -> tuple[str, ...]:
    names = (given,) if isinstance(given, str) else tuple(given)
    for name in names:
        if name not in allowed:
            raise InvalidInput(f"There is no {what} {name!r}. Choose from {', '.join(allowed)}.")
    return names
