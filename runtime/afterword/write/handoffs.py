"""Handoffs: where a branch's work stands, with its open next steps and warnings.

A step or a warning is a line in one of the body's lists. Its id comes from the words that it was first written with, so
every machine agrees on it. The record's `tracking` has each line's id and date, and says when any was closed.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from afterword import clock
from afterword.scope import location
from afterword.scope.visibility import Place
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import documents

LISTS = ("forward", "warnings", "after_merge")
_TAKEN_BACK = "[Written with work that has been taken back here] "


class Line(NamedTuple):
    """A step or a warning."""

    id: str  # which stays, even if a purge erases some of its words
    part: str  # one of `LISTS`
    words: Any
    at: float


class Handoff(NamedTuple):
    branch: str
    at: float  # when the summary was written
    summary: str = ""
    package: str = ""
    lines: Sequence[Line] = ()
    closed: Mapping[str, float] = {}  # when each line was closed, by id. It may be a line of a wider handoff
    cleared_at: float = 0.0  # when all the inherited warnings were closed
    landing_of: str = ""  # the id of a branch's handoff, if its landing wrote this version

    @property
    def forward(self) -> list[Any]:
        return self.words_in("forward")

    @property
    def warnings(self) -> list[Any]:
        return self.words_in("warnings")

    @property
    def after_merge(self) -> list[Any]:
        return self.words_in("after_merge")

    @property
    def dates(self) -> dict[str, float]:
        """When each line was written, by id."""
        return {line.id: line.at for line in self.lines}

    def words_in(self, part: str) -> list[Any]:
        return [line.words for line in self.lines if line.part == part]

    def without(self, ids: Collection[str]) -> "Handoff":
        return self._replace(lines=[line for line in self.lines if line.id not in ids])

    def closes(self, wider: "Handoff") -> set[str]:
        """Return the ids of another handoff's lines that this one has closed since they were written."""
        return {line.id for line in wider.lines if self.closed.get(line.id, 0) >= line.at}

    def inherits(self, wider: "Handoff") -> "Handoff":
        """Return another handoff as it holds under this one."""
        cleared = {line.id for line in wider.lines if line.part == "warnings" and self.cleared_at >= line.at}
        return wider.without(self.dates.keys() | self.closes(wider) | cleared)


def id_of(words: Any) -> str:
    return records.digest(str(words))[:6]


def _stored(record: Record) -> Handoff:
    body = record.body if isinstance(record.body, dict) else {}
    tracking, lines = record.tracking, []
    tracked = iter(tracking.get("lines", ()))
    for part in LISTS:
        listed = body.get(part) or []
        for words in listed if isinstance(listed, list) else [listed]:
            if known := next(tracked, None):
                lines.append(Line(known["id"], part, words, known["at"]))
            else:  # it was written as a state document, or by an earlier release, which dated each list as a whole
                lines.append(Line(id_of(words), part, words, record.since.get(part, record.valid_from)))
    return Handoff(
        record.branch,
        record.since.get("summary", record.valid_from),
        str(body.get("summary", record.text) or ""),
        record.package,
        lines,
        tracking.get("closed", {}),
        tracking.get("cleared_at", 0.0),
        tracking.get("landing_of", ""),
    )


def _details(handoff: Handoff, rest: Any) -> dict[str, Any]:
    """Return the details that store a handoff. `rest` has the body's other parts."""
    body = dict(rest) if isinstance(rest, dict) else {}
    body |= {"summary": handoff.summary, **{part: handoff.words_in(part) for part in LISTS}}
    if not handoff.after_merge:
        del body["after_merge"]
    tracking = {
        "lines": [{"id": line.id, "at": line.at} for part in LISTS for line in handoff.lines if line.part == part],
        "closed": dict(handoff.closed),
        "cleared_at": handoff.cleared_at,
        "landing_of": handoff.landing_of,
    }
    return {"body": body, "since": {"summary": handoff.at}, "tracking": tracking}


def _joined(base: Handoff, ours: Handoff, theirs: Handoff) -> Handoff:
    """Keep what either has added or said again since `base`, the newest first, less what either has closed."""

    def has_ended(line: Line, side: Handoff) -> bool:
        if line.id in side.dates:
            return False
        closed_at = side.closed.get(line.id, 0)
        if line.id in base.dates:
            return line.at <= max(base.dates[line.id], closed_at)
        return closed_at > base.closed.get(line.id, 0)

    sides = sorted((ours, theirs), key=lambda side: side.at)
    dates = _later_of_each(ours.dates, theirs.dates)
    either = {line.id: line._replace(at=dates[line.id]) for side in sides for line in side.lines}
    still_open = [line for line in either.values() if not any(has_ended(line, side) for side in sides)]
    return max(sides, key=lambda side: (bool(side.summary), side.at))._replace(
        lines=sorted(still_open, key=lambda line: -line.at),
        closed=_later_of_each(ours.closed, theirs.closed),
        cleared_at=max(ours.cleared_at, theirs.cleared_at),
        landing_of="",
    )


