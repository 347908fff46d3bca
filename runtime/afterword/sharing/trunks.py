"""What the trunks' files say. It moves only forward, so an older checkout takes nothing back."""

import os

from afterword.repo.history import History
from afterword.sharing.folder import Folder
from afterword.sharing.ledger import GONE, Digests, Ledger


def advance(ledger: Ledger, git: History, folder: Folder, base: str, edits: Digests) -> None:
    """`base` is the last commit of a trunk that the checkout has, and `edits` what is uncommitted on a trunk."""
    before = dict(ledger.committed)
    if base:
        living = git.trunk_tips or [base, *git.local.values()]
        if not all(commit in living or git.is_ancestor(commit, living) for commit in ledger.commits):
            ledger.commits = []  # a trunk was reset or rebased
        for commit in dict.fromkeys([*(git.tips(git.trunks[0])[:1] if git.trunks else []), base]):
            _take(ledger, git, folder, commit)
    ledger.edited = {
        worktree: {name: digest for name, digest in theirs.items() if before.get(name) == ledger.committed.get(name)}
        for worktree, theirs in ledger.edited.items()
        if os.path.isdir(bytes.fromhex(worktree))
    }
    ledger.edited[os.fsencode(git.checkout.root).hex()] = edits
    ledger.edited = {worktree: theirs for worktree, theirs in ledger.edited.items() if theirs}


def files(ledger: Ledger) -> Digests:
    found = dict(ledger.committed)
    for edits in ledger.edited.values():
        found |= edits
    return {name: digest for name, digest in found.items() if digest != GONE}


def is_up_to_date(ledger: Ledger, git: History) -> bool:
    """Whether everything that was fetched for a trunk has been read."""
    return all(tip in ledger.commits or git.is_ancestor(tip, ledger.commits) for tip in git.trunk_tips)


def _take(ledger: Ledger, git: History, folder: Folder, commit: str) -> None:
    if not ledger.commits:
        ledger.commits, ledger.committed = [commit], dict(folder.at(commit))
    elif commit not in ledger.commits and not git.is_ancestor(commit, ledger.commits):
        old, new = folder.at(git.fork(commit, ledger.commits)), folder.at(commit)
        kept = {name: digest for name, digest in ledger.committed.items() if name in new or name not in old}
        ledger.committed = kept | {name: digest for name, digest in new.items() if digest != old.get(name)}
        ledger.commits = [*(one for one in ledger.commits if not git.is_ancestor(one, [commit])), commit]
