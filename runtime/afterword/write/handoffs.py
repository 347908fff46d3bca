"""Handoffs: where a branch's work stands, with its open next steps and warnings.

A step or a warning is a line in one of the body's lists. Its id comes from the words that it was written with, so every
machine agrees on it. The record's `since` has each line's place, id and date, and says when any was closed.
"""

from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from afterword import clock
from afterword.repo.sighting import Standing
from afterword.scope import location
from afterword.scope.visibility import Place
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import documents

LISTS = ("forward", "warnings", "after_merge")
_CLOSED = "closed "  # in `since`, before a line's id
_CLEARED = "cleared"  # in `since`: when all the inherited warnings were closed
_LANDED = "landed "  # in the `since` of the version that a landing wrote, before the id of the branch's handoff
_TAKEN_BACK = "[Written with work that has been taken back here] "


class _Reworded(str):
    """A line that keeps its id, though it is marked or a purge has erased some of its words."""

    id: str


class Handoff(NamedTuple):
    branch: str
    at: float
    summary: str = ""
    forward: Sequence[Any] = ()
    warnings: Sequence[Any] = ()
    after_merge: Sequence[Any] = ()
    package: str = ""
    since: Mapping[str, float] = {}

    @property
    def lines(self) -> dict[str, Any]:
        """All its steps and warnings, by id."""
        return {id_of(line): line for name in LISTS for line in getattr(self, name)}

    def without(self, ids: Collection[str]) -> "Handoff":
        kept: dict[str, Any] = {
            name: [line for line in getattr(self, name) if id_of(line) not in ids] for name in LISTS
        }
        return self._replace(**kept)

    def closes(self, wider: "Handoff") -> set[str]:
        """Return the ids of another handoff's lines that this one has closed since they were written."""
        return {id for id in wider.lines if self.since.get(_CLOSED + id, 0) >= wider.since[id]}

    def inherits(self, wider: "Handoff") -> "Handoff":
        """Return another handoff as it holds under this one."""
        cleared = {id for id in map(id_of, wider.warnings) if self.since.get(_CLEARED, 0) >= wider.since[id]}
        return wider.without(self.lines.keys() | self.closes(wider) | cleared)


def id_of(line: Any) -> str:
    return line.id if isinstance(line, _Reworded) else records.digest(str(line))[:6]


def _with_id(words: Any, id: str) -> Any:
    if id_of(words) != id:
        words = _Reworded(words)
        words.id = id
    return words


def _stored(record: Record) -> Handoff:
    body = record.body if isinstance(record.body, dict) else {}
    since = {name: at for name, at in record.since.items() if name.startswith((_CLOSED, _CLEARED))}
    placed = {name.rpartition(" ")[0]: (name.rpartition(" ")[2], at) for name, at in record.since.items()}
    lists: dict[str, Any] = {name: [] for name in LISTS}
    for name in LISTS:
        lines = body.get(name) or []
        for place, line in enumerate(lines if isinstance(lines, list) else [lines]):
            # An older store dated each list as a whole.
            id, written = placed.get(f"{name} {place}") or (id_of(line), record.since.get(name, record.valid_from))
            lists[name].append(_with_id(line, id))
            since[id] = written
    at, summary = record.since.get("summary", record.valid_from), str(body.get("summary", record.text) or "")
    return Handoff(record.branch, at, summary, package=record.package, since=since, **lists)


def _details(handoff: Handoff, rest: Mapping[str, Any]) -> dict[str, Any]:
    """Return the body and the `since` that store a handoff. `rest` has the body's other parts."""
    body = {**rest, "summary": handoff.summary, **{name: list(getattr(handoff, name)) for name in LISTS}}
    since = {name: at for name, at in handoff.since.items() if name.startswith((_CLOSED, _CLEARED, _LANDED))}
    for name in LISTS:
        since |= {f"{name} {place} {id}": handoff.since[id] for place, id in enumerate(map(id_of, body[name]))}
    if not body["after_merge"]:
        del body["after_merge"]
    return {"body": body, "since": since | {"summary": handoff.at}}


def _joined(base: Handoff, ours: Handoff, theirs: Handoff) -> Handoff:
    """Keep what either has added or said again since `base`, the newest first, less what either has closed."""
    since = {name: max(ours.since.get(name, 0), at) for name, at in {**ours.since, **theirs.since}.items()}

    def has_ended(id: str, side: Handoff) -> bool:
        closed = side.since.get(_CLOSED + id, 0)
        if id in base.since:
            return since[id] <= max(base.since[id], closed)
        return closed > base.since.get(_CLOSED + id, 0)

    lists: dict[str, Any] = {name: [] for name in LISTS}
    sides = sorted((ours, theirs), key=lambda side: side.at)
    lines = {id_of(line): (name, line) for side in sides for name in LISTS for line in getattr(side, name)}
    for id, (name, line) in sorted(lines.items(), key=lambda item: -since[item[0]]):
        if all(id in side.since or not has_ended(id, side) for side in sides):
            lists[name].append(line)
    latest = max(sides, key=lambda side: (bool(side.summary), side.at))
    return latest._replace(since=since, **lists)


