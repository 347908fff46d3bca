"""The rows of sessions and of their spans."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from afterword import clock
from afterword.store.database import Database, Parameters


class Session(NamedTuple):
    """One conversation with an agent. Each field is a column of `sessions`."""

    id: str
    host: str
    project: str
    folder: str
    started_at: float
    seen_at: float
    ended_at: float | None = None
    began_at: float = 0.0  # when the root of its lineage started
    awaits_lineage: bool = False  # a fork whose transcript has not been written yet
    transcript: str = ""
    host_pid: int = 0
    headless: bool = False
    paused_at: float | None = None
    pauses: Sequence[tuple[float, float]] = ()  # those that the person has ended
    compactions: int = 0
    activity: int = 0  # all weighted activity so far
    tally_read: int = 0  # how much of the shell's tally file is in `activity`
    offered_upto: int = 0  # activity that needs no further offer: saved, or dropped
    saved_upto: int = 0  # activity that a save or a trace has covered
    saved_at: float = 0.0
    saved_offset: int = 0  # the transcript's length then
    deliberate_at: float = 0.0  # /save's own marker
    last_offer_at: float | None = None
    retry: bool = False
    deferrals: int = 0
    span: str = ""  # the token of the latest offer
    guard: str = ""  # "capture", "preview" or nothing
    guard_at: float = 0.0
    previewing: bool = False
    package: str | None = None  # that it began in
    branches: Sequence[tuple[float, str]] = ()  # each that its prompts were typed on, and since when. "" is a trunk
    prompted_at: float = 0.0
    synced_at: float = 0.0  # it has been told what had arrived by then
    covered_at: float | None = None  # a model has been asked to record what was said until then. None: `saved_at`
    direct: str = ""  # the latest span whose prompt the model fetched with a tool, and not through a skill
    completed: str = ""  # the latest such span whose save left nothing to do
    announced: str = ""  # the latest span whose conflicts and proposals the person has been shown
    noticed: str = ""  # `news.version` when a stop last looked for something to show
    forked: str = ""  # the latest span that was handed to a mod
    cost: float = 0.0  # of its own turns, as `spans.cost` weighs them. Only a mod reports it

    @property
    def was_ended_at_save(self) -> bool:
        """Say whether a hook ended its capture. The guard stays up for that reply's other calls, which still run."""
        return self.guard == "capture" and self.span != "" and self.span == self.completed == self.announced

    @property
    def is_paused(self) -> bool:
        return self.paused_at is not None

    def was_paused_at(self, at: float | None) -> bool:
        """Say whether a time lies in a pause. A time that is unknown may lie in any."""
        if at is None:
            return self.is_paused or bool(self.pauses)
        if self.paused_at is not None and self.paused_at <= at:
            return True
        return any(start <= at < end for start, end in self.pauses)

    @property
    def latest_branch(self) -> str:
        return self.branches[-1][1] if self.branches else ""


class Span(NamedTuple):
    """A stretch of a session that was put up for saving.

    `kind` is auto (the quiet turn), background or idle (a fork), manual (/capture), save (/save), learn,
    exit (a model, after the session) or trace (no model). `status` is offered, saved, missed, dropped, or withdrawn
    when it lapsed through no fault of the model's.
    """

    token: str
    session: str
    project: str
    kind: str
    status: str
    upto: int
    offered_at: float
    transcript_offset: int
    changeset: str | None = None
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0

    @property
    def is_quiet(self) -> bool:
        return self.kind in ("auto", "exit") or self.is_fork

    @property
    def is_fork(self) -> bool:
        return self.kind in ("background", "idle")

    @property
    def was_asked_for(self) -> bool:
        return self.kind in ("manual", "save", "learn")


_COLUMNS = ", ".join(Session._fields)
_noted: ContextVar[list[float]] = ContextVar("noted")
_FLAGS = ("awaits_lineage", "headless", "retry", "previewing")
_LISTS = ("pauses", "branches")  # their columns hold JSON


