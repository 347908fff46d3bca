"""The public API: one class, `Memory`. Each method checks who may, opens a changeset, and calls its feature."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO, TypeVar

from afterword import clock, limits
from afterword.branches import landing
from afterword.clock import When
from afterword.errors import InvalidInput
from afterword.home import Home
from afterword.index import maintenance
from afterword.recall import briefing, listing
from afterword.recall.search import Searcher
from afterword.refresh import AT_LEISURE, refresh
from afterword.results import Decided, WithNotices, WrittenChangeset, WrittenRecord, WrittenRecords
from afterword.scope import location
from afterword.scope.freshness import Hit
from afterword.sessions import consent, state, writing
from afterword.sharing import trust
from afterword.store import changes, records
from afterword.store.changes import Change, Changeset
from afterword.store.records import TYPES, Record
from afterword.text import quoting
from afterword.workspace import Workspace
from afterword.write import by_hand, documents, facts, handoffs, preferences, priorities, review
from afterword.write import skills as skill_files
from afterword.write.report import Report, redaction_notices

if TYPE_CHECKING:  # few commands need these, and they would slow the start of all
    from afterword.importers.export import Exported
    from afterword.importers.job import Imported
    from afterword.privacy.purge import Erased, Quoted
    from afterword.sharing.following import Reading
    from afterword.sharing.publishing import Block, Shared
    from afterword.sleep.cycle import Pass
    from afterword.sync.running import Outcome
    from afterword.write.inputs import P

StrPath = str | os.PathLike[str]
_Result = TypeVar("_Result", bound=WithNotices)
_RECALLED = tuple(type for type in TYPES if type != "state")


class Memory:
    """One project's memory, together with the user's own. Open it with `Memory.open`. Threads may share it."""

    def __init__(self, workspace: Workspace, *, person_was_asked: bool = False) -> None:
        self.workspace = workspace
        self._db = workspace.db
        self._person_was_asked = person_was_asked
        self._this_thread = threading.local()
        self._briefing = ""
        if consent.in_agent_shell():
            workspace.switch.require_on()
        if not person_was_asked and (workspace.origin.get("session") or workspace.origin.get("host")):
            workspace.asker = "agent"

    @classmethod
    def open(cls, project: StrPath = ".", home: StrPath | None = None, *, agent: str | None = None) -> Self:
        """Open the memory of a folder's project. `agent` names the writer in each record's origin."""
        workspace = Workspace.open(project, Home(home))
        refresh(workspace, "open")
        workspace.origin = {"agent": agent or "", "session": _calling_session(workspace)}
        memory = cls(workspace)
        workspace.asker = "agent's shell" if consent.in_agent_shell() else "person"
        return memory

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def notices(self) -> list[str]:
        """The notices of this thread's latest write, which that write also returned."""
        return list(getattr(self._this_thread, "notices", ()))

    # Facts and episodes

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
    ) -> WrittenRecord:
        """Store a fact, for the whole project unless `scope` says otherwise. A repeat returns the fact already stored.

        It replaces the one under the same key, and takes over its kind, files and reach unless it is given its own.
        `reach` is core for what most sessions need, topic for what its subject calls for, or once for a one-off.
        """
        from afterword.capture import remembering

        given = {"text": text, "key": key, "kind": kind, "why": why, "scope": scope, "supersedes": supersedes}
        more = {"files": files, "valid_from": valid_from, "cues": cues, "reach": reach}
        self._require_writable()
        refresh(self.workspace, "write")
        written = remembering.remember(self.workspace, given | more)
        return self._with_notices(WrittenRecord(*written.record), written.remarks)

    def remember_preference(
        self,
        text: str = "",
        quote: str = "",
        *,
        again: str = "",
        ends: str | Sequence[str] = (),
        check: Mapping[str, Any] | None = None,
        scope: str = "project",
        mistake: bool = False,
    ) -> Report:
        """Store how the person wants things done. `again` and `ends` name lines that it repeats or overrules.

        An agent's `quote` must be in what the person typed, or else this only proposes a rule.
        """
        from afterword.capture import remembering

        given = {"text": text, "quote": quote, "again": again, "ends": ends}
        self._require_writable()
        refresh(self.workspace, "write")
        report = remembering.remember_preference(
            self.workspace, given | {"check": check, "scope": scope, "mistake": mistake}
        )
        self._this_thread.notices = report.removed
        return report

    def preferences(self) -> list[Record]:
        """List the preferences that hold here, in the order in which a session is told them."""
        return preferences.listed(self._db, location.place(self.workspace))

    def record(self, text: str, session: str = "", author: str = "user", at: When | None = None) -> WrittenRecord:
        """Store one turn of a conversation, as an episode in the cold tier."""
        limits.check_json([text, session, author], "The episode")
        if not isinstance(text, str) or not text.strip():
            raise InvalidInput("An episode needs some text.")
        writing.refuse_if_paused(state.get(self._db, str(session)))
        when = None if at is None else clock.parse(at)
        with self._writing("record", durable=False) as change:
            episode = change.add("episode", text, kind=str(author or ""), key=str(session or ""), valid_from=when)
        return self._with_notices(WrittenRecord(*episode), redaction_notices(text))

    def save(self, plan: Mapping[str, Any], dry_run: bool = False) -> Report:
        """Apply a whole plan in one transaction. A dry run gives the same report and writes nothing."""
        from afterword.capture import saving

        session = state.get(self._db, self.workspace.origin.get("session", ""))
        writing.refuse_if_paused(session)
        dry_run = dry_run or writing.is_previewing(session)
        if not dry_run:
            refresh(self.workspace, "write")
            maintenance.keep_up(self.workspace)
        report = saving.save(self.workspace, plan, dry_run=dry_run)
        self._this_thread.notices = report.removed
        return report

    def edit(self, id: str, **edits: Any) -> WrittenRecord:
        """Correct a fact, a rule or a waiting skill. The new version keeps each field that is not given."""
        from afterword.write import revision

        with self._writing("edit") as change:
            edited, remarks = revision.edit(self.workspace, change, self.get(id), edits, self._require_person)
        notices = [*redaction_notices(edits), *self._update_skill_files(change), *remarks]
        return self._with_notices(WrittenRecord(*edited), notices)

    def widen(self, id: str) -> WrittenRecord:
        """Move a fact from this project to the user's scope."""
        from afterword.write import revision

        self._require_person("widen a fact's scope")
        with self._writing("widen") as change:
            widened = revision.widen(self.workspace, change, facts.find(self.workspace, "fact", id))
        return self._with_notices(WrittenRecord(*widened))

    def forget(self, id: str, reason: str | None = None) -> WrittenRecord:
        """Move any record to the archive. `id` may also be a fact's key."""
        gone = self.forget_all([id], reason)
        return self._with_notices(WrittenRecord(*gone[0]), gone.notices)

    def forget_all(self, ids: Iterable[str], reason: str | None = None) -> WrittenRecords:
        """Move several records to the archive, as one changeset. If one cannot be found, none goes."""
        with self._writing("forget") as change:
            gone = by_hand.forget(self.workspace, change, [self.get(id) for id in ids], reason, self._require_person)
        return self._with_notices(WrittenRecords(gone), [*redaction_notices(reason), *self._update_skill_files(change)])

    # Erasing

    def purge(self, id: str, *more: str, one_version: bool = False, dry_run: bool = False) -> "Erased":
        """Erase records with all their versions, and their words wherever those are quoted. There is no undo.

        Each version of a state document says something else, so an id there names one, and its key all of them.
        """
        from afterword.privacy import purge

        versions = []
        for reference in (id, *more):
            record = by_hand.find_any_version(self.workspace, reference)
            alone = one_version or (record.type == "state" and by_hand.is_named_by_id(record, reference))
            versions += purge.versions_of(self._db, record, alone=alone)
        return self._erase(versions, None, dry_run, with_heirs=not one_version)

    def purge_words(self, words: str, *, dry_run: bool = False) -> "Erased":
        """Erase a word or a phrase wherever it stands, in every project. The records stay."""
        from afterword.privacy import purge

        limits.check_json(words, "The phrase")
        if len("".join(quoting.words(words)).encode()) < 3:
            raise InvalidInput("Give at least three letters or digits to erase.")
        return self._erase([], lambda: purge.of_words(self._db, words), dry_run)

    def purge_secrets(self, *, dry_run: bool = False) -> "Erased":
        """Erase those that were stored before they could be recognised, in every project. The records stay."""
        from afterword.privacy import stored_secrets

        self._require_person("purge a record")
        found = stored_secrets.find(self._db)  # before the write lock is taken, since it is slow
        return self._erase([], lambda: stored_secrets.where_they_stand(self._db, found), dry_run)

    # Reading

    def get(self, id: str) -> Record:
        """Find a record by its id or the start of it, a current fact by its key, or a skill by its name."""
        return by_hand.find(self.workspace, id)

    def recall(
        self,
        query: str,
        limit: int = 10,
        as_of: When | None = None,
        known_at: When | None = None,
        *,
        tiers: Sequence[str] = ("hot", "warm", "cold"),
        types: Sequence[str] = _RECALLED,
        kinds: Sequence[str] = (),
        scope: str | None = None,
        since: When | None = None,
        until: When | None = None,
        all_projects: bool = False,
    ) -> list[Hit]:
        """Search. `as_of` asks what was true then, and `known_at` what the store believed then.

        A date without a time means the end of that day, except for `since`.
        """
        limits.check_json(query, "The query")
        refresh(self.workspace, "search")
        times = {"as_of": as_of, "known_at": known_at, "since": since, "until": until}
        view = listing.view(
            self.workspace, types=types, kinds=kinds, tiers=tiers, scope=scope, all_projects=all_projects, **times
        )
        if limit <= 0:
            return []
        return listing.search(self.workspace, query, view, limit)

    def list_records(
        self,
        limit: int | None = 50,
        offset: int = 0,
        *,
        types: Sequence[str] = ("fact",),
        kinds: Sequence[str] = (),
        tiers: Sequence[str] = ("hot", "warm", "cold"),
        reach: str | None = None,
        branch: str | None = None,
        file: StrPath | None = None,
        session: str | None = None,
        stale: bool = False,
        scope: str | None = None,
        all_projects: bool = False,
        as_of: When | None = None,
        known_at: When | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> list[Hit]:
        """List what `recall` could find, latest first. `file` may be a folder, and `session` the start of an id."""
        refresh(self.workspace, "list")
        times = {"as_of": as_of, "known_at": known_at, "since": since, "until": until}
        view = listing.view(
            self.workspace, types=types, kinds=kinds, tiers=tiers, scope=scope, all_projects=all_projects, **times
        )
        return listing.newest(
            self.workspace, view, limit, offset, reach=reach, branch=branch, file=file, session=session, stale=stale
        )

    def relevant(self, prompt: str) -> list[Hit]:
        """Return what a prompt would be given unasked: at most 3 facts, and often none."""
        refresh(self.workspace, "search")
        return Searcher(self.workspace).relevant(prompt)

    def briefing(self) -> str:
        """Return what a new session would be told. While that stays the same, so does the string object."""
        refresh(self.workspace, "briefing")
        text = briefing.build(self.workspace).text
        if text != self._briefing:
            self._briefing = text
        return self._briefing

    def history(self, id_or_key: str) -> list[Record]:
        """List every version, earliest first. A key may be a fact's, a document's, or an entity's category/name."""
        start, place = by_hand.find_any_version(self.workspace, id_or_key), location.place(self.workspace)
        return [
            record
            for record in records.versions(self._db, start)
            if record.type != "fact" or record.branch == start.branch or place.has_branch_of(record)
            if listing.is_readable(self.workspace, record.project)
        ]

    # Changesets

    def log(self, limit: int = 20) -> list[Changeset]:
        """List this project's changesets, latest first."""
        return changes.log(self._db, self.workspace.project, limit)

    def undo(self, changeset: str | None = None) -> WrittenChangeset:
        """Take back a changeset, by default the latest that was asked for, and never an automatic one.

        It refuses if a later one touched the same records. A handoff or a list of priorities that has been rewritten
        since is left as it is.
        """
        from afterword import undo

        with self._writing("undo") as change:
            target = listing.find_changeset(self.workspace, changeset)
            undo.take_back(self.workspace, change, target, self._require_person)
        return self._changeset_of(change)

    # Entities, state and the journal

    def remember_entity(self, category: str, name: str, body: Any) -> WrittenRecord:
        """Store a named document, in place of any with the same category and name."""
        from afterword.write import inputs

        entity = _parsed(inputs.Entity, category=category, name=name, body=body)
        with self._writing("entity") as change:
            record, _ = documents.put_entity(change, entity.category, entity.name, entity.body)
        return self._with_notices(WrittenRecord(*record), redaction_notices({name: body}))

    def recall_entity(self, category: str, name: str) -> Record:
        """Return an entity's current version."""
        from afterword.write import inputs

        address = _parsed(inputs.Address, category=category, name=name)
        return documents.entity(self._db, self.workspace.project, address.category, address.name)

    def list_entities(self, category: str | None = None, limit: int = 50) -> list[Record]:
        """List entities, the latest to be updated first."""
        where = (f"{records.plain_key_sql('kind')} = {records.plain_key_sql('?')}", [category]) if category else None
        return records.current(self._db, self.workspace.project, "entity", limit=limit, where=where)

    def forget_entity(self, category: str, name: str, reason: str | None = None) -> WrittenRecord:
        """Move an entity to the archive."""
        return self.forget(self.recall_entity(category, name).id, reason)

    def set_state(self, key: str, body: Any) -> Report:
        """Store a state document. If it is the priorities, the report says what reconciling them did."""
        from afterword.write import inputs

        document = _parsed(inputs.State, key=key, body=body)
        report = Report(removed=redaction_notices({key: body}))
        with self._writing("state") as change:
            priorities.set_state(self.workspace, change, report, document.key, document.body)
        self._this_thread.notices = report.removed
        return report

    def get_state(self, key: str) -> Record | None:
        """Return a state document, if there is one."""
        from afterword.write import inputs

        return handoffs.state(self.workspace, _parsed(inputs.State, key=key, body=None).key)

    def record_event(
        self, kind: str, body: Mapping[str, Any], category: str | None = None, name: str | None = None
    ) -> WrittenRecord:
        """Add an event to the journal. `category` and `name` say which entity it is about."""
        from afterword.write import inputs

        event = _parsed(inputs.Event, kind=kind, body=body, category=category, name=name)
        about = {"category": event.category, "name": event.name}
        with self._writing("event") as change:
            record = documents.add_event(change, event.kind, event.body, about)
        return self._with_notices(WrittenRecord(*record), redaction_notices(body))

    def journal(self, kind: str | None = None, limit: int = 50) -> list[Record]:
        """List events, latest first."""
        return records.current(self._db, self.workspace.project, "event", kind=kind, limit=limit)

    # Rules and skills

    def rules(self, status: str = "active") -> list[Record]:
        """List the project's rules and the user's, oldest first."""
        return review.listed(self.workspace, "rule", status)

    def skills(self, status: str = "active") -> list[Record]:
        """List the skills, oldest first."""
        return review.listed(self.workspace, "skill", status)

    def propose_rule(
        self,
        text: str,
        why: str = "",
        paths: Sequence[str] = (),
        scope: str = "project",
        check: Mapping[str, Any] | None = None,
        *,
        approve_if: Callable[[Record], bool] | None = None,
    ) -> WrittenRecord:
        """Add a rule, which is pending until `approve`. If the same rule is already known, that one is returned.

        With `approve_if`, a person approves it in the same changeset if it passes that test, so one undo removes it.
        """
        from afterword.write import inputs

        rule = _parsed(inputs.Rule, text=text, why=why, paths=paths, scope=scope)
        sound = None if check is None else review.sound_check(check)
        with self._writing("rule") as change:
            record, _ = review.propose_rule(
                change, rule.text, rule.why, rule.paths, user=rule.scope == "user", check=sound
            )
            if approve_if and approve_if(record):
                self._require_person("approve a rule or a skill")
                record = review.approve(change, review.find(self.workspace, record.id))
        return self._with_notices(WrittenRecord(*record), redaction_notices([text, why]))

    def approve(self, id: str) -> WrittenRecord:
        """Activate a rule or a skill, on a person's word. A skill's file is written: its data has the `path`."""
        approved, _ = self.review(approve=[review.find(self.workspace, id).id])
        return self._with_notices(WrittenRecord(*approved[0]))

    def reject(self, id: str) -> WrittenRecord:
        """Turn down a rule or a skill that is waiting. It is not proposed again."""
        decided = self.review(reject=[review.find(self.workspace, id).id])
        _, rejected = decided
        return self._with_notices(WrittenRecord(*rejected[0]), decided.notices)

    def review(self, approve: Sequence[str] = (), reject: Sequence[str] = ()) -> Decided:
        """Decide on several as one changeset. "all" stands for every other one that is waiting."""
        to_approve, to_reject = review.named(self.workspace, approve, reject)
        verb = "approve" if to_approve else "reject"
        self._require_person(f"{verb} a rule or a skill")
        self._require_writable()
        change = self.workspace.change(verb)
        decided = Decided(by_hand.decide(self.workspace, change, to_approve, to_reject))
        return self._with_notices(decided, [] if to_approve else self._update_skill_files(change))

    def revise(self, id: str, **edits: Any) -> WrittenRecord:
        """Edit a rule or a pending skill, by the fields that it has in a plan."""
        return self.edit(review.find(self.workspace, id).id, **edits)

    def write_skill(self, id: str) -> Path:
        """Write an approved skill's file from the store."""
        return by_hand.write_skill(self.workspace, id)

    # Branches

    def branches(self) -> list[landing.BranchFacts]:
        """List those with facts of their own: unmerged ones, and deleted ones whose facts were set aside."""
        refresh(self.workspace, "list", seconds=AT_LEISURE)
        return landing.list_branches(self.workspace)

    def keep_branch(self, name: str) -> WrittenChangeset:
        """Have a branch's facts hold for the project, as if it had been merged."""
        with self._writing("landing") as change:
            landing.keep_branch(self.workspace, change, name)
        return self._changeset_of(change)

    def drop_branch(self, name: str) -> WrittenChangeset:
        """Leave a branch's facts in the archive, and stop asking about them."""
        with self._writing("branch") as change:
            landing.drop_branch(self.workspace, change, name)
        return self._changeset_of(change)

    # Sharing with a team

    def share(self, *ids: str) -> list["Shared"]:
        """Write this project's facts and approved rules, by id or key, as one file each under `.afterword/`."""
        from afterword.sharing import publishing

        writing.require_writable(self.workspace)
        return publishing.share(self.workspace, [self.get(id) for id in ids])

    def share_with_team(self, *ids: str) -> list[Record]:
        """Let this project's team channels carry these facts and approved rules, though they are private."""
        from afterword.sharing import publishing

        self._require_person("share what is private")
        writing.require_writable(self.workspace)
        return publishing.give_to_the_team(self.workspace, [self.get(id) for id in ids])

    def shared(self) -> "Reading":
        """Follow `.afterword/` now, if this clone is trusted, and say what was found."""
        from afterword.sharing.following import Reading

        _, reading = refresh(self.workspace, "briefing", seconds=AT_LEISURE)
        return reading or Reading(trusted=False)

    def trust_shared(self, trusted: bool = True) -> "Reading":
        """Have this clone read `.afterword/` from now on, or stop it. What was read stays."""
        self._require_person("decide whether shared files are trusted")
        trust.set_trust(self.workspace, trusted)
        return self.shared()

    def share_rules_to(self, path: StrPath = "AGENTS.md") -> "Block":
        """Keep the project's approved rules in a marked block of a file. A relative path is from the root."""
        from afterword.sharing import publishing

        writing.require_writable(self.workspace)
        return publishing.write_block(self.workspace, path)

    # Upkeep, import and export

    def reindex(self) -> None:
        """Rebuild the keyword index, and return once every record is embedded."""
        maintenance.reindex(self.workspace)

    def sleep(self, dry_run: bool = False) -> "Pass":
        """Run one pass of the sleep cycle now."""
        from afterword.sleep import cycle

        return cycle.run(self.workspace, dry_run=dry_run)

    def import_from(
        self, source: str, path: StrPath | None = None, *, dry_run: bool = False, trust: bool = False
    ) -> "Imported":
        """Bring in another store, as one changeset. Its rules arrive pending unless it is trusted."""
        from afterword.importers import importing

        return importing.run(self.workspace, source, path, dry_run=dry_run, trust=trust)

    def export(
        self,
        file: TextIO,
        format: str = "jsonl",
        *,
        all_projects: bool = False,
        scope: str | None = None,
        types: Sequence[str] = (),
    ) -> "Exported":
        """Write memory to a file, and return how many personal notes and conversations that holds."""
        from afterword.importers import export

        listing.checked("scope", scope, ("project", "user"))
        wanted = listing.checked("type", types, TYPES)
        return export.write(self.workspace, file, format, all_projects=all_projects, scope=scope, types=wanted)

    def sync(self, channel: str | None = None) -> list["Outcome"]:
        """Exchange decisions with one channel or all, now. One that fails has its `error`, and stops no other."""
        from afterword.sync import running

        return running.run(self._db, channel)

    def configure(self, settings: Mapping[str, Any], *, project_only: bool = False) -> None:
        """Edit `config.toml` in place. Names are dotted, like `save.priorities_cap`, and None restores a default."""
        self._require_person("change settings")
        self.workspace.configure(settings, project_only=project_only)

    # What the methods share

    def _require_person(self, doing: str) -> None:
        if not self._person_was_asked:
            consent.require_person(doing)

    def _require_writable(self) -> None:
        writing.require_writable(self.workspace, even_if_paused=self._person_was_asked)
        maintenance.keep_up(self.workspace)

    @contextmanager
    def _writing(self, kind: str, *, durable: bool = True) -> Iterator[Change]:
        self._require_writable()
        with self.workspace.change(kind).applying(durable=durable) as change:
            yield change

    def _with_notices(self, result: _Result, notices: Sequence[str] = ()) -> _Result:
        result.notices = self._this_thread.notices = list(notices)
        return result

    def _update_skill_files(self, change: Change) -> list[str]:
        """Bring the files of the skills that a finished change touched up to date, and return what was done."""
        if not any(type == "skill" for _, type in change.counts):
            return []
        return skill_files.follow(self.workspace, changes.skills_touched(self._db, change.id))

    def _changeset_of(self, change: Change) -> WrittenChangeset:
        changeset = changes.find(self._db, change.id, self.workspace.project)
        return self._with_notices(WrittenChangeset(*changeset), self._update_skill_files(change))

    def _erase(
        self, versions: list[Record], words: Callable[[], "Quoted"] | None, dry_run: bool, *, with_heirs: bool = False
    ) -> "Erased":
        from afterword import erase

        self._require_person("purge a record")
        erased = erase.run(self.workspace, versions, words, dry_run=dry_run, with_heirs=with_heirs)
        self._this_thread.notices = erased.notices
        return erased


def remember_and_compare(workspace: Workspace, fact: dict[str, Any]) -> facts.Written:
    """Store a fact as `Memory.remember` does, and also report what it replaced and what it may have made wrong."""
    from afterword.capture import remembering

    writing.require_writable(workspace)
    refresh(workspace, "write")
    return remembering.remember(workspace, fact, compare=True)


def _calling_session(workspace: Workspace) -> str:
    """Return the session whose agent started this process, if any."""
    if named := consent.shell_session():
        return named
    if not consent.in_agent_shell():
        return ""
    # Some hosts name no session, and a pause must hold there too.
    latest = max(state.latest(workspace.db, workspace.project, 20), key=lambda session: session.seen_at, default=None)
    return latest.id if latest and latest.is_paused and not latest.ended_at else ""


def _parsed(part: type["P"], /, **fields: Any) -> "P":
    from afterword.write import inputs

    return inputs.parse(part, inputs.clean(fields, f"The {part.__name__.lower()}", part))
