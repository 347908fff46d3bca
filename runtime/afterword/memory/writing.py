"""Storing, correcting and taking back."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from afterword import limits
from afterword.capture import remembering, saving
from afterword.clock import When
from afterword.errors import InvalidInput, Refused
from afterword.memory.base import Base, StrPath, timestamp
from afterword.merge import merging
from afterword.projects import moves
from afterword.sessions import consent, state, tracker
from afterword.store import changes, lineage, projects, undoing
from afterword.store.changes import Changeset
from afterword.store.records import Record
from afterword.write import conflicts, editing, facts, links, priorities, review, revision
from afterword.write.report import Report

if TYPE_CHECKING:
    pass


class Writing(Base):
    def remember(
        self,
        text: str,
        key: str | None = None,
        kind: str | None = None,
        files: Iterable[StrPath] = (),
        valid_from: When | None = None,
        *,
        why: str | None = None,
        scope: str | None = None,
        supersedes: str | Sequence[str] | None = None,
        cues: Sequence[str] = (),
        reach: str | None = None,
    ) -> Record:
        """Store a fact, for the whole project unless `scope` says otherwise. A repeat returns the fact already stored.

        It replaces the one under the same key, and takes over its kind, files and reach unless it is given its own.
        `reach` is core for what most sessions need, topic for what its subject calls for, or once for a one-off.
        """
        given = {"text": text, "key": key, "kind": kind, "why": why, "scope": scope, "supersedes": supersedes}
        tracker.require_writable(self.workspace, even_if_paused=self._person_was_asked)
        more = {"files": files, "valid_from": valid_from, "cues": cues, "reach": reach}
        written = remembering.remember(self.workspace, given | more)
        self.notices = list(written.remarks)
        return written.record

    def record(self, text: str, session: str = "", author: str = "user", at: When | None = None) -> Record:
        """Store one turn of a conversation, as an episode in the cold tier."""
        limits.check_json([text, session, author], "The episode")
        if not isinstance(text, str) or not text.strip():
            raise InvalidInput("An episode needs some text.")
        tracker.refuse_if_paused(state.get(self._db, str(session)))
        with self._writing("record", durable=False, given=text) as change:
            return change.add("episode", text, kind=str(author or ""), key=str(session or ""), valid_from=timestamp(at))

    def save(self, plan: Mapping[str, Any], dry_run: bool = False) -> Report:
        """Apply a whole plan in one transaction. A dry run gives the same report and writes nothing."""
        session = self._session()
        tracker.refuse_if_paused(session)
        return saving.save(self.workspace, plan, dry_run=dry_run or tracker.is_previewing(session))

    def edit(self, id: str, **edits: Any) -> Record:
        """Correct a fact, a rule or a waiting skill. The new version keeps each field that is not given."""
        record = self.get(id)
        if unknown := sorted(edits.keys() - (known := editing.fields_of(record)).keys()):
            raise InvalidInput(f"A {record.type} has no {unknown[0]}. Its fields are {', '.join(known)}.")
        if record.type != "fact":
            self._require_person("edit a rule or a skill")
        with self._writing("edit", given=edits) as change:
            write = editing.fact if record.type == "fact" else revision.revise
            edited = write(self.workspace, change, self.get(record.id), edits)
        gone = links.missing(self.workspace.checkout, edited.files if "files" in edits else ())
        self.notices += [f"There is no file {path}." for path in gone]
        self.notices += ["The open conflict about it is closed."] * bool(change.counts["closed", "conflict"])
        return edited

    def widen(self, id: str) -> Record:
        """Move a fact from this project to the user's scope."""
        self._require_person("widen a fact's scope")
        with self._writing("widen") as change:
            return facts.widen(change, facts.find(self.workspace, "fact", id))

    def forget(self, id: str, reason: str | None = None) -> Record:
        """Move any record to the archive. `id` may also be a fact's key."""
        return self.forget_all([id], reason)[0]

    def forget_all(self, ids: Iterable[str], reason: str | None = None) -> list[Record]:
        """As one changeset. If one cannot be found, none goes."""
        with self._writing("forget", given=reason) as change:
            found = list({record.id: record for record in map(self.get, ids)}.values())
            for place, record in enumerate(found):
                if record.status not in ("archived", "rejected"):
                    if record.tier == "archive" and record.type in ("fact", *review.REVIEWED):
                        self._refuse_if_replaced(record, found)
                    if record.type in review.REVIEWED:
                        self._require_person(f"{'retire' if record.status == 'active' else 'reject'} a {record.type}")
                    found[place] = change.archive(record, reason)
            if change.counts:
                priorities.update(self.workspace, change, Report())
                conflicts.follow_facts(change)
            return found

    def _refuse_if_replaced(self, record: Record, going: Sequence[Record]) -> None:
        """Archiving an old version would leave the present one, which whoever named it has not seen."""
        later = lineage.successor(self._db, record)
        if later and later.id not in [one.id for one in going]:
            now = f"{later.short_id}: {consent.screened(later).text[:200]!r}"
            raise Refused(f"{record.short_id} has been replaced, so nothing was changed. It is now {now}.")

    def log(self, limit: int = 20) -> list[Changeset]:
        return changes.log(self._db, self.workspace.project, limit)

    def undo(self, changeset: str | None = None) -> Changeset:
        """Take back a changeset, by default the latest that was asked for, and never an automatic one.

        It refuses if a later one touched the same records. A handoff or a list of priorities that has been rewritten
        since is left as it is.
        """
        target = changes.find(self._db, changeset, self.workspace.project)
        with self._writing("undo") as change:
            target = changes.find(self._db, target.id, self.workspace.project)  # as it is now, under the lock
            if changes.touches(self._db, target, review.REVIEWED, ["active", "rejected"]):
                self._require_person("undo a decision about a rule or a skill")
            is_anothers = target.origin.get("session", "") != change.origin.get("session", "")
            if is_anothers and changes.touches(self._db, target, review.REVIEWED, ["pending"]):
                self._require_person("take back a rule or a skill that someone else proposed")
            if moves.is_one(self._db, target):
                self._require_person("rearrange projects")
            moved = moves.take_back(change, target)
            undoing.undo(change, target, (self.workspace.settings.save.priorities_key, priorities.BACKLOG))
            if change.counts.get(("changed", "project")):
                self.workspace.project = projects.identify(self._db, self.workspace.checkout, learn=True)
                moves.file_under(change, self.workspace.project)
                change.text = change.text or f"took back: {target.text}"
            if moved:
                moves.set_right(change, moved)
            merging.after_undo(change, self.workspace.settings)
        return changes.find(self._db, change.id, self.workspace.project)
