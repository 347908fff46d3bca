"""Sibyl's database. It has no projects, so all of it goes to the current one."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from afterword import config, limits
from afterword.errors import require
from afterword.importers import markdown
from afterword.importers.foreign import ForeignDatabase, Row
from afterword.importers.job import Item, Job
from afterword.limits import dig
from afterword.store import records
from afterword.text.redaction import redact_value
from afterword.write import documents
from afterword.write.inputs import identifier

_CONFIG, _MARKER = "sibyl_save:config", "sibyl_save:last_save"
_SETTINGS = {
    "priorities_state_key": "save.priorities_key",
    "priorities_cap": "save.priorities_cap",
    "entity_categories": "save.entity_categories",
    "dry_run_default": "save.dry_run_default",
}


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    for path in paths:
        with closing(ForeignDatabase(path / "memory.db" if path.is_dir() else path)) as source:
            require(source.columns("state_documents"), f"{source.path} has no state documents, so it is not Sibyl's.")
            yield from _Reader(job).items(source)


class _Reader:
    def __init__(self, job: Job) -> None:
        self._job, self._project = job, job.workspace.project
        self._names: dict[object, str] = {}
        self._handoff = documents.HANDOFF

    def items(self, source: ForeignDatabase) -> Iterator[Item]:
        # An accepted skill's document comes before its proposal, because the first under a name stands.
        tables: dict[str, Callable[[Item, Row], Item | None]] = {
            "entities": self._entity,
            "archived_entities": self._archived,
            "entity_relations": self._relation,
            "state_documents": self._state,
            "journal_events": _event,
            "reference_documents": _reference,
            "skill_proposals": _proposal,
        }
        for _, row in source.rows("state_documents"):
            if row.get("document_key") == _CONFIG:
                with suppress(ValueError, RecursionError):  # it is reported when its turn comes
                    self._handoff = dig(_json(row, "body"), "session_state_key") or self._handoff
        for table, place, row in source.walk(tables, self._job.watcher.progress):
            with self._job.reading(place):
                identity = (self._project, table, row.get("id"))
                if item := tables[table](Item(place, identity, self._project, "", "", at=_timestamp(row)), row):
                    yield item

    def _entity(self, item: Item, row: Row) -> Item:
        category, name = _identifier(row, "category"), _identifier(row, "name")
        self._names[row.get("original_entity_id") or row.get("id")] = f"{category}/{name}"
        body = _json(row, "body")
        if isinstance(body, dict) and dig(row, "status") not in ("", "active"):
            body = {"status": row["status"]} | body
        return _as_entity(item, category, name, body, _timestamp(row, "created_at"))

    def _archived(self, item: Item, row: Row) -> Item:
        item = self._entity(item, row)
        return item._replace(status="archived", data={**item.data, "reason": dig(row, "archive_reason")})

    def _relation(self, item: Item, row: Row) -> Item:
        one, other = (self._names.get(row.get(end)) for end in ("from_id", "to_id"))
        require(one and other, "it relates an entity that is not there")
        return item._replace(type="fact", kind="fact", text=f"{one} {dig(row, 'relation_type')} {other}")

    def _state(self, item: Item, row: Row) -> Item | None:
        key, body = _identifier(row, "document_key"), documents.wrap(_json(row, "body"))
        if key == _CONFIG:
            self._note_settings(item.place, body)
        if key in (_CONFIG, _MARKER):
            return None
        is_handoff = key == self._handoff
        if key == documents.HANDOFF and not is_handoff:  # here that name is the handoff's
            key = f"sibyl:{key}"
        item = item._replace(type="state", key=key, data={"name": key, "body": body})
        if not is_handoff:
            return item._replace(text=f"{key}: {documents.words(body)}")
        checkout = self._job.workspace.checkout
        branch = checkout.default_branch or checkout.line_of_work  # the same on any branch that this is run from
        data = {**item.data, "name": documents.HANDOFF, "branch": branch, "since": {}}
        return item._replace(text=documents.words(body), kind="handoff", key=records.handoff_key(branch), data=data)

    def _note_settings(self, place: str, body: Any) -> None:
        chosen = {ours: body[theirs] for theirs, ours in _SETTINGS.items() if isinstance(body, dict) and theirs in body}
        extras = dig(body, "additional_state_keys", kind=list) + dig(body, "additional_entity_categories", kind=list)
        if extras:
            chosen["save.extra_captures"] = extras
        for name, value in chosen.items():
            with self._job.reading(place):
                self._job.result.settings[name] = config.find(name, place).read(value, name)


def _event(item: Item, row: Row) -> Item:
    parts = {name: _json(row, name) for name in ("evaluated", "acted", "forward", "extra")}
    kind, about = dig(parts, "acted", "kind"), {}
    if kind and "body" in parts["acted"]:  # written through MCP
        body = documents.wrap(parts["acted"]["body"])
        about = {name: dig(parts, "extra", name) for name in ("category", "name") if dig(parts, "extra", name)}
    else:
        kind, body = "event", {name: value for name, value in parts.items() if value is not None}
    return item._replace(type="event", text=documents.words(body) or kind, kind=kind, data={"body": body, **about})


def _reference(item: Item, row: Row) -> Item:
    key, text = _identifier(row, "doc_key"), dig(row, "body")
    if key.startswith("skill/"):
        return _as_skill(item, key.removeprefix("skill/"), "", text)
    return _as_entity(item, "reference", key, text, item.at)


def _proposal(item: Item, row: Row) -> Item:
    item = _as_skill(item, dig(row, "proposed_slug"), dig(row, "proposed_title"), dig(row, "proposed_body"))
    return item._replace(status="rejected") if row.get("status") in ("rejected", "superseded") else item


def _as_entity(item: Item, category: str, name: str, body: Any, created: float | None) -> Item:
    body = documents.wrap(body)
    return item._replace(
        type="entity",
        text=f"{category}/{name}: {documents.words(body)}",
        kind=category,
        key=documents.entity_key(category, name),
        data={"name": name, "body": body, "created_at": created or item.at or 0.0},
    )


def _as_skill(item: Item, slug: str, title: str, text: str) -> Item:
    """Make an item a skill. It is pending even if Sibyl's user accepted it, since nothing proves that here."""
    name, document = "-".join(re.findall("[a-z0-9]+", slug.lower()))[:64].strip("-"), markdown.parse(text)
    body = document.body.strip()
    require(name and body, "a skill needs a name and a body")
    description = dig(document.header, "description") or title or body.split("\n")[0].strip("# ")
    data = {"name": name, "description": description, "body": body}
    return item._replace(type="skill", text=f"{name}: {description}\n{body}", key=name, data=data, status="pending")


def _identifier(row: Row, column: str) -> str:
    try:
        return identifier(dig(row, column))
    except ValueError as error:
        raise ValueError(f"its {column} {error}") from None


def _json(row: Row, column: str) -> Any:
    """Read a JSON column, and redact it as a structure, where a secret is known by its field's name."""
    value = row.get(column)
    value = json.loads(value) if value and isinstance(value, str | bytes) else value
    limits.check_json(value, f"its {column}")
    return redact_value(value)


def _timestamp(row: Row, *columns: str) -> float | None:
    for column in columns or ("updated_at", "archived_at", "ts", "created_at"):
        if text := dig(row, column):
            timestamp = datetime.fromisoformat(text)
            return timestamp.replace(tzinfo=timestamp.tzinfo or UTC).timestamp()
    return None
