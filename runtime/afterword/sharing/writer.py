"""Writing what a shared file says into memory, for the project or for one branch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from afterword.scope import branch_records, location
from afterword.scope.visibility import Place
from afterword.sharing.entries import Entry
from afterword.sharing.ledger import file_of
from afterword.sharing.trust import FOLDER
from afterword.store import audiences, changes, records
from afterword.store.changes import Change
from afterword.store.records import FOREVER, Record, Scope
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace
from afterword.write import facts, review
from afterword.write.facts import Source
from afterword.write.reconcile import Draft

DRAFT = "draft"  # the kind of a changeset that follows files which are not committed
_REASON = f"Its file in {FOLDER}/ was changed or deleted"


class FileWriter:
    """One changeset's writes from shared files. A record's `shared` names its file.

    With no `on_branch` it writes for the project, wherever the checkout is.
    """

    def __init__(self, workspace: Workspace, change: Change, on_branch: dict[str, Any]) -> None:
        self.workspace, self.change, self._db = workspace, change, change.db
        self.place = location.place(workspace)._replace(package="") if on_branch else Place(workspace.project)
        self._source = Source("file", self.place, on_branch)
        self._audience = "" if change.kind == DRAFT else audiences.of_project(change.db, change.project)
        self._from_file = defaultdict(list)
        for type, status in (("fact", "active"), ("fact", "cold"), ("rule", "active"), ("rule", "pending")):
            for record in records.current(self._db, workspace.project, type, status=status):
                if name := file_of(record):
                    self._from_file[name].append(record.id)

    def standing_for(self, name: str, ids: Sequence[str]) -> list[Record]:
        """Return the records that now stand for a file here, given those that once did."""
        once = filter(None, (records.get(self._db, id) for id in (*ids, *self._from_file[name])))
        found = {now.id: now for old in once if (now := records.successor(self._db, old))}
        return [record for record in found.values() if self._is_ours(record)]

    def has_moved_past(self, path: str, entry: Entry, *, is_own: bool, written_at: float | None) -> Record | None:
        """Return what this file once said, if memory has ended that since: here, or where a sync came from."""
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
        return past[-1] if past and all(record.has_ended for record in past) else None

    def put(self, name: str, entry: Entry, before: Sequence[Record], written_at: float | None = None) -> Record:
        """Store what a file says, in place of the records `before`."""
        if entry.kind == "preference":  # which is one person's, and a file is the team's
            entry = entry._replace(kind="fact")
        self.take_away([record for record in before if record.type != entry.type])
        before = [record for record in before if record.type == entry.type]
        if entry.type == "rule":
            return self._rule(name, entry, before)
        return self._fact(name, entry, before, written_at)

    def take_away(self, found: Sequence[Record]) -> None:
        for record in found:
            if record.type == "fact":
                facts.retire(self.change, self._source, record, _REASON, source_gone=True)
            else:
                self._archive(record)

    def delete(self, record: Record, ids: Sequence[str]) -> None:
        """End the record of a deleted file. If that was never committed, the facts that it replaced hold again.

        `ids` are the records that have stood for the file, which go with it.
        """
        self.take_away([record])
        if record.type != "fact" or self.place.branch:
            return
        drafts, replaced = self._draft_history(record)
        given_back = [fact for fact in replaced if not fact.shared and fact.id not in ids and self._is_key_free(fact)]
        if not given_back:
            return
        for draft in filter(None, (records.get(self._db, id) for id in drafts)):
            # Two values cannot have held under one key at once, so the draft never did.
            self.change.restate(draft, "took back", valid_to=draft.valid_from)
        for fact in given_back:
            self.change.restate(fact, "restored", replaced_by=None, valid_to=None)

    def _draft_history(self, record: Record) -> tuple[list[str], list[Record]]:
        """Return the ids of a file's latest versions that were never committed, and the other facts they replaced."""
        if not record.shared or record.audience:
            return [], []
        clause = """WHERE replaced_by = ? AND project = ? AND type = 'fact' AND status != 'archived'
                    AND retracted_at IS NULL"""
        drafts, replaced = [record.id], []
        for fact in records.select(self._db, clause, [record.id, record.project]):
            if fact.shared == record.shared:
                earlier_drafts, earlier_replaced = self._draft_history(fact)
                drafts += earlier_drafts
                replaced += earlier_replaced
            else:
                replaced.append(fact)
        return drafts, replaced

    def _is_key_free(self, fact: Record) -> bool:
        under_key = records.slot(self._db, fact.project, "fact", fact.key, self.change.at) if fact.key else []
        return all(other.holds_in != fact.holds_in for other in under_key)

    def publish(self, record: Record) -> None:
        """Let the team hear of what was read from a draft, now that it is committed."""
        written = changes.get(self._db, record.changeset)
        if record.status in ("archived", "rejected") and written and written.kind == DRAFT:
            status = "pending" if record.type == "rule" else "active"
            self._archive(self.change.restate(record, "updated", status=status, valid_to=None))
        elif record.shared and not record.audience and record.is_current:
            self.change.restate(record, "shared", audience=audiences.of_project(self._db, record.project))
            if record.type == "rule":
                for earlier in records.versions(self._db, record):
                    if earlier.audience and earlier.has_ended:
                        self.publish(earlier)

    def withdraw(self, name: str, ids: Sequence[str]) -> None:
        """Let the trunk's word hold on the branch again, since the branch no longer differs in this file."""
        branch = self.place.branch
        for record in branch_records.held(self._db, self.change.project):
            if (record.branch, file_of(record)) == (branch, name):
                self._archive(record)
        for id in (*ids, *self._from_file[name]):
            facts.lift_retirement(self.change, branch, id)

    def _archive(self, record: Record) -> None:
        self.change.archive(record.changed(source_gone=True), _REASON)

    def _is_ours(self, record: Record) -> bool:
        """Say whether a file may change a record. It never changes the user's scope, nor a rule from a branch."""
        if record.project != self.change.project or not self.place.has_branch_of(record):
            return False
        return record.type == "fact" or not self.place.branch

    def _origin(self, entry: Entry) -> dict[str, str]:
        return self.change.origin | {"author": entry.author} if entry.author else self.change.origin

    def _fact(self, name: str, entry: Entry, before: Sequence[Record], written_at: float | None) -> Record:
        place = self.place._replace(package=entry.package)
        same = next((fact for fact in before if entry.is_said_by(fact) and facts.holds_in(self._db, place, fact)), None)
        # `shared_on_branch` is still there once the branch has landed.
        details = {"shared": name, "written_at": written_at, "shared_on_branch": bool(place.branch) or None}
        linked = {} if same else facts.link_to_files(self.workspace.checkout, entry.text, entry.files)
        new = Draft(
            entry.text,
            Scope(self.change.project, place.branch, entry.package),
            self.change.at,
            key=entry.key or None,
            kind=entry.kind,
            why=entry.why,
            files=linked.get("files", ()),
            cues=entry.cues,
            reach=entry.reach,
            supersedes=before,
            stored=same,
            audience=self._audience,
            origin=self._origin(entry),
            details=details | linked,
        )
        return facts.put_fact(self.change, new, self._source._replace(place=place)).record

    def _rule(self, name: str, entry: Entry, before: Sequence[Record]) -> Record:
        same = next((rule for rule in before if entry.is_said_by(rule)), None)
        self.take_away([rule for rule in before if rule != same])
        if same:
            return same
        # What a person rejected or retired is not proposed again. What went with its file is.
        found = review.rules_saying(self._db, self.change.project, entry.text, entry.paths)
        known = [rule for rule in found if not rule.source_gone]
        check = dict(entry.check)
        if known and (not check or known[-1].check == check or known[-1].has_ended):
            return known[-1]
        outdated = [rule for rule in known[-1:] if self._is_ours(rule)]
        if outdated and outdated[0].status == "pending":  # an approved one holds until its new check is approved
            self.change.close(outdated[0])
        replaced = outdated or before
        return self.change.add(
            "rule",
            entry.text,
            status="pending",
            supersedes=replaced[0].id if replaced else None,
            origin=self._origin(entry),
            audience=self._audience,
            why=entry.why,
            paths=list(entry.paths),
            check=check or None,
            shared=name,
        )