def _later_of_each(ours: Mapping[str, float], theirs: Mapping[str, float]) -> dict[str, float]:
    return {id: max(ours.get(id, 0), theirs.get(id, 0)) for id in sorted({*ours, *theirs})}


def join(base: Record | None, winner: Record, loser: Record) -> tuple[str, dict[str, Any]] | None:
    """Return the text and details of a handoff that two machines changed apart, unless the winner has it all."""
    ours = _stored(winner)
    joined = _joined(_stored(base) if base else Handoff("", 0), ours, _stored(loser))
    if all(getattr(joined, name) == getattr(ours, name) for name in ("summary", "dates", "closed", "cleared_at")):
        return None
    data = {"name": documents.HANDOFF, "branch": winner.branch, "package": winner.package or None}
    details = _details(joined, winner.body)
    return documents.words(details["body"]), data | details


def _unexpired(workspace: Workspace, handoff: Handoff) -> Handoff:
    """Leave out the lines and closings that are too old. A step for after the merge waits as long as that takes."""
    settings, now = workspace.settings.briefing, clock.now()
    days = {"forward": settings.next_steps_days, "warnings": settings.warning_days}
    return handoff._replace(
        lines=[line for line in handoff.lines if line.part not in days or now - line.at <= days[line.part] * clock.DAY],
        closed={id: at for id, at in handoff.closed.items() if now - at <= max(days.values()) * clock.DAY},
    )


def read(workspace: Workspace, record: Record) -> Handoff:
    """Read a handoff as it holds in this checkout.

    A landing counts only where its work is. Any other line may be about something else than the work that it was saved
    with, so it is only marked when that is taken back.
    """
    db, handoff, standings = workspace.db, _stored(record), location.compared(workspace).standings
    absent = [doc for doc, one in standings.items() if one in ("taken back", "not yet")]
    clause = f"WHERE doc IN ({', '.join(map(str, absent))}) AND +kind = 'handoff' AND retracted_at IS NULL"
    lacked = {one.id: standings[one.doc] for one in records.select(db, clause)} if absent else {}
    clause = "WHERE project = ? AND type = 'state' AND key = ? AND retracted_at IS NULL ORDER BY +seq DESC LIMIT 100"
    marked, summary = set(), handoff.summary
    for version in records.select(db, clause, [record.project, record.key]) if lacked else ():
        is_a_landing = version.tracking.get("landing_of") in lacked
        if is_a_landing or lacked.get(version.id) == "taken back":
            written, before = _stored(version), records.get(db, version.supersedes or "")
            earlier = _stored(before) if before else Handoff(record.branch, 0)
            without_it = _joined(written, handoff, earlier)
            if is_a_landing:  # which may have given a new date to a step that an earlier landing brought
                dates = {id: at for id, at in earlier.dates.items() if handoff.dates.get(id) == written.dates.get(id)}
                lines = [line._replace(at=dates.get(line.id, line.at)) for line in without_it.lines]
                handoff = without_it._replace(lines=lines)
            else:
                marked |= handoff.dates.keys() - without_it.dates.keys()
                if handoff.summary and handoff.at == written.at > earlier.at:
                    summary = _TAKEN_BACK + handoff.summary
    lines = [line._replace(words=f"{_TAKEN_BACK}{line.words}") if line.id in marked else line for line in handoff.lines]
    return _unexpired(workspace, handoff._replace(summary=summary, lines=lines))


def get(workspace: Workspace, line_of_work: str, package: str) -> Record | None:
    return records.under_key(workspace.db, workspace.project, "state", records.handoff_key(line_of_work, package))


def around(workspace: Workspace, line_of_work: str, package: str) -> list[Record]:
    """Return the package's own handoff, then those of the packages around it and of the root."""
    folders = [str(folder) for folder in (PurePosixPath(package), *PurePosixPath(package).parents)]
    return [found for folder in folders if (found := get(workspace, line_of_work, "" if folder == "." else folder))]


