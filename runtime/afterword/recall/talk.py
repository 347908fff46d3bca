"""What the person said in other sessions that no capture has covered. Corrections are mostly talk, and use no tool."""

import re
from functools import cache
from typing import NamedTuple

from afterword import clock
from afterword.scope import branch_records
from afterword.scope.visibility import Place
from afterword.sessions import activity, prompts, state
from afterword.sessions.state import Session
from afterword.workspace import Workspace

_LOOKED_AT = 60
_FEWEST_WORDS = 3
_LONGEST = 300  # characters; a longer sentence is a paste
# These are compiled on first use, which a start with no such talk never pays for.
_LASTING = r"(?i)\b(?:always|never|from now on|going forward|remember|note that|fyi|prefer|decided)\b"
_NEWS = (
    r"(?i)\b(?:now|no longer|any ?more|these days|instead|actually|renamed|moved|switched|replaced|migrated|dropped)\b"
    r"|^(?:no|nope|wrong|correction)\b|, not\b"
)
# A sentence that says how things are has a subject and then a verb, and a request has neither first.
_REQUEST = (
    r"(?i)^\W*(?:(?:ok|okay|now|next|then|also|and|so|just|no|actually)\W+)*"
    r"(?:please|look|let'?s|can|could|would|help|do|don'?t|i (?:want|need|would|'d)|we (?:need|should)"
    r"|\w+ (?:the|a|an|my|me|this|that|these|those|it|all|how|why|what|up)\b)"
)
# It points at something in its own conversation, or reports what is going wrong there.
_OF_THE_MOMENT = (
    r"(?i)\b(?:these(?! days)|those|this|here|attached|above|below|you|your|still|fix|errors?|issues?|problems?|broken"
    r"|fail\w*|not working|(?:is|are|am|['’]re|['’]m) \w+ing|needs? to|should)\b"
    r"|^(?:ok,? )?(?:it|they|i|my|but|because|there|what|check|\d+)\b|^\W|^(?-i:[A-Z]{4,} \S+$)"
)
_STATEMENT = r"(?i)\b(?:is|are|was|were|has|have|we|our)\b|^(?:the \S+(?: \S+)?|(?-i:[A-Z])\S+) \w+s\b"


class Remark(NamedTuple):
    at: float
    text: str
    session: str
    package: str = ""  # that it was said in, if the reader is outside it


def uncovered(workspace: Workspace, place: Place, limit: int) -> list[Remark]:
    """Earliest first. What sounds like a correction is chosen before other talk."""
    db, settings = workspace.db, workspace.settings
    if not settings.capture.enabled:
        return []
    owner = cache(lambda id: state.get(db, id))
    landed_at = cache(
        lambda name: max((one.landed_at for one in branch_records.named(db, place.project, name)), default=0)
    )
    after = clock.now() - settings.briefing.next_steps_days * clock.DAY
    ranked: dict[str, tuple[bool, Remark]] = {}
    for id, at, prompt, led_to_work in activity.prompts(db, workspace.project, after, _LOOKED_AT):
        if id == workspace.origin.get("session") or not (session := owner(id)) or not _is_waiting(session, at):
            continue
        # Like a fact, what was said on a branch or in a package is for there.
        branch = next((name for since, name in reversed(session.branches) if since <= at), "")
        package = "" if place.is_inside(session.package or "") else str(session.package)
        if (branch not in ("", place.branch) and landed_at(branch) < at) or (package and place.package):
            continue
        statements = _statements(prompt)
        news = [said for said in statements if re.search(_NEWS, said) or re.search(_LASTING, said)]
        if text := " ".join(news if led_to_work or news else statements):
            ranked.setdefault(text, (bool(news), Remark(at, text, id, package)))
    return sorted(remark for _, remark in sorted(ranked.values(), reverse=True)[:limit])


def _is_waiting(session: Session, at: float) -> bool:
    covered_at = session.saved_at if session.covered_at is None else session.covered_at
    return not session.is_paused and not session.headless and at > covered_at


def _statements(prompt: str) -> list[str]:
    """Its sentences that say how things are or are to be: no question, request, small talk or paste."""
    if (prompt := prompts.without_command(prompt)).startswith(("/", "<", "!")):
        return []
    prose = re.split(r"```|\n\s*\n", prompt, maxsplit=1)[0]
    sentences = (said.strip() for said in re.split(r"(?<=[.!?])\s+|(?<=[。！？])|\n", prose))
    return [
        said for said in sentences if len(said) <= _LONGEST and not said.endswith(("?", "？", ":")) and _states(said)
    ]


def _states(said: str) -> bool:
    """Requests are told from statements only in English."""
    from afterword.text import languages

    if len(languages.content(said)) + bool(re.search(_NEWS, said) or re.search(_LASTING, said)) < _FEWEST_WORDS:
        return False
    if re.search(_LASTING, said) or languages.language(said) != languages.ENGLISH:
        return True
    if re.search(_OF_THE_MOMENT, said):
        return False
    is_correction = bool(re.search(r"(?i)\binstead\b|\bno longer\b|\bany ?more\b", said))
    return is_correction or (
        not re.match(_REQUEST, said) and bool(re.search(_STATEMENT, said) or re.search(_NEWS, said))
    )
