"""What one clone has read and written. Only a file that has changed since is read again, so an undo stands."""

from dataclasses import asdict, dataclass, field
from typing import NamedTuple

from afterword.sharing import noticing
from afterword.store import notes
from afterword.workspace import Workspace

GONE = ""  # the digest of a deleted file
TRUNK = ""  # the layer of what holds for the project
Digests = dict[str, str]  # by file name


class Link(NamedTuple):
    """A file's content, and the record that stands for it."""

    digest: str
    id: str


Links = dict[str, Link]  # by file name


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
