"""What one clone has read and written. Only a file that has changed since is read again, so an undo stands.

A file's name is made of its fact's words, which a purge must be able to erase. So here, and in a record's `shared`, a
file goes by the `name_digest` of its name. `Folder.path` gives the name back.
"""

from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from afterword.sharing import noticing
from afterword.store import notes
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


def load(workspace: Workspace) -> Ledger:
    ledger = Ledger(**notes.get(workspace.db, _note(workspace), {}))
    for links in (ledger.written, *ledger.layers.values()):
        links.update({name: Link(*link) for name, link in links.items()})
    return ledger


def save(workspace: Workspace, ledger: Ledger) -> None:
    notes.put(workspace.db, _note(workspace), asdict(ledger))


def file_of(record: Record) -> str:
    """Return the digest of the name of the file that a record came from, if any. Earlier releases kept the name."""
    name = str(record.data.get("shared") or "")
    return name_digest(name) if "." in name else name


def clone(workspace: Workspace) -> str:
    """The same in all of a clone's worktrees."""
    checkout = workspace.checkout
    return checkout.disk_mark() if checkout.common_dir else ascii(str(checkout.root))


def is_trusted(workspace: Workspace) -> bool:
    return clone(workspace) in noticing.trusted_clones(workspace)


def set_trust(workspace: Workspace, trusted: bool) -> None:
    """The caller has made sure that a person asked for this."""
    with workspace.db.transaction(durable=True):
        others = [one for one in noticing.trusted_clones(workspace) if one != clone(workspace)]
        notes.put(workspace.db, noticing.trust_note(workspace), others + [clone(workspace)] * trusted)


def _note(workspace: Workspace) -> str:
    return f"share-ledger:{workspace.project}:{clone(workspace)}"