def open_here(workspace: Workspace) -> list[Handoff]:
    """Return the handoffs that reach this place, its own first and the trunk's last, less what is closed here."""
    checkout, package = workspace.checkout, location.package(workspace)
    found = around(workspace, checkout.line_of_work, package)
    if location.branch(workspace) and checkout.default_branch not in ("", checkout.line_of_work):
        found += around(workspace, checkout.default_branch, package)
    reaching: list[Handoff] = []
    for record in found:
        handoff = read(workspace, record)
        for narrower in reaching:
            handoff = narrower.inherits(handoff)
        reaching.append(handoff)
    return reaching


def state(workspace: Workspace, key: str) -> Record | None:
    """Return a state document. With no handoff for this branch, that is any branch's latest for this package."""
    db, project = workspace.db, workspace.project
    if records.plain_key(key) != documents.HANDOFF:
        return records.under_key(db, project, "state", key)
    place = Place(project, package=location.package(workspace))
    latest = records.current(db, project, "state", kind="handoff", limit=50)
    here = around(workspace, workspace.checkout.line_of_work, place.package)
    return next((record for record in (*here, *latest) if place.is_inside(record.package)), None)


def put(change: Change, line_of_work: str, package: str, body: Any, **more: Any) -> Record:
    """Write a handoff with just this body. `more` are further details."""
    key, body = records.handoff_key(line_of_work, package), documents.wrap(body)
    data = {
        "name": documents.HANDOFF,
        "body": body,
        "since": {},
        **more,
        "branch": line_of_work,
        "package": package or None,
    }
    before = records.under_key(change.db, change.project, "state", key)
    return documents.put(change, "state", "handoff", key, documents.words(body), data, before)


def update(
    workspace: Workspace,
    change: Change,
    line_of_work: str,
    package: str,
    given: Mapping[str, Any],
    added: Mapping[str, Sequence[Any]] = {},
    closed: Collection[str] = (),
    landing_of: str = "",
    **more: Any,
) -> Record:
    """Write a handoff's next version. What is `given` replaces that part of the body, and the rest carries over.

    `added` lines go first in their lists, and are dated now. A line that is only copied keeps its date. A `closed` line
    of another branch's handoff stays open there until this branch lands. `landing_of` is the handoff that lands.
    """
    for wider in around(workspace, line_of_work, package):
        if wider.package != package and (its_own := read(workspace, wider).dates.keys() & closed):
            update(workspace, change, line_of_work, wider.package, {}, closed=its_own, landing_of=landing_of, **more)
    before = get(workspace, line_of_work, package)
    old = _unexpired(workspace, _stored(before)) if before else Handoff(line_of_work, change.at)
    lines = [Line(id_of(words), part, words, change.at) for part in LISTS for words in added.get(part, ())]
    kept = [line for line in old.lines if line.part not in given]
    for part in LISTS:
        kept += [Line(id_of(one), part, one, old.dates.get(id_of(one), change.at)) for one in given.get(part, ())]
    left_out = {*closed, *(line.id for line in lines)}
    new = old._replace(
        at=old.at if old.summary and "summary" not in given else change.at,
        summary=given.get("summary", old.summary),
        lines=lines + [line for line in kept if line.id not in left_out],
        closed={**old.closed, **dict.fromkeys(closed, change.at)},
        cleared_at=change.at if given.get("warnings") == [] else old.cleared_at,
        landing_of=landing_of,
    )
    rest = {"last_session": clock.iso(change.at), "summary": "", "entities_touched": [], **given}
    return put(change, line_of_work, package, **_details(new, rest), **more)


def land(workspace: Workspace, change: Change, record: Record, trunk: str) -> None:
    """Give the trunk a landed branch's steps for after the merge, and close there what the branch closed."""
    landed = _stored(record)
    closed = {id for wider in around(workspace, trunk, record.package) for id in landed.closes(_stored(wider))}
    if landed.after_merge or closed:
        update(workspace, change, trunk, record.package, {}, {"forward": landed.after_merge}, closed, record.id)
    if landed.after_merge and get(workspace, record.branch, record.package):  # a branch that lasts keeps the rest
        update(workspace, change, record.branch, record.package, {"after_merge": []})


def move(workspace: Workspace, change: Change, record: Record, branch: str) -> None:
    """Give all that is open in a handoff to the branch that carries on its work."""
    moved = _unexpired(workspace, _stored(record))
    if not get(workspace, branch, record.package):
        put(change, branch, record.package, **_details(moved, record.body), work=record.work or None)
    elif moved.lines:
        update(workspace, change, branch, record.package, {}, {part: moved.words_in(part) for part in LISTS})
