"""Reminding the model to settle an open conflict, when a prompt may be the answer. The model judges that."""

import math
from typing import TYPE_CHECKING

from afterword.scope import location
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import records
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.recall.sources import Dispute


def to_settle(workspace: Workspace, session: Session, prompt: str, earlier_prompt_at: float) -> str:
    """Return a reminder of the conflicts that the session has just asked about, or that the prompt touches on.

    Each comes once in a context, where it then stays.
    """
    db = workspace.db
    if not records.count(db, workspace.project, "conflict"):
        return ""
    from afterword import rendering
    from afterword.recall.sources import disputes

    place, told = location.place(workspace), activity.already_injected(db, session)
    touched = [
        dispute
        for dispute in disputes(workspace, 20, place)
        if not place.is_beside(dispute.conflict.package)
        and (_was_just_asked(dispute, session, earlier_prompt_at) or _shares_words(dispute, prompt[:1000]))
        and dispute.conflict.id not in told
    ][:3]
    if not touched:
        return ""
    text = rendering.render(workspace.home, "notices/settle.md", disputes=touched)
    share = math.ceil(rendering.estimate_tokens(text) / len(touched))
    activity.note_injection(db, session, "conflict", [(dispute.conflict.id, share) for dispute in touched])
    return text


def _was_just_asked(dispute: "Dispute", session: Session, earlier_prompt_at: float) -> bool:
    return dispute.conflict.origin.get("session") == session.id and dispute.conflict.valid_from > earlier_prompt_at


def _shares_words(dispute: "Dispute", prompt: str) -> bool:
    """Return whether a conflict has two of a prompt's words, or the only word of a bare reply."""
    from afterword.text.languages import content

    stored = dispute.fact.text if dispute.fact else ""
    said = set(content(prompt))
    shared = said.intersection(content(f"{dispute.conflict.text}\n{dispute.conflict.claim}\n{stored}"))
    return len(shared) >= 2 or len(shared) == len(said) == 1
