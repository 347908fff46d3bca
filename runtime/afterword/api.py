"""The public API. The commands, the MCP server and the viewer come through here too."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

from afterword import background_sync, clock, limits
from afterword.branches import landing, noticing
from afterword.capture import saving
from afterword.clock import When
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.home import Home
from afterword.index import maintenance, queries
from afterword.merge import journal, merging
from afterword.privacy import purge, stored_secrets
from afterword.privacy.purge import Erased, Quoted
from afterword.projects import moves
from afterword.recall import briefing
from afterword.recall.search import Searcher
from afterword.repo.checkout import Checkout
from afterword.scope import location
from afterword.scope.freshness import Freshness, Hit
from afterword.scope.visibility import View
from afterword.sessions import consent, state, tracker
from afterword.sharing import noticing as shared_files
from afterword.store import changes, projects, records
from afterword.store.changes import Change, Changeset
from afterword.store.records import REACHES, TIERS, TYPES, USER, Record
from afterword.text import quoting
from afterword.workspace import Workspace
from afterword.write import conflicts, documents, facts, inputs, priorities, review, revision
from afterword.write import skills as skill_files
from afterword.write.report import Report

if TYPE_CHECKING:
    from afterword.importers.export import Exported
    from afterword.importers.importing import Imported
    from afterword.sharing.following import Reading
    from afterword.sharing.publishing import Block, Shared
    from afterword.sleep.cycle import Pass
    from afterword.sync.running import Outcome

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
        written = saving.remember(self.workspace, given | more)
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
        if unknown := sorted(edits.keys() - (known := facts.fields_of(record)).keys()):
            raise InvalidInput(f"A {record.type} has no {unknown[0]}. Its fields are {', '.join(known)}.")
        if record.type != "fact":
            self._require_person("edit a rule or a skill")
        with self._writing("edit", given=edits) as change:
            write = facts.edit_fact if record.type == "fact" else revision.revise
            edited = write(self.workspace, change, self.get(record.id), edits)
        gone = facts.missing_files(self.workspace.checkout, edited.files if "files" in edits else ())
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
        later = records.successor(self._db, record)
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
            changes.undo(change, target, (self.workspace.settings.save.priorities_key, priorities.BACKLOG))
            if change.counts.get(("changed", "project")):
                self.workspace.project = projects.identify(self._db, self.workspace.checkout, learn=True)
                moves.file_under(change, self.workspace.project)
                change.text = change.text or f"took back: {target.text}"
            if moved:
                moves.set_right(change, moved)
            merging.after_undo(change, self.workspace.settings)
        return changes.find(self._db, change.id, self.workspace.project)


class Documents(Writing):
    def remember_entity(self, category: str, name: str, body: Any) -> Record:
        entity = parsed(inputs.Entity, category=category, name=name, body=body)
        with self._writing("entity", given={name: body}) as change:
            return documents.put_entity(change, entity.category, entity.name, entity.body)[0]

    def recall_entity(self, category: str, name: str) -> Record:
        address = parsed(inputs.Address, category=category, name=name)
        return documents.entity(self._db, self.workspace.project, address.category, address.name)

    def list_entities(self, category: str | None = None, limit: int = 50) -> list[Record]:
        """Latest update first."""
        return records.current(self._db, self.workspace.project, "entity", kind=category or None, limit=limit)

    def forget_entity(self, category: str, name: str, reason: str | None = None) -> Record:
        return self.forget(self.recall_entity(category, name).id, reason)

    def set_state(self, key: str, body: Any) -> Report:
        """The report says what reconciling did, if this is the priorities."""
        state, report = parsed(inputs.State, key=key, body=body), Report()
        with self._writing("state", given={key: body}) as change:
            priorities.set_state(self.workspace, change, report, state.key, state.body)
        return report

    def get_state(self, key: str) -> Record | None:
        key = parsed(inputs.State, key=key, body=None).key
        return documents.state(self.workspace, key)

    def record_event(
        self, kind: str, body: Mapping[str, Any], category: str | None = None, name: str | None = None
    ) -> Record:
        event = parsed(inputs.Event, kind=kind, body=body, category=category, name=name)
        with self._writing("event", given=body) as change:
            return documents.add_event(change, event.kind, event.body, {"category": event.category, "name": event.name})

    def journal(self, kind: str | None = None, limit: int = 50) -> list[Record]:
        """Events, latest first."""
        return records.current(self._db, self.workspace.project, "event", kind=kind, limit=limit)


_RECALLED = tuple(type for type in TYPES if type != "state")


class Searching(Base):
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
        noticing.notice_if_moved(self.workspace)
        view = self._view(types, kinds, tiers, scope, all_projects, (as_of, known_at, since, until))
        hits = Searcher(self.workspace).search(query, view, limit) if limit > 0 else []
        return list(map(self._labeller_for_other_projects(), hits))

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
        """What `recall` could find, latest first. `file` may be a folder, and `session` the start of an id."""
        chosen("reach", [reach] if reach else [], REACHES)
        noticing.notice(self.workspace)
        view = self._view(types, kinds, tiers, scope, all_projects, (as_of, known_at, since, until))
        checkout = self.workspace.checkout
        near = checkout.folder / (file or "")  # as in any command, a path is from the current folder first
        path = checkout.relative(os.fspath(near if os.path.exists(near) else file)) if file else None
        skip, offset = (0, offset) if reach or stale else (offset, 0)  # those two are known only from the record
        found = queries.newest(self._db, view, queries.Narrowing(branch, path, session), skip)
        wanted = (record for record in found if not reach or (record.type == "fact" and record.reach == reach))
        here, elsewhere = Freshness(self.workspace, view.place), self._labeller_for_other_projects()

        def labelled(record: Record) -> Hit:
            return elsewhere(here.hit(record))

        end = None if limit is None else offset + limit
        if stale:
            return list(islice((hit for hit in map(labelled, wanted) if hit.stale), offset, end))
        return list(map(labelled, islice(wanted, offset, end)))

    def relevant(self, prompt: str) -> list[Hit]:
        """What a prompt would be given unasked: at most 3 facts, and often none."""
        noticing.notice_if_moved(self.workspace)
        return Searcher(self.workspace).relevant(prompt)

    def briefing(self) -> str:
        """What a new session would be told. While that stays the same, so does the string object."""
        noticing.notice(self.workspace)
        shared_files.notice(self.workspace)
        text = briefing.build(self.workspace).text
        self._briefing = self._briefing if text == self._briefing else text
        return self._briefing

    def history(self, id_or_key: str) -> list[Record]:
        """Every version, earliest first. The key may be a fact's, a state document's, or an entity's category/name."""
        start, place = self._named(id_or_key), location.place(self.workspace)
        return [
            record
            for record in records.versions(self._db, start)
            if record.type != "fact" or record.branch == start.branch or place.has_branch(record.branch, record.doc)
        ]

    def _labeller_for_other_projects(self) -> Callable[[Hit], Hit]:
        """It compares another project's fact with that project's own folder, if that is on this machine."""

        @cache
        def freshness(project: str) -> Freshness | None:
            if project in self.workspace.scopes:
                return None
            folder = Path(projects.get(self._db, project).folder)
            if not (folder.is_absolute() and os.path.isdir(folder)):
                return None
            environment = self.workspace.environment
            return Freshness(Workspace(self._db, Checkout(folder), project=project, environment=environment))

        return lambda hit: theirs.label(hit) if (theirs := freshness(hit.record.project)) else hit

    def _view(
        self,
        types: Sequence[str],
        kinds: Sequence[str],
        tiers: Sequence[str],
        scope: str | None,
        all_projects: bool,
        times: tuple[When | None, When | None, When | None, When | None],
    ) -> View:
        chosen("scope", [scope] if scope else [], ("project", "user"))
        own = tuple(one.id for one in projects.every(self._db)) if all_projects else (self.workspace.project,)
        as_of, known_at, since, until = times
        return View(
            {None: (*own, USER), "project": own, "user": (USER,)}[scope or None],
            chosen("type", types, TYPES),
            (kinds,) if isinstance(kinds, str) else tuple(kinds),
            chosen("tier", tiers, TIERS),
            as_of=timestamp(as_of, end_of_day=True),
            known_at=timestamp(known_at, end_of_day=True),
            since=timestamp(since),
            until=timestamp(until, end_of_day=True),
            place=None if scope == "user" or all_projects else location.place(self.workspace),
            elsewhere=True,
        )


