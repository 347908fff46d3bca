"""Writing this project's facts and approved rules as files under `.afterword/`."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from afterword.errors import InvalidInput, Refused
from afterword.scope import location
from afterword.sharing import entries, folder, ledger
from afterword.sharing.entries import Entry
from afterword.sharing.ledger import Ledger, Link
from afterword.sharing.noticing import FOLDER
from afterword.store import lineage, records
from afterword.store.records import USER, Record
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace


class Shared(NamedTuple):
    record: Record
    path: Path
    changed: bool

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.record.id, "type": self.record.type, "path": str(self.path), "changed": self.changed}


def share(workspace: Workspace, chosen: Sequence[Record]) -> list[Shared]:
    """If any of them is refused, nothing is written. A corrected record goes to the file of its earlier version."""
    checkout = workspace.checkout
    if checkout.root / FOLDER == workspace.home.path:
        raise Refused(f"{workspace.home.path} is Afterword's own home, so nothing can be shared there.")
    for record in chosen:
        _require_shareable(workspace, record)
    author = (checkout.git("config", "user.name") or "")[:200]
    try:
        present = folder.names(checkout)
    except InvalidInput as error:
        raise Refused(f"Nothing was written to {FOLDER}, because {error}.") from None
    with workspace.db.transaction(durable=True):
        book, planned = ledger.load(workspace), {}
        for record in chosen:
            file_name = _name(workspace, book, record, present)
            name, file = name_digest(file_name), folder.target(checkout, f"{FOLDER}/{file_name}")
            text = _text(record, author)
            is_due = name not in present or _is_outdated(book, name, file, record)
            planned[name] = Shared(record, file, is_due), text
        if len(present.keys() | planned.keys()) > folder.MOST_FILES:
            raise Refused(f"{FOLDER} holds at most {folder.MOST_FILES:,} files, so nothing was written.")
        for name, (shared, text) in planned.items():
            if shared.changed:
                folder.write(shared.path, text)
                book.written[name] = Link(folder.digest(text.encode()), shared.record.id)
        ledger.save(workspace, book)
    give_to_the_team(workspace, [record for record in chosen if not record.audience])
    return [shared for shared, _ in planned.values()]


def give_to_the_team(workspace: Workspace, chosen: Sequence[Record]) -> list[Record]:
    """Make facts and rules this project's team's to have. Returns them as they then are."""
    for record in chosen:
        _require_shareable(workspace, record)
    with workspace.change("widen").applying() as change:
        return [
            change.restate(record, "shared", audience=record.project)
            if records.can_be_for_a_team(record) and record.audience != record.project
            else record
            for record in {record.id: record for record in chosen}.values()
        ]


def _require_shareable(workspace: Workspace, record: Record) -> None:
    if record.type not in ("fact", "rule"):
        cause = f"only facts and rules can be, and its type is {record.type}"
    elif record.project == USER:
        cause = "it is in your own scope, and not this project's"
    elif record.tier == "archive":
        cause = "it is no longer current"
    elif record.status == "pending":
        cause = f"it awaits approval. First run: afterword rules approve {record.short_id}"
    elif not location.place(workspace).has_branch(record.branch, record.doc):
        cause = f"it holds only on the branch {record.branch}"
    elif not record.audience and workspace.asker != "person":
        cause = "it is private, and only the person can share it, in a terminal of their own"
    else:
        return
    raise Refused(f"{record.short_id} cannot be shared: {cause}.")


def _name(workspace: Workspace, book: Ledger, record: Record, present: dict[str, str]) -> str:
    """A new name ends in the record's random id, so that two people's files never collide."""
    versions = lineage.versions(workspace.db, record)
    ids = {one.id for one in versions if one.package == record.package}
    linked = (name for links in (book.written, *book.layers.values()) for name, link in links.items() if link.id in ids)
    if name := next((present[name] for name in linked if name in present), None):
        return name
    plain = unicodedata.normalize("NFKD", record.key or record.text[:200]).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall("[a-z0-9]+", plain)[:6])[:48].rstrip("-")
    return f"{words or record.type}-{record.short_id}.md"


def _text(record: Record, author: str) -> str:
    entry = Entry.of(record)
    text = entries.render(entry._replace(author=entry.author or author))
    try:
        if len(text.encode()) > folder.MOST_BYTES:
            raise InvalidInput(folder.TOO_LARGE)
        entries.parse(text)
    except InvalidInput as error:
        raise Refused(f"{record.short_id} cannot be shared: {error}.") from None
    return text


def _is_outdated(book: Ledger, name: str, file: Path, record: Record) -> bool:
    """Refuses if writing would lose an edit that memory has not seen."""
    with suppress(InvalidInput):
        content = folder.read(file)
        if entries.parse(content.decode("utf-8", "replace")).is_said_by(record):
            return False
        known = {links[name].digest for links in (book.written, *book.layers.values()) if name in links}
        if any(folder.is_content_of(digest, content) for digest in known):
            return True
    raise Refused(f"{file} has edits that memory has not read, so nothing was written. Edit the file itself.")
