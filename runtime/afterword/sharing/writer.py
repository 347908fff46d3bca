"""Writing what a shared file says into memory, for the project or for one branch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from afterword.scope import branch_records, visibility
from afterword.scope.visibility import Place
from afterword.sharing.entries import Entry
from afterword.sharing.ledger import file_of
from afterword.sharing.noticing import FOLDER
from afterword.store import changes, records
from afterword.store.changes import Change
from afterword.store.records import FOREVER, Record, Scope
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace
from afterword.write import facts, inputs, review
from afterword.write.facts import FactWriter
from afterword.write.reconcile import Draft, Replace

DRAFT = "draft"  # the kind of a changeset that follows files which are not committed
_REASON = f"Its file in {FOLDER}/ was changed or deleted"


class FileWriter(FactWriter):
    """With no `on_branch` it writes for the project, wherever the checkout is. A record's `shared` names its file."""

    def __init__(self, workspace: Workspace, change: Change, on_branch: dict[str, Any]) -> None:
        super().__init__(workspace, change, "person", on_branch, is_plan=True)
        self.place = self.place._replace(package="") if on_branch else Place(workspace.project)
        self._from_file = defaultdict(list)
        for type, status in (("fact", "active"), ("fact", "cold"), ("rule", "active"), ("rule", "pending")):
            for record in records.current(self._db, workspace.project, type, status=status):
                if name := file_of(record):
                    self._from_file[name].append(record.id)

    def standing_for(self, name: str, ids: Sequence[str]) -> list[Record]:
        """The records that now stand for a file here, given those that once did."""
        once = filter(None, (records.get(self._db, id) for id in (*ids, *self._from_file[name])))
        found = {now.id: now for old in once if (now := records.successor(self._db, old))}
        return [record for record in found.values() if self._is_ours(record)]

    def has_moved_past(self, path: str, entry: Entry, *, is_own: bool, written_at: float | None) -> Record | None:
        """What this file once said, if memory has ended that since: here, or where a sync came from."""
        found = records.with_text(self._db, (self.change.project,), entry.type, entry.text, -FOREVER)
        past = [
            record
            for record in found
            if not record.branch
            if is_own
            or file_of(record) == name_digest(path.removeprefix(f"{FOLDER}/"))
            or record.short_id in path
            or (written_at and (record.valid_to or FOREVER) > written_at)
        ]
        return past[-1] if past and all(record.tier == "archive" for record in past) else None

    def put(self, name: str, entry: Entry, before: Sequence[Record], written_at: float | None = None) -> Record:
        """`before` are the records that it corrects."""
        origin = self.change.origin
        if entry.kind == "preference":  # which is one person's, and a file is the team's
            entry = entry._replace(kind="fact")
        self.change.origin = origin | ({"author": entry.author} if entry.author else {})
        try:
            self.take_away([record for record in before if record.type != entry.type])
            before = [record for record in before if record.type == entry.type]
            return (
                self._rule(name, entry, before) if entry.type == "rule" else self._fact(name, entry, before, written_at)
            )
        finally:
            self.change.origin = origin

    def take_away(self, found: Sequence[Record]) -> None:
        for record in found:
            if record.type == "fact":
                self.retire(record, _REASON)
            else:
                self.change.archive(record, _REASON)

    def publish(self, record: Record) -> None:
        """Let the team hear of what was read from a draft, now that it is committed."""
        written = changes.get(self._db, record.changeset)
        if record.status in ("archived", "rejected") and written and written.kind == DRAFT:
            status = "pending" if record.type == "rule" else "active"
            self.change.archive(self.change.restate(record, "updated", status=status, valid_to=None), _REASON)
        elif record.data.get("shared") and not record.audience and record.tier != "archive":
            self.change.restate(record, "shared", audience=record.project)
            for earlier in records.versions(self._db, record) if record.type == "rule" else ():
                if earlier.audience and earlier.tier == "archive":
                    self.publish(earlier)

    def withdraw(self, name: str, ids: Sequence[str]) -> None:
        """The branch no longer differs in this file, so the trunk's word holds on it again."""
        branch = self.place.branch
        for record in branch_records.held(self._db, self.change.project):
            if (record.branch, file_of(record)) == (branch, name):
                self.change.archive(record, _REASON)
        for id in (*ids, *self._from_file[name]):
            facts.lift_retirement(self.change, branch, id)

    def _is_ours(self, record: Record) -> bool:
        """A file never changes the user's scope, and a branch never changes a rule."""
        if record.project != self.change.project or not self.place.has_branch(record.branch, record.doc):
            return False
        return record.type == "fact" or not self.place.branch

    def _fact(self, name: str, entry: Entry, before: Sequence[Record], written_at: float | None) -> Record:
        self.place = self.place._replace(package=entry.package)
        scope = Scope(self.change.project, self.place.branch, entry.package)
        new = Draft(
            entry.text, scope, self.change.at, 0.0, entry.key or None, entry.kind, entry.why, entry.files, entry.cues
        )
        if same := next((record for record in before if entry.is_said_by(record) and self.holds_here(record)), None):
            return self._keep(new, same, [record for record in before if record != same], {}).record
        linked = facts.link_to_files(self.workspace.checkout, entry.text, entry.files) | {
            "shared": name,
            "written_at": written_at,
        }
        linked["shared_on_branch"] = bool(self.place.branch) or None  # still there once it has landed
        if not before:
            given = {field: getattr(entry, field) for field in ("text", "kind", "why", "key", "files", "cues")}
            fact = inputs.parse(inputs.Fact, given | {"reach": entry.reach or None, "scope": "branch"})
            return self.write(fact, linked).record
        holder = visibility.fact_under_key(self._db, self.place, entry.key) if entry.key else None
        if holder and holder not in before and self._is_ours(holder) and holder.package == entry.package:
            before = [*before, holder]
        return self._add(new, Replace(before), linked, entry.reach or None).record

    def _audience(self, sources: Sequence[Record]) -> str:
        """A committed file is the team's, whatever it replaces."""
        return "" if self.change.kind == DRAFT else self.change.project

    def _carry_over(self, new: Draft, before: Record, linked: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """The file says all that there is to its fact."""
        return linked, []

    def _rule(self, name: str, entry: Entry, before: Sequence[Record]) -> Record:
        same = next((rule for rule in before if entry.is_said_by(rule)), None)
        self.take_away([rule for rule in before if rule != same])
        known = review.rules_saying(self._db, self.change.project, entry.text, entry.paths)
        # What a person rejected or retired is not proposed again. What went with its file is.
        if rule := same or next((rule for rule in reversed(known) if rule.data.get("reason") != _REASON), None):
            return rule
        data = {"why": entry.why, "paths": list(entry.paths), "shared": name}
        return self.change.add(
            "rule",
            entry.text,
            data=data,
            status="pending",
            supersedes=before[0].id if before else None,
            audience=self._audience(before),
        )
