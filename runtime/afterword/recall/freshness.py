"""Whether a fact still holds in the caller's checkout. Nothing is stored: each recall looks again."""

import re
from functools import cache
from typing import Any

from afterword.recall.hits import Hit
from afterword.repo import fingerprints
from afterword.repo.renames import Renames
from afterword.store import records
from afterword.store.records import Record
from afterword.workspace import Workspace


class Freshness:
    """Make one for each recall. It reads a file, and asks git a question, at most once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._checkout = workspace, workspace.checkout
        self._git, self.renames = cache(self._checkout.git), Renames(self._checkout)
        self._read = cache(lambda path: fingerprints.read(self._checkout, path))

    def label(self, hit: Hit) -> Hit:
        record = hit.record
        if record.type != "fact" or record.project != self._workspace.project:
            return hit
        code = record.data.get("code", ())
        if code and all(self._holds(fingerprint, record) for fingerprint in code):
            return hit
        if not self._is_from_unmerged_branch(record):
            return hit._replace(stale=bool(code))
        before = records.get(self._workspace.db, record.supersedes) if record.supersedes else None
        return hit._replace(branch=record.origin["branch"], replaced=before.text if before else None)

    def hit(self, record: Record) -> Hit:
        """For a record that was picked by something other than a search."""
        return self.label(Hit(record, 0.0, {}))

    def present_path(self, path: str, record: Record) -> str:
        """Where a fact's file is now, if git has seen it renamed."""
        commit = _commit(record)
        if self._read(path) is not None or not commit:
            return path
        return self.renames.since(commit, path)

    def _holds(self, fingerprint: dict[str, Any], record: Record) -> bool:
        lines = self._read(self.present_path(fingerprint["path"], record))
        return lines is not None and fingerprints.matches(fingerprint, lines)

    def _is_from_unmerged_branch(self, record: Record) -> bool:
        branch, commit = record.origin.get("branch"), _commit(record)
        if not branch or not commit or branch in (self._checkout.branch, self._checkout.default_branch):
            return False
        # Work is often captured before it is committed, so the commit that it was learned at proves little.
        tip = self._git("rev-parse", "-q", "--verify", f"refs/heads/{branch}")
        if tip == commit and record.data.get("uncommitted"):
            return True
        return self._git("merge-base", "--is-ancestor", tip or commit, "HEAD") is None


def _commit(record: Record) -> str:
    """An imported record's origin is anyone's text, and this goes on git's command line."""
    commit = record.origin.get("commit", "")
    return commit if re.fullmatch("[0-9a-f]{7,64}", commit) else ""
