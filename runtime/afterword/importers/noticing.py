"""Whether Claude Code's own memory of a project has changed. Every start asks, so no change imports nothing more."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from afterword import clock
from afterword.errors import StoreError
from afterword.importers import places
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import notes
from afterword.text.hashing import name_digest
from afterword.workspace import Workspace

WATCHING_SINCE = "claude-memory:since"  # from then on, a Claude Code session that we never saw had Afterword off


def at_a_start(workspace: Workspace, session: Session, reason: str) -> None:
    pick_up(workspace, session)
    note_loaded(workspace, session, reason)


def pick_up(workspace: Workspace, session: Session) -> None:
    """Import the files that have changed since the last start."""
    db = workspace.db
    if not workspace.settings.capture.claude_memory:
        return
    folder = places.claude_memory_of(workspace.checkout.main_root, places.claude_settings(workspace.checkout.root))
    note = f"claude-memory:{workspace.project}:{places.slug(folder)}"
    try:
        if session.host == "claude-code" and notes.get(db, WATCHING_SINCE) is None:
            notes.put(db, WATCHING_SINCE, clock.now())
        if not os.path.isdir(folder):  # which says nothing of its files: a disk may be unplugged
            return
        seen, stamps = notes.get(db, note, {}), _stamps(folder)
        by_digest = {name_digest(name): stamp for name, stamp in stamps.items()}
        if by_digest != seen.get("stamps", {}) and not session.is_paused:
            from afterword.importers import pickup

            notes.put(db, note, pickup.run(workspace, folder, stamps, seen))
    except StoreError:  # a store that cannot be written can still brief, and the next start tries again
        return
    except Exception as error:
        workspace.home.report_problem("Picking up Claude Code's memory", error)


def note_loaded(workspace: Workspace, session: Session, reason: str) -> None:
    db = workspace.db
    with suppress(StoreError):
        if ids := loaded_by(workspace, session.host):
            told = activity.already_injected(db, session)
            with db.transaction():
                activity.note_injection(db, session, reason, [(id, 0) for id in ids if id not in told])


def loaded_by(workspace: Workspace, host: str) -> list[str]:
    if host != "claude-code" or not workspace.settings.capture.claude_memory:
        return []
    settings = places.claude_settings(workspace.checkout.root)
    folder = places.claude_memory_of(workspace.checkout.main_root, settings)
    if not os.path.isdir(folder) or not _loads_its_memory(settings, workspace.environment):
        return []
    seen = notes.get(workspace.db, f"claude-memory:{workspace.project}:{places.slug(folder)}", {})
    return list(seen.get("listed", ()))


def _stamps(folder: Path) -> dict[str, str]:
    found = {}
    for inside, _, names in os.walk(folder):
        for name in (name for name in names if name.lower().endswith(".md")):
            with suppress(OSError, UnicodeError):
                status = os.stat(file := os.path.join(inside, name))
                found[file[len(str(folder)) + 1 :].encode().decode()] = f"{status.st_mtime_ns}:{status.st_size}"
    return found


def _loads_its_memory(settings: Mapping[str, object], environment: Mapping[str, str]) -> bool:
    if switch := environment.get("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "").lower():
        return switch in ("0", "false", "no", "off")
    return settings.get("autoMemoryEnabled") is not False
