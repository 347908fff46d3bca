"""Writing facts and approved rules into the repository: as files under `.afterword/`, or as a block in AGENTS.md."""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from afterword import limits, rendering
from afterword.errors import InvalidInput, Refused
from afterword.repo.checkout import Checkout
from afterword.scope import location
from afterword.sharing import entries, folder, ledger
from afterword.sharing.entries import Entry
from afterword.sharing.ledger import Ledger, Link
from afterword.sharing.trust import FOLDER
from afterword.store import USER, audiences, records
from afterword.store.records import Record
from afterword.text import encoding
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace
from afterword.write import review


class Shared(NamedTuple):
    record: Record
    path: Path
    changed: bool

    def to_dict(self) -> dict[str, Any]:
        return {"id": self.record.id, "type": self.record.type, "path": str(self.path), "changed": self.changed}


def share(workspace: Workspace, chosen: Sequence[Record]) -> list[Shared]:
    """Write each record as a file. If any of them is refused, nothing is written.

    A corrected record goes to the file of its earlier version.
    """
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
    give_to_the_team(workspace, [one for one in chosen if not audiences.is_for_the_team(workspace.db, one)])
    return [shared for shared, _ in planned.values()]


def give_to_the_team(workspace: Workspace, chosen: Sequence[Record]) -> list[Record]:
    """Let this project's team have these facts and rules. Returns them as they then are."""
    for record in chosen:
        _require_shareable(workspace, record)
    given, remote = [], workspace.checkout.remote()
    with workspace.change("team").applying() as change:
        for record in {record.id: record for record in chosen}.values():
            audience = audiences.of_project(workspace.db, record.project, remote)
            if records.can_be_for_a_team(record) and record.audience != audience and workspace.asker == "person":
                record = change.restate(record, "shared", audience=audience)
            given.append(record)
    return given


def _require_shareable(workspace: Workspace, record: Record) -> None:
    if record.type not in ("fact", "rule"):
        cause = f"only facts and rules can be, and its type is {record.type}"
    elif record.kind == "preference":
        cause = "it is a preference, which is yours alone. Make it a fact or a rule first"
    elif record.project == USER:
        cause = "it is in your own scope, and not this project's"
    elif record.has_ended:
        cause = "it is no longer current"
    elif record.status == "pending":
        cause = f"it awaits approval. First run: afterword rules approve {record.short_id}"
    elif not location.place(workspace).has_branch_of(record):
        cause = f"it holds only on the branch {record.branch}"
    elif not audiences.is_for_the_team(workspace.db, record) and workspace.asker != "person":
        cause = "it is private, and only the person can share it, in a terminal of their own"
    else:
        return
    raise Refused(f"{record.short_id} cannot be shared: {cause}.")


def _name(workspace: Workspace, book: Ledger, record: Record, present: dict[str, str]) -> str:
    """Return the name of a record's file. A new one ends in its random id, so that two people's never collide."""
    versions = records.versions(workspace.db, record)
    ids = {one.id for one in versions if one.package == record.package}
    for links in (book.written, *book.layers.values()):
        for name, link in links.items():
            if link.id in ids and name in present:
                return present[name]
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
    """Say whether a record's file needs rewriting. Refuses if that would lose an edit which memory has not seen."""
    with suppress(InvalidInput):
        content = folder.read(file)
        if entries.parse(encoding.decode(content)).is_said_by(record):
            return False
        known = {links[name].digest for links in (book.written, *book.layers.values()) if name in links}
        if any(folder.is_content_of(digest, content) for digest in known):
            return True
    raise Refused(f"{file} has edits that memory has not read, so nothing was written. Edit the file itself.")


BEGIN, END = "<!-- afterword:rules:begin -->", "<!-- afterword:rules:end -->"
_MARKER = re.compile(r"(?im)(?:^|(?<=\ufeff))[ \t]*<!--[ \t]*afterword:rules:(begin|end)[ \t]*-->(?=[ \t]*\r?$)")


class Block(NamedTuple):
    path: Path
    rules: list[Record]
    changed: bool

    def to_dict(self) -> dict[str, Any]:
        return {"path": str(self.path), "rules": [rule.id for rule in self.rules], "changed": self.changed}


def write_block(workspace: Workspace, path: str | os.PathLike[str]) -> Block:
    """Write the approved rules that are not private. Every byte outside the block stays as it is."""
    file = folder.target(workspace.checkout, path)
    if file.is_relative_to(workspace.checkout.root / FOLDER):
        raise Refused(f"Each file in {FOLDER} is one fact or rule. Name another, such as AGENTS.md.")
    before = _read(file)
    markers = list(_MARKER.finditer(before))
    if [marker[1].lower() for marker in markers] not in ([], ["begin", "end"]):
        raise Refused(f"{file} must have one line {BEGIN} and then one line {END}, or neither. Nothing was written.")
    approved = review.listed(workspace, "rule", "active")
    rules = [rule for rule in approved if audiences.is_for_the_team(workspace.db, rule)]
    newline = "\r\n" if before.count("\r\n") * 2 > before.count("\n") else "\n"
    lines = [{"text": _inert(rule.text), "paths": list(map(_inert, rule.paths))} for rule in rules]
    body = f"\n{rendering.render(workspace.home, 'shared-rules.md', rules=lines)}\n".replace("\n", newline)
    if markers:
        after = before[: markers[0].end()] + body + before[markers[1].start() :]
    elif rules:
        after = before + _gap_after(before, newline) + BEGIN + body + END + newline
    else:
        after = before
    if after != before:
        folder.write(file, after)
    return Block(file, rules, after != before)


def _gap_after(text: str, newline: str) -> str:
    """Return the line ends that leave one blank line after a text."""
    if not text.strip("\ufeff"):
        return ""
    return newline if text.endswith("\n") else newline * 2


def _read(file: Path) -> str:
    if not file.exists():
        return ""
    if file.stat().st_size > limits.TEXT_BYTES:
        raise Refused(f"{file} is over the limit of 1 MiB, so nothing was written.")
    with suppress(UnicodeDecodeError):
        text = file.read_bytes().decode()
        if "\0" not in text:
            return text
    raise Refused(f"{file} is not UTF-8 text, so nothing was written.")


def _inert(text: str) -> str:
    """Return a text as one line, in which no comment opens."""
    return rendering.line(text, 4000).replace("&lt;/", "</").replace("<!--", "&lt;!--")


def files_holding(checkout: Checkout, found_in: Callable[[str], object]) -> Iterator[Path]:
    """Yield the shared files, and the files with a block of rules, whose text passes a test."""
    with_a_block = checkout.git("grep", "-lzIF", "--untracked", "-e", BEGIN) or ""
    named = [checkout.root / name for name in with_a_block.split("\0") if name]
    for file in dict.fromkeys([*sorted((checkout.root / FOLDER).glob("*.md")), *named]):
        with suppress(OSError):
            if file.is_file() and found_in(encoding.read_text(file)):
                yield file
