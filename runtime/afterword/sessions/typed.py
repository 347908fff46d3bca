"""What the person typed: the prompts that a quote may come from, and those that no capture has covered.

The activity log has them. It never has a paused part, a scheduled prompt, or what a host attached.
"""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from afterword import clock
from afterword.sessions import state
from afterword.sessions.activity import both_ends
from afterword.sessions.state import Session, Span, write_unless_held
from afterword.store.database import Database

_MOST_OF_A_SESSION = 1000  # prompts
_SHOWN = 2000  # characters of one prompt
_LABEL = 30
_CAPTURE_SECONDS = 15 * 60  # after this long, a capture that has not saved is taken to have failed
_RECENT_SECONDS = 12 * 3600

_TYPED = "FROM activity AS a JOIN sessions AS s ON s.id = a.session WHERE a.kind = 'prompt' AND NOT s.headless"


class Prompt(NamedTuple):
    at: float
    text: str
    session: str = ""
    branch: str = ""  # empty on a trunk
    package: str = ""
    project: str = ""  # that it was typed in


def quotable(db: Database, project: str, session: str, span: str = "") -> list[Prompt]:
    """Return the prompts that a session's model has seen, its own first, and the latest of those first.

    They include its parent's, if it is a fork, and those that its capture was shown. Where a host does not say which
    session is calling, they are the latest of the project.
    """
    caller = state.get(db, session)
    found = _prompts(db, "a.session = ?", [session])
    if not found and not (caller and (caller.transcript or caller.host_pid or caller.headless)):  # no hook knows it
        found = _prompts(db, "a.project = ? AND a.at > ?", [project, clock.now() - _RECENT_SECONDS])
    if caller and caller.began_at < caller.started_at:
        relatives = "a.project = ? AND s.began_at = ? AND a.at < ? AND s.id != ?"
        inherited = _prompts(db, relatives, [project, caller.began_at, caller.started_at, caller.id])
        found += [prompt._replace(session=caller.id) for prompt in inherited]
    for other, upto in _shown(db, span):
        found += _prompts(db, "a.session = ? AND a.at <= ?", [other, upto])
    return found


def _prompts(db: Database, condition: str, parameters: list[object]) -> list[Prompt]:
    sql = f"SELECT a.session, a.at, a.text, a.project {_TYPED} AND {condition} ORDER BY a.at DESC LIMIT ?"
    rows = db.rows(sql, [*parameters, _MOST_OF_A_SESSION])
    return [Prompt(at, text, session, project=project) for session, at, text, project in rows]


def uncovered(db: Database, span: Span, room: int = 6000) -> list[Prompt]:
    """Return the prompts of the project's other sessions that no capture has covered, earliest first.

    They fill about `room` characters. Half is for the oldest and the rest for the latest sessions, so that a backlog
    starves neither. Each session's come in order, since what is covered is kept as one time.
    """
    waiting = _waiting(db, span)
    oldest = _fitting(waiting, room // 2) or waiting[:1]
    last_typed = {one.session: one.at for one in waiting}
    rest = sorted(waiting[len(oldest) :], key=lambda one: (-last_typed[one.session], one.at))
    found = []
    for one in sorted([*oldest, *_fitting(rest, room - sum(one.size for one in oldest))]):
        if session := state.get(db, one.session):
            text = both_ends(db.value("SELECT text FROM activity WHERE rowid = ?", [one.row]) or "", _SHOWN)
            found.append(Prompt(one.at, text, session.id, _branch_at(session, one.at), session.package or ""))
    return found


class _Waiting(NamedTuple):
    at: float
    session: str
    row: int
    size: int  # as it would be shown, with its label


def _waiting(db: Database, span: Span) -> list[_Waiting]:
    """List the uncovered prompts, earliest first. A session is left out while another capture is reading it."""
    sql = f"""
        WITH running AS (SELECT * FROM spans WHERE status = 'offered' AND offered_at > :since AND token != :span)
        SELECT a.at, a.session, a.rowid, min(length(a.text), {_SHOWN}) + {_LABEL} {_TYPED}
        AND a.project = :project AND s.id != :session AND a.at > ifnull(s.covered_at, s.saved_at)
        AND s.paused_at IS NULL
        AND s.id NOT IN (SELECT session FROM running WHERE kind != 'trace')
        AND s.id NOT IN (SELECT session FROM shown_prompts WHERE span IN (SELECT token FROM running))
        ORDER BY a.at"""
    since = clock.now() - _CAPTURE_SECONDS
    rows = db.rows(sql, {"project": span.project, "session": span.session, "span": span.token, "since": since})
    return [_Waiting._make(row) for row in rows]


def _fitting(waiting: list[_Waiting], room: int) -> list[_Waiting]:
    """Return as many from the start as fit."""
    totals = accumulate(one.size for one in waiting)
    return [one for one, total in zip(waiting, totals, strict=True) if total <= room]


def _branch_at(session: Session, at: float) -> str:
    return next((name for since, name in reversed(session.branches) if since <= at), "")


def note_shown(db: Database, span: Span, prompts: Iterable[Prompt]) -> None:
    """Note which uncovered prompts a capture was shown. It may then quote them, and its save covers them."""
    latest = {prompt.session: prompt.at for prompt in sorted(prompts)}
    rows = [(span.token, session, at) for session, at in latest.items()]
    write_unless_held(db, "INSERT OR REPLACE INTO shown_prompts VALUES (?, ?, ?)", *rows)


def cover_shown(db: Database, span: Span) -> None:
    """See that no later capture is shown what this one was. Call it inside the save's transaction."""
    for id, upto in _shown(db, span.token):
        if session := state.get(db, id):
            state.put(db, session._replace(covered_at=max(upto, session.covered_at or 0)))
    old = "SELECT token FROM spans WHERE offered_at < ?"
    db.execute(f"DELETE FROM shown_prompts WHERE span IN ({old})", [clock.now() - clock.DAY])


def _shown(db: Database, span: str) -> list[tuple[str, float]]:
    return db.rows("SELECT session, upto FROM shown_prompts WHERE span = ? ORDER BY upto DESC", [span])