def write_unless_held(db: Database, sql: str, *rows: Parameters) -> bool:
    """Write a session's bookkeeping, once for each row of parameters, and return whether it was written.

    This is the one place where a write is skipped. A hook that finds another process's long write in its way goes on
    without its bookkeeping, so that the person is not kept waiting.
    """
    if db.is_only_reading:
        return False
    db.execute_many(sql, rows)
    return True


def get(db: Database, id: str) -> Session | None:
    if not id:  # a command or a program, which has no session
        return None
    if found := _sessions(db, "WHERE id = ?", [id]):
        return found[0]
    return _unstored_pauses(db).get(id)


def put(db: Database, session: Session) -> None:
    row = session._asdict()
    for name in _LISTS:
        row[name] = json.dumps(row[name])
    values = ", ".join(f":{name}" for name in row)
    write_unless_held(db, f"INSERT OR REPLACE INTO sessions ({_COLUMNS}) VALUES ({values})", row)


def note_noticed(db: Database, id: str, version: str) -> None:
    write_unless_held(db, "UPDATE sessions SET noticed = ? WHERE id = ?", [version, id])


def log_pauses(db: Database, session: Session) -> None:
    """Log a session's pauses beside the store whenever they change, so that they outlast it and need no write lock."""
    from afterword.store import purge_log  # here and below, since few sessions are ever paused

    purge_log.add(db.home, "session", [session._asdict()])


def store_logged_pauses(db: Database) -> None:
    """Bring the store up to date with the log, which is ahead after a held lock, a restore or a lost store."""
    if not _log_is_ahead(db):
        return
    with db.transaction():
        size = _log_size(db)  # before the log is read, so that what is added meanwhile is read next time
        for id, logged in _logged_pauses(db).items():
            put(db, _with_pauses(get(db, id) or logged, logged))
        write_unless_held(db, "UPDATE pause_log SET bytes_stored = ?", [size])


def _log_size(db: Database) -> int:
    try:
        return os.path.getsize(db.home.purge_log)
    except FileNotFoundError:
        return 0


def _log_is_ahead(db: Database) -> bool:
    size = _log_size(db)
    return size > 0 and size != db.value("SELECT bytes_stored FROM pause_log")


def _logged_pauses(db: Database) -> dict[str, Session]:
    """Read each session as it was when its pauses last changed."""
    from afterword.store import purge_log

    return {
        fields["id"]: Session(**{name: value for name, value in fields.items() if name in Session._fields})
        for fields in purge_log.read(db.home, "session")
    }


def _unstored_pauses(db: Database) -> dict[str, Session]:
    return _logged_pauses(db) if _log_is_ahead(db) else {}


def _with_pauses(session: Session, logged: Session) -> Session:
    return session._replace(paused_at=logged.paused_at, pauses=logged.pauses)


def paused(db: Database) -> list[Session]:
    return _sessions(db, "WHERE paused_at IS NOT NULL", ())


def transcript_size(session: Session) -> int:
    try:
        return os.path.getsize(session.transcript)
    except (OSError, ValueError):
        return 0


def pass_over_transcripts(db: Database) -> None:
    """Keep digests and traces from what has been said so far, after a purge. The blanked activity log stands in."""
    unfinished = "WHERE ended_at IS NULL OR id IN (SELECT session FROM spans WHERE status = 'offered')"
    sql = "UPDATE spans SET transcript_offset = ? WHERE session = ? AND status = 'offered' AND kind != 'auto'"
    for session in _sessions(db, unfinished, ()):
        if size := transcript_size(session):
            put(db, session._replace(saved_offset=max(size, session.saved_offset)))
            db.execute(sql, [size, session.id])


