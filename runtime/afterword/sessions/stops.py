"""What each rule's check has stopped, and what the person has let through. No words are kept here."""

from collections.abc import Iterable, Sequence
from typing import Literal

from afterword import clock
from afterword.sessions.state import Session, write_unless_held
from afterword.store import marks
from afterword.store.database import Database

Outcome = Literal["stopped", "asked", "allowed once", "allowed for the session"]

_INSERT = "INSERT INTO stops VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
_SECONDS_TO_INSIST = 600  # later than this, the same act is more likely the same mistake
_HELD = "outcome IN ('stopped', 'asked')"


def note(db: Database, session: Session, rules: Iterable[str], outcome: Outcome, act: str = "", call: str = "") -> None:
    """Log that these rules held one act back. `act` is its hash, and `call` its id if the person is asked."""
    at = clock.now()
    write_unless_held(
        db, _INSERT, *([rule, session.id, session.project, at, outcome, act, call, False] for rule in rules)
    )


def allow(db: Database, session: Session, rules: Iterable[str], *, for_session: bool = False) -> None:
    """Let the session's next act that breaks each rule through, or all of them. Call it only on a person's word."""
    outcome: Outcome = "allowed for the session" if for_session else "allowed once"
    at = clock.now()
    db.execute_many(_INSERT, [[rule, session.id, session.project, at, outcome, "", "", True] for rule in rules])


def allowances(db: Database, session: str) -> dict[str, Outcome]:
    """Return the rules that the session may break now, each with its widest allowance."""
    sql = "SELECT rule, outcome FROM stops WHERE session = ? AND is_open ORDER BY outcome = 'allowed for the session'"
    return dict(db.rows(sql, [session]))


def use_up(db: Database, session: str, rules: Iterable[str]) -> None:
    """Close the single allowances of these rules."""
    sql = "UPDATE stops SET is_open = 0 WHERE session = ? AND rule = ? AND outcome = 'allowed once'"
    write_unless_held(db, sql, *([session, rule] for rule in rules))


def note_that_it_ran(db: Database, session: str, call: str) -> None:
    """Log the person's yes, if they were asked about this call. No host reports the answer itself."""
    asked = db.rows("SELECT rule, project FROM stops WHERE session = ? AND call = ? AND call != ''", [session, call])
    if asked:
        at = clock.now()
        allowed = [[rule, session, project, at, "allowed once", "", "", False] for rule, project in asked]
        write_unless_held(db, _INSERT, *allowed)
        write_unless_held(db, "UPDATE stops SET call = '' WHERE session = ? AND call = ?", [session, call])


def last_stopped(db: Database, session: str) -> list[str]:
    """Return the rules that the session's latest stopped act broke."""
    latest = f"SELECT max(at) FROM stops WHERE session = ?1 AND {_HELD}"
    return db.column(f"SELECT DISTINCT rule FROM stops WHERE session = ?1 AND {_HELD} AND at = ({latest})", [session])


def was_just_stopped(db: Database, session: str, act: str) -> bool:
    sql = "SELECT 1 FROM stops WHERE session = ? AND at >= ? AND act = ?"
    return bool(db.value(sql, [session, clock.now() - _SECONDS_TO_INSIST, act]))


def owed(db: Database, session: str) -> set[str]:
    """Return the rules that the session would break by finishing now."""
    return set(db.column("SELECT rule FROM owed_checks WHERE session = ?", [session]))


def owe(db: Database, session: str, rules: Iterable[str]) -> None:
    for rule in rules:
        write_unless_held(db, "INSERT OR IGNORE INTO owed_checks VALUES (?, ?)", [session, rule])


def release(db: Database, session: str, rules: Iterable[str]) -> None:
    for rule in rules:
        write_unless_held(db, "DELETE FROM owed_checks WHERE session = ? AND rule = ?", [session, rule])


def listed(db: Database, projects: Sequence[str], since: float) -> list[tuple[str, float, Outcome]]:
    """Return the rule, the time and the outcome of these projects' stops and allowances, earliest first."""
    sql = f"SELECT rule, at, outcome FROM stops WHERE project IN ({marks(projects)}) AND at >= ? ORDER BY at, rowid"
    return db.rows(sql, [*projects, since])
