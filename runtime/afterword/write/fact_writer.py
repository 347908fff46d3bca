"""The facts that a person or a model states: choosing where each holds, and confirming or retiring stored ones."""

import copy
import time
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

from afterword import clock
from afterword.repo.history import History, Unknown
from afterword.repo.sighting import Work
from afterword.scope import branch_records, location, visibility
from afterword.scope.freshness import Freshness
from afterword.scope.visibility import Place
from afterword.sessions import activity
from afterword.store import USER, decisions, records
from afterword.store.changes import Change
from afterword.store.records import Record, Scope
from afterword.workspace import Workspace
from afterword.write import facts
from afterword.write.facts import Source, Written
from afterword.write.inputs import Fact
from afterword.write.reconcile import Draft, Near, Writer

_MOST_BRANCH_CONFIRMATIONS = 4


def _trunks_work(workspace: Workspace, git: History, text: str = "", files: Collection[str] = ()) -> Work:
    if not git.head:
        return Work("", {})
    edited = activity.since(workspace.db, workspace.origin.get("session", ""), "edit", 0, 200)
    return git.work(git.uncommitted(edited, files, text), git.parent_of_head)


@lru_cache(maxsize=1)
def _recent_work(workspace: Workspace, moment: object) -> tuple[History, Work]:
    """Share git's answers among the writes of one moment, so that a bulk load does not ask at each."""
    git = location.history(workspace)
    return git, _trunks_work(workspace, git)


