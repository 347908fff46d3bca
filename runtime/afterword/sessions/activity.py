"""A log of each session's prompts, files and commands, and of what was put into its context."""

from collections.abc import Iterable

from afterword.sessions.state import Session, noted_now, write_unless_held
from afterword.store.database import Database
from afterword.text.redaction import redact, without_private

EXCERPT = 500  # characters
WHOLE_PROMPT = 32_000  # characters. A longer one loses its middle
_GAP = "\n[…]\n"
_BEGINNING = f"substr(text, 1, {EXCERPT})"
ENDED = "ended:"  # before the id of a record that a reader was told no longer holds
SENT = "sent"  # the kind of entry that holds a delivery's text
ADD = "INSERT INTO activity VALUES (?, ?, ?, ?, ?)"


def note(db: Database, session: Session, kind: str, text: str, at: float | None = None) -> None:
    """Log what a session did. `kind` is prompt, answer, read, edit, command or failed command."""
    if excerpt := whole_prompt(text) if kind == "prompt" else _excerpt(text):
        write_unless_held(db, ADD, [session.id, session.project, at or noted_now(), kind, excerpt])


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
    db: Database, session: Session, reason: str, sizes: Iterable[tuple[str, int]], subagent: str = ""
) -> None:
    """Log which records were put into a context. `sizes` are their ids with their estimated tokens."""
    shared = (session.id, _reader(session, subagent), session.project, noted_now(), redact(reason))
    rows = [(*shared, record, tokens) for record, tokens in sizes]
    write_unless_held(db, "INSERT INTO injections VALUES (?, ?, ?, ?, ?, ?, ?)", *rows)


def pass_on(db: Database, session: Session, call: str, subagent: str) -> None:
    """Count what was added to a call's task as given to the subagent that it started."""
    sql = "UPDATE injections SET reader = ? WHERE session = ? AND reader = ?"
    write_unless_held(db, sql, [subagent, session.id, call])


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
    """Return the tokens that this reader has been given in its project since its last compaction, by reason."""
    sql = "SELECT reason, sum(tokens) FROM injections WHERE session = ? AND reader = ? AND +project = ? GROUP BY 1"
    return dict(db.rows(sql, [session.id, _reader(session, subagent), session.project]))


def injected_for(db: Database, session: str, reason: str) -> list[str]:
    return db.column("SELECT DISTINCT record FROM injections WHERE session = ? AND reason = ?", [session, reason])


def whole_prompt(text: str) -> str:
    """Redact a prompt, and keep all of it or both its ends, where a person adds their words to a paste.

    More is redacted than is kept, so no secret is split.
    """
    text = without_private(text).strip()
    if len(text) <= WHOLE_PROMPT * 3 // 2:
        return both_ends(redact(text).strip(), WHOLE_PROMPT)
    read = WHOLE_PROMPT * 3 // 4
    start, end = redact(text[:read]), redact(text[-read:])
    return start[: len(start) * 2 // 3] + _GAP + end[len(end) // 3 + len(_GAP) :]


def both_ends(text: str, most: int) -> str:
    """Cut the middle out of a text that has more than this many characters."""
    if len(text) <= most:
        return text
    half = (most - len(_GAP)) // 2
    return text[:half] + _GAP + text[-half:]