def before_a_clear(db: Database, new: Session) -> Session | None:
    """Find the session that the same host process had open. A daemon has many, of which one has just ended."""
    recent = _sessions(db, "WHERE host = ? AND id != ? ORDER BY seen_at DESC LIMIT 50", [new.host, new.id])
    same_process = [one for one in recent if one.host_pid == new.host_pid]
    if not new.host_pid:
        same_process = [one for one in same_process if one.project == new.project]
    just_ended = [one for one in same_process if (one.ended_at or 0) > new.started_at - 30]
    same_project = [one for one in same_process if one.project == new.project]
    likeliest = just_ended or same_project or same_process
    return likeliest[0] if likeliest else None


def latest(db: Database, project: str, limit: int) -> list[Session]:
    return _sessions(db, "WHERE project = ? ORDER BY started_at DESC LIMIT ?", [project, limit])


def unended(db: Database, limit: int = 100) -> list[Session]:
    return _sessions(db, "WHERE ended_at IS NULL ORDER BY seen_at DESC LIMIT ?", [limit])


def span(db: Database, token: str) -> Span | None:
    found = _spans(db, "WHERE token = ?", [token])
    return found[0] if found else None


def latest_offer(db: Database, session: Session) -> Span | None:
    return span(db, session.span) if session.span else None


def put_span(db: Database, span: Span) -> None:
    write_unless_held(db, "INSERT OR REPLACE INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", span)


def set_usage(db: Database, token: str, input_tokens: int, cached_tokens: int, output_tokens: int) -> None:
    sql = "UPDATE spans SET input_tokens = ?, cached_tokens = ?, output_tokens = ? WHERE token = ?"
    write_unless_held(db, sql, [input_tokens, cached_tokens, output_tokens, token])


def spans_of(db: Database, session: str, limit: int = 200) -> list[Span]:
    """Return a session's spans, latest first."""
    return _spans(db, "WHERE session = ? ORDER BY offered_at DESC LIMIT ?", [session, limit])


def open_spans(db: Database, kind: str, before: float) -> list[Span]:
    return _spans(db, "WHERE status = 'offered' AND kind = ? AND offered_at < ?", [kind, before])


def open_fork(db: Database, session: str) -> Span | None:
    found = _spans(db, "WHERE session = ? AND status = 'offered' AND kind IN ('background', 'idle')", [session])
    return found[0] if found else None


def quiet_captures_today(db: Database) -> list[float]:
    """Return when each of today's automatic captures was offered."""
    sql = """SELECT offered_at FROM spans
             WHERE offered_at >= ? AND kind IN ('auto', 'background', 'idle', 'exit') AND status != 'withdrawn'"""
    return db.column(sql, [clock.start_of_day(clock.now())])


def rate_limited_at(db: Database, host: str) -> float | None:
    timestamp: float | None = db.value("SELECT at FROM rate_limits WHERE host = ?", [host])
    return timestamp


def note_rate_limit(db: Database, host: str) -> None:
    write_unless_held(db, "INSERT OR REPLACE INTO rate_limits VALUES (?, ?)", [host, clock.now()])


def _sessions(db: Database, clause: str, parameters: Parameters) -> list[Session]:
    found = [_from_row(row) for row in db.rows(f"SELECT {_COLUMNS} FROM sessions {clause}", parameters)]
    logged = _unstored_pauses(db)
    return [_with_pauses(one, logged[one.id]) if one.id in logged else one for one in found]


def _from_row(row: Sequence[Any]) -> Session:
    fields = dict(zip(Session._fields, row, strict=True))
    for name in _FLAGS:
        fields[name] = bool(fields[name])
    for name in _LISTS:
        fields[name] = json.loads(fields[name])
    return Session(**fields)


def _spans(db: Database, clause: str, parameters: Parameters) -> list[Span]:
    return [Span._make(row) for row in db.rows(f"SELECT * FROM spans {clause}", parameters)]


@contextmanager
def noting() -> Iterator[list[float]]:
    """Collect the times of all that is logged in the block."""
    outer = _noted.set([])
    try:
        yield _noted.get()
    finally:
        _noted.reset(outer)


def noted_now() -> float:
    """Return the time for a new entry of a log, and add it to those that `noting` collects."""
    now = clock.now()
    _noted.get([]).append(now)
    return now
