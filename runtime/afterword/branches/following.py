"""Following each branch that memory was saved on to its end: landed, renamed, passed on or deleted."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from afterword import clock
from afterword.branches import format_one, landing
from afterword.repo.history import Unknown
from afterword.scope import arrival, branch_records, known_branches, location
from afterword.scope.known_branches import Branch
from afterword.store import changes, new_id, records
from afterword.store.changes import Change, Overtaken
from afterword.store.records import Record
from afterword.text.hashing import short_hash
from afterword.workspace import Workspace

_STILL_SOUGHT = 30 * clock.DAY  # a merge at the remote may be fetched well after the branch was deleted
# How projects name the branch of a release line, which has its own truths and is merged again and again.
_LASTING = re.compile(r"(?i)^(stable|releases?|maint(enance)?|support|lts)($|/|[-_]v?\d)|^v?\d+\.(\d|x)")


class Follower:
    """One look at what has become of the branches. In a hurry, it skips those that git was too slow about before."""

    def __init__(self, workspace: Workspace, seconds: float, *, is_hurried: bool) -> None:
        self._workspace, self._db, self._project = workspace, workspace.db, workspace.project
        self._git, self._is_hurried = location.history(workspace, seconds), is_hurried

    def run(self) -> None:
        format_one.sort_out(self._workspace, self._git)
        known, now = known_branches.every(self._db, self._project), clock.now()
        living = {branch.name: branch for branch in known if branch.gone_at is None}
        for name in branch_records.records_by_branch(self._workspace):
            if name not in living:
                living[name] = Branch(new_id(), name)
        gone = [branch for branch in known if branch.gone_at is not None and now - branch.gone_at < _STILL_SOUGHT]
        if not (living or gone) or not self._git.trunks:
            return
        # Older branches first, so that of a stack the last one's values are those that stay.
        for branch in (*gone, *living.values()):
            with suppress(Overtaken):
                self._check(branch)

    def _check(self, branch: Branch) -> None:
        """Follow one branch, unless nothing about it or the trunks has changed since the last time."""
        git, name, before = self._git, branch.name, branch
        held, checked = self._state_of(branch)
        if checked == branch.checked and (self._is_hurried or not branch.is_slow):
            return
        try:
            if git.is_trunk(name):
                self._land(branch, [one for one in held if one.kind != "handoff" and one.ships != "no"], name)
            elif branch.gone_at is None:
                branch = self._follow_living(branch, held)
            else:
                branch = self._follow_deleted(branch, held)
        except Unknown:
            known_branches.update(self._db, self._project, before, branch._replace(checked=checked, is_slow=True))
            if git.is_out_of_time:
                raise
        else:
            left, now = self._state_of(branch)
            checked = now if all(record in held for record in left) else checked  # else another process has saved
            is_slow = branch.is_slow and self._is_hurried
            known_branches.update(self._db, self._project, before, branch._replace(checked=checked, is_slow=is_slow))

    def _state_of(self, branch: Branch) -> tuple[list[Record], str]:
        """Return a branch's records, and a hash that changes when they do, or when it or a trunk moves."""
        git, name = self._git, branch.name
        if branch.gone_at is None:
            held = branch_records.records_by_branch(self._workspace)[name]
        else:
            held = [one for one in branch_records.set_aside(self._db, self._project) if one.set_aside == branch.id]
        state = [git.tips(name), git.checkout.log_stamp(name), [record.seq for record in held]]
        return held, git.trunks_mark + short_hash(repr([state, branch.repository]), 8)

    def _follow_living(self, branch: Branch, held: list[Record]) -> Branch:
        """Follow a branch that existed at the last look. Returns it as it is now."""
        git, name, seen = self._git, branch.name, branch.seen
        if not branch.repository and name in git.local:  # its records came by an import, or from format 1
            branch = known_branches.as_this_clones(self._workspace, branch)
        its_clone_is_gone = bool(branch.folder) and not Path(branch.folder).exists()
        is_ours = its_clone_is_gone or branch.repository == git.checkout.disk_mark()
        exists = git.is_same_branch(name, seen) or (name == git.checkout.line_of_work and not git.tips(name))
        is_at_work = is_ours and exists and name == git.checkout.branch and not branch.landed_on
        if is_at_work and self._is_hurried and branch.checked.startswith(git.trunks_mark):  # nothing has reached one
            return branch._replace(seen=git.sight(name, seen))
        if is_ours and (name not in git.local or not exists):
            new_name = git.reflog.new_name(name, seen.created_at)
            if new_name:
                return self._rename(branch, held, new_name)
        if is_ours or not branch.repository:
            if not exists:
                seen = git.last_sight(name, seen)
            elif git.tips(name):
                seen = git.sight(name, seen)
        is_unseen = not branch.repository or not (is_ours or seen.created_at)  # imported, or cloned without its trunk
        if is_unseen and not seen.work and held:  # it may have been merged before this clone saw it
            last = held[-1].origin.get("commit", "")
            if git.has(last) and (git.unmerged(last) or git.came_by_a_merge(last)):
                seen = seen._replace(work=last)
        is_gone = is_ours and not exists
        merged = branch.seen.work if branch.landed_on and is_ours and exists else ""
        branch, left = self._land_what_arrived(branch._replace(seen=seen), held, is_gone=is_gone)
        if not branch.landed_on and git.has(merged) and not git.carries(git.trunk_tips, merged):
            self._move(branch, landing.ended_handoffs(self._workspace, name), name, "is no longer merged")
        return self._end(branch, left) if is_gone else branch

    def _end(self, branch: Branch, left: list[Record]) -> Branch:
        """Pass a deleted branch's records to the branch that carries on its work, or else set them aside."""
        left = [record for record in left if not arrival.is_foreign(record, branch.repository)]
        heirs = self._heirs(branch, left) if left else []
        if len(heirs) > 1:  # each goes on inheriting them
            return branch
        if heirs:
            (heir,) = heirs
            self._move(branch, left, heir, f"passed to {heir}")
            self._check(known_branches.living(self._db, self._project, heir) or Branch(new_id(), heir))
        else:
            with self._changing("branch", branch, left, "is gone") as (change, fresh):
                landing.set_aside(change, fresh, branch.id)
        return branch._replace(gone_at=clock.now())

    def _follow_deleted(self, branch: Branch, aside: list[Record]) -> Branch:
        """Follow a branch whose records were set aside: its merge may have been fetched, or it may be back."""
        git, name, seen = self._git, branch.name, branch.seen
        branch, left = self._land_what_arrived(branch, aside, is_gone=True)
        if left and seen.work and git.tips(name) and git.carries(git.tips(name), seen.work):
            self._move(branch, left, name, "is back")
            if not known_branches.living(self._db, self._project, name):
                return branch._replace(gone_at=None, seen=git.sight(name, seen))
        return branch

    def _land_what_arrived(self, branch: Branch, held: list[Record], *, is_gone: bool) -> tuple[Branch, list[Record]]:
        """Land the records whose work has reached a trunk. Returns the branch as it then is, and the other records."""
        shipping = [record for record in held if record.ships != "no"]
        found = arrival.seek(self._git, branch.name, branch.seen, shipping, is_gone=is_gone, clone=branch.repository)
        landed = self._land(branch, found.landed, found.trunk or self._git.trunks[0])
        if found.trunk and (landed or not branch.landed_on):
            branch = branch._replace(landed_at=self._db.now())
        left = [record for record in held if record not in landed]
        return branch._replace(landed_on="" if is_gone and left else found.trunk), left

    def _land(self, branch: Branch, held: list[Record], trunk: str) -> list[Record]:
        """Land records, and return those that did. Any machine that lands them gives the changeset the same id."""
        held = [record for record in held if not self._was_put_back(record, "landing")]
        doubted = [record.id for record in held if self._may_not_ship(branch, record)]
        id = short_hash(repr(["landing", branch.name, sorted(record.id for record in held)]), 8)
        with self._changing("landing", branch, held, f"reached {trunk}", id) as (change, fresh):
            if fresh:
                landing.land(self._workspace, change, fresh, trunk, doubted)
        return fresh

    def _may_not_ship(self, branch: Branch, fact: Record) -> bool:
        """Say whether a fact may just describe its branch, since that lasts or lacked the work of what it replaces."""
        git, commit = self._git, fact.origin.get("commit", "")
        if fact.kind == "handoff":
            return bool(_LASTING.search(branch.name) and branch.gone_at is None and git.tips(branch.name))
        if fact.type != "fact" or fact.ships:
            return False
        if _LASTING.search(branch.name):
            return True
        if branch.gone_at is not None or not git.tips(branch.name) or not git.has(commit):
            return False
        replaced = filter(None, (records.get(self._db, id) for id in fact.hides))
        return any(arrival.came_after(git, old, commit) for old in replaced if not old.branch)

    def _rename(self, branch: Branch, held: list[Record], name: str) -> Branch:
        if self._git.is_trunk(name):
            self._land(branch, held, name)
            return branch._replace(gone_at=clock.now(), landed_on=name, landed_at=self._db.now())
        self._move(branch, held, name, f"is now {name}")
        if known_branches.living(self._db, self._project, name):
            return branch._replace(gone_at=clock.now())
        return self._follow_living(branch._replace(name=name), branch_records.records_by_branch(self._workspace)[name])

    def _move(self, branch: Branch, held: list[Record], name: str, happened: str) -> None:
        with self._changing("branch", branch, held, happened) as (change, fresh):
            landing.to_branch(self._workspace, change, fresh, name)

    def _heirs(self, branch: Branch, left: list[Record]) -> list[str]:
        """Return the branches that carry on a deleted one's work: those cut from it, or that it was merged into."""
        git, work = self._git, branch.seen.work
        others = [name for name in git.local if name != branch.name and not git.is_trunk(name)]
        recent = sorted(others, key=git.reflog.last_moved, reverse=True)[:10]
        return [
            name
            for name in recent
            if len(arrival.inherited(git, name, branch.name, branch.seen, left)) == len(left)
            or (work and not git.carries(git.trunk_tips, work) and git.carries(git.tips(name)[:1], work))
        ]

    def _was_put_back(self, record: Record, *kinds: str) -> bool:
        """Say whether a person has undone such a change to this record, so that it is not made again."""
        has_landed = "SELECT 1 FROM records WHERE id = ? AND landed"  # and it was undone here, or on another machine
        if "landing" in kinds and self._db.value(has_landed, [record.id]):
            return True
        written = changes.get(self._db, record.changeset)
        undone = changes.get(self._db, written.undoes) if written and written.undoes else None
        return bool(undone and undone.kind in kinds)

    @contextmanager
    def _changing(
        self, kind: str, branch: Branch, held: Sequence[Record], happened: str, id: str | None = None
    ) -> Iterator[tuple[Change, list[Record]]]:
        """Yield a change, and the records to make it to. Raises `Overtaken` if another process has got there first."""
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
