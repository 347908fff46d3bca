"""Which versions a team has, and which have been withdrawn from it."""

import os
from collections.abc import Iterable

from afterword.repo.checkout import Checkout
from afterword.store import audiences, decisions, exchange, projects, records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text import quoting


def is_shared(db: Database, channel: str, version: str) -> bool:
    return bool(db.value("SELECT 1 FROM team_versions WHERE channel = ? AND version = ?", [channel, version]))


def mark_shared(db: Database, channel: str, versions: Iterable[str]) -> None:
    db.execute_many("INSERT OR IGNORE INTO team_versions VALUES (?, ?)", [(channel, version) for version in versions])


def astray(db: Database, channel: str, project: str) -> list[Record]:
    """Return this person's records that a team has, and that are private or in another project."""
    clause = """WHERE (audience = '' OR project != ?2) AND seq IN (
                    SELECT max(seq) FROM team_versions JOIN records ON id = version WHERE channel = ?1 GROUP BY id)"""
    return [row for row in records.select(db, clause, [channel, project]) if not decisions.came_from_a_team(db, row.id)]


def withdrawn(db: Database, channel: str) -> set[str]:
    return set(db.column("SELECT version FROM withdrawals WHERE channel = ?", [channel]))


def is_withdrawn(db: Database, channel: str, version: str) -> bool:
    return bool(db.value("SELECT 1 FROM withdrawals WHERE channel = ? AND version = ?", [channel, version]))


def mark_withdrawn(db: Database, channel: str, version: str) -> None:
    db.execute("INSERT OR IGNORE INTO withdrawals VALUES (?, ?)", [channel, version])
    db.execute("DELETE FROM team_versions WHERE channel = ? AND version = ?", [channel, version])


def lift_withdrawal(db: Database, channel: str, version: str) -> None:
    db.execute("DELETE FROM withdrawals WHERE channel = ? AND version = ?", [channel, version])


def forget_channel(db: Database, channel: str) -> None:
    db.execute("DELETE FROM withdrawals WHERE channel = ?", [channel])
    db.execute("DELETE FROM team_versions WHERE channel = ?", [channel])


def sort_out(db: Database, private: list[Record]) -> list[Record]:
    """Return those of a team's private records that are sure to be private, and give it back those that are committed.

    Earlier formats had no audiences, and all that they read from a file counts as private. Git knows which files the
    team had anyway. Where it cannot be asked, the record is left as it is for now.
    """
    sure, history = [], dict[tuple[str, str], set[str] | None]()
    for record in private:
        source, is_decided = _first_source(db, record)
        path = _path_of(source)
        if is_decided or (source.origin.get("source") and not path):
            sure.append(record)
        elif path:
            if (record.project, path) not in history:
                history[record.project, path] = _committed_words(db, record.project, path)
            words = history[record.project, path]
            if words is not None and not set(quoting.words(source.text)) <= words:
                sure.append(record)
            elif words is not None and record.retracted_at is None:
                with Change(db, record.project, "upgrade", {}).applying(durable=False) as change:
                    change.restate(record, "shared", audience=audiences.of_project(db, record.project))
    return sure


def _first_source(db: Database, record: Record) -> tuple[Record, bool]:
    """Return the first row of what a private record is or corrects, and whether a decision made it private."""
    while True:
        first_row = exchange.rows_of(db, record.id)[0]
        is_decided = any("audience" in decision.data for decision in decisions.of(db, record.id))
        earlier = decisions.last_row(db, first_row.supersedes or "")
        if is_decided or first_row.origin.get("source") or not earlier or earlier.doc >= record.doc:
            return first_row, is_decided and not record.audience
        record = earlier


def _path_of(first_row: Record) -> str:
    """Return where in the repository a version was read, as git takes it. It is empty for any other source."""
    name = first_row.origin.get("file", "")
    paths = {"share": ".afterword", "instructions": name, "memory-bank": f":(glob)**/{name}"}
    return paths.get(first_row.origin.get("source", ""), "")


def _committed_words(db: Database, project: str, path: str) -> set[str] | None:
    folder = projects.get(db, project).folder
    if not os.path.isdir(folder):
        return None
    history = Checkout(folder).git("log", "--branches", "--remotes", "--patch", "--format=", "--", path, seconds=60)
    return {"for", *quoting.words(history or "")}  # an import puts "For PATHS:" before some lines
