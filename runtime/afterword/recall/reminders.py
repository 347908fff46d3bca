"""Reminding the model to settle an open conflict, when a prompt seems to answer it."""

import re
from typing import TYPE_CHECKING

from afterword.scope import location
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import records
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.sources import Dispute

_MOST_TIMES = 3  # for each conflict, in one context


def to_settle(workspace: Workspace, session: Session, prompt: str, earlier_prompt_at: float) -> str:
    db = workspace.db
    if not records.count(db, workspace.project, "conflict") or prompt.rstrip().endswith(("?", "？")):
        return ""
    from afterword import rendering
    from afterword.recall.sources import disputes

    place = location.place(workspace)
    answered = [
        dispute
        for dispute in disputes(workspace, 20, place)
        if (not place.package or place.is_inside(dispute.conflict.package))
        and _seems_answered(dispute, prompt[:1000], _was_just_asked(dispute, session, earlier_prompt_at))
        and activity.times_injected(db, session, dispute.conflict.id) < _MOST_TIMES
    ][:3]
    if not answered:
        return ""
    text = rendering.render(workspace.home, "notices/settle.md", disputes=answered)
    share = -(-rendering.estimate_tokens(text) // len(answered))
    activity.note_injection(db, session, "conflict", [(dispute.conflict.id, share) for dispute in answered])
    return text


def _was_just_asked(dispute: "Dispute", session: Session, earlier_prompt_at: float) -> bool:
    return dispute.conflict.origin.get("session") == session.id and dispute.conflict.valid_from > earlier_prompt_at


def _seems_answered(dispute: "Dispute", prompt: str, was_just_asked: bool) -> bool:
    """It names what the two sides differ in or what they are about, or is worded as a reply."""
    from afterword.text.languages import content

    texts = (prompt, dispute.fact.text if dispute.fact else "", dispute.conflict.data["claim"], dispute.conflict.text)
    said, old, new, question = (set(content(text)) for text in texts)
    if re.match(r"(?i)\W*(?:neither|both)\b", prompt) or (was_just_asked and len(said) <= 6):
        return True
    differing, subject = said & (old ^ new), said & (question | (old & new))
    is_short = len(said) <= 6
    return (bool(differing) and (is_short or len(differing | subject) > 1)) or len(subject) >= (
        1 if len(said) <= 3 else 2
    )
