"""What one clone has read and written. Only a file that has changed since is read again, so an undo stands.

A file's name is made of its fact's words, which a purge must be able to erase. So here, and in a record's `shared`, a
file goes by the `name_digest` of its name. `Folder.path` gives the name back.
"""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from afterword.sharing import trust
from afterword.store.records import Record
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace

GONE = ""  # the digest of a deleted file
TRUNK = ""  # the layer of what holds for the project
Digests = dict[str, str]  # of contents, by the digest of the name


class Link(NamedTuple):
    """A file's content, and the record that stands for it."""

    digest: str
    id: str


Links = dict[str, Link]  # by the digest of the name


@dataclass
class Ledger:
    commits: list[str] = field(default_factory=list)  # the newest commits of the trunks that were read
    committed: Digests = field(default_factory=dict)  # the files as of those
    edited: dict[str, Digests] = field(default_factory=dict)  # a trunk's uncommitted changes, by worktree
    layers: dict[str, Links] = field(default_factory=dict)  # what memory follows: on the trunk, and by branch id
    written: Links = field(default_factory=dict)  # by `share` in this clone

    def trunk_files(self) -> Digests:
        """Return the trunks' files, with each worktree's uncommitted changes."""
        found = dict(self.committed)
        for edits in self.edited.values():
            found |= edits
        return {name: digest for name, digest in found.items() if digest != GONE}


def load(workspace: Workspace) -> Ledger:
    sql = "SELECT commits, committed, edited, layers, written FROM share_ledgers WHERE project = ? AND clone = ?"
    rows = workspace.db.rows(sql, trust.clone_of(workspace))
    if not rows:
        return Ledger()
    ledger = Ledger(*map(json.loads, rows[0]))
    for links in (ledger.written, *ledger.layers.values()):
        links.update({name: Link(*link) for name, link in links.items()})
    return ledger


def save(workspace: Workspace, ledger: Ledger) -> None:
    columns = map(json.dumps, (ledger.commits, ledger.committed, ledger.edited, ledger.layers, ledger.written))
    sql = "INSERT OR REPLACE INTO share_ledgers VALUES (?, ?, ?, ?, ?, ?, ?)"
    workspace.db.execute(sql, [*trust.clone_of(workspace), *columns])


def file_of(record: Record) -> str:
    """Return the digest of the name of the file that a record came from, if any. Earlier releases kept the name."""
    name = record.shared
    return name_digest(name) if "." in name else name
