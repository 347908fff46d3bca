"""Entities, state documents and journal events: the records whose content is a JSON body."""

from collections.abc import Iterator
from typing import Any

from afterword.errors import NotFound
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.redaction import redact_value

HANDOFF = "session"  # the key by which a handoff is read and written as a state document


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
    return put(change, "entity", category, key, f"{category}/{name}: {words(body)}", data, before), before


def put_state(change: Change, key: str, body: Any) -> Record:
    before = records.under_key(change.db, change.project, "state", key)
    return put(change, "state", "", key, *state_content(key, body), before)


def state_content(key: str, body: Any) -> tuple[str, dict[str, Any]]:
    """Return a state document's text and details."""
    body = wrap(redact_value(body, key))
    return f"{key}: {words(body)}", {"name": key, "body": body}


def add_event(change: Change, kind: str, body: dict[str, Any], about: dict[str, Any] | None = None) -> Record:
    return change.add("event", words(body) or kind, kind=kind, data={"body": body, **(about or {})})


def put(
    change: Change, type: str, kind: str, key: str, text: str, data: dict[str, Any], before: Record | None
) -> Record:
    """Write a document's next version, unless it says the same. Bodies are compared by `repr`, because 1 == True."""
    is_the_same = before and repr(before.body) == repr(data["body"]) and before.tracking == data.get("tracking", {})
    if before and is_the_same and before.since == data.get("since", {}):
        return before
    for old in records.slot(change.db, change.project, type, key, change.at):  # under any spelling of the key
        change.close(old)
    key = before.key if before and before.key else key
    origin = change.origin
    if before and "commit" in before.origin:  # a landing has none, and a handoff's later commits count from it
        origin = {"commit": before.origin["commit"]} | origin
    return change.add(
        type, text, kind=kind, key=key, data=data, supersedes=before.id if before else None, origin=origin
    )
