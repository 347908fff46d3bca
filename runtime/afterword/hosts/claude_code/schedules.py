"""The prompts that Claude Code sends on a schedule. Nothing in their own payload tells them from typed ones."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress

from afterword.hooks.events import Event
from afterword.sessions.transcripts import dig
from afterword.store import notes
from afterword.store.database import Database

_NOTE = "scheduled"
_MOST_DIGESTS = 400
_COMPARED = 500  # characters, since the host may cut a long prompt where it lists one


def remember(db: Database, event: Event) -> set[str]:
    """Note the digests of the prompts that are scheduled now, and return them with the earlier ones.

    A schedule that runs once leaves every list before its prompt arrives, so one that has gone is not forgotten.
    """
    earlier = notes.get(db, _NOTE, [])
    now = _digests(event, [*event.scheduled, *_durable(event.project_folder or event.folder)])
    if not now.issubset(earlier):
        notes.put(db, _NOTE, [*(digest for digest in earlier if digest not in now), *now][-_MOST_DIGESTS:])
    return now.union(earlier)


def is_among(digests: set[str], event: Event) -> bool:
    """Say whether a prompt or a command is one of those that `remember` returned."""
    lines = [event.text]
    if event.kind == "command":
        lines = [f"/{namespace}{event.name} {event.text}" for namespace in ("afterword:", "")]
    return bool(digests) and not digests.isdisjoint(_digests(event, lines))


def _durable(folder: str) -> list[str]:
    """Read the prompts that outlive their session. A stop does not list these."""
    with suppress(OSError, ValueError), open(os.path.join(folder, ".claude", "scheduled_tasks.json"), "rb") as file:
        return [dig(task, "prompt") for task in dig(json.load(file), "tasks", kind=list)]
    return []


def _digests(event: Event, prompts: Iterable[str]) -> set[str]:
    """Hash each prompt for the session, which a resume keeps, and for the host's process, which `/clear` keeps."""
    texts = [" ".join(prompt[:_COMPARED].split()) for prompt in prompts if prompt]
    if not texts:
        return set()
    from afterword.text.hashing import short_hash

    return {short_hash(ascii((owner, text)), 8) for owner in (event.session, event.host_pid) if owner for text in texts}
