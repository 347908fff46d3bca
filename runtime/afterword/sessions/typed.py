"""What the person typed: the prompts that a quote may come from, and those that no capture has covered.

The activity log has them. It never has a paused part, a scheduled prompt, or what a host attached.
"""

from collections.abc import Iterable
from typing import NamedTuple

from afterword import clock
from afterword.sessions import state
from afterword.sessions.state import Session, Span, write_unless_held
from afterword.store.database import Database
from afterword.text.excerpts import both_ends

_MOST_OF_A_SESSION = 1000  # prompts
_MOST_UNCOVERED = 60
_SHOWN = 2000  # characters of one prompt
_CAPTURE_SECONDS = 15 * 60  # after this long, a capture that has not saved is taken to have failed
_RECENT_SECONDS = 12 * 3600

_TYPED = """SELECT a.session, a.at, a.text FROM activity AS a JOIN sessions AS s ON s.id = a.session
            WHERE a.kind = 'prompt' AND NOT s.headless"""


class Prompt(NamedTuple):
    at: float
    text: str
    session: str = ""
    branch: str = ""  # empty on a trunk
    package: str = ""


def quotable(db: Database, project: str, session: str, span: str = "") -> list[Prompt]:
    """Return the prompts that a session's model has seen, its own first, and the latest of those first.

    They include its parent's, if it is a fork, and those that its capture was shown. Where a host does not say which
    session is calling, they are the latest of the project.
    """
    caller = state.get(db, session) if session else None
    if caller is None:
        return _prompts(db, "a.project = ? AND a.at > ?", [project, clock.now() - _RECENT_SECONDS])
    found = _prompts(db, "a.session = ?", [caller.id])
    if caller.began_at < caller.started_at:
        relatives = "a.project = ? AND s.began_at = ? AND a.at < ? AND s.id != ?"
        inherited = _prompts(db, relatives, [project, caller.began_at, caller.started_at, caller.id])
        found += [prompt._replace(session=caller.id) for prompt in inherited]
    for other, upto in _shown(db, span):
        found += _prompts(db, "a.session = ? AND a.at <= ?", [other, upto])
    return found


def _prompts(db: Database, condition: str, parameters: list[object]) -> list[Prompt]:
    rows = db.rows(f"{_TYPED} AND {condition} ORDER BY a.at DESC LIMIT ?", [*parameters, _MOST_OF_A_SESSION])
    return [Prompt(at, text, session) for session, at, text in rows]


def uncovered(db: Database, span: Span, room: int = 6000) -> list[Prompt]:
    """Return the prompts of the project's other sessions that no capture has covered, in about `room` characters.

    The oldest come first, so each gets its turn. A session is left out while another capture is reading it.
    """
    being_captured = "SELECT {} FROM spans WHERE status = 'offered' AND offered_at > :since AND token != :span"
    sql = f"""{_TYPED} AND a.project = :project AND s.id != :session AND a.at > ifnull(s.covered_at, s.saved_at)
              AND s.id NOT IN ({being_captured.format("session")} AND kind != 'trace')
              AND s.id NOT IN (SELECT session FROM shown_prompts WHERE span IN ({being_captured.format("token")}))
              ORDER BY a.at LIMIT {_MOST_UNCOVERED}"""
    since = clock.now() - _CAPTURE_SECONDS
    found: list[Prompt] = []
    for id, at, text in db.rows(
        sql, {"project": span.project, "session": span.session, "span": span.token, "since": since}
    ):
        session = state.get(db, id)
        if session is None or session.is_paused:
            continue
        shown = both_ends(text, _SHOWN)
        room -= len(shown)
        if room < 0 and found:
            break
        found.append(Prompt(at, shown, id, _branch_at(session, at), session.package or ""))
    return found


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
