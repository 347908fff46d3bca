"""The FTS5 index, and the index of the files that facts are about. Both are derived from the records.

A row id is a shelf and a `doc` number. Each project has one shelf for its journal and episodes and one for the rest,
so a look-up reads one range of a term's postings, however much the other shelves hold.
"""

from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import TYPES_OF_TIER, Record, View
from afterword.store.terms import terms

_DOC_BITS = 36


def shelf_of(db: Database, project: str, type: str) -> int:
    number = db.value("SELECT number FROM projects WHERE id = ?", [project])
    return int(number) * 2 + (type in TYPES_OF_TIER["cold"])


def shelves(db: Database, view: View) -> list[int]:
    return sorted({shelf_of(db, project, type) for project in view.projects for type in view.types})


def postings(db: Database, shelf: int, term: str, limit: int) -> list[int]:
    """The `doc` numbers on a shelf that hold a term, latest first."""
    first = shelf << _DOC_BITS
    sql = "SELECT rowid - ? FROM keywords WHERE keywords MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid DESC LIMIT ?"
    return db.column(sql, [first, _quoted(term), first, first + (1 << _DOC_BITS) - 1, limit])


def add(db: Database, record: Record) -> None:
    db.execute("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", _entry(db, record))
    for path in record.files:
        db.execute("INSERT OR IGNORE INTO record_files VALUES (?, ?, ?)", [record.project, path, record.doc])


def remove(db: Database, record: Record) -> None:
    db.execute("INSERT INTO keywords (keywords, rowid, terms) VALUES ('delete', ?, ?)", _entry(db, record))
    db.execute("DELETE FROM record_files WHERE project = ? AND doc = ?", [record.project, record.doc])


def rebuild(db: Database) -> None:
    with db.transaction():
        db.execute("INSERT INTO keywords (keywords) VALUES ('delete-all')")
        db.execute("DELETE FROM record_files")
        done = 0
        while batch := records.select(db, "WHERE seq > ? AND seq = doc ORDER BY seq LIMIT 1000", [done]):
            for record in batch:
                add(db, record)
            done = batch[-1].seq


def _entry(db: Database, record: Record) -> tuple[int, str]:
    return shelf_of(db, record.project, record.type) << _DOC_BITS | record.doc, " ".join(terms(record.searchable))


def _quoted(term: str) -> str:
    """The one place where text becomes FTS5 syntax."""
    return '"' + term.replace('"', '""') + '"'
