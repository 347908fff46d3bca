"""Which of a branch's records have been shown to hold on a trunk, after a merge, a squash or a rebase."""

from collections.abc import Sequence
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