def join(base: Record | None, winner: Record, loser: Record) -> tuple[str, dict[str, Any]] | None:
    """Return the text and details of a handoff that two machines changed apart, unless the winner has it all."""
    ours, rest = _stored(winner), winner.body if isinstance(winner.body, dict) else {}
    joined = _joined(_stored(base) if base else Handoff("", 0), ours, _stored(loser))
    if (joined.summary, joined.lines, joined.since) == (ours.summary, ours.lines, ours.since):
        return None
    data = {"name": documents.HANDOFF, "branch": winner.branch, "package": winner.package or None}
    details = _details(joined, rest)
    return documents.words(details["body"]), data | details


def _unexpired(workspace: Workspace, handoff: Handoff) -> Handoff:
    """Leave out the lines that are too old. A step for after the merge waits as long as that takes."""
    settings = workspace.settings.briefing
    lasting = ((handoff.forward, settings.next_steps_days), (handoff.warnings, settings.warning_days))
    ages = ((id, days) for lines, days in lasting for id in map(id_of, lines))
    return handoff.without({id for id, days in ages if clock.now() - handoff.since[id] > days * clock.DAY})


def read(workspace: Workspace, record: Record) -> Handoff:
    """Read a handoff as it holds in this checkout.

    A landing counts only where its work is. Any other line may be about something else than the work that it was saved
    with, so it is only marked when that is taken back.
    """
    db, handoff, standings = workspace.db, _stored(record), location.compared(workspace).standings
    absent = [doc for doc, one in standings.items() if one in (Standing.TAKEN_BACK, Standing.NOT_YET)]
    clause = f"WHERE doc IN ({', '.join(map(str, absent))}) AND +kind = 'handoff' AND retracted_at IS NULL"
    lacked = {one.id: standings[one.doc] for one in records.select(db, clause)} if absent else {}
    clause = "WHERE project = ? AND type = 'state' AND key = ? AND retracted_at IS NULL ORDER BY +seq DESC LIMIT 100"
    marked, summary = set(), handoff.summary
    for version in records.select(db, clause, [record.project, record.key]) if lacked else ():
        is_a_landing = any(_LANDED + id in version.since for id in lacked)
        if is_a_landing or lacked.get(version.id) is Standing.TAKEN_BACK:
            written, before = _stored(version), records.get(db, version.supersedes or "")
            earlier = _stored(before) if before else Handoff(record.branch, 0)
            without_it = _joined(written, handoff, earlier)
            if is_a_landing:
                handoff = without_it
            else:
                marked |= handoff.lines.keys() - without_it.lines.keys()
                if handoff.summary and handoff.at == written.at > earlier.at:
                    summary = _TAKEN_BACK + handoff.summary
    told = {id: _with_id(f"{_TAKEN_BACK}{line}", id) if id in marked else line for id, line in handoff.lines.items()}
    lists: dict[str, Any] = {name: [told[id_of(line)] for line in getattr(handoff, name)] for name in LISTS}
    return _unexpired(workspace, handoff._replace(summary=summary, **lists))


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
    landed: str = "",
    **more: Any,
) -> Record:
    """Write a handoff's next version. What is `given` replaces that part of the body, and the rest carries over.

    `added` lines go first in their lists, and are dated now. A line that is only copied keeps its date. A `closed` line
    of another branch's handoff stays open there until this branch lands. `landed` is the handoff that lands here.
    """
    for wider in around(workspace, line_of_work, package):
        if wider.package != package and (its_own := read(workspace, wider).lines.keys() & closed):
            update(workspace, change, line_of_work, wider.package, {}, closed=its_own, landed=landed, **more)
    before = get(workspace, line_of_work, package)
    old = _unexpired(workspace, _stored(before)) if before else Handoff(line_of_work, change.at)
    longest = max(workspace.settings.briefing.next_steps_days, workspace.settings.briefing.warning_days) * clock.DAY
    since = {name: at for name, at in old.since.items() if name.startswith((_CLOSED, _CLEARED))}
    since = {name: at for name, at in since.items() if change.at - at <= longest}
    since |= {_CLOSED + id: change.at for id in closed}
    if given.get("warnings") == []:
        since[_CLEARED] = change.at
    if landed:
        since[_LANDED + landed] = change.at
    renewed, copied = {id_of(line) for lines in added.values() for line in lines}, old.lines
    lists: dict[str, Any] = {}
    for name in LISTS:
        kept = [line for line in given.get(name, getattr(old, name)) if id_of(line) not in {*closed, *renewed}]
        lists[name] = [*added.get(name, ()), *kept]
        since |= {id: old.since[id] if id in copied else change.at for id in map(id_of, kept)}
    at = old.at if old.summary and "summary" not in given else change.at
    since |= dict.fromkeys(renewed, change.at)
    new = Handoff(line_of_work, at, given.get("summary", old.summary), since=since, **lists)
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
        since = dict.fromkeys(("summary", *LISTS), record.valid_from) | record.since
        put(change, branch, record.package, record.body, since=since)
    elif moved.lines:
        update(workspace, change, branch, record.package, {}, {name: getattr(moved, name) for name in LISTS})
