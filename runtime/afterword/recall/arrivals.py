"""Telling a session what a sync has brought since its briefing."""

from afterword import rendering
from afterword.recall import briefing, sections, standing
from afterword.recall.sections import LISTS
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import changes, decisions, records
from afterword.store.records import Record
from afterword.text.encoding import estimate_tokens
from afterword.workspace import Workspace

_MOST_ENDED = 8


def since_briefing(workspace: Workspace, session: Session, cap: int) -> str:
    """Tell a session of the new rules and facts, the sections that have changed, and the facts that have ended.

    `standing` tells it of the rules and preferences that have ended.
    """
    db, built = workspace.db, briefing.build(workspace, cap)
    told = activity.already_injected(db, session)
    ended: list[Record] = []
    for record in _ended_by_a_sync(workspace, sorted(told)):
        if duplicate := duplicate_of(workspace, record):
            told.add(duplicate.id)
        elif len(ended) < _MOST_ENDED:
            ended.append(record)
    rules = [rule for rule in built.rules if rule.id not in told]
    facts = [hit for hit in (*built.preferences, *built.facts) if hit.id not in told]
    before = sections.delivered(workspace, session).sections
    changed = [text for name, text in built.sections.items() if text and text != before.get(name) and name not in LISTS]
    if not (rules or facts or changed or ended):
        return ""
    text = rendering.render(
        workspace.home, "notices/arrived.md", rules=rules, facts=facts, changed=changed, ended=ended
    )
    ids = [*(rule.id for rule in rules), *(hit.id for hit in facts), *(activity.ENDED + record.id for record in ended)]
    with db.transaction():
        briefing.keep(workspace, session, built)
        activity.note_injection(db, session, "sync", [("", estimate_tokens(text)), *((id, 0) for id in ids)])
    return text


def _ended_by_a_sync(workspace: Workspace, ids: list[str]) -> list[Record]:
    found = []
    for id in ids:
        record = decisions.last_row(workspace.db, id)
        if record and record.type == "fact" and not standing.is_standing(record) and not record.is_current:
            changeset = changes.get(workspace.db, record.retracted_by or record.changeset)
            if changeset and changeset.kind in changes.BACKGROUND:
                found.append(record)
    return found


def duplicate_of(workspace: Workspace, record: Record) -> Record | None:
    """Return the record that now holds with the same words, as when two machines learned them."""
    found = records.with_text(workspace.db, (record.project,), record.type, record.text, workspace.db.now())
    return next((one for one in found if one.status == "active"), None)
