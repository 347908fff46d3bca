"""What hooks gave a model, kept so that the person can see it word for word."""

import json
from typing import NamedTuple

from afterword.sessions.activity import ADD, SENT
from afterword.sessions.state import Session, write_unless_held
from afterword.store.database import Database


class Injection(NamedTuple):
    """Something put into a context. `record` is empty for text about no single record, such as a briefing's frame."""

    at: float
    reason: str
    record: str
    tokens: int


class Delivery(NamedTuple):
    """One time that a hook gave a model some text. It holds no words: those are in the log, under the same time."""

    session: str
    at: float
    occasion: str  # the event's kind, how a session started, denied, a subagent's task, or typed or skill for a command
    subagent: str
    span: str  # that a command began
    tokens: int
    noted: list[float]  # the times of what the same hook logged: its prompt or command, and its injections


def note(db: Database, session: Session, delivery: Delivery, text: str) -> None:
    """Log what a hook sends, word for word."""
    row = [*delivery[:-1], json.dumps(delivery.noted)]
    with db.transaction():
        write_unless_held(db, "INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        write_unless_held(db, ADD, [session.id, session.project, delivery.at, SENT, text])


def of(db: Database, session: str) -> list[Delivery]:
    sql = "SELECT * FROM deliveries WHERE session = ? ORDER BY at"
    return [Delivery._make([*row, json.loads(noted)]) for *row, noted in db.rows(sql, [session])]


def injections(db: Database, session: str) -> list[Injection]:
    """Return what a session was given, earliest first."""
    sql = "SELECT at, reason, record, tokens FROM injections WHERE session = ? ORDER BY rowid"
    return [Injection._make(row) for row in db.rows(sql, [session])]