class Purging(Base):
    def purge(self, id: str, *more: str, one_version: bool = False, dry_run: bool = False) -> Erased:
        """Erase records with all their versions, and their words wherever those are quoted. There is no undo.

        Each version of a state document says something else, so an id there names one, and its key all of them.
        """
        versions = []
        for reference in (id, *more):
            record = self._named(reference)
            by_id = record.id.startswith(reference.strip(" []").lower())
            versions += purge.versions_of(self._db, record, alone=one_version or (record.type == "state" and by_id))
        return self._erase(versions, None, dry_run)

    def purge_words(self, words: str, *, dry_run: bool = False) -> Erased:
        """Erase a word or a phrase wherever it stands, in every project. The records stay."""
        limits.check_json(words, "The phrase")
        if len("".join(quoting.words(words)).encode()) < 3:
            raise InvalidInput("Give at least three letters or digits to erase.")
        return self._erase([], lambda: purge.of_words(self._db, words), dry_run)

    def purge_secrets(self, *, dry_run: bool = False) -> Erased:
        """Erase those that were stored before they could be recognised, in every project. The records stay."""
        self._require_person("purge a record")
        found = stored_secrets.find(self._db)  # before the write lock is taken, since it is slow
        return self._erase([], lambda: stored_secrets.where_they_stand(self._db, found), dry_run)

    def _erase(self, versions: list[Record], words: Callable[[], Quoted] | None, dry_run: bool) -> Erased:
        self._require_person("purge a record")
        now = self._db.now() if dry_run else journal.clock_now(self._db)
        erased, self.notices = purge.erase(self._db, versions, now, words=words, dry_run=dry_run), []
        if not dry_run:
            maintenance.erase(self._db, erased.docs)
            self.notices = skill_files.follow_everywhere(self._db, erased.versions, erased.blanked)
            background_sync.start(self.workspace.home)
        if erased.spans_in:
            from afterword.sharing import publishing

            holding = publishing.files_holding(self.workspace.checkout, erased.spans_in)
            self.notices += [f"This shared file still holds it, and is yours to edit: {file}" for file in holding]
        return erased


