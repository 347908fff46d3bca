"""Entities, state documents, handoffs and journal events: the records whose content is a JSON body."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from afterword import clock
from afterword.errors import NotFound
from afterword.scope import location
from afterword.scope.visibility import Place
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.redaction import redact_value
from afterword.workspace import Workspace

HANDOFF = "session"


class Handoff(NamedTuple):
    branch: str
    at: float
    summary: str
    forward: list[Any]
    warnings: list[Any]
    package: str = ""


def handoffs_here(workspace: Workspace, line_of_work: str, place: Place) -> list[Record]:
    """Return the package's own handoff, then those of the packages around it and of the root."""
    folders = [str(folder) for folder in (PurePosixPath(place.package), *PurePosixPath(place.package).parents)]
    keys = [records.handoff_key(line_of_work, "" if folder == "." else folder) for folder in folders]
    return [found for key in keys if (found := records.under_key(workspace.db, workspace.project, "state", key))]


def read_handoff(workspace: Workspace, record: Record) -> Handoff:
    """Read a handoff, without the next steps and warnings that have expired."""
    body, settings = record.body if isinstance(record.body, dict) else {}, workspace.settings.briefing
    since = record.since

    def unexpired(name: str, days: int) -> list[Any]:
        items = body.get(name) or []
        if clock.now() - since.get(name, record.valid_from) > days * clock.DAY:
            return []
        return items if isinstance(items, list) else [items]

    return Handoff(
        record.branch,
        since.get("summary", record.valid_from),
        str(body.get("summary", record.text) or ""),
        unexpired("forward", settings.next_steps_days),
        unexpired("warnings", settings.warning_days),
        record.package,
    )


def wrap(body: Any) -> Any:
    return body if isinstance(body, dict | list) else {"value": body}


def words(body: Any) -> str:
    """Return a body as text, for reading and for search."""
    return "; ".join(_leaves(body, ""))


def _leaves(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name} {key}".strip())
    elif isinstance(value, list):
        if listed := ", ".join(filter(None, map(words, value))):
            yield from _leaves(listed, name)
    elif value not in (None, ""):
        yield f"{name}: {value}" if name not in ("", "value") else str(value)


def entity_key(category: str, name: str) -> str:
    return category.replace("%", "%25").replace("/", "%2F") + "/" + name


def entity(db: Database, project: str, category: str, name: str) -> Record:
    if found := records.under_key(db, project, "entity", entity_key(category, name)):
        return found
    raise NotFound(f"There is no entity {category}/{name}.")


def put_entity(change: Change, category: str, name: str, body: Any) -> tuple[Record, Record | None]:
    """Return the version that now holds and the one that held before. They are the same if nothing changed."""
    key, body = entity_key(category, name), wrap(redact_value(body, name))
    before = records.under_key(change.db, change.project, "entity", key)
    created = change.at
    if before:
        created = before.created_at or before.valid_from
    data = {"name": name, "body": body, "created_at": created}
    return _put(change, "entity", category, key, f"{category}/{name}: {words(body)}", data, before), before


def put_state(change: Change, key: str, body: Any) -> Record:
    before = records.under_key(change.db, change.project, "state", key)
    return _put(change, "state", "", key, *state_content(key, body), before)


def state_content(key: str, body: Any) -> tuple[str, dict[str, Any]]:
    """Return a state document's text and details."""
    body = wrap(redact_value(body, key))
    return f"{key}: {words(body)}", {"name": key, "body": body}


def handoff(db: Database, project: str, line_of_work: str, package: str = "") -> Record | None:
    return records.under_key(db, project, "state", records.handoff_key(line_of_work, package))


def put_handoff(change: Change, line_of_work: str, package: str, body: Any, **more: Any) -> Record:
    """Write a handoff. `more` are further details, where `since` dates the fields that were carried over."""
    data = {
        "name": HANDOFF,
        "body": wrap(body),
        "since": {},
        **more,
        "branch": line_of_work,
        "package": package or None,
    }
    before, key = handoff(change.db, change.project, line_of_work, package), records.handoff_key(line_of_work, package)
    return _put(change, "state", "handoff", key, words(wrap(body)), data, before)


def update_handoff(change: Change, line_of_work: str, package: str, given: dict[str, Any], **more: Any) -> Record:
    """Write a handoff's next version. `summary`, `forward` or `warnings` carries over if it is None or left out."""
    body = {"last_session": clock.iso(change.at), "summary": "", "forward": [], "warnings": [], "entities_touched": []}
    before, since = handoff(change.db, change.project, line_of_work, package), {}
    for name in ("summary", "forward", "warnings"):
        if given.get(name) is None and before and isinstance(before.body, dict) and before.body.get(name):
            body[name], since[name] = before.body[name], before.since.get(name, before.valid_from)
    body |= {name: value for name, value in given.items() if value is not None}
    return put_handoff(change, line_of_work, package, body, since=since, **more)


def state(workspace: Workspace, key: str) -> Record | None:
    """Return a state document. With no handoff for this branch, that is any branch's latest for this package."""
    db, project = workspace.db, workspace.project
    if key != HANDOFF:
        return records.under_key(db, project, "state", key)
    place = Place(project, package=location.package(workspace))
    latest = records.current(db, project, "state", kind="handoff", limit=50)
    here = handoffs_here(workspace, workspace.checkout.line_of_work, place)
    return next((record for record in (*here, *latest) if place.is_inside(record.package)), None)


def add_event(change: Change, kind: str, body: dict[str, Any], about: dict[str, Any] | None = None) -> Record:
    return change.add("event", words(body) or kind, kind=kind, data={"body": body, **(about or {})})


def _put(
    change: Change, type: str, kind: str, key: str, text: str, data: dict[str, Any], before: Record | None
) -> Record:
    if before and repr(before.body) == repr(data["body"]):  # repr, because 1 == True
        return before
    if before:
        change.close(before)
    return change.add(type, text, kind=kind, key=key, data=data, supersedes=before.id if before else None)
