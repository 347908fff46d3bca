"""Sessions and their spans."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from afterword.store.database import Database, Parameters
from afterword.store.records import marks


class Session(NamedTuple):
    """Fields after `ended_at` are kept as JSON, so one may be added, with a default, without a migration."""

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

    @property
    def was_ended_at_save(self) -> bool:
        """A hook has ended its capture. The guard stays up for the other calls of that reply, which still run."""
        return self.guard == "capture" and self.span != "" and self.span == self.completed == self.announced

    @property
    def is_paused(self) -> bool:
        return self.paused_at is not None

    def was_paused_at(self, at: float | None) -> bool:
        """A time that is unknown may lie in any pause."""
        spans = [*self.pauses, *([] if self.paused_at is None else [(self.paused_at, float("inf"))])]
        return any(at is None or start <= at < end for start, end in spans)


class Span(NamedTuple):
    """A stretch of a session that was put up for saving.

    `kind` is auto, manual (/capture), save (/save), learn, exit (a model, after the session)
    or trace (no model). `status` is offered, saved, missed, dropped, or withdrawn when it lapsed
    through no fault of the model's.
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
        return self.kind in ("auto", "exit")


_COLUMNS = Session._fields[:7]
_WAITING = "pauses-waiting"  # this file says that a pause was noted while the store could not be written


def get(db: Database, id: str) -> Session | None:
    return next(iter(_sessions(db, "WHERE id = ?", [id])), None) or _waiting_pauses(db).get(id)


def put(db: Database, session: Session) -> None:
    state = {name: value for name, value in session._asdict().items() if name not in _COLUMNS}
    row = [*session[: len(_COLUMNS)], json.dumps(state)]
    db.execute(f"INSERT OR REPLACE INTO sessions VALUES ({marks(row)})", row)


def note_pauses(db: Database, session: Session) -> None:
    """Call it whenever they change, so that they outlast a restore and need no write lock."""
    from afterword.privacy import purge_log

    purge_log.add(db.home, "session", [session._asdict()])
    if db.is_only_reading:
        (db.home.path / _WAITING).touch()


def store_waiting_pauses(db: Database) -> None:
    """Write the pauses that were noted while another process held the write lock."""
    if _waiting_pauses(db) and not db.is_only_reading and not db.in_transaction:
        with db.transaction():
            noted = _noted_pauses(db)
            pause_again(db)
        if noted == _noted_pauses(db):
            (db.home.path / _WAITING).unlink(missing_ok=True)


def paused(db: Database) -> list[Session]:
    return _sessions(db, "WHERE json_extract(state, '$.paused_at') IS NOT NULL", ())


def pause_again(db: Database) -> None:
    for id, noted in _noted_pauses(db).items():
        put(db, _with_pauses(get(db, id) or noted, noted))


def _noted_pauses(db: Database) -> dict[str, Session]:
    """Read each session as it was when its pauses last changed."""
    from afterword.privacy import purge_log

    return {
        fields["id"]: Session(**{name: value for name, value in fields.items() if name in Session._fields})
        for fields in purge_log.read(db.home, "session")
    }


def _waiting_pauses(db: Database) -> dict[str, Session]:
    return _noted_pauses(db) if (db.home.path / _WAITING).exists() else {}


def _with_pauses(session: Session, noted: Session) -> Session:
    return session._replace(paused_at=noted.paused_at, pauses=noted.pauses)


def pass_over_transcripts(db: Database) -> None:
    """After a purge, no digest or trace reads what has been said so far. The activity log, now blanked, stands in."""
    for session in _sessions(
        db, "WHERE ended_at IS NULL OR id IN (SELECT session FROM spans WHERE status = 'offered')", ()
    ):
        with suppress(OSError, ValueError):
            size = os.path.getsize(session.transcript)
            put(db, session._replace(saved_offset=max(size, session.saved_offset)))
            sql = "UPDATE spans SET transcript_offset = ? WHERE session = ? AND status = 'offered' AND kind != 'auto'"
            db.execute(sql, [size, session.id])


def before_a_clear(db: Database, new: Session) -> Session | None:
    """The session that the same host process had open. A daemon has many, of which one has just ended."""
    found = _sessions(db, "WHERE host = ? AND id != ? ORDER BY seen_at DESC LIMIT 50", [new.host, new.id])
    found = [one for one in found if one.host_pid == new.host_pid and (one.host_pid or one.project == new.project)]
    just_ended = [one for one in found if (one.ended_at or 0) > new.started_at - 30]
    return next(iter(just_ended + [one for one in found if one.project == new.project] + found), None)


def latest(db: Database, project: str, limit: int) -> list[Session]:
    return _sessions(db, "WHERE project = ? ORDER BY started_at DESC LIMIT ?", [project, limit])


def unended(db: Database, limit: int = 100) -> list[Session]:
    return _sessions(db, "WHERE ended_at IS NULL ORDER BY seen_at DESC LIMIT ?", [limit])


def span(db: Database, token: str) -> Span | None:
    return next(iter(_spans(db, "WHERE token = ?", [token])), None)


def put_span(db: Database, span: Span) -> None:
    db.execute(f"INSERT OR REPLACE INTO spans VALUES ({marks(span)})", span)


def set_usage(db: Database, token: str, input_tokens: int, cached_tokens: int, output_tokens: int) -> None:
    sql = "UPDATE spans SET input_tokens = ?, cached_tokens = ?, output_tokens = ? WHERE token = ?"
    db.execute(sql, [input_tokens, cached_tokens, output_tokens, token])


def spans_of(db: Database, session: str, limit: int = 200) -> list[Span]:
    """Latest first."""
    return _spans(db, "WHERE session = ? ORDER BY offered_at DESC LIMIT ?", [session, limit])


def open_spans(db: Database, kind: str, before: float) -> list[Span]:
    return _spans(db, "WHERE status = 'offered' AND kind = ? AND offered_at < ?", [kind, before])


def quiet_captures_since(db: Database, timestamp: float) -> int:
    sql = "SELECT count(*) FROM spans WHERE offered_at >= ? AND kind IN ('auto', 'exit') AND status != 'withdrawn'"
    return int(db.value(sql, [timestamp]))


def _sessions(db: Database, clause: str, parameters: Parameters) -> list[Session]:
    found = []
    for *columns, text in db.rows(f"SELECT * FROM sessions {clause}", parameters):
        state = {name: value for name, value in json.loads(text).items() if name in Session._fields}
        found.append(Session(*columns, **state))
    waiting = _waiting_pauses(db)
    return [_with_pauses(one, waiting[one.id]) if one.id in waiting else one for one in found]


def _spans(db: Database, clause: str, parameters: Parameters) -> list[Span]:
    return [Span._make(row) for row in db.rows(f"SELECT * FROM spans {clause}", parameters)]
