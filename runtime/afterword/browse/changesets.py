"""What the log shows of changesets."""

import re
from typing import NamedTuple

from afterword.browse.wording import counted, noun_for, tally
from afterword.errors import NotFound
from afterword.recall import listing
from afterword.sessions import state
from afterword.store import changes, exchange, records
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.workspace import Workspace

_WRITTEN = "WHERE changeset = ?1 AND retracted_by IS NOT ?1"
_SESSION = "json_extract(origin, '$.session')"
# A session's id is also on what Afterword tidied up or brought in while it ran, which is not that session's doing.
_ITS_OWN = f"(kind IN ('capture', 'record') OR {changes.ASKED_FOR})"
# What each kind of changeset did. A kind that is not here says so in its own text.
_ACTS = {
    "remember": "Remembered {one}",
    "edit": "Changed {one}",
    "widen": "Gave {one} to every project",
    "team": "Gave {some} to the team",
    "forget": "Forgot {some}",
    "entity": "Stored {one}",
    "state": "Stored {one}",
    "event": "Wrote in the journal",
    "record": "Recorded a conversation",
    "rule": "Proposed {one}",
    "draft": "Proposed {some}",
    "approve": "Approved {some}",
    "reject": "Rejected {some}",
    "save": "Saved",
    "capture": "Captured",
    "trace": "Noted work that no capture covered",
    "learn": "Learned from the project's past",
    "import": "Imported from {source}",
    "share": "Read the shared files",
    "enclosing": "Followed the enclosing project",
    "sync": "Received by sync",
    "correction": "Corrected by sync",
    "sleep": "Tidied up",
}


class Headline(NamedTuple):
    """What a changeset did and to what, in the words of both the log and the viewer."""

    change: Changeset
    act: str
    subject: Record | None

    @property
    def counts(self) -> str:
        """What it wrote, unless the act says as much."""
        said = tally(self.change.text)
        return "" if self.change.undoes or re.fullmatch("[a-z ]+ 1 [a-z ]+", said) else said


class ChangeDetail(NamedTuple):
    headline: Headline
    written: list[Record]
    removed: list[Record]  # taken back, with nothing in their place
    session: state.Session | None


def detail(workspace: Workspace, id: str, limit: int, offset: int = 0) -> ChangeDetail:
    """Return a changeset with one page of what it wrote, and one of what it took back."""
    db = workspace.db
    found = listing.find_changeset(workspace, id)
    session = state.get(db, found.origin.get("session", ""))
    written = records.select(db, f"{_WRITTEN} ORDER BY seq LIMIT ?2 OFFSET ?3", [found.id, limit, offset])
    return ChangeDetail(headline(db, found), written, _removed(db, found.id, limit, offset), session)


def page(workspace: Workspace, limit: int, offset: int) -> list[Headline]:
    """List changesets, latest first."""
    clause = "WHERE project = ? ORDER BY seq DESC LIMIT ? OFFSET ?"
    found = changes.select(workspace.db, clause, [workspace.project, limit, offset])
    return [headline(workspace.db, change) for change in found]


def touching(workspace: Workspace, versions: list[Record], limit: int) -> list[Headline]:
    """List the changesets that touched any of these versions, latest first, each with the one it is most about."""
    touched: dict[str, Record] = {}
    for version in versions:
        for row in exchange.rows_of(workspace.db, version.id):
            touched[row.changeset] = row
            touched.setdefault(row.retracted_by or "", row)
    every = (changes.get(workspace.db, id) for id in touched)
    found = [one for one in every if one and listing.is_readable(workspace, one.project)]
    latest = sorted(found, key=lambda one: -one.seq)[:limit]
    return [headline(workspace.db, one)._replace(subject=touched[one.id]) for one in latest]


def of_session(db: Database, session: str) -> list[Changeset]:
    """Return a session's own writes, and its trace, which a later session may have written for it."""
    traces = "+kind = 'trace' AND id IN (SELECT changeset FROM spans WHERE session = ?1)"
    return changes.select(db, f"WHERE {_SESSION} = ?1 AND {_ITS_OWN} OR {traces}", [session])


def latest_session(workspace: Workspace) -> str:
    """Return the last session that wrote anything of its own in this project."""
    clause = f"WHERE project = ? AND {_SESSION} != '' AND kind != 'record' AND {_ITS_OWN} ORDER BY seq DESC LIMIT 1"
    if found := changes.select(workspace.db, clause, [workspace.project]):
        return found[0].origin["session"]
    raise NotFound("No session has written anything in this project yet.")


def headline(db: Database, change: Changeset) -> Headline:
    """Word a changeset. An undo or a redo is named after the change that its chain began with."""
    first = changes.chain_of(db, change)[-1]
    last = last_written(db, first.id)
    entry = last.body if last and last.type == "event" and isinstance(last.body, dict) else {}
    subject = last if entry.get("summary") else _main_record(db, first.id)
    act = _act(db, first, subject)
    if first.kind == "save" and entry.get("acted") and subject != last and "session" not in first.origin:
        act = entry["acted"][0]  # a person's decision in the inbox
    if change.undoes:
        act = f"{'Redid' if change.is_redo else 'Undid'} “{act}”" if first != change else "Undid a change"
    return Headline(change, act, subject)


def _act(db: Database, change: Changeset, subject: Record | None) -> str:
    words = _ACTS.get(change.kind)
    if words is None:
        return change.text.rpartition(": ")[0] or change.text[:1].upper() + change.text[1:]
    noun = noun_for(subject) if subject else "erased record"
    one = some = f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
    if subject and "{some}" in words:
        sql = f"SELECT type, count(*) FROM records {_WRITTEN} AND +status = ?2 AND (valid_to < ?3) = ?4 GROUP BY type"
        counts = db.rows(sql, [change.id, subject.status, records.FOREVER, subject.valid_to is not None])
        if sum(number for _, number in counts) > 1:
            some = " and ".join(counted(number, type) for type, number in counts)
    return words.format(one=one, some=some, source=change.origin.get("source", "an export"))


def _main_record(db: Database, changeset: str) -> Record | None:
    """Return the record that best tells what a changeset was about: knowledge before documents, and new before old."""
    rows = changes.written(db, changeset, 10)
    return min(rows, key=lambda row: (row.type == "event", row.type == "state", row.valid_to is not None), default=None)


def last_written(db: Database, changeset: str) -> Record | None:
    """Return the last row that a changeset wrote. For a save, this is its entry in the journal."""
    rows = records.select(db, "WHERE changeset = ? ORDER BY seq DESC LIMIT 1", [changeset])
    return rows[0] if rows else None


def _removed(db: Database, changeset: str, limit: int, offset: int) -> list[Record]:
    """Return the rows that a changeset took back and put nothing in the place of."""
    clause = """WHERE retracted_by = ?1
                AND NOT EXISTS (SELECT 1 FROM records WHERE id = r.id AND +changeset = ?1)
                ORDER BY seq LIMIT ?2 OFFSET ?3"""
    return records.select(db, clause, [changeset, limit, offset])
