"""Searching and listing."""

import os
from collections.abc import Callable, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

from afterword import limits
from afterword.branches import noticing
from afterword.clock import When
from afterword.memory.base import Base, StrPath, chosen, timestamp
from afterword.recall import briefing
from afterword.recall.search import Searcher
from afterword.repo.checkout import Checkout
from afterword.scope import location
from afterword.scope.freshness import Freshness
from afterword.scope.hits import Hit
from afterword.sharing import noticing as shared_files
from afterword.store import lineage, listing, projects
from afterword.store.records import REACHES, TIERS, TYPES, USER, Record, View
from afterword.workspace import Workspace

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
        found = listing.newest(self._db, view, listing.Narrowing(branch, path, session), skip)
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
            for record in lineage.versions(self._db, start)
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
