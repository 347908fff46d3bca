"""The public API. The CLI, the MCP server and the viewer come through here, or through `facade` for the rest."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

from afterword import background_sync, clock, config, limits, whereabouts
from afterword.branches import deciding, noticing
from afterword.briefing import builder
from afterword.capture import remembering, saving
from afterword.clock import When
from afterword.errors import InvalidInput, NotFound, Refused
from afterword.home import Home
from afterword.index import maintenance
from afterword.merge import journal, merging
from afterword.recall.hits import Hit
from afterword.recall.search import Searcher
from afterword.sessions import consent, tracker
from afterword.sharing import noticing as shared_files
from afterword.store import changes, erasing, lineage, records, sessions, undoing
from afterword.store.changes import Change, Changeset
from afterword.store.erasing import Erased
from afterword.store.records import TIERS, TYPES, USER, Record, View
from afterword.workspace import Workspace
from afterword.write import conflicts, documents, facts, inputs, priorities, review, revision
from afterword.write import skills as skill_files
from afterword.write.report import Report

if TYPE_CHECKING:
    from afterword.sharing.block import Block
    from afterword.sharing.following import Reading
    from afterword.sharing.publishing import Shared
    from afterword.sleep.cycle import Pass
    from afterword.sync.running import Outcome
    from afterword.transfer.exporting import Exported
    from afterword.transfer.importing import Imported

StrPath = str | os.PathLike[str]
_RECALLED = tuple(type for type in TYPES if type != "state")


class Memory:
    """One project's memory, together with the user's own. Open it with `Memory.open`."""

    def __init__(self, workspace: Workspace, *, person_was_asked: bool = False) -> None:
        self.workspace = workspace
        self._db = workspace.db
        self._person_was_asked = person_was_asked
        self._briefing = ""

    @classmethod
    def open(cls, project: StrPath = ".", home: StrPath | None = None, *, agent: str | None = None) -> Self:
        """`agent` names the writer in each record's origin."""
        workspace = Workspace.open(project, Home(home))
        workspace.origin = {"agent": agent or "", "session": consent.shell_session()}
        return cls(workspace)

    def close(self) -> None:
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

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
    ) -> Record:
        """Store a fact, for the whole project unless `scope` says otherwise. A repeat returns the fact already stored.

        It replaces the one under the same key, and takes over its kind, files and reach unless it is given its own.
        `reach` is core for what most sessions need, topic for what its subject calls for, or once for a one-off.
        """
        given = {"text": text, "key": key, "kind": kind, "why": why, "scope": scope, "supersedes": supersedes}
        tracker.require_writable(self.workspace, even_if_paused=self._person_was_asked)
        more = {"files": files, "valid_from": valid_from, "cues": cues, "reach": reach}
        return remembering.remember(self.workspace, given | more).record

    def record(self, text: str, session: str = "", author: str = "user", at: When | None = None) -> Record:
        """Store one turn of a conversation, as an episode in the cold tier."""
        limits.check_json([text, session, author], "The episode")
        if not isinstance(text, str) or not text.strip():
            raise InvalidInput("An episode needs some text.")
        tracker.refuse_if_paused(sessions.get(self._db, str(session)))
        with self._writing("record", durable=False) as change:
            return change.add(
                "episode", text, kind=str(author or ""), key=str(session or ""), valid_from=_timestamp(at)
            )

    def save(self, plan: Mapping[str, Any], dry_run: bool = False) -> Report:
        """Apply a whole plan in one transaction. A dry run gives the same report and writes nothing."""
        session = self._session()
        tracker.refuse_if_paused(session)
        return saving.save(self.workspace, plan, dry_run=dry_run or tracker.is_previewing(session))

    def forget(self, id: str, reason: str | None = None) -> Record:
        """Move any record to the archive. `id` may also be a fact's key."""
        with self._writing("forget") as change:
            record = self.get(id)
            if record.status in ("archived", "rejected"):
                return record
            if record.type in review.REVIEWED and record.status == "active":
                self._require_person(f"retire a {record.type}")
            archived = change.archive(record, reason)
            priorities.update(self.workspace, change, Report())
            conflicts.follow_facts(change)
            return archived

    def purge(self, id: str) -> Erased:
        """Erase a record and all its versions from every file of the home but the backups. There is no undo."""
        self._require_person("purge a record")
        erased = erasing.erase(self._db, erasing.versions_of(self._db, self._named(id)), journal.clock_now(self._db))
        maintenance.erase(self.workspace.home, erased.docs)
        background_sync.start(self.workspace.home)
        return erased

    def widen(self, id: str) -> Record:
        """Move a fact from this project to the user's scope."""
        self._require_person("widen a fact's scope")
        with self._writing("widen") as change:
            return facts.widen(change, facts.find(self.workspace, "fact", id))

    # Reading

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
    ) -> list[Hit]:
        """Search. `as_of` asks what was true then, and `known_at` what the store believed then.

        A date without a time means the end of that day, except for `since`.
        """
        limits.check_json(query, "The query")
        scopes = {None: self.workspace.scopes, "project": (self.workspace.project,), "user": (USER,)}
        _chosen("scope", [scope] if scope else [], ("project", "user"))
        view = View(
            scopes[scope or None],
            _chosen("type", types, TYPES),
            (kinds,) if isinstance(kinds, str) else tuple(kinds),
            _chosen("tier", tiers, TIERS),
            as_of=_timestamp(as_of, end_of_day=True),
            known_at=_timestamp(known_at, end_of_day=True),
            since=_timestamp(since),
            until=_timestamp(until, end_of_day=True),
            place=None if scope == "user" else whereabouts.place(self.workspace),
            elsewhere=True,
        )
        return Searcher(self.workspace).search(query, view, limit) if limit > 0 else []

    def relevant(self, prompt: str) -> list[Hit]:
        """What a prompt would be given unasked: at most 3 facts, and often none."""
        return Searcher(self.workspace).relevant(prompt)

    def briefing(self) -> str:
        """What a new session would be told. While that stays the same, so does the string object."""
        noticing.notice(self.workspace)
        shared_files.notice(self.workspace)
        text = builder.build(self.workspace).text
        self._briefing = self._briefing if text == self._briefing else text
        return self._briefing

    def get(self, id: str) -> Record:
        """A record by its id or the start of it, or a current fact by its key."""
        return facts.by_key(self.workspace, id) or records.find(self._db, id, self.workspace.project)

    def history(self, id_or_key: str) -> list[Record]:
        """Every version, earliest first. The key may be a fact's, a state document's, or an entity's category/name."""
        start, place = self._named(id_or_key), whereabouts.place(self.workspace)
        return [
            record
            for record in lineage.versions(self._db, start)
            if record.type != "fact" or record.branch == start.branch or place.has_branch(record.branch, record.doc)
        ]

    def _named(self, id_or_key: str) -> Record:
        workspace, keys = self.workspace, [id_or_key]
        if id_or_key == documents.HANDOFF:
            keys.append(records.handoff_key(workspace.checkout.line_of_work, whereabouts.package(workspace)))
        keyed = facts.by_key(workspace, id_or_key) or records.last_under_key(self._db, workspace.scopes, keys)
        return keyed or records.find(self._db, id_or_key, workspace.project, undone=True)

    def reindex(self) -> None:
        """Rebuild the keyword index, and return once every record is embedded."""
        maintenance.reindex(self.workspace)

    # Branches

    def branches(self) -> list[deciding.BranchFacts]:
        """Those that have facts of their own: unmerged ones, and deleted ones whose facts were set aside."""
        noticing.notice(self.workspace, noticing.AT_LEISURE)
        return deciding.listed(self.workspace)

    def keep_branch(self, name: str) -> Changeset:
        """Have a branch's facts hold for the project, as if it had been merged."""
        with self._writing("landing") as change:
            deciding.keep(self.workspace, change, name)
        return changes.find(self._db, change.id, self.workspace.project)

    def drop_branch(self, name: str) -> Changeset:
        """Leave a branch's facts in the archive, and stop asking about them."""
        with self._writing("branch") as change:
            deciding.drop(self.workspace, change, name)
        return changes.find(self._db, change.id, self.workspace.project)

    # Files shared with a team

    def share(self, *ids: str) -> list["Shared"]:
        """Write this project's facts and approved rules, by id or key, as one file each under `.afterword/`."""
        from afterword.sharing import publishing

        tracker.require_writable(self.workspace)
        return publishing.share(self.workspace, [self.get(id) for id in ids])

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
        from afterword.sharing import block

        tracker.require_writable(self.workspace)
        return block.write(self.workspace, path)

    # Upkeep, import and export

    def sleep(self, dry_run: bool = False) -> "Pass":
        """Run one pass of the sleep cycle now."""
        from afterword.sleep import cycle

        return cycle.run(self.workspace, dry_run=dry_run)

    def import_from(
        self, source: str, path: StrPath | None = None, *, dry_run: bool = False, trust: bool = False
    ) -> "Imported":
        """Bring in another store, as one changeset. Its rules arrive pending unless it is trusted."""
        from afterword.transfer import importing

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
        from afterword.transfer import exporting

        _chosen("scope", [scope] if scope else [], ("project", "user"))
        chosen = _chosen("type", types, TYPES)
        return exporting.write(self.workspace, file, format, all_projects=all_projects, scope=scope, types=chosen)

    def sync(self, channel: str | None = None) -> list["Outcome"]:
        """Exchange decisions with one channel or all, now. One that fails has its `error`, and stops no other."""
        from afterword.sync import running

        return running.run(self._db, channel)

    # Changesets

    def log(self, limit: int = 20) -> list[Changeset]:
        return changes.log(self._db, self.workspace.project, limit)

    def undo(self, changeset: str | None = None) -> Changeset:
        """Take back a changeset, by default the latest. It refuses if a later one touched the same records.

        A handoff or a list of priorities that has been rewritten since is left as it is.
        """
        target = changes.find(self._db, changeset, self.workspace.project)
        with self._writing("undo") as change:
            target = changes.find(self._db, target.id, self.workspace.project)  # as it is now, under the lock
            if changes.touches_active(self._db, target, review.REVIEWED):
                self._require_person("undo a change to an approved rule or skill")
            undoing.undo(change, target, (self.workspace.settings.save.priorities_key, priorities.BACKLOG))
            merging.after_undo(change, self.workspace.settings)
        return changes.find(self._db, change.id, self.workspace.project)

    # Entities, state documents and the journal

    def remember_entity(self, category: str, name: str, body: Any) -> Record:
        entity = _parsed(inputs.Entity, category=category, name=name, body=body)
        with self._writing("entity") as change:
            return documents.put_entity(change, entity.category, entity.name, entity.body)[0]

    def recall_entity(self, category: str, name: str) -> Record:
        address = _parsed(inputs.Address, category=category, name=name)
        return documents.entity(self._db, self.workspace.project, address.category, address.name)

    def list_entities(self, category: str | None = None, limit: int = 50) -> list[Record]:
        """Latest update first."""
        return records.current(self._db, self.workspace.project, "entity", kind=category or None, limit=limit)

    def forget_entity(self, category: str, name: str, reason: str | None = None) -> Record:
        return self.forget(self.recall_entity(category, name).id, reason)

    def set_state(self, key: str, body: Any) -> Report:
        """The report says what reconciling did, if this is the priorities."""
        state, report = _parsed(inputs.State, key=key, body=body), Report()
        with self._writing("state") as change:
            priorities.set_state(self.workspace, change, report, state.key, state.body)
        return report

    def get_state(self, key: str) -> Record | None:
        key = _parsed(inputs.State, key=key, body=None).key
        return documents.state(self.workspace, key)

    def record_event(
        self, kind: str, body: Mapping[str, Any], category: str | None = None, name: str | None = None
    ) -> Record:
        event = _parsed(inputs.Event, kind=kind, body=body, category=category, name=name)
        with self._writing("event") as change:
            return documents.add_event(change, event.kind, event.body, {"category": event.category, "name": event.name})

    def journal(self, kind: str | None = None, limit: int = 50) -> list[Record]:
        """Events, latest first."""
        return records.current(self._db, self.workspace.project, "event", kind=kind, limit=limit)

    # Rules, skills and settings

    def rules(self, status: str = "active") -> list[Record]:
        return review.listed(self.workspace, "rule", status)

    def skills(self, status: str = "active") -> list[Record]:
        return review.listed(self.workspace, "skill", status)

    def propose_rule(self, text: str, why: str = "", paths: Sequence[str] = (), scope: str = "project") -> Record:
        """It is pending until `approve`. If the same rule is already known, that one is returned."""
        rule = _parsed(inputs.Rule, text=text, why=why, paths=paths, scope=scope)
        with self._writing("rule") as change:
            return review.propose_rule(change, rule.text, rule.why, rule.paths, user=rule.scope == "user")[0]

    def approve(self, id: str) -> Record:
        """Activate a rule or a skill, on a person's word. A skill's file is written: its data has the `path`."""
        self._require_person("approve a rule or a skill")
        with self._writing("approve") as change:
            record = review.approve(change, review.find(self.workspace, id))
            if record.type == "skill":
                record = record._replace(data=record.data | {"path": str(self.write_skill(record.id))})
        return record

    def reject(self, id: str) -> Record:
        self._require_person("reject a rule or a skill")
        with self._writing("reject") as change:
            return review.reject(change, review.find(self.workspace, id))

    def revise(self, id: str, **edits: Any) -> Record:
        """Edit a pending rule or skill, by the fields that it has in a plan. The new version is pending too."""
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
        folder = self.workspace.checkout.main_root if project_only else None
        config.edit(self.workspace.home.config, settings, folder)
        vars(self.workspace).pop("settings", None)

    def _session(self) -> sessions.Session | None:
        id = self.workspace.origin.get("session")
        return sessions.get(self._db, id) if id else None

    def _require_person(self, doing: str) -> None:
        if not self._person_was_asked:
            consent.require_person(doing)

    @contextmanager
    def _writing(self, kind: str, *, durable: bool = True) -> Iterator[Change]:
        tracker.require_writable(self.workspace, even_if_paused=self._person_was_asked)
        with self.workspace.change(kind).applying(durable=durable) as change:
            yield change


def _parsed(part: type[inputs.P], /, **fields: Any) -> inputs.P:
    return inputs.parse(part, inputs.clean(fields, f"The {part.__name__.lower()}"))


def _timestamp(when: When | None, *, end_of_day: bool = False) -> float | None:
    return None if when is None else clock.parse(when, end_of_day=end_of_day)


def _chosen(what: str, given: Sequence[str], allowed: Sequence[str]) -> tuple[str, ...]:
    chosen = (given,) if isinstance(given, str) else tuple(given)
    for name in chosen:
        if name not in allowed:
            raise InvalidInput(f"There is no {what} {name!r}. Choose from {', '.join(allowed)}.")
    return chosen
