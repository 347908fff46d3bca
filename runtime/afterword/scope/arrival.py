"""Whether the work that a record was saved with has arrived: in the reader's checkout, on a branch or on a trunk.

Work is known by the lines that it changed, so it is still the same after a commit, an amend, a rebase or a squash.
`History.trace` follows those lines through a history, and every answer here rests on it.
"""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.repo.history import SOME, History, Trace
from afterword.repo.sighting import Sighting, Standing, Work, clone_mark
from afterword.store.records import Record

# Of a deleted branch's changed lines. Review and conflicts alter a few, and nothing more can come from it.
_ENOUGH_WHEN_GONE = 0.9
_MUCH = 0.5
_MOST_ASKED_SINGLY = 30


def standing(git: History, record: Record, head: str) -> Standing:
    """Compare a record's work with the checkout, which is at the commit `head`."""
    work, is_ours = Work.of(record.work), not is_foreign(record, git.checkout.disk_mark())
    if record.origin.get("commit") == head and not (work.is_uncommitted or work.ends_it):
        return "here"
    if git.tree_has(work.lines):
        return "uncommitted" if work.base == head else "here"
    here = git.trace([head], work.base, work.lines)
    if here.undone:
        return "taken back" if here.undone >= _MUCH else "in doubt"
    if here.arrived == 1:
        return "here"
    was_dropped = _trace(git, [head], git.checkout.line_of_work, work).undone >= _MUCH
    if was_dropped or (is_ours and record.origin.get("branch", "") == git.checkout.branch and git.has(work.base)):
        # It was here once, so the files say whether it has gone or has been reworked.
        lacks = git.tree_lacks(work) if git.has(work.base) else True
        if lacks or (lacks is None and was_dropped):
            return "taken back"
        return "in doubt" if was_dropped else "reworked"
    on_trunks = git.trace(git.trunk_tips, work.base, work.lines)
    # Any other change to the same lines also removes the old ones, which is half of a replacement.
    if here.arrived > _MUCH or here.arrived == _MUCH >= on_trunks.arrived:
        return "here"
    if record.branch:
        return "in doubt" if is_ours else "another clone's"
    if on_trunks.undone >= _MUCH:
        return "taken back"
    was_reworked = record.landed and on_trunks.arrived < _MUCH and git.has(record.origin.get("commit", ""))
    return "here" if was_reworked and not git.tree_lacks(work) else "not yet"


def _trace(git: History, tips: Sequence[str], name: str, work: Work) -> Trace:
    """Follow some work through a branch's history. What a reset or a forced push dropped counts as undone."""
    found = git.trace(tips, work.base, work.lines)
    if found.arrived == 1 or not (former := git.dropped_tips(name)):
        return found
    ever = git.trace([*tips, *former], work.base, work.lines)
    return found._replace(undone=found.undone + ever.arrived - found.arrived)


def is_foreign(record: Record, repository: str) -> bool:
    """Say whether another clone saved a record. A branch of the same name there may be quite other work."""
    return Work.of(record.work).clone not in ("", clone_mark(repository))


def _has_arrived(git: History, tips: Sequence[str], record: Record, own_commits: Sequence[str]) -> bool:
    """Say whether they have one record's work, whatever has become of the rest of its branch."""
    work, commit = Work.of(record.work), record.origin.get("commit", "")
    if record.kind == "handoff":
        return False
    if work.lines:
        found = git.trace(tips, work.base, work.lines)
        if found.arrived == 1 or found.undone:
            return not found.undone
    return not record.uncommitted and commit in own_commits and git.is_ancestor(commit, tips)


def came_after(git: History, record: Record, commit: str) -> bool:
    """Say whether a trunk has what a record was learned with, and a commit lacks it."""
    learned_at = [record.origin.get("commit", "")]
    return _has_arrived(git, git.trunk_tips, record, learned_at) and not _has_arrived(git, [commit], record, learned_at)


# On another branch


