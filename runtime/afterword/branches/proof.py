"""Asking git which of a branch's records are about work that has reached a trunk."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from afterword.repo.history import SOME, History
from afterword.repo.sighting import Sighting
from afterword.store.records import Record

# Of a deleted branch's changed lines. Review and conflicts alter a few, and nothing more can come from it.
_ENOUGH_WHEN_GONE = 0.9
_MOST_FINGERPRINTED = 30


class Proof(NamedTuple):
    landed: list[Record]
    trunk: str = ""  # that has all of the branch's work, if one does


def seek(git: History, name: str, seen: Sighting, held: Sequence[Record], *, is_gone: bool) -> Proof:
    """Look for a branch's uncommitted lines on the trunks, then for its commits, then for each fact's code."""
    enough = _ENOUGH_WHEN_GONE if is_gone else 1.0
    work = _arrived_work(git, name, seen, enough, is_gone=is_gone)
    fingerprinted = [record for record in held if record.code][-_MOST_FINGERPRINTED:]

    def has_its_lines(tips: Sequence[str]) -> bool:
        return git.carries_lines(tips, seen.base, seen.lines, enough)

    def is_in_work(record: Record) -> bool:
        return _is_part_of(git, name, seen, record, work)

    def has_its_code(record: Record) -> bool:
        return record in fingerprinted and _code_arrived(git, record, is_gone=is_gone)

    if (work or not seen.work) and has_its_lines(git.trunk_tips):
        landed = [one for one in held if one.origin.get("commit") == seen.base or is_in_work(one)]
        return Proof(landed, _first_trunk(git, has_its_lines))
    if work:
        landed = [one for one in held if is_in_work(one) or has_its_code(one)]
        return Proof(landed, _first_trunk(git, lambda tips: git.carries(tips, work, enough)))
    proven = [one for one in held if has_its_code(one)]
    if is_gone and proven and not git.has(seen.work) and all(_fits_a_trunk(git, one) for one in fingerprinted):
        return Proof(list(held), git.trunks[0])
    if not is_gone:
        proven += _saved_before_a_merge(git, name, held)
    return Proof([record for record in held if record in proven])


def _arrived_work(git: History, name: str, seen: Sighting, enough: float, *, is_gone: bool) -> str:
    """Return the branch's last commit if the trunks carry it. Others may have added to the branch at the remote."""
    commits = [seen.work]
    if not is_gone:
        commits += [tip for tip in git.tips(name) if git.is_ancestor(seen.work, [tip]) and git.unmerged(tip)]
    for commit in commits:
        if git.carries(git.trunk_tips, commit, enough):
            return commit
    return ""


def _first_trunk(git: History, has_the_work: Callable[[Sequence[str]], bool]) -> str:
    for trunk in git.trunks:
        if has_the_work(git.tips(trunk)):
            return trunk
    return git.trunks[0]


def _saved_before_a_merge(git: History, name: str, held: Sequence[Record]) -> list[Record]:
    """Return the records about committed work that was merged before the branch went on."""
    saved_at = {one.origin.get("commit", "") for one in held}.intersection(git.reflog.made_on(name))
    arrived = {commit for commit in saved_at if git.is_ancestor(commit, git.trunk_tips)}
    return [one for one in held if one.origin.get("commit") in arrived and not one.uncommitted]


def _is_part_of(git: History, name: str, seen: Sighting, record: Record, work: str) -> bool:
    """Say whether the work that a record was saved with is part of what landed. It may have been left out or undone."""
    commit = record.origin.get("commit", "")
    if not work or not git.has(commit):
        return True
    if git.was_discarded(name, commit, work):
        return False
    if not record.uncommitted:
        return True
    if git.is_ancestor(work, [commit]):  # nothing has been committed since
        return False
    lines = (seen.saved_with or {}).get(commit)
    return not lines or git.carries_lines([work], commit, lines, SOME)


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
