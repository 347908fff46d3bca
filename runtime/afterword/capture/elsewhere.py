"""Storing a fact in the project that has its files, and a preference where it was said, when that is another one."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from afterword.errors import NotFound, Refused
from afterword.scope import neighbours
from afterword.sessions import typed
from afterword.store import records
from afterword.store.changes import Change
from afterword.switch import Switch
from afterword.workspace import Workspace
from afterword.write import facts, quotes
from afterword.write.inputs import Fact, Preference

if TYPE_CHECKING:
    from afterword.capture.plan import Plan

_DIVIDED = ("facts", "confirm", "retire", "conflicts", "reach", "preferences")


class Router:
    """Finds the workspace for each part of a write. It refuses one for a project that is off or only linked."""

    def __init__(self, workspace: Workspace) -> None:
        self._own, self._db = workspace, workspace.db
        self._visited, self._readable = neighbours.visited(workspace), neighbours.readable(workspace)

    def resolve(self, type: str, reference: str) -> str:
        """Return a record's id. A fact may be one that the agent was told from another project."""
        try:
            return facts.find(self._own, type, reference).id
        except NotFound:
            with suppress(NotFound):
                if (record := neighbours.find(self._own, reference)).type == type:
                    return record.id
            raise

    def owner(self, id: str | None) -> Workspace:
        record = records.get(self._db, id or "")
        if record is None or record.project in self._own.scopes:
            return self._own
        for other in self._visited:
            if other.project == record.project:
                return other
        raise Refused(f"The fact {record.short_id} is a linked project's, and can only be read here.")

    def place(self, fact: Fact) -> tuple[Workspace, Fact]:
        """Return where a fact goes, and the fact with its files as they are from there."""
        paths = [self._full_path(file) for file in fact.files]
        owners = {other.project: other for other in map(self.owner, fact.supersedes)}
        if len(owners) > 1:
            raise Refused("One fact cannot replace the facts of two projects.")
        there = owners.popitem()[1] if owners else self._by_its_files(fact, paths)
        if there is not self._own:
            return there, fact.model_copy(update={"files": [one for one in paths if one != str(there.checkout.root)]})
        for other in self._readable:  # a copy would go to this project's team
            if not paths and (same := records.with_text(self._db, [other.project], "fact", fact.text, self._db.now())):
                raise Refused(f"The project {neighbours.name(other)} has that already, as {same[0].short_id}.")
        return there, fact

    def divide(self, plan: "Plan", flags: list[str]) -> tuple["Plan", list[tuple[Workspace, "Plan"]]]:
        """Return what a plan does here, and what it does in each other project. What is refused is flagged."""
        empty = type(plan)()
        nothing = {field: getattr(empty, field) for field in _DIVIDED}
        parts = {self._own.project: (self._own, plan.model_copy(update=nothing))}
        for field in nothing:
            for item in getattr(plan, field):
                try:
                    if field == "facts":
                        there, item = self.place(item)
                    elif field == "preferences":
                        there = self._where_said(item)
                    else:
                        there = self.owner(item if isinstance(item, str) else item.fact)
                except Refused as error:
                    flags.append(f"Left out of `{field}`: {error}")
                    continue
                _, part = parts.get(there.project, (there, empty))
                so_far = getattr(part, field)
                more = so_far | {item: plan.reach[item]} if field == "reach" else [*so_far, item]
                parts[there.project] = there, part.model_copy(update={field: more})
        return parts.pop(self._own.project)[1], list(parts.values())

    def _where_said(self, preference: Preference) -> Workspace:
        """Return the project in which a quote was typed, since the person may have moved the session afterwards."""
        own, may_have_moved = self._own, self._visited and preference.scope != "user"
        prompts = typed.quotable(self._db, own.project, own.origin["session"]) if may_have_moved else []
        said = quotes.find(preference.quote, prompts)
        return next((other for other in self._visited if said and other.project == said.prompt.project), own)

    def _full_path(self, file: str) -> str:
        """Find a file from the session's root, or else from that of a project which it has worked in."""
        tried = [one.checkout.root / one.checkout.relative(file) for one in (self._own, *self._visited)]
        return str(next(filter(os.path.exists, tried), tried[0]))

    def _by_its_files(self, fact: Fact, paths: list[str]) -> Workspace:
        there = self._holding(paths)
        earlier = facts.by_key(self._own, fact.key) if fact.key and there is not self._own else None
        corrects_ours = earlier and self._holding(earlier.files).project == there.project
        return self._own if corrects_ours or fact.scope == "user" else there

    def _holding(self, paths: list[str]) -> Workspace:
        """Return the project that has all these files. A submodule's are part of the repository around it."""
        own, checkouts = self._own.checkout, [neighbours.checkout_with(self._own, path) for path in paths]
        for checkout, path in zip(checkouts, paths, strict=True):
            Switch(self._db.home, checkout.root if checkout else path).require_on()
        first = checkouts[0] if len({one and one.root for one in checkouts}) == 1 else None
        if first is None or (own.common_dir and first.common_dir and first.common_dir.is_relative_to(own.common_dir)):
            return self._own
        is_visited = any(other.checkout.root == first.root for other in self._visited)
        if is_visited or first.root.is_relative_to(own.root):
            return neighbours.open_at(self._own, first) or self._own
        return self._own


def join(part: Change, whole: Change) -> None:
    """Make another project's writes part of a changeset that is being applied, so that one undo takes back all."""
    part.id, part.at, part.counts = whole.id, whole.at, whole.counts
