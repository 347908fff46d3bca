"""Which of a branch's records have been shown to hold on a trunk."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.repo.history import History, Sighting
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
    if (work or not seen.work) and git.carries_lines(git.trunk_tips, seen.base, seen.lines, enough):
        carriers = (trunk for trunk in git.trunks if git.carries_lines(git.tips(trunk), seen.base, seen.lines, enough))
        return Proof(list(held), next(carriers, git.trunks[0]))

    coded = [record for record in held if record.data.get("code")][-_MOST_FINGERPRINTED:]
    if work:
        trunk = next((trunk for trunk in git.trunks if git.carries(git.tips(trunk), work, enough)), git.trunks[0])
        waiting = [one for one in held if one.data.get("uncommitted") and _is_since(git, one, work)]
        proven = [one for one in waiting if one in coded and _code_arrived(git, one, is_gone=is_gone)]
        return Proof([one for one in held if one not in waiting or one in proven], trunk)
    proven = [record for record in coded if _code_arrived(git, record, is_gone=is_gone)]
    if is_gone and proven and not git.has(seen.work) and all(_fits_a_trunk(git, record) for record in coded):
        return Proof(list(held), git.trunks[0])
    # It may have been merged, and have gone on since.
    merged = {commit for commit in git.reflog.made_on(name) if commit in {one.origin.get("commit") for one in held}}
    merged = {commit for commit in merged if not is_gone and git.is_ancestor(commit, git.trunk_tips)}
    earlier = [one for one in held if one.origin.get("commit") in merged and not one.data.get("uncommitted")]
    return Proof([record for record in held if record in proven or record in earlier])


def _is_since(git: History, record: Record, work: str) -> bool:
    """Whether it was saved with all of this work already committed, so that what it is about is in no commit."""
    commit = record.origin.get("commit", "")
    return git.has(commit) and git.is_ancestor(work, [commit])


def _fits_a_trunk(git: History, fact: Record) -> bool:
    return any(git.matches(tip, fact.data["code"]) for tip in git.trunk_tips[:4])


def _code_arrived(git: History, fact: Record, *, is_gone: bool) -> bool:
    """Code that the trunk had all along proves nothing: the fact may be about what was to become of it."""
    if not _fits_a_trunk(git, fact):
        return False
    commit = fact.origin.get("commit", "")
    base = git.fork(commit, git.trunk_tips) if git.has(commit) else ""
    return not git.matches(base, fact.data["code"]) if base else is_gone
