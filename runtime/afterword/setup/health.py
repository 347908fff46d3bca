"""Integrity checks of the store, for `doctor`."""

import sqlite3

from afterword import clock
from afterword.errors import StoreError
from afterword.store import keywords, searching
from afterword.store.database import Database
from afterword.text.terms import terms

_SAMPLED = 40


def keyword_fault(db: Database) -> str:
    """What is wrong with the keyword index, if anything: its structure, its size, then records spread over it."""
    try:
        with db.transaction(commit=False):
            if sqlite3.sqlite_version_info >= (3, 34):  # before that, it fails on any index that keeps no text
                db.execute("INSERT INTO keywords (keywords) VALUES ('integrity-check')")
            indexed, stored = db.value("SELECT ifnull(sum(docs), 0) FROM shelves"), searching.count_after(db, 0)
        if indexed != stored:
            return f"holds {indexed:,} of {stored:,} records"
        last = searching.last_doc(db)
        for doc in range(last - 1, -1, -(last // _SAMPLED + 1)):
            for record in searching.versions_after(db, doc, 1):
                rare = max(terms(record.searchable), key=len, default="")
                partition = keywords.partition_of(db, record.project, record.type)
                if rare and record.doc not in keywords.postings(db, partition, [rare], -1)[0]:
                    return "is missing records"
    except StoreError as error:
        if getattr(error.__cause__, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
            return "is damaged"
        raise
    return ""


def is_damage(error: StoreError) -> bool:
    return getattr(error.__cause__, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))


def dated_ahead(db: Database) -> tuple[int, float]:
    """How many changesets are dated after this clock's time, and the latest such date."""
    count, latest = db.rows("SELECT count(*), max(at) FROM changesets WHERE at > ?", [clock.now() + clock.SKEW])[0]
    return count, latest or 0.0


def last_hook(db: Database) -> float:
    """When a hook last got as far as writing, or 0."""
    return float(db.value("SELECT max(seen_at) FROM sessions") or 0)
