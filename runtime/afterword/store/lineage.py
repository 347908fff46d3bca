"""The versions that came before a record, and after it."""

from afterword.store.database import Database
from afterword.store.records import TYPES_OF_TIER, Record, get, select, slot
from afterword.text.secrets import BLANK


def versions(db: Database, start: Record) -> list[Record]:
    """Every version before and after this one, by key or by supersession: the last row of each, earliest first."""
    found: dict[str, Record] = {}
    slots = set()
    waiting = [start.id]
    while waiting:
        id = waiting.pop()
        rows = [] if id in found else select(db, "WHERE id = ? ORDER BY seq DESC LIMIT 1", [id])
        for record in rows:
            found[id] = record
            waiting += [record.supersedes] if record.supersedes else []
            waiting += db.column("SELECT id FROM records WHERE supersedes = ?", [id])
            waiting += [record.data["replaced_by"]] if "replaced_by" in record.data else []
            under = (record.project, record.type, record.key, record.package)
            if (
                record.key
                and BLANK not in record.key
                and record.type not in TYPES_OF_TIER["cold"]
                and under not in slots
            ):
                slots.add(under)
                sql = "SELECT id FROM records WHERE project = ? AND type = ? AND key = ? AND package = ?"
                waiting += db.column(sql, under)
    return sorted(found.values(), key=lambda record: (record.valid_from, record.doc))


def successor(db: Database, record: Record) -> Record | None:
    """The fact itself while it holds, else what now holds in its stead and in its scope, if anything."""
    seen = set()
    while record.tier == "archive" and record.id not in seen:
        seen.add(record.id)
        later = [get(db, record.data.get("replaced_by") or record.data.get("merged_into") or "")]
        later += select(db, "WHERE supersedes = ? AND retracted_at IS NULL ORDER BY +doc DESC", [record.id])
        later += slot(db, record.project, "fact", record.key, db.now()) if record.key else []
        found = next((one for one in later if one and one.branch in ("", record.branch)), None)
        if found is None or (record.status == "archived" and "merged_into" not in record.data):
            return None
        record = found
    return None if record.tier == "archive" else record