class Reviewing(Base):
    def rules(self, status: str = "active") -> list[Record]:
        return review.listed(self.workspace, "rule", status)

    def skills(self, status: str = "active") -> list[Record]:
        return review.listed(self.workspace, "skill", status)

    def propose_rule(self, text: str, why: str = "", paths: Sequence[str] = (), scope: str = "project") -> Record:
        """It is pending until `approve`. If the same rule is already known, that one is returned."""
        rule = parsed(inputs.Rule, text=text, why=why, paths=paths, scope=scope)
        with self._writing("rule", given=[text, why]) as change:
            return review.propose_rule(change, rule.text, rule.why, rule.paths, user=rule.scope == "user")[0]

    def approve(self, id: str) -> Record:
        """Activate a rule or a skill, on a person's word. A skill's file is written: its data has the `path`."""
        return self._decide([review.find(self.workspace, id)], [])[0][0]

    def reject(self, id: str) -> Record:
        return self._decide([], [review.find(self.workspace, id)])[1][0]

    def review(self, approve: Sequence[str] = (), reject: Sequence[str] = ()) -> tuple[list[Record], list[Record]]:
        """Decide on several as one changeset. "all" stands for every other one that is waiting."""
        return self._decide(*review.named(self.workspace, approve, reject))

    def _decide(self, approve: list[Record], reject: list[Record]) -> tuple[list[Record], list[Record]]:
        self._require_person(f"{'approve' if approve else 'reject'} a rule or a skill")
        written = []
        try:
            with self._writing("approve" if approve else "reject") as change:
                approved = [review.approve(change, review.find(self.workspace, record.id)) for record in approve]
                rejected = [review.reject(change, review.find(self.workspace, record.id)) for record in reject]
                for place, record in enumerate(approved):
                    if record.type == "skill":
                        approved[place] = record._replace(data=record.data | {"path": str(self.write_skill(record.id))})
                        written.append(record)
        except BaseException:
            skill_files.follow(self.workspace, written)  # they are pending again, and a host would load their files
            raise
        return approved, rejected

    def revise(self, id: str, **edits: Any) -> Record:
        """Edit a rule or a pending skill, by the fields that it has in a plan."""
        self._require_person("edit a rule or a skill")
        with self._writing("edit") as change:
            return revision.revise(self.workspace, change, review.find(self.workspace, id), edits)

    def write_skill(self, id: str) -> Path:
        """Write an approved skill's file from the store."""
        skill = review.find(self.workspace, id)
        if (skill.type, skill.status) != ("skill", "active"):
            raise NotFound(f"{id} is not an approved skill.")
        try:
            return skill_files.write(self.workspace, skill)
        except Refused as error:
            raise Refused(f"The skill {skill.key} was not written: {error}.") from None

    def configure(self, settings: Mapping[str, Any], *, project_only: bool = False) -> None:
        """Edit `config.toml` in place. Names are dotted, like `save.priorities_cap`, and None restores a default."""
        self._require_person("change settings")
        self.workspace.configure(settings, project_only=project_only)


