"""Following Claude Code's own memory of one project: its new, edited and deleted files, as one changeset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from afterword import clock
from afterword.importers import claude_memory, conversations, items, noticing, places
from afterword.importers.claude_memory import INDEX, SOURCE, Hidden, Owners
from afterword.importers.job import Imported, Item, Job, Watcher
from afterword.store import notes, records
from afterword.store.records import Record
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace
from afterword.write import conflicts

_LOADED_LINES, _LOADED_BYTES = 200, 25_000  # of the index


def run(workspace: Workspace, folder: Path, stamps: Mapping[str, str], seen: Mapping[str, Any]) -> dict[str, Any]:
    """Pick up the files whose stamps have changed. `seen` is what the last run returned, and holds no one's words.

    `facts` has each file's facts, `withheld` the files that are to stay out, and `listed` what the host loads.
    """
    db, names = workspace.db, {name_digest(name): name for name in stamps}
    # A file that is gone is known only by the digest of its name.
    before = {names.get(digest, digest): stamp for digest, stamp in seen.get("stamps", {}).items()}
    job = Job(workspace, Imported(SOURCE), Watcher(), None, {}, only_here=True)
    since = notes.get(db, noticing.WATCHING_SINCE, float("inf"))
    owners, hidden = Owners(job, folder), Hidden(job, conversations.claude_folders(workspace.checkout), since)
    withheld = {names[digest] for digest in seen.get("withheld", ()) if digest in names}
    held: dict[str, list[str]] = {names.get(digest, digest): ids for digest, ids in seen.get("facts", {}).items()}
    # One folder for every project is set in the person's own settings. Only a file's session tells whose it is.
    is_common = folder == places.claude_memory_of(Path("/"), places.claude_settings(Path("/")))
    read: dict[str, list[Item]] = {name: [] for name in before if name not in stamps}
    for name in sorted(name for name, stamp in stamps.items() if stamp != before.get(name) and name not in withheld):
        with job.reading(name):
            found = owners.place(folder / name, list(claude_memory.facts(folder, folder / name)))
            found = [item for item in found if item.project == workspace.project]
            writer = found[0].origin.get("session", "") if found else ""
            if is_common and owners.by_session(writer) != workspace.project:
                found = []
            if found and hidden.wrote(folder / name, writer if name not in before else ""):
                withheld.add(name)
                if name == INDEX:  # its earlier notes are as true as they were
                    continue
                found = []
            found = [item for item in found if not _was_corrected(workspace, item)]
            # After an edit, the header's time and session may still be those of the first writing.
            read[name] = [item._replace(at=clock.now(), origin={}) if name in before else item for item in found]

    change = workspace.change("import", source=SOURCE)
    with change.applying():
        # What is gone goes first, so that a renamed file's fact does not count as a duplicate of itself.
        for name, found in read.items():
            kept = {record.id for item in found for record in _saying(workspace, item)}
            for record in filter(None, (records.get(db, id) for id in held.pop(name, ()) if id not in kept)):
                is_replaced = bool(found) and record.key == found[0].key and record.key is not None
                if record.origin.get("source") == SOURCE and record.tier != "archive" and not is_replaced:
                    change.archive(record, items.GONE)
    items.write_all(job, change, [item for found in read.values() for item in found])
    if change.counts:
        with change.applying():
            conflicts.follow_facts(change)
    held |= {
        name: [one.id for item in found for one in _saying(workspace, item)] for name, found in read.items() if found
    }
    for skipped in job.result.skipped:
        workspace.home.log(f"Claude Code's memory file {skipped.place} was not picked up: {skipped.cause}")
    return {
        "stamps": {name_digest(name): stamp for name, stamp in stamps.items()},
        "facts": {name_digest(name): ids for name, ids in held.items()},
        "withheld": sorted(map(name_digest, withheld)),
        "listed": _listed(workspace, folder, held),
    }


def _was_corrected(workspace: Workspace, item: Item) -> bool:
    """What was put right here stays so, whatever else the file gains."""
    held = records.slot(workspace.db, workspace.project, "fact", item.key, workspace.db.now()) if item.key else []
    return any(record.origin.get("source") != SOURCE and not record.branch for record in held)


def _saying(workspace: Workspace, item: Item) -> list[Record]:
    db = workspace.db
    return [one for text in item.wordings for one in records.with_text(db, workspace.scopes, "fact", text, db.now())]


def _listed(workspace: Workspace, folder: Path, held: Mapping[str, list[str]]) -> list[str]:
    """The facts of the files that the loaded part of the index links to, and the notes in that part."""
    try:
        with (folder / INDEX).open("rb") as file:
            lines = file.read(_LOADED_BYTES).decode("utf-8", "replace").strip().split("\n")[:_LOADED_LINES]
    except OSError:
        return []
    loaded = " ".join(" ".join(lines).split())
    linked = unquote(loaded).replace("(./", "(")
    ids = [id for name, some in held.items() if f"({name})" in linked for id in some]
    for record in filter(None, (records.get(workspace.db, id) for id in held.get(INDEX, ()))):
        if " ".join(record.text.split()).rpartition(": ")[2] in loaded:
            ids.append(record.id)
    return list(dict.fromkeys(ids))
