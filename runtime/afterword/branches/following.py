"""Following each branch that memory was saved on to its end: landed, renamed, passed on or deleted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from afterword import clock
from afterword.branches import landing, noticing
from afterword.repo.history import SOME, History, Unknown
from afterword.repo.sighting import Sighting
from afterword.scope import branch_records, location
from afterword.scope.branch_records import Branch
from afterword.store import changes, records
from afterword.store.changes import Change, Overtaken
from afterword.store.records import Record
from afterword.text.hashing import short_hash
from afterword.workspace import Workspace

# Of a deleted branch's changed lines. Review and conflicts alter a few, and nothing more can come from it.
_ENOUGH_WHEN_GONE = 0.9
_MOST_FINGERPRINTED = 30


class Proof(NamedTuple):
    landed: list[Record]
    trunk: str = ""  # that has all of the branch's work, if one does


def seek_proof(git: History, name: str, seen: Sighting, held: Sequence[Record], *, is_gone: bool) -> Proof:
    enough = _ENOUGH_WHEN_GONE if is_gone else 1.0
    # Others may have added to it at the remote, and changed its lines.
    further = [tip for tip in git.tips(name) if not is_gone and git.is_ancestor(seen.work, [tip]) and git.unmerged(tip)]
    work = next((tip for tip in dict.fromkeys((seen.work, *further)) if git.carries(git.trunk_tips, tip, enough)), "")
    coded = [record for record in held if record.data.get("code")][-_MOST_FINGERPRINTED:]
    if (work or not seen.work) and git.carries_lines(git.trunk_tips, seen.base, seen.lines, enough):
        carriers = (trunk for trunk in git.trunks if git.carries_lines(git.tips(trunk), seen.base, seen.lines, enough))
        merged = [one for one in held if one.origin.get("commit") == seen.base or _is_in(git, name, seen, one, work)]
        return Proof(merged, next(carriers, git.trunks[0]))
    if work:
        trunk = next((trunk for trunk in git.trunks if git.carries(git.tips(trunk), work, enough)), git.trunks[0])
        merged = [
            one
            for one in held
            if _is_in(git, name, seen, one, work) or (one in coded and _code_arrived(git, one, is_gone=is_gone))
        ]
        return Proof(merged, trunk)
    proven = [record for record in coded if _code_arrived(git, record, is_gone=is_gone)]
    if is_gone and proven and not git.has(seen.work) and all(_fits_a_trunk(git, record) for record in coded):
        return Proof(list(held), git.trunks[0])
    # It may have been merged, and have gone on since.
    saved_at = {one.origin.get("commit") for one in held}.intersection(git.reflog.made_on(name) if not is_gone else ())
    arrived = {commit for commit in saved_at if commit and git.is_ancestor(commit, git.trunk_tips)}
    earlier = [one for one in held if one.origin.get("commit") in arrived and not one.data.get("uncommitted")]
    return Proof([record for record in held if record in proven or record in earlier])


def _is_in(git: History, name: str, seen: Sighting, record: Record, work: str) -> bool:
    """Whether the work that a record was saved with is part of what landed. It may have been left out or undone."""
    commit = record.origin.get("commit", "")
    if not work or not git.has(commit):
        return True
    if git.was_discarded(name, commit, work):
        return False
    if not record.data.get("uncommitted"):
        return True
    if git.is_ancestor(work, [commit]):  # nothing has been committed since
        return False
    lines = (seen.saved_with or {}).get(commit)
    return not lines or git.carries_lines([work], commit, lines, SOME)


def _fits_a_trunk(git: History, fact: Record) -> bool:
    return any(git.matches(tip, fact.data["code"]) for tip in git.trunk_tips[:4])


def _code_arrived(git: History, fact: Record, *, is_gone: bool) -> bool:
    """Code that the trunk had all along proves nothing: the fact may be about what was to become of it."""
    if not _fits_a_trunk(git, fact):
        return False
    commit = fact.origin.get("commit", "")
    base = git.fork(commit, git.trunk_tips) if git.has(commit) else ""
    return not git.matches(base, fact.data["code"]) if base else is_gone


_STILL_SOUGHT = 30 * clock.DAY  # a merge at the remote may be fetched well after the branch was deleted


class Look:
    def __init__(self, workspace: Workspace, seconds: float) -> None:
        self._workspace, self._db, self._project = workspace, workspace.db, workspace.project
        self._git, self._is_hurried = location.history(workspace, seconds), seconds <= noticing.IN_A_HURRY

    def run(self) -> None:
        if saves := noticing.unsorted(self._workspace):
            from afterword.branches import format_one

            format_one.sort_out(self._workspace, self._git, saves)
        known, now = branch_records.every(self._db, self._project), clock.now()
        living = {branch.name: branch for branch in known if branch.gone_at is None}
        living |= {
            name: Branch(records.new_id(), name) for name in noticing.held(self._workspace) if name not in living
        }
        gone = [branch for branch in known if branch.gone_at is not None and now - branch.gone_at < _STILL_SOUGHT]
        if not (living or gone) or not self._git.trunks:
            return
        # Older branches first, so that of a stack the last one's values are those that stay.
        for branch in (*gone, *living.values()):
            with suppress(Overtaken):
                self._check(branch)

    def _check(self, branch: Branch) -> None:
        git, name, before = self._git, branch.name, branch
        if branch.gone_at is None:
            held = noticing.held(self._workspace)[name]
        else:
            held = [
                one for one in branch_records.set_aside(self._db, self._project) if one.data["set_aside"] == branch.id
            ]
        state = [git.trunk_tips, git.tips(name), git.checkout.log_stamp(name), [record.seq for record in held]]
        checked = short_hash(repr([state, branch.repository]), 8)
        if checked == branch.checked and (self._is_hurried or not branch.is_slow):
            return
        try:
            if git.is_trunk(name):
                self._land(branch, [record for record in held if record.kind != "handoff"], name)
            else:
                branch = self._follow(branch, held) if branch.gone_at is None else self._look_again(branch, held)
        except Unknown:
            branch_records.update(self._db, self._project, before, branch._replace(checked=checked, is_slow=True))
            if git.is_out_of_time:
                raise
        else:
            branch_records.update(self._db, self._project, before, branch._replace(checked=checked, is_slow=False))

    def _follow(self, branch: Branch, held: list[Record]) -> Branch:
        git, name, seen = self._git, branch.name, branch.seen
        if not branch.repository and name in git.local:  # its records came by an import, or from format 1
            branch = claimed(self._workspace, branch)
        is_ours = branch.repository == git.checkout.disk_mark() or bool(
            branch.folder and not Path(branch.folder).exists()
        )
        exists = git.is_same_branch(name, seen) or (name == git.checkout.line_of_work and not git.tips(name))
        if (
            is_ours
            and (name not in git.local or not exists)
            and (renamed := git.reflog.new_name(name, seen.created_at))
        ):
            return self._rename(branch, held, renamed)
        if (is_ours or not branch.repository) and (git.tips(name) or not exists):
            seen = git.sight(name, seen) if exists else git.last_sight(name, seen)
        if not branch.repository and not seen.work and held:  # imported, and perhaps merged before this clone saw it
            last = held[-1].origin.get("commit", "")
            seen = (
                seen._replace(work=last)
                if git.has(last) and (git.unmerged(last) or git.came_by_a_merge(last))
                else seen
            )
        is_gone = is_ours and not exists
        branch, left = self._seek(branch._replace(seen=seen), held, is_gone=is_gone)
        if not is_gone:
            return branch
        heirs = self._heirs(branch, left) if left else []
        if len(heirs) > 1:  # each goes on inheriting them
            return branch
        with self._changing("branch", branch, left, f"passed to {heirs[0]}" if heirs else "is gone") as (change, fresh):
            if heirs:
                landing.to_branch(self._workspace, change, fresh, heirs[0])
            else:
                landing.set_aside(change, fresh, branch.id)
        if heirs:
            self._check(branch_records.living(self._db, self._project, heirs[0]) or Branch(records.new_id(), heirs[0]))
        return branch._replace(gone_at=clock.now())

    def _look_again(self, branch: Branch, aside: list[Record]) -> Branch:
        git, name, seen = self._git, branch.name, branch.seen
        branch, left = self._seek(branch, aside, is_gone=True)
        if left and seen.work and git.tips(name) and git.carries(git.tips(name), seen.work):
            with self._changing("branch", branch, left, "is back") as (change, fresh):
                landing.to_branch(self._workspace, change, fresh, name)
            if not branch_records.living(self._db, self._project, name):
                return branch._replace(gone_at=None, seen=git.sight(name, seen))
        return branch

    def _seek(self, branch: Branch, held: list[Record], *, is_gone: bool) -> tuple[Branch, list[Record]]:
        """Land what has landed. Returns the rest."""
        found = seek_proof(self._git, branch.name, branch.seen, held, is_gone=is_gone)
        if found.trunk and not branch.landed_on:
            self._land_parents(branch, found.trunk)
        landed = self._land(branch, found.landed, found.trunk or self._git.trunks[0])
        if found.trunk and (landed or not branch.landed_on):
            branch = branch._replace(landed_at=self._db.now())
        if found.trunk and len(found.landed) == len(held):
            branch = branch._replace(seen=branch.seen._replace(base="", lines=None, saved_with=None))
        left = [record for record in held if record not in landed]
        return branch._replace(landed_on="" if is_gone and left else found.trunk), left

    def _land_parents(self, branch: Branch, trunk: str, passed: Sequence[str] = ()) -> None:
        """What a stacked branch took over at its cut lands with it, though its parent may have moved on."""
        git, (_, cut, name) = self._git, branch.seen[:3]
        parent = branch_records.living(self._db, self._project, name) if name not in passed else None
        if parent and git.carries(git.trunk_tips, cut):
            self._land_parents(parent, trunk, [*passed, name])
            facts = [record for record in noticing.held(self._workspace)[name] if record.kind != "handoff"]
            self._land(parent, location.saved_by(git, parent.seen, cut, facts), trunk)

    def _land(self, branch: Branch, held: list[Record], trunk: str) -> list[Record]:
        """Any machine that lands these records gives the changeset the same id."""
        held = [record for record in held if not self._was_put_back(record, "landing")]
        named = ["landing", branch.name, sorted(record.id for record in held)]
        id = short_hash(repr(named), 8)
        with self._changing("landing", branch, held, f"reached {trunk}", id) as (change, fresh):
            if fresh:
                landing.land(self._workspace, change, fresh, trunk)
        return fresh

    def _rename(self, branch: Branch, held: list[Record], name: str) -> Branch:
        if self._git.is_trunk(name):
            self._land(branch, held, name)
            return branch._replace(gone_at=clock.now(), landed_on=name, landed_at=self._db.now())
        with self._changing("branch", branch, held, f"is now {name}") as (change, fresh):
            landing.to_branch(self._workspace, change, fresh, name)
        if branch_records.living(self._db, self._project, name):
            return branch._replace(gone_at=clock.now())
        return self._follow(branch._replace(name=name), noticing.held(self._workspace)[name])

    def _heirs(self, branch: Branch, left: list[Record]) -> list[str]:
        """The branches that carry on a deleted one's work: those cut from it, and those that it was merged into."""
        git, work = self._git, branch.seen.work
        others = [name for name in git.local if name != branch.name and not git.is_trunk(name)]
        recent = sorted(others, key=git.reflog.last_moved, reverse=True)[:10]
        return [
            name
            for name in recent
            if len(location.taken(git, name, branch.name, branch.seen, left)) == len(left)
            or (work and not git.carries(git.trunk_tips, work) and git.carries(git.tips(name)[:1], work))
        ]

    def _was_put_back(self, record: Record, *kinds: str) -> bool:
        """What a person has undone is not done again."""
        written = changes.get(self._db, record.changeset)
        undone = changes.get(self._db, written.undoes) if written and written.undoes else None
        return bool(undone and undone.kind in kinds)

    @contextmanager
    def _changing(
        self, kind: str, branch: Branch, held: Sequence[Record], happened: str, id: str | None = None
    ) -> Iterator[tuple[Change, list[Record]]]:
        """The change, and the records to make it to. There are none if another process has got there first."""
        change = Change(self._db, self._project, kind, {"branch": branch.name}, id)
        held = [record for record in held if not self._was_put_back(record, kind, "upgrade")]
        if not held:
            yield change, []
            return
        with self._db.transaction(durable=True):
            if changes.get(self._db, change.id) or any(records.get(self._db, one.id) != one for one in held):
                raise Overtaken("Another process has changed this branch's records.")
            with change.applying():
                yield change, held
                change.text = f"{branch.name} {happened}: {change.tally}"


def claimed(workspace: Workspace, branch: Branch) -> Branch:
    folder = str(workspace.checkout.common_dir).encode("utf-8", "replace").decode()
    return branch._replace(repository=workspace.checkout.disk_mark(), folder=folder, checked="")