def inherited(git: History, name: str, other: str, seen: Sighting, theirs: list[Record]) -> list[Record]:
    """Return another branch's records that hold on a branch, because it was cut from that one or has merged it."""
    cuts, tips = git.cuts(name), git.tips(name)[:1]
    cut = cuts.get(other) or cuts.get(seen.work or seen.tip, "")  # a detached HEAD goes by its commit
    mine = git.unmerged(tips[0])
    if seen.work in mine or (cut and git.carries(tips, seen.work or cut)):
        return theirs
    is_known = git.has(seen.work) and git.has(seen.start)
    its_own = git.commits(seen.work, [seen.start]) if is_known else set()
    shared = [*mine, cut, seen.start] if cut else list(mine & its_own)
    found = (record for record in theirs if cut or record.ships != "no" or record.origin.get("commit") in mine)
    return [record for record in found if _has_arrived(git, tips, record, shared)]


# On a trunk


class Proof(NamedTuple):
    landed: list[Record]
    trunk: str = ""  # that has all of the branch's work, if one does


def seek(git: History, name: str, seen: Sighting, held: Sequence[Record], *, is_gone: bool, clone: str = "") -> Proof:
    """Look on the trunks for all the work of a `clone`'s branch, and for each record's own work or code."""
    if not git.trunks:
        return Proof([])
    enough = _ENOUGH_WHEN_GONE if is_gone else 1.0
    last = _arrived_tip(git, name, seen, enough, is_gone=is_gone)
    own = [one for one in held if not is_foreign(one, clone)]
    fingerprinted = [one for one in own if one.code][-_MOST_ASKED_SINGLY:]
    landed, trunk = [one for one in fingerprinted if _code_arrived(git, one, is_gone=is_gone)], ""
    edits = Work.of(own[-1].work if own else {})
    if last:
        trunk = next((one for one in git.trunks if git.carries(git.tips(one), last, enough)), git.trunks[0])
    elif edits.is_uncommitted and not seen.work:  # they may have been carried to a trunk, and committed there
        arrived = (one for one in git.trunks if git.trace(git.tips(one), edits.base, edits.lines).arrived >= enough)
        trunk = next(arrived, "")
    if trunk:
        landed += [one for one in own if _is_part_of(git, name, one, last)]
    elif is_gone and landed and not git.has(seen.work) and all(_fits_a_trunk(git, one) for one in fingerprinted):
        landed, trunk = own, git.trunks[0]
    others = [one for one in held if one not in landed][-_MOST_ASKED_SINGLY:]
    made = git.log_of(name).made_on(name) if others else []
    landed += [one for one in others if _has_arrived(git, git.trunk_tips, one, made)]
    return Proof([one for one in held if one in landed], trunk)


def _arrived_tip(git: History, name: str, seen: Sighting, enough: float, *, is_gone: bool) -> str:
    """Return the branch's last commit if the trunks carry it. Others may have added to the branch at the remote."""
    commits = [seen.work]
    if not is_gone:
        commits += [tip for tip in git.tips(name) if git.is_ancestor(seen.work, [tip]) and git.unmerged(tip)]
    return next((commit for commit in commits if git.carries(git.trunk_tips, commit, enough)), "")


def _is_part_of(git: History, name: str, record: Record, last: str) -> bool:
    """Say whether a branch, as of its last commit, has a record's work. That may have been left out or undone."""
    work, commit = Work.of(record.work), record.origin.get("commit", "")
    if not last:
        return True
    if record.uncommitted and git.has(commit) and git.is_ancestor(last, [commit]):  # nothing has been committed since
        return False
    found = _trace(git, [last], name, work)
    return found.undone < _MUCH and not (work.is_uncommitted and found.arrived < SOME)


def _fits_a_trunk(git: History, fact: Record) -> bool:
    return any(git.matches(tip, fact.code) for tip in git.trunk_tips[:4])


def _code_arrived(git: History, fact: Record, *, is_gone: bool) -> bool:
    """Say whether a fact's code is new on a trunk. If it was there all along, the fact may be about changing it."""
    if not _fits_a_trunk(git, fact):
        return False
    commit = fact.origin.get("commit", "")
    base = git.fork(commit, git.trunk_tips) if git.has(commit) else ""
    if not base:
        return is_gone
    return not git.matches(base, fact.code)


def lacks_branch_of(git: History, fact: Record) -> bool:
    """Say whether the checkout lacks the branch that a fact with no lines of work was learned on."""
    name, commit = fact.origin["branch"], fact.origin["commit"]
    if git.is_trunk(name):
        return False
    # Work is often captured before it is committed, so the commit that it was learned at proves little.
    tip = git.local.get(name)
    return (tip == commit and fact.uncommitted) or not git.carries(["HEAD"], tip or commit)
