"""Taking a changeset back. Undoing an undo is a redo."""

import json
from collections import Counter
from collections.abc import Sequence

from afterword.errors import Refused
from afterword.store import changes, records
from afterword.store.changes import Change, Changeset
from afterword.store.database import Database
from afterword.store.records import SHORT_ID, Record

_Slot = tuple[str, str]  # a state document's project and key


def undo(change: Change, target: Changeset, running_keys: Sequence[str]) -> None:
    """Retract what a changeset asserted and reassert what it retracted, leaving earlier beliefs on record.

    Handoffs and the state documents under `running_keys` are rewritten by most saves. One that has been since is left
    as it is. A later change to any other record blocks the undo, unless it was a merge: that is worked out again.
    """
    db, name = change.db, target.id[:SHORT_ID]
    if target.seq < 0:  # how an import files the changesets that it carries in
        raise Refused(f"Changeset {name} was made in another store. Undo the import instead.")
    if target.undone_by:
        raise Refused(f"Changeset {name} was already undone, by {target.undone_by[:SHORT_ID]}.")
    documents = records.select(db, "WHERE (changeset = ?1 OR retracted_by = ?1) AND +type = 'state'", [target.id])
    running = {(row.project, str(row.key)) for row in documents if row.kind == "handoff" or row.key in running_keys}
    if later := _later_changes(db, target, running):
        raise Refused(
            f"Changeset {name} cannot be undone, because {later[-1][:SHORT_ID]} changed the same records later. "
            "Undo that first."
        )
    rewritten = {slot for slot in running if _was_rewritten(db, slot, documents, target)}
    left = [row.id for row in documents if (row.project, row.key) in rewritten]
    values = {"at": change.at, "id": change.id, "target": target.id, "left": json.dumps(left)}
    kept = "AND id NOT IN (SELECT value FROM json_each(:left))"
    displaced = records.select(db, f"WHERE retracted_by = :target AND changeset != :target {kept} ORDER BY seq", values)
    written = db.rows(f"SELECT DISTINCT type, id FROM records WHERE changeset = :target {kept}", values)
    coming_back = {record.id for record in displaced}
    change.counts.update(("took back", type) for type, id in written if id not in coming_back)
    sql = f"""UPDATE records SET retracted_at = :at, retracted_by = :id
              WHERE id IN (SELECT id FROM records WHERE (changeset = :target OR retracted_by = :target) {kept})
              AND +retracted_at IS NULL"""
    db.execute(sql, values)
    for record in displaced:
        change.counts["restored", record.type] += 1
        change.reassert(record)
    if not change.counts and not left:
        raise Refused(f"The records of changeset {name} were purged, so there is nothing to undo.")
    if rewritten:
        change.counts["left as since rewritten", "state"] = len(rewritten)
    _mark(change, target)
    for slot in running - rewritten:
        _skip_undone_versions(change, slot)


def _mark(change: Change, target: Changeset) -> None:
    """The first changeset of a chain of undos and redos says whether it now stands."""
    change.undoes, chain = target.id, chain_of(change.db, target)
    sql, is_redo = "UPDATE changesets SET undone_by = ? WHERE id = ?", len(chain) % 2 == 0
    change.db.execute(sql, [change.id, target.id])
    change.db.execute(sql, [None if is_redo else change.id, chain[-1].id])
    if is_redo:
        change.text = f"redid {chain[-1].id[:SHORT_ID]}: {chain[-1].text}"


def chain_of(db: Database, changeset: Changeset) -> list[Changeset]:
    """A changeset, what it undid, what that undid, and so on."""
    chain = [changeset]
    while (earlier := changes.get(db, chain[-1].undoes or "")) and earlier.seq < chain[-1].seq:
        chain.append(earlier)
    return chain


def _later_changes(db: Database, target: Changeset, running: set[_Slot]) -> list[str]:
    """The later changesets that touched the same versions, or keys in the same scope, less those that cancel out."""
    touched = """
        WITH mine AS (
            SELECT id, project, type, key, branch, package FROM records
            WHERE (changeset = :id OR retracted_by = :id)
            AND NOT (type = 'state' AND key IN (SELECT value FROM json_each(:running)))
        ), theirs AS (
            SELECT changeset, retracted_by FROM mine JOIN records USING (id)
            UNION SELECT changeset, retracted_by
                  FROM (SELECT DISTINCT project, type, key, branch, package FROM mine
                        WHERE type NOT IN ('event', 'episode'))
                  JOIN records USING (project, type, key, branch, package) WHERE records.key IS NOT NULL
        )
        SELECT changeset FROM theirs UNION SELECT retracted_by FROM theirs"""
    values = {"id": target.id, "seq": target.seq, "running": json.dumps([key for _, key in running])}
    later = changes.select(db, f"WHERE seq > :seq AND id IN ({touched}) ORDER BY seq", values)
    firsts = [chain_of(db, changeset)[-1] for changeset in later]
    firsts = [first for first in firsts if changes.MERGED not in first.origin]
    counts = Counter(first.id for first in firsts)
    return [first.undone_by or first.id for first in firsts if counts[first.id] % 2]


def _was_rewritten(db: Database, slot: _Slot, documents: list[Record], target: Changeset) -> bool:
    """Whether the document is now other than the changeset left it."""
    then = [row for row in documents if (row.project, row.key) == slot and row.changeset == target.id]
    left = [row.id for row in then if row.retracted_by != target.id and row.valid_to is None]
    now = records.under_key(db, slot[0], "state", slot[1])
    return ([now.id] if now else []) != left


def _skip_undone_versions(change: Change, slot: _Slot) -> None:
    """An undo can uncover a version that an earlier undo had to leave. The one before that holds instead."""
    db, record = change.db, records.under_key(change.db, slot[0], "state", slot[1])
    while record and _is_from_undone(db, record):
        change.retract(record, "took back")
        record = records.get(db, record.supersedes or "")
        if record and not _is_from_undone(db, record):
            change.restate(record, "restored", valid_to=None)


def _is_from_undone(db: Database, record: Record) -> bool:
    sql = "SELECT undone_by FROM changesets WHERE id = (SELECT changeset FROM records WHERE seq = ?)"
    return bool(db.value(sql, [record.doc]))
