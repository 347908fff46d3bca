"""What the person said in other sessions that no capture has covered. Corrections are mostly talk, and use no tool."""

import re
from functools import cache
from typing import NamedTuple

from afterword import clock
from afterword.recall.query import content
from afterword.store import activity, sessions
from afterword.store.places import Place
from afterword.store.sessions import Session
from afterword.text import likeness
from afterword.workspace import Workspace

_LOOKED_AT = 60
_FEWEST_WORDS = 3
_STANDING_ORDER = re.compile(r"(?i)\b(?:always|from now on|remember|note that|fyi|prefer|decided|wrong)\b")


class Remark(NamedTuple):
    at: float
    text: str
    session: str


def uncovered(workspace: Workspace, place: Place, limit: int) -> list[Remark]:
    """Earliest first. What sounds like a correction is chosen before other talk, and a plain task is left out."""
    db, settings = workspace.db, workspace.settings
    if not settings.capture.enabled:
        return []
    owner = cache(lambda id: sessions.get(db, id))
    after = clock.now() - settings.briefing.next_steps_days * clock.DAY
    ranked: dict[str, tuple[bool, Remark]] = {}
    for id, at, prompt, led_to_work in activity.prompts(db, workspace.project, after, _LOOKED_AT):
        if id == workspace.origin.get("session") or not _is_waiting(owner(id), at, place):
            continue
        statements = _statements(prompt)
        telling = [said for said in statements if likeness.tells_of_change(said) or _STANDING_ORDER.search(said)]
        if text := " ".join(telling if led_to_work else statements):
            ranked.setdefault(text, (bool(telling), Remark(at, text, id)))
    return sorted(remark for _, remark in sorted(ranked.values(), reverse=True)[:limit])


def _is_waiting(session: Session | None, at: float, place: Place) -> bool:
    """Like a fact, what was said on a branch or in a package is for there."""
    if session is None or session.is_paused or session.headless or session.branch not in ("", place.branch):
        return False
    is_for_here = not place.package or place.is_inside(session.package or "")
    return is_for_here and at > (session.saved_at if session.covered_at is None else session.covered_at)


def _statements(prompt: str) -> list[str]:
    """Its sentences, less questions, small talk, commands and pastes."""
    if prompt.startswith(("/", "<", "!")):
        return []
    prose = re.split(r"```|\n\s*\n", prompt, maxsplit=1)[0]
    sentences = (said.strip() for said in re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n", prose))
    return [
        said
        for said in sentences
        if not said.endswith(("?", "？")) and len(content(said)) + likeness.tells_of_change(said) >= _FEWEST_WORDS
    ]
