"""Whether memory helps: when the person had to repeat themselves, and what models said of the notes they were told."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from afterword.sessions.typed import Prompt
from afterword.store import marks
from afterword.store.changes import Change
from afterword.store.database import Database

Verdict = Literal["used", "wrong"]
_STANDING = "changeset IN (SELECT id FROM changesets WHERE project = ? AND undone_by IS NULL)"


class Repeat(NamedTuple):
    preference: str  # its id after the repeat, or that of the rule that it has become. `records.successor` follows it
    at: float
    session: str
    was_told: bool


def note(change: Change, ids: Sequence[str], prompt: Prompt) -> None:
    """Note that a prompt repeats the first of `ids`. The others are its earlier wordings."""
    sql = f"SELECT 1 FROM injections WHERE session = ? AND at <= ? AND record IN ({marks(ids)}) LIMIT 1"
    was_told = bool(change.db.value(sql, [prompt.session, prompt.at, *ids]))
    row = [ids[0], prompt.at, prompt.session, was_told, change.id]
    change.db.execute("INSERT INTO repeats VALUES (?, ?, ?, ?, ?)", row)


def listed(db: Database, project: str, since: float = 0.0) -> list[Repeat]:
    """Return a project's repeats, earliest first."""
    sql = f"SELECT preference, at, session, was_told FROM repeats WHERE {_STANDING} AND at >= ? ORDER BY at"
    return [Repeat(id, at, session, bool(told)) for id, at, session, told in db.rows(sql, [project, since])]


def note_verdicts(change: Change, verdict: Verdict, ids: Iterable[str]) -> None:
    """Note a model's word on some notes. It counts once for a session, and changes no record."""
    rows = [(id, change.origin.get("session", ""), verdict, change.at, change.id) for id in ids]
    change.db.execute_many("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", rows)


def verdicts(db: Database, project: str, verdict: Verdict, since: float = 0.0) -> dict[str, int]:
    """Return the ids of a project's notes that got this verdict, each with the number of sessions that gave it."""
    sql = """SELECT record, count(*) FROM verdicts JOIN changesets ON changesets.id = changeset
             WHERE ifnull(nullif((SELECT project FROM records WHERE id = record), ''), changesets.project) = ?
             AND undone_by IS NULL AND verdict = ? AND verdicts.at >= ? GROUP BY record"""
    return dict(db.rows(sql, [project, verdict, since]))
