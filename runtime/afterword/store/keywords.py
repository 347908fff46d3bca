"""The FTS5 index, and the index of the files that facts are about. Both are derived from the records.

A row id is a partition and a `doc` number. Each project has one partition for its journal and episodes and one for the
rest, so a look-up reads one range of a term's postings, however much the other partitions hold. The table `shelves` has
each partition's size.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from afterword.store import records
from afterword.store.connection import Connection
from afterword.store.records import TYPES_OF_TIER, Record
from afterword.text.terms import terms

_DOC_BITS = 36
_DEFINITION = "fts5(terms, content='', detail=none, columnsize=0, tokenize='porter ascii')"
_PAGE_BYTES = 500
_FEW_SEGMENTS = 4
_MERGED_PAGES = 2000  # in one transaction
_BATCH = 1000
_LONG = 2000  # characters; a few huge records must not make all the others count as short

_Entry = tuple[int, str]


class Partition(NamedTuple):
    number: int
    docs: int
    characters: int


def partition_of(db: Connection, project: str, type: str) -> int:
    number = db.value("SELECT number FROM projects WHERE id = ?", [project])
    half = 1 if type in TYPES_OF_TIER["cold"] else 0
    return int(number) * 2 + half


def length(record: Record) -> int:
    return min(len(record.searchable), _LONG)


def postings(db: Connection, partition: int, wanted: Sequence[str], limit: int) -> list[list[int]]:
    """Return, for each term, the earliest `doc` numbers in a partition that hold it."""
    sql = """SELECT (SELECT json_group_array(doc) FROM (
                 SELECT rowid - :first AS doc FROM keywords
                 WHERE keywords MATCH term.value AND rowid BETWEEN :first AND :last LIMIT :limit
             )) FROM json_each(:terms) AS term"""
    first, last = span(partition)
    as_json = json.dumps([quoted(term) for term in wanted])
    return [
        json.loads(docs) for docs in db.column(sql, {"first": first, "last": last, "limit": limit, "terms": as_json})
    ]


def add(db: Connection, record: Record) -> None:
    entry = _entry(db, record)
    db.execute("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", entry)
    _count(db, entry[0] >> _DOC_BITS, 1, length(record))
    _add_files(db, record)


def remove(db: Connection, record: Record) -> None:
    entry = _entry(db, record)
    db.execute("INSERT INTO keywords (keywords, rowid, terms) VALUES ('delete', ?, ?)", entry)
    _count(db, entry[0] >> _DOC_BITS, -1, -length(record))
    db.execute("DELETE FROM record_files WHERE project = ? AND doc = ?", [record.project, record.doc])
    db.execute("DROP TABLE IF EXISTS keywords_next")  # it may hold these terms too


def move(db: Connection, versions: Sequence[Record], project: str) -> None:
    """File many versions under another project. They are sorted, as FTS5 flushes whenever row ids go back."""
    old, new = [], []
    docs: Counter[int] = Counter()
    characters: Counter[int] = Counter()
    partition = cache(lambda project, type: partition_of(db, project, type))
    for record in versions:
        terms, before, after = _terms(record), partition(record.project, record.type), partition(project, record.type)
        old.append((span(before)[0] + record.doc, terms))
        new.append((span(after)[0] + record.doc, terms))
        docs.update({before: -1, after: 1})
        characters.update({before: -length(record), after: length(record)})
    db.execute_many("INSERT INTO keywords (keywords, rowid, terms) VALUES ('delete', ?, ?)", sorted(old))
    db.execute_many("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", sorted(new))
    for number in docs:
        _count(db, number, docs[number], characters[number])
    files = [(project, record.project, path, record.doc) for record in versions for path in record.files]
    db.execute_many("UPDATE record_files SET project = ? WHERE project = ? AND path = ? AND doc = ?", files)
    db.execute("DROP TABLE IF EXISTS keywords_next")  # it has them under the old project


def tune(db: Connection, table: str = "keywords") -> None:
    """Ask for small pages and few segments, since a look-up has to find its partition in each segment.

    FTS5 can skip there only in postings that fill several pages, and steps through all shorter ones.
    """
    db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('pgsz', {_PAGE_BYTES})")
    db.execute(f"INSERT INTO {table} ({table}, rank) VALUES ('automerge', 2)")


def segments(db: Connection) -> int:
    """Count the segments, all of which a look-up searches. Each commit adds one, and FTS5 merges only some."""
    return int(db.value("SELECT count(DISTINCT segid) FROM keywords_idx"))


def merge_segments(db: Connection) -> Iterator[None]:
    """Merge the segments into one, if there are many. It yields between its short transactions."""
    if segments(db) <= _FEW_SEGMENTS:
        return
    pages = -_MERGED_PAGES  # to FTS5, a negative number begins a merge of all
    while pages:
        with db.transaction():
            before = db.value("SELECT total_changes()")
            db.execute("INSERT INTO keywords (keywords, rank) VALUES ('merge', ?)", [pages])
            pages = _MERGED_PAGES if db.value("SELECT total_changes()") - before > 1 else 0
        yield


def rebuild(db: Connection) -> None:
    """Fill a second index in short transactions, then swap. The caller keeps other rebuilds out."""
    while not _try_rebuild(db):
        continue


def _try_rebuild(db: Connection) -> bool:
    """Rebuild the index. Return False if a purge dropped the unfinished one."""
    with db.transaction():
        db.execute("DROP TABLE IF EXISTS keywords_next")
        db.execute(f"CREATE VIRTUAL TABLE keywords_next USING {_DEFINITION}")
        tune(db, "keywords_next")
    docs: Counter[int] = Counter()
    characters: Counter[int] = Counter()
    done = 0
    while True:
        batch = records.versions_after(db, done, _BATCH)
        entries = [_entry(db, record) for record in batch]
        with db.transaction():
            if not db.value("SELECT 1 FROM sqlite_master WHERE name = 'keywords_next'"):
                return False
            is_last = len(batch) < _BATCH
            if is_last:  # the last few are read under the lock, so that no write slips in before the swap
                later = records.versions_after(db, batch[-1].doc if batch else done, -1)
                batch += later
                entries += [_entry(db, record) for record in later]
            db.execute_many("INSERT INTO keywords_next (rowid, terms) VALUES (?, ?)", sorted(entries))
            for record, (rowid, _) in zip(batch, entries, strict=True):
                docs[rowid >> _DOC_BITS] += 1
                characters[rowid >> _DOC_BITS] += length(record)
                _add_files(db, record)
            if is_last:
                db.execute("INSERT INTO keywords_next (keywords_next) VALUES ('optimize')")
                db.execute("DROP TABLE IF EXISTS keywords")
                db.execute("ALTER TABLE keywords_next RENAME TO keywords")
                db.execute("DELETE FROM shelves")
                for partition in docs:
                    _count(db, partition, docs[partition], characters[partition])
                return True
        done = batch[-1].doc


def _add_files(db: Connection, record: Record) -> None:
    for path in record.files:
        db.execute("INSERT OR IGNORE INTO record_files VALUES (?, ?, ?)", [record.project, path, record.doc])


def _count(db: Connection, partition: int, docs: int, characters: int) -> None:
    sql = """INSERT INTO shelves VALUES (?1, ?2, ?3)
             ON CONFLICT (shelf) DO UPDATE SET docs = docs + ?2, characters = characters + ?3"""
    db.execute(sql, [partition, docs, characters])


def span(partition: int) -> tuple[int, int]:
    """Return the first and the last row id of a partition."""
    return partition << _DOC_BITS, (partition + 1 << _DOC_BITS) - 1


def _entry(db: Connection, record: Record) -> _Entry:
    first, _ = span(partition_of(db, record.project, record.type))
    return first + record.doc, _terms(record)


def _terms(record: Record) -> str:
    return " ".join(terms(record.searchable))


def quoted(term: str) -> str:
    """Quote a term. This is the one place where text becomes FTS5 syntax."""
    return '"' + term.replace('"', '""') + '"'
