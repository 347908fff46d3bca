"""A log of each session's prompts, files and commands, and of what was put into its context."""

from collections.abc import Iterable
from typing import NamedTuple

from afterword import clock
from afterword.sessions.state import Session, write_unless_held
from afterword.store.database import Database
from afterword.text.excerpts import whole_prompt
from afterword.text.redaction import redact

EXCERPT = 500  # characters
_BEGINNING = f"substr(text, 1, {EXCERPT})"
ENDED = "ended:"  # before the id of a record that a reader was told no longer holds
_FOR_A_PROMPT = ("task", "prompt", "compaction", "conversation", "conflict")  # reasons for an injection
_TIMES_GIVEN = "SELECT DISTINCT at, reason FROM injections WHERE session = ?1 AND (record != '' OR tokens)"


class Injection(NamedTuple):
    """Something put into a context. `record` is empty for text about no single record, such as a briefing's frame."""

    at: float
    reason: str
    record: str
    tokens: int


def note(db: Database, session: Session, kind: str, text: str, at: float | None = None) -> None:
    """Log what a session did. `kind` is prompt, answer, read, edit, command or failure."""
    if excerpt := whole_prompt(text) if kind == "prompt" else _excerpt(text):
        row = [session.id, session.project, at or clock.now(), kind, excerpt]
        write_unless_held(db, "INSERT INTO activity VALUES (?, ?, ?, ?, ?)", row)


def take_back(db: Database, session: str, timestamp: float, text: str | None = None) -> None:
    """Remove the prompts that were logged from a time on, or only those with this text."""
    excerpt = None if text is None else whole_prompt(text)
    sql = "DELETE FROM activity WHERE session = ? AND kind = 'prompt' AND at >= ? AND text = ifnull(?, text)"
    write_unless_held(db, sql, [session, timestamp, excerpt])


def _excerpt(text: str) -> str:
    """Redact a text and then cut it, so as not to split a secret."""
    return redact(text[: EXCERPT * 100]).strip()[:EXCERPT]


def since(db: Database, session: str, kind: str, timestamp: float, limit: int) -> list[str]:
    """Return the latest distinct entries, earliest first."""
    sql = f"SELECT {_BEGINNING} FROM activity WHERE session = ? AND kind = ? AND at > ? ORDER BY at DESC LIMIT ?"
    distinct = list(dict.fromkeys(db.column(sql, [session, kind, timestamp, limit * 20])))
    return list(reversed(distinct[:limit]))


def prompts(db: Database, project: str, limit: int) -> list[str]:
    """Return the beginnings of a project's prompts, latest first."""
    sql = f"SELECT {_BEGINNING} FROM activity WHERE project = ? AND kind = 'prompt' ORDER BY at DESC LIMIT ?"
    return db.column(sql, [project, limit])


def prompts_around(db: Database, session: str, start: float, end: float) -> tuple[str, str]:
    """Return the last prompt before `start` and the first one after `end`. Either may be empty."""
    sql = f"SELECT {_BEGINNING} FROM activity WHERE session = ? AND kind = 'prompt'"
    before = db.value(f"{sql} AND at <= ? ORDER BY at DESC LIMIT 1", [session, start])
    after = db.value(f"{sql} AND at >= ? ORDER BY at LIMIT 1", [session, end])
    return before or "", after or ""


def commands(db: Database, project: str, limit: int) -> list[tuple[str, str]]:
    """Return the project's latest commands with their sessions, earliest first."""
    sql = "SELECT session, text FROM activity WHERE project = ? AND kind = 'command' ORDER BY at DESC LIMIT ?"
    return db.rows(sql, [project, limit])[::-1]


def _reader(session: Session, subagent: str) -> str:
    """Name a context window: a subagent's, or the session's own since its last compaction."""
    return subagent or str(session.compactions)


def note_injection(
    db: Database, session: Session, reason: str, sizes: Iterable[tuple[str, int]], subagent: str = "", failed: str = ""
) -> None:
    """Log what was put into a context. `sizes` are record ids with their estimated tokens.

    `failed` is the command that called for them. It goes into the activity log, which purging and pruning reach.
    Their common time ties the two together.
    """
    at = clock.now()
    shared = (session.id, _reader(session, subagent), session.project, at, redact(reason))
    if not session.is_paused:
        note(db, session, "failure", failed, at)
    rows = [(*shared, record, tokens) for record, tokens in sizes]
    write_unless_held(db, "INSERT INTO injections VALUES (?, ?, ?, ?, ?, ?, ?)", *rows)


def already_injected(db: Database, session: Session, subagent: str = "") -> set[str]:
    """Return the ids that this reader has been given since its last compaction, less those that were taken back."""
    sql = "SELECT record FROM injections WHERE session = ? AND reader = ? AND record != '' ORDER BY rowid"
    told: set[str] = set()
    for id in db.column(sql, [session.id, _reader(session, subagent)]):
        if id.startswith(ENDED):
            told.discard(id.removeprefix(ENDED))
        else:
            told.add(id)
    return told


def spent(db: Database, session: Session, subagent: str = "") -> dict[str, int]:
    """Return the tokens that this reader has been given since its last compaction, by reason."""
    sql = "SELECT reason, sum(tokens) FROM injections WHERE session = ? AND reader = ? GROUP BY reason"
    return dict(db.rows(sql, [session.id, _reader(session, subagent)]))


def injected_for(db: Database, session: str, reason: str) -> list[str]:
    return db.column("SELECT DISTINCT record FROM injections WHERE session = ? AND reason = ?", [session, reason])


def times_injected(db: Database, session: Session, record: str) -> int:
    sql = "SELECT count(*) FROM injections WHERE record = ? AND session = ? AND reader = ?"
    return int(db.value(sql, [record, session.id, _reader(session, "")]))


def injections(db: Database, session: str, limit: int = -1, offset: int = 0) -> list[Injection]:
    """Return what a session was given, earliest first. `limit` and `offset` count occasions, each of many rows."""
    sql = f"""SELECT at, reason, record, tokens FROM injections
              WHERE session = ?1 AND (at, reason) IN ({_TIMES_GIVEN} ORDER BY at, reason LIMIT ?2 OFFSET ?3)
              ORDER BY at, reason, rowid"""
    return [Injection._make(row) for row in db.rows(sql, [session, limit, offset])]


def times_given(db: Database, session: str) -> int:
    return int(db.value(f"SELECT count(*) FROM ({_TIMES_GIVEN})", [session]))


def cause(db: Database, session: Session, at: float, reason: str) -> str | None:
    """Return the prompt or failed command behind an injection: empty if the log lacks it, None if there was none."""
    if reason == "failure":
        sql = "SELECT text FROM activity WHERE session = ? AND kind = 'failure' AND at = ?"
        return db.value(sql, [session.id, at]) or ""
    if reason not in _FOR_A_PROMPT:
        return None
    if session.was_paused_at(at):
        return ""
    before, _ = prompts_around(db, session.id, at, at)
    return before
