"""Following files that a host loads by itself: Claude Code's own memory, and instruction files once imported."""

from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from afterword import clock
from afterword.importers import (
    claude_memory,
    claude_watch,
    conversations,
    instruction_watch,
    instructions,
    items,
    places,
)
from afterword.importers.claude_memory import INDEX, SOURCE, Hidden, Owners
from afterword.importers.claude_watch import SeenFile
from afterword.importers.job import Imported, Item, Job
from afterword.store import records
from afterword.store.records import Record
from afterword.text import encoding
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace
from afterword.write import conflicts

_LOADED_LINES, _LOADED_BYTES = 200, 25_000  # of the index


def run(workspace: Workspace, folder: Path, stamps: Mapping[str, str]) -> None:
    """Pick up the files whose stamps have changed since the last run."""
    names = {name_digest(name): name for name in stamps}
    # A file that is gone is known only by the digest of its name.
    seen = {names.get(digest, digest): file for digest, file in claude_watch.load(workspace, folder).items()}
    withheld = {name for name, file in seen.items() if file.is_withheld}
    job = Job(workspace, Imported(SOURCE), only_here=True)
    read = _read_changed(job, workspace, folder, stamps, seen, withheld)
    _write(job, workspace, read, seen)
    for skipped in job.result.skipped:
        workspace.home.log(f"Claude Code's memory file {skipped.place} was not picked up: {skipped.cause}")

    facts = {name: list(file.facts) for name, file in seen.items()}
    for name, found in read.items():
        facts[name] = [one.id for item in found for one in _saying(workspace, item)]
    index = _loaded_index(folder)
    files = {}
    for digest, name in names.items():
        ids = facts.get(name, [])
        files[digest] = SeenFile(stamps[name], name in withheld, ids, _listed(workspace, index, name, ids))
    claude_watch.save(workspace, folder, files)


def reread_instructions(workspace: Workspace, edited: list[tuple[str, str]]) -> None:
    """Import edited instruction files again.

    One of which nothing holds, as after an undo, is left alone. So is an empty one, which an editor may be writing.
    """
    db, source = workspace.db, instruction_watch.SOURCE
    sql = """SELECT 1 FROM records WHERE project = ? AND type IN ('fact', 'rule') AND retracted_at IS NULL
             AND (status IN ('active', 'cold', 'pending') OR source_gone)
             AND json_extract(origin, '$.file') = ? LIMIT 1"""
    due = [file for file in edited if db.value(sql, file)]
    job = Job(workspace, Imported(source))
    found = instructions.read_followed(job) if due else ()  # a file that includes another says which hosts load that
    change = workspace.change("import", source=source)
    items.write_all(job, change, [item for item in found if item.text and (item.project, item.origin["file"]) in due])
    for project, name in edited:
        instruction_watch.note(workspace, project, name)


def _read_changed(
    job: Job,
    workspace: Workspace,
    folder: Path,
    stamps: Mapping[str, str],
    seen: Mapping[str, SeenFile],
    withheld: set[str],
) -> dict[str, list[Item]]:
    """Return what each new, edited or deleted file now says. Adds to `withheld` those that are to stay out."""
    since = claude_watch.watching_since(workspace.db)
    owners = Owners(job, folder)
    hidden = Hidden(job, conversations.claude_folders(workspace.checkout), float("inf") if since is None else since)
    # One folder for every project is set in the person's own settings. Only a file's session tells whose it is.
    is_common = folder == places.claude_memory_of(Path("/"), places.claude_settings(Path("/")))
    read: dict[str, list[Item]] = {name: [] for name in seen if name not in stamps}
    for name, stamp in sorted(stamps.items()):
        if name in withheld or (name in seen and seen[name].stamp == stamp):
            continue
        with job.reading(name):
            found = owners.place(folder / name, list(claude_memory.facts(folder, folder / name)))
            found = [item for item in found if item.project == workspace.project]
            writer = found[0].origin.get("session", "") if found else ""
            if is_common and owners.by_session(writer) != workspace.project:
                found = []
            if found and hidden.wrote(folder / name, "" if name in seen else writer):
                withheld.add(name)
                if name == INDEX:  # its earlier notes are as true as they were
                    continue
                found = []
            found = [item for item in found if not _was_corrected(workspace, item)]
            if name in seen:  # after an edit, the header's time and session may still be those of the first writing
                found = [item._replace(at=clock.now(), origin={}) for item in found]
            read[name] = found
    return read


def _write(job: Job, workspace: Workspace, read: Mapping[str, list[Item]], seen: Mapping[str, SeenFile]) -> None:
    change = workspace.change("import", source=SOURCE)
    with change.applying():
        # What is gone goes first, so that a renamed file's fact does not count as a duplicate of itself.
        for name, found in read.items():
            if name not in seen:
                continue
            kept = {record.id for item in found for record in _saying(workspace, item)}
            for record in filter(None, (records.get(workspace.db, id) for id in seen[name].facts if id not in kept)):
                is_replaced = bool(found) and record.key == found[0].key and record.key is not None
                if record.origin.get("source") == SOURCE and not record.has_ended and not is_replaced:
                    gone = record.changed(source_gone=True, uncommitted=True)
                    change.archive(gone, "It is no longer in Claude Code's memory.")
    items.write_all(job, change, [item for found in read.values() for item in found])
    if change.counts:
        with change.applying():
            conflicts.follow_facts(change)


def _was_corrected(workspace: Workspace, item: Item) -> bool:
    """Say whether the item's fact was put right here. That stands, whatever else the file gains."""
    held = records.slot(workspace.db, workspace.project, "fact", item.key, workspace.db.now()) if item.key else []
    return any(record.origin.get("source") != SOURCE and not record.branch for record in held)


def _saying(workspace: Workspace, item: Item) -> list[Record]:
    db = workspace.db
    return [one for text in item.wordings for one in records.with_text(db, workspace.scopes, "fact", text, db.now())]


def _loaded_index(folder: Path) -> str:
    """Return the part of the index that the host loads, as one line."""
    try:
        with (folder / INDEX).open("rb") as file:
            lines = encoding.decode(file.read(_LOADED_BYTES)).strip().split("\n")[:_LOADED_LINES]
    except OSError:
        return ""
    return " ".join(" ".join(lines).split())


def _listed(workspace: Workspace, index: str, name: str, facts: list[str]) -> list[str]:
    """Return those of a file's facts that the host has: all if the loaded index links to it, or the notes in that."""
    if f"({name})" in unquote(index).replace("(./", "("):
        return facts
    if name != INDEX:
        return []
    notes = filter(None, (records.get(workspace.db, id) for id in facts))
    return [note.id for note in notes if " ".join(note.text.split()).rpartition(": ")[2] in index]
