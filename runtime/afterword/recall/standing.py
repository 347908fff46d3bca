"""Keeping a running or resumed conversation up to date with the rules and the preferences.

Each prompt compares what the conversation was told with what holds, so it does not matter who made a change, or where.
"""

import json

from afterword import rendering
from afterword.recall.unasked import RULES_REASON
from afterword.scope import location, visibility
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import records
from afterword.store.records import Record
from afterword.text.encoding import estimate_tokens
from afterword.workspace import Workspace

_MOST_CHARACTERS = 3000  # of the texts that one prompt is given. The next prompt gets the rest
Update = tuple[Record | None, Record | None]  # one that has ended and one that is new. With both, it is a replacement


def changes(workspace: Workspace, session: Session) -> str:
    """Tell a session of the rules that it lacks, and of the rules and preferences that no longer hold."""
    db = workspace.db
    told = activity.already_injected(db, session)
    updates: list[Update] = [(None, rule) for rule in _new_rules(workspace, session, told)]
    updates += [(old, _replacement(workspace, old)) for old in _ended(workspace, told)]
    updates = _as_many_as_fit(updates)
    if not updates:
        return ""
    news = [update for update in updates if _is_news(workspace, session, update)]
    approved, ended = [new for old, new in news if not old], [(old, new) for old, new in news if old]
    text = rendering.render(workspace.home, "notices/standing.md", approved=approved, ended=ended) if news else ""
    ids = [activity.ENDED + old.id for old, _ in updates if old] + [new.id for _, new in updates if new]
    activity.note_injection(db, session, RULES_REASON, [("", estimate_tokens(text)), *((id, 0) for id in ids)])
    return text


def _new_rules(workspace: Workspace, session: Session, told: set[str]) -> list[Record]:
    """Return the rules approved since the conversation began. An older one that it lacks did not fit its briefing."""
    db = workspace.db
    if not any(records.count(db, project, "rule") for project in workspace.scopes):
        return []
    from afterword.recall.host_files import HostFiles

    place, host_files = location.place(workspace), HostFiles(workspace.checkout, session.host)
    return [
        rule
        for project in workspace.scopes
        for rule in reversed(visibility.current(db, project, "rule", place))
        if rule.id not in told and rule.recorded_at >= session.began_at
        if not host_files.hold(rule) and not place.is_beside(rule.package)
    ]


def _ended(workspace: Workspace, told: set[str]) -> list[Record]:
    """Return the rules and preferences among these that have ended, or wait for approval again."""
    sql = f"""SELECT value FROM json_each(?) WHERE NOT EXISTS (
                  SELECT 1 FROM records AS r WHERE r.id = value
                  AND +retracted_at IS NULL AND +status = 'active' AND +valid_to = {records.FOREVER})"""
    ids = workspace.db.column(sql, [json.dumps(sorted(told))])
    clause = "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY +seq"
    last_rows = {row.id: row for row in records.select(workspace.db, clause, [json.dumps(ids)])} if ids else {}
    return [row for row in last_rows.values() if is_standing(row) and (not row.is_current or row.status == "pending")]


def is_standing(record: Record) -> bool:
    return record.type == "rule" or (record.type == "fact" and record.kind == "preference")


def _replacement(workspace: Workspace, old: Record) -> Record | None:
    """Return the preference that holds in place of another. A rule's replacement comes as a new rule."""
    later = records.successor(workspace.db, old) if old.type == "fact" else None
    return later if later and later.id != old.id and later.status == "active" else None


def _is_news(workspace: Workspace, session: Session, update: Update) -> bool:
    """Say whether an update needs telling. It does not if the same still holds, or was said in this conversation."""
    db, (old, new) = workspace.db, update
    if old is None:
        return True
    if new and new.origin.get("session") == session.id:
        return False
    rules = [rule for project in workspace.scopes for rule in records.current(db, project, "rule")]
    if old.type == "rule":
        return not any((rule.text, rule.paths) == (old.text, old.paths) for rule in rules)
    is_a_rule_now = any(old.id in rule.sources for rule in rules)
    same = records.with_text(db, workspace.scopes, "fact", old.text, db.now())
    return not is_a_rule_now and not any(one.status == "active" for one in same)


def _as_many_as_fit(updates: list[Update]) -> list[Update]:
    fitting, used = [], 0
    for update in updates:
        if used > _MOST_CHARACTERS:
            break
        fitting.append(update)
        used += sum(min(len(record.text), 2000) + 40 for record in update if record)
    return fitting