__all__ = ["Memory", "StrPath"]


class Memory(Documents, Searching, Purging, Reviewing):
    """One project's memory, together with the user's own. Open it with `Memory.open`."""

    @classmethod
    def open(cls, project: StrPath = ".", home: StrPath | None = None, *, agent: str | None = None) -> Self:
        """`agent` names the writer in each record's origin."""
        workspace = Workspace.open(project, Home(home))
        workspace.origin = {"agent": agent or "", "session": consent.shell_session()}
        if consent.in_agent_shell() and not workspace.origin["session"]:  # some hosts name none, and a pause must hold
            seen = sorted(state.latest(workspace.db, workspace.project, 20), key=lambda one: -one.seen_at)
            workspace.origin["session"] = next((one.id for one in seen[:1] if one.is_paused and not one.ended_at), "")
        memory = cls(workspace)
        workspace.asker = "agent's shell" if consent.in_agent_shell() else "person"
        return memory

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Branches

    def branches(self) -> list[landing.BranchFacts]:
        """Those that have facts of their own: unmerged ones, and deleted ones whose facts were set aside."""
        noticing.notice(self.workspace, noticing.AT_LEISURE)
        return landing.list_branches(self.workspace)

    def keep_branch(self, name: str) -> Changeset:
        """Have a branch's facts hold for the project, as if it had been merged."""
        with self._writing("landing") as change:
            landing.keep_branch(self.workspace, change, name)
        return changes.find(self._db, change.id, self.workspace.project)

    def drop_branch(self, name: str) -> Changeset:
        """Leave a branch's facts in the archive, and stop asking about them."""
        with self._writing("branch") as change:
            landing.drop_branch(self.workspace, change, name)
        return changes.find(self._db, change.id, self.workspace.project)

    # Files shared with a team

    def share(self, *ids: str) -> list["Shared"]:
        """Write this project's facts and approved rules, by id or key, as one file each under `.afterword/`."""
        from afterword.sharing import publishing

        tracker.require_writable(self.workspace)
        return publishing.share(self.workspace, [self.get(id) for id in ids])

    def share_with_team(self, *ids: str) -> list[Record]:
        """Let this project's team channels carry these facts and approved rules, though they are private."""
        from afterword.sharing import publishing

        self._require_person("share what is private")
        tracker.require_writable(self.workspace)
        chosen = [self.get(id) for id in ids]
        if preferences := [record.short_id for record in chosen if record.kind == "preference"]:
            raise Refused(f"{preferences[0]} is a preference, which no team is sent. Make it a fact or a rule first.")
        return publishing.give_to_the_team(self.workspace, chosen)

    def shared(self) -> "Reading":
        """Follow `.afterword/` now, if this clone is trusted, and say what was found."""
        from afterword.sharing import following

        noticing.notice(self.workspace, noticing.AT_LEISURE)
        return following.look(self.workspace, shared_files.AT_LEISURE)

    def trust_shared(self, trusted: bool = True) -> "Reading":
        """Have this clone read `.afterword/` from now on, or stop it. What was read stays."""
        from afterword.sharing import ledger

        self._require_person("decide whether shared files are trusted")
        ledger.set_trust(self.workspace, trusted)
        return self.shared()

    def share_rules_to(self, path: StrPath = "AGENTS.md") -> "Block":
        """Keep the project's approved rules in a marked block of a file. A relative path is from the root."""
        from afterword.sharing import publishing

        tracker.require_writable(self.workspace)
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
        """Returns how many personal notes and conversations the file holds."""
        from afterword.importers import export

        chosen("scope", [scope] if scope else [], ("project", "user"))
        wanted = chosen("type", types, TYPES)
        return export.write(self.workspace, file, format, all_projects=all_projects, scope=scope, types=wanted)

    def sync(self, channel: str | None = None) -> list["Outcome"]:
        """Exchange decisions with one channel or all, now. One that fails has its `error`, and stops no other."""
        from afterword.sync import running

        return running.run(self._db, channel)
