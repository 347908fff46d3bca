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
    """Pick up what has changed. In Claude Code, what its own index lists is then noted as told, under `reason`."""
    db, root, is_claude = workspace.db, workspace.checkout.main_root, session.host == "claude-code"
    if not workspace.settings.capture.claude_memory:
        return
    settings = places.claude_settings(workspace.checkout.root)
    folder = places.claude_memory_of(root, settings)
    note = f"claude-memory:{workspace.project}:{places.slug(folder)}"
    try:
        if is_claude and notes.get(db, WATCHING_SINCE) is None:
            notes.put(db, WATCHING_SINCE, clock.now())
        if not os.path.isdir(folder):  # which says nothing of its files: a disk may be unplugged
            return
        seen, stamps = notes.get(db, note, {}), _stamps(folder)
        by_digest = {name_digest(name): stamp for name, stamp in stamps.items()}
        if by_digest != seen.get("stamps", {}) and not session.is_paused:
            from afterword.importers import pickup

            seen = pickup.run(workspace, folder, stamps, seen)
            notes.put(db, note, seen)
        if is_claude and seen.get("listed") and _loads_its_memory(settings, workspace.environment):
            told = activity.already_injected(db, session)
            with db.transaction():
                activity.note_injection(db, session, reason, [(id, 0) for id in seen["listed"] if id not in told])
    except StoreError:  # a store that cannot be written can still brief, and the next start tries again
        return
    except Exception as error:
        workspace.home.report_problem("Picking up Claude Code's memory", error)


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
