"""After a restore, a sync brings back what was decided since the backup. The person is told, and asked."""

from afterword import rendering
from afterword.privacy import backups
from afterword.store import changes, decisions, news, records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import FOREVER, Record
from afterword.text import likeness
from afterword.text.hashing import short_hash
from afterword.write import conflicts


def ask_about_overruled(db: Database, channel: str, last_worked_at: float | None) -> None:
    """Open a conflict for each restored fact that this channel has ended, if it has not worked since the restore."""
    restore = backups.last_restore(db)
    if restore is None or (last_worked_at or 0) > restore.at:
        return
    clause = """WHERE seq > ? AND kind IN ('sync', 'correction') AND undone_by IS NULL
                AND json_extract(origin, '$.channel') = ?"""
    for sync in changes.select(db, clause, [restore.last_changeset, channel]):
        clause = f"WHERE retracted_by = ? AND +seq <= ? AND +type = 'fact' AND +valid_to = {FOREVER}"
        with Change(db, sync.project, "sync", {}).applying() as change:
            for fact in records.select(db, clause, [sync.id, restore.last_row]):
                _ask(change, fact)
            news.add(db, sync.project, "brought back", channel, [sync.id])


def _ask(change: Change, restored: Record) -> None:
    db, id = change.db, short_hash(f"restored {restored.id} {restored.seq}", 8)
    believed = records.get(db, restored.id)
    holder = records.successor(db, believed) if believed else None
    if not holder and restored.key:
        holder = next(iter(records.slot(db, restored.project, "fact", restored.key, db.now())), None)
    if decisions.last_row(db, id) or (holder and likeness.same(holder.text, restored.text)):
        return
    question = rendering.render(db.home, "notices/restored.md", is_replaced=bool(holder))
    fact = holder.id if holder else None
    conflicts.ask(
        change, question, restored.holds_in, id=id, fact=fact, claim=restored.text, claim_of=restored.id, restored=True
    )
