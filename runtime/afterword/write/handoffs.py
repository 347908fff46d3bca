"""Handoffs: where a branch's work stands, with its open next steps and warnings.

A step or a warning is a line in one of the body's lists. Its id comes from its words, so every machine and every older
store agrees on it. The record's `since` says when each line was written, and when each inherited one was closed.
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
_CLOSED = "closed "  # in `since`, before a line's id
_CLEARED = "cleared"  # in `since`: when all the inherited warnings were closed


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
    return records.digest(str(line))[:6]


def read(workspace: Workspace, record: Record) -> Handoff:
    """Read a handoff, without the lines that have expired. A step for after the merge waits as long as that takes."""
    body, settings = record.body if isinstance(record.body, dict) else {}, workspace.settings.briefing
    days = {"forward": settings.next_steps_days, "warnings": settings.warning_days}
    since = {name: at for name, at in record.since.items() if name.startswith((_CLOSED, _CLEARED))}
    lists: dict[str, Any] = {name: [] for name in LISTS}
    for name in LISTS:
        lines = body.get(name) or []
        for line in lines if isinstance(lines, list) else [lines]:
            # An older store dated each list as a whole.
            written = record.since.get(id_of(line), record.since.get(name, record.valid_from))
            if name not in days or clock.now() - written <= days[name] * clock.DAY:
                lists[name].append(line)
                since[id_of(line)] = written
    at, summary = record.since.get("summary", record.valid_from), str(body.get("summary", record.text) or "")
    return Handoff(record.branch, at, summary, package=record.package, since=since, **lists)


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
    **more: Any,
) -> Record:
    """Write a handoff's next version. What is `given` replaces that part of the body, and the rest carries over.

    `added` lines go first in their lists, and are dated now. A line that is only copied keeps its date. A `closed` line
    of another branch's handoff stays open there until this branch lands.
    """
    for wider in around(workspace, line_of_work, package):
        if wider.package != package and (its_own := read(workspace, wider).lines.keys() & closed):
            update(workspace, change, line_of_work, wider.package, {}, closed=its_own, **more)
    before = get(workspace, line_of_work, package)
    old = read(workspace, before) if before else Handoff(line_of_work, change.at)
    body = {"last_session": clock.iso(change.at), "summary": old.summary, "entities_touched": [], **given}
    longest = max(workspace.settings.briefing.next_steps_days, workspace.settings.briefing.warning_days) * clock.DAY
    since = {name: at for name, at in old.since.items() if name not in old.lines and change.at - at <= longest}
    since |= {_CLOSED + id: change.at for id in closed}
    if given.get("warnings") == []:
        since[_CLEARED] = change.at
    if old.summary and "summary" not in given:
        since["summary"] = old.at
    renewed = {id_of(line) for lines in added.values() for line in lines}
    for name in LISTS:
        kept = [line for line in given.get(name, getattr(old, name)) if id_of(line) not in {*closed, *renewed}]
        body[name] = [*added.get(name, ()), *kept]
        since |= {id: old.since[id] for id in map(id_of, kept) if id in old.since}
    if not body["after_merge"]:
        del body["after_merge"]
    return put(change, line_of_work, package, body, since=since, **more)


def land(workspace: Workspace, change: Change, record: Record, trunk: str) -> None:
    """Give the trunk a landed branch's steps for after the merge, and close there what the branch closed."""
    landed = read(workspace, record)
    closed = {id for wider in around(workspace, trunk, record.package) for id in landed.closes(read(workspace, wider))}
    if landed.after_merge or closed:
        update(workspace, change, trunk, record.package, {}, {"forward": landed.after_merge}, closed)


def move(workspace: Workspace, change: Change, record: Record, branch: str) -> None:
    """Give all that is open in a handoff to the branch that carries on its work."""
    moved = read(workspace, record)
    if not get(workspace, branch, record.package):
        since = dict.fromkeys(("summary", *LISTS), record.valid_from) | record.since
        put(change, branch, record.package, record.body, since=since)
    elif moved.lines:
        update(workspace, change, branch, record.package, {}, {name: getattr(moved, name) for name in LISTS})
