"""What was last seen of Claude Code's own memory of a project. Every start compares, so this imports little.

A file's name may hold someone's words, so the store knows a file only by the digest of its name.
"""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterword import clock
from afterword.importers import places
from afterword.sessions.claude_code_folders import slug
from afterword.store.database import Database
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace

HOST = "claude-code"


class SeenFile(NamedTuple):
    stamp: str
    is_withheld: bool  # it was written where Afterword was off or paused, and stays out
    facts: Sequence[str]  # ids
    listed: Sequence[str]  # those of them that the host loads by itself


def start_watching(db: Database) -> None:
    if watching_since(db) is None:
        db.execute("INSERT INTO claude_memory_watch VALUES (?)", [clock.now()])


def watching_since(db: Database) -> float | None:
    """Return the time from which a Claude Code session that we never saw must have had Afterword off."""
    since: float | None = db.value("SELECT min(since) FROM claude_memory_watch")
    return since


def folder_of(workspace: Workspace) -> Path | None:
    """Return the folder, if it is there. One that is missing says nothing of its files: a disk may be unplugged."""
    checkout = workspace.checkout
    folder = places.claude_memory_of(checkout.main_root, places.claude_settings(checkout.root))
    return folder if os.path.isdir(folder) else None


def stamps_in(folder: Path) -> dict[str, str]:
    """Return the time and size of each Markdown file, by its path in the folder."""
    found = {}
    for inside, _, names in os.walk(folder):
        for name in names:
            if not name.lower().endswith(".md"):
                continue
            file = os.path.join(inside, name)
            with suppress(OSError, UnicodeError):  # a name that is not UTF-8 is left out
                status = os.stat(file)
                found[file[len(str(folder)) + 1 :].encode().decode()] = f"{status.st_mtime_ns}:{status.st_size}"
    return found


def has_changed(workspace: Workspace, folder: Path, stamps: Mapping[str, str]) -> bool:
    before = {digest: file.stamp for digest, file in load(workspace, folder).items()}
    return before != {name_digest(name): stamp for name, stamp in stamps.items()}


def load(workspace: Workspace, folder: Path) -> dict[str, SeenFile]:
    """Return the files as of the last pick-up, by the digests of their names."""
    sql = "SELECT file, stamp, is_withheld, facts, listed FROM claude_memory_files WHERE project = ? AND folder = ?"
    rows = workspace.db.rows(sql, [workspace.project, slug(folder)])
    return {
        digest: SeenFile(stamp, bool(is_withheld), json.loads(facts), json.loads(listed))
        for digest, stamp, is_withheld, facts, listed in rows
    }


def save(workspace: Workspace, folder: Path, files: Mapping[str, SeenFile]) -> None:
    db, where = workspace.db, (workspace.project, slug(folder))
    rows = [
        (*where, digest, file.stamp, file.is_withheld, json.dumps(file.facts), json.dumps(file.listed))
        for digest, file in files.items()
    ]
    with db.transaction():
        db.execute("DELETE FROM claude_memory_files WHERE project = ? AND folder = ?", where)
        db.execute_many("INSERT INTO claude_memory_files VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def loaded_by(workspace: Workspace, host: str) -> list[str]:
    """Return the ids of the picked-up facts that a host loads from its own memory."""
    if host != HOST or not workspace.settings.capture.claude_memory:
        return []
    folder = folder_of(workspace)
    if folder is None or not _loads_its_memory(workspace):
        return []
    return list(dict.fromkeys(id for file in load(workspace, folder).values() for id in file.listed))


def _loads_its_memory(workspace: Workspace) -> bool:
    if disable := workspace.environment.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "").lower():
        return disable in ("0", "false", "no", "off")
    return places.claude_settings(workspace.checkout.root).get("autoMemoryEnabled") is not False