class FactWriter:
    """One changeset's writes of facts, from one place.

    A plan's facts hold for that place. Others hold for the project, or where the fact that they correct does.
    `on_branch` has the details that put a record on the place's branch. Facts in `for_the_trunk` are changed for every
    branch, because a person has answered a question about them.
    """

    def __init__(
        self, workspace: Workspace, change: Change, writer: Writer, on_branch: dict[str, Any], *, is_plan: bool
    ) -> None:
        self.workspace, self.change, self._db = workspace, change, change.db
        self.place = location.place(workspace)
        self.source = Source(writer, self.place, on_branch, workspace, is_plan)
        self.for_the_trunk: Collection[str] = ()
        self._is_an_answer = False
        if is_plan:
            self.work()  # so that git has answered before the write lock is taken

    @cached_property
    def _git(self) -> History:
        return location.history(self.workspace)

    def work(
        self, text: str = "", files: Collection[str] = (), *, is_of_a_change: bool = True
    ) -> dict[str, Any] | None:
        """Return the work that a fact is being learned with. One that is of no change needs a sign to have any."""
        checkout = self.workspace.checkout
        if self._is_an_answer or not checkout.git_dir:
            return None
        git, work = self._git, Work.of(self.source.on_branch.get("work", {}))
        with suppress(Unknown):
            if not is_of_a_change:
                moment = (checkout.head_stamp(), checkout.index_stamp(), time.monotonic() // 2)
                git, work = _recent_work(self.workspace, moment)
            elif not self.place.branch:
                work = _trunks_work(self.workspace, git, text, files)
            if text and work.lines and (work.is_uncommitted or not self.place.branch):  # else it is the branch's own
                work = work._replace(is_a_guess=not git.mentions(work, text))
        is_kept = self.place.branch or (work.lines and (is_of_a_change or not work.is_a_guess))
        return (work.detail or None) if is_kept else None

    @property
    def is_held_to_the_project(self) -> bool:
        """Say whether nobody sees what this writer does, so that it may not give facts to every project."""
        return self.source.writer == "quiet" or self.workspace.asker == "agent's shell"

    def why_it_stays(self, record: Record) -> str:
        """Say why this writer may not end a record, if it may not. A model ends the person's words with newer ones."""
        if not record.quote or self.source.writer == self.workspace.asker == "person":
            return ""
        return f"The user said {record.short_id}, so it stays. Only `ends`, with a quote, ends it."

    def write(self, fact: Fact, linked: dict[str, Any], near: Near = ()) -> Written:
        """Put a stated fact in memory. `linked` comes from `facts.link_to_files`."""
        is_held = fact.scope == "user" and self.is_held_to_the_project
        named = [record for id in fact.supersedes if (record := records.get(self._db, id))]
        refusals = [why for record in named if (why := self.why_it_stays(record))]
        named = [facts.to_replace(self._db, self.place, one) for one in named if not self.why_it_stays(one)]
        new = self._draft(fact, named, (linked | {"meant_for": "user"}) if is_held else linked)
        written = facts.put_fact(self.change, new, self.source, near)
        record = written.record
        if written.is_new and is_held:
            self.change.tell_the_person(self.change.project)
        has_new_code = linked.get("code") and linked["code"] != record.code and linked["files"] == record.files
        is_doubted = record.is_current and record.doc in location.compared(self.workspace).lacking
        if not written.is_new and (is_doubted or (has_new_code and self.source.writer == "person")):
            record = self.confirm(record)
        outdated = [facts.already_replaced(self.workspace, old) for old in new.supersedes if old.has_ended]
        return written._replace(record=record, remarks=[*refusals, *outdated, *written.remarks])

    def _draft(self, fact: Fact, named: list[Record], details: dict[str, Any]) -> Draft:
        """Fill in what the writer left out, from the fact that this one corrects."""
        key = fact.key or next((record.key for record in named if record.key), None)
        if key:  # a key keeps the spelling that it has, by which one scope's fact shadows another's
            taken = (records.slot(self._db, one, "fact", key, self.change.at) for one in self.workspace.scopes)
            key = next((found[-1].key for found in taken if found), key)
        before = named[0] if named else self._under_key(fact, key)
        kind: str = fact.kind or "fact"
        if not fact.kind and before and before.kind != "question":
            kind = before.kind
        at = self.change.at if fact.valid_from is None else fact.valid_from
        is_only_a_day = at == clock.start_of_day(at)
        scope = self._scope(fact, kind, before, is_named=bool(named))
        if scope.branch and fact.ships is not None:
            details = details | {"ships": "yes" if fact.ships else "no"}
        is_true_anyway = scope.project == USER or (fact.scope == "project" and (self.place.branch or not before))
        if kind in ("fact", "decision") and not is_true_anyway and self.change.kind != "learn":
            is_of_a_change = bool(self.source.is_plan or self.place.branch or before)
            details = details | {"work": self.work(fact.text, details.get("files", ()), is_of_a_change=is_of_a_change)}
        return Draft(
            fact.text,
            scope,
            at,
            until=min(at + clock.DAY - 1e-6, self.change.at) if is_only_a_day else 0.0,
            key=key,
            kind=kind,
            why=fact.why,
            files=details.get("files", ()),
            cues=fact.cues,
            reach=fact.reach or "",
            supersedes=named,
            details=details,
        )

    def _under_key(self, fact: Fact, key: str | None) -> Record | None:
        """Return the fact that has this key here, unless one is the user's and the other the project's."""
        seen = visibility.fact_under_key(self._db, self.place, key) if key else None
        is_for_the_user = fact.scope == "user" and not self.is_held_to_the_project
        if seen and self.place.is_inside(seen.package) and (seen.project == USER) == is_for_the_user:
            return seen
        return None

    def _scope(self, fact: Fact, kind: str, before: Record | None, *, is_named: bool) -> Scope:
        place, project, is_plan = self.place, self.change.project, self.source.is_plan
        if fact.scope == "user":
            return Scope(project if self.is_held_to_the_project else USER)
        if fact.scope == "project":
            return Scope(project)
        if fact.scope == "package":
            return Scope(project, package=place.package)

        stays_in_place = not is_plan or (before is not None and before.id in self.for_the_trunk)
        if before and (is_named or stays_in_place):
            package = before.package
        elif is_plan and kind != "preference":
            package = place.package
        else:
            package = ""
        checkout = self.workspace.checkout
        if fact.ships is False and not place.branch and checkout.default_branch not in ("", checkout.branch):
            return Scope(project, checkout.branch, package)  # a release line that is named as a trunk
        if fact.scope == "branch" or (fact.ships is False and place.branch):
            return Scope(project, place.branch, package)
        if stays_in_place:
            return Scope(project, before.branch if before else "", package)
        # A preference is about the person. Anything else that a branch corrects may be wrong only there.
        corrects = before and before.text != fact.text and (before.kind, kind) != ("preference", "preference")
        return Scope(project, place.branch if kind in ("fact", "decision") or corrects else "", package)

    def retire(self, record: Record, reason: str, *, everywhere: bool = False, **details: Any) -> bool:
        """End a fact, and return whether that is for this branch alone."""
        source = self.source
        if everywhere or record.id in self.for_the_trunk:
            source = Source(source.writer)
        elif source.is_plan and not source.branch and record.project != USER and (work := self.work()):
            details["work"] = work | {"ends_it": True}
        return facts.retire(self.change, source, facts.to_archive(self.place, record), reason, **details)

    def confirm(self, record: Record) -> Record:
        """Record that a fact is true of the code as it is here. If that is a branch, it still fits the trunk's too."""
        change, freshness = self.change, Freshness(self.workspace)
        paths = [freshness.present_path(path, record) for path in record.files]
        linked: dict[str, Any] = {"code": []} | facts.link_to_files(self.workspace.checkout, record.text, paths)
        is_for_here_alone = self.place.branch and record.branch != self.place.branch
        if record.doc in location.compared(self.workspace).lacking and not is_for_here_alone:
            linked["work"] = record.work | {"files": []}  # it has proved true without that work
        if is_for_here_alone and record.code:
            others = [code for code in record.code_on_branches if code != linked["code"]]
            also = [*others, linked["code"]][-_MOST_BRANCH_CONFIRMATIONS:]
            return change.restate(record, "confirmed", code_on_branches=also, status="active")
        if paths == record.files:
            origin = dict(change.origin)
            if "author" in record.origin:
                origin["author"] = record.origin["author"]
            return change.restate(record, "confirmed", status="active", origin=origin, **linked)
        # A file was renamed. The indexes hold its name, so that takes a new version.
        renamed = Draft.of(record, change.at)._replace(
            files=linked["files"], supersedes=[record], details=record.data | linked
        )
        return facts.put_fact(change, renamed, Source("edit")).record

    def where(self, conflict: Record) -> "FactWriter":
        """Return a writer for a person's answer, which holds where its question was raised, wherever it is given."""
        other = copy.copy(self)
        other._is_an_answer = True
        ids = (conflict.fact, conflict.rival, conflict.claim_of)
        sides = [side for id in ids if id and (side := decisions.last_row(self._db, id))]
        other.source = self.source._replace(writer="person", stems_from=sides)
        if (conflict.branch, conflict.package) != (self.place.branch, self.place.package):
            other.place = Place(self.place.project, conflict.branch, conflict.package)
            on_branch = {"branch": conflict.branch} if conflict.branch else {}
            other.source = other.source._replace(place=other.place, on_branch=on_branch)
        return other

    def in_place_of(self, record: Record) -> Record | None:
        """Return the fact itself if it holds here, else the one that has replaced or shadowed it here, if any."""
        later = records.successor(self._db, record)
        under_key = visibility.fact_under_key(self._db, self.place, record.key) if record.key else None
        hiding = (one for one in branch_records.held(self._db, self.place.project) if record.id in one.hides)
        return next((one for one in (later, under_key, *hiding) if one and self.holds_here(one)), None)

    def holds_here(self, record: Record) -> bool:
        return facts.holds_in(self._db, self.place, record)
