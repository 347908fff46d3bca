"""The MCP tools: their names, words and schemas, and what each does."""

import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import yaml

from afterword import Hit, Record, clock, config, rendering
from afterword.api import Memory, remember_and_compare
from afterword.capture import elsewhere
from afterword.errors import InvalidInput, NotFound, Refused, require
from afterword.rendering import PLUGIN_ROOT
from afterword.scope import neighbours
from afterword.server import prompts
from afterword.sessions.guard import TOOL_ROLES
from afterword.store import records
from afterword.text import encoding, quoting
from afterword.write import by_hand


class ToolSpec(NamedTuple):
    name: str
    description: str
    schema: dict[str, Any]
    read_only: bool
    always_loaded: bool
    destructive: bool = False
    idempotent: bool = True

    @property
    def hints(self) -> dict[str, bool]:
        """MCP's annotations. No tool reaches beyond the store and its settings."""
        return {
            "readOnlyHint": self.read_only,
            "destructiveHint": self.destructive,
            "idempotentHint": self.idempotent,
            "openWorldHint": False,
        }


@cache
def words() -> dict[str, Any]:
    loaded: dict[str, Any] = yaml.safe_load((PLUGIN_ROOT / "templates" / "tools.yaml").read_text(encoding="utf-8"))
    return loaded


def tools() -> list[ToolSpec]:
    return [
        ToolSpec(
            name,
            entry["description"],
            {"type": "object", **{part: entry[part] for part in ("properties", "required") if part in entry}},
            TOOL_ROLES[name] == "ours_read",
            entry.get("always", False),
            entry.get("destructive", False),
            entry.get("idempotent", True),
        )
        for name, entry in words()["tools"].items()
    ]


Result = dict[str, Any] | str
Handler = Callable[..., Result]
BODY_LIMIT = 1500
_MOST_OF_A_FACT = 0.6
_TYPES = {
    "fact": ("fact",),
    "entity": ("entity",),
    "state": ("state",),
    "reference": ("skill", "rule"),
    "journal": ("event", "episode"),
}
_ABSENT: Any = object()
_FACT_OR_ENTITY = "Give `text` for a fact, or else `category`, `name` and `body` for an entity."
_OF_A_PREFERENCE = ("quote", "again", "ends", "check", "mistake")
_NEVER_BLANK = {"scope", "kind", "reach", "ships", "mistake"}  # a model that fills every field must choose these
HANDLERS: dict[str, Handler] = {}


def _tool(handler: Handler) -> Handler:
    HANDLERS[handler.__name__] = handler
    return handler


@_tool
def memory_save(memory: Memory, dry_run: bool = False, **plan: Any) -> Result:
    return str(memory.save(plan, dry_run=dry_run))


@_tool
def memory_search(memory: Memory, query: str, limit: int = 10, tiers: list[str] | None = None) -> Result:
    types, in_tiers = _types_and_tiers(",".join(tiers or ()))
    found = memory.recall(query, min(max(limit, 1), 50), types=types, tiers=in_tiers)
    distinct: dict[tuple[object, ...], Hit] = {}
    for hit in sorted(found, key=lambda hit: -hit.score):
        distinct.setdefault((hit.record.type, hit.text, hit.branch, hit.package), hit)
    results = [_hit(hit) for hit in distinct.values()]
    if results:
        code = "ok"
    elif records.any_in(memory.workspace.db, memory.workspace.scopes):
        code = "no_match"
    else:
        code = "empty_store"
    return _read(query=query[:BODY_LIMIT], count=len(results), results=results, verdict={"code": code})


def _types_and_tiers(listed: str) -> tuple[list[str], list[str]]:
    """Translate the tool's comma-separated tiers, which are Sibyl's, into our types and tiers."""
    names = [name.strip().lower() for name in listed.split(",") if name.strip()]
    if unknown := [name for name in names if name not in (*_TYPES, "archive")]:
        raise InvalidInput(f"There is no tier {unknown[0]!r}. Choose from {', '.join(_TYPES)} and archive.")
    chosen = [name for name in _TYPES if name in names]
    types = [type for name in chosen or _TYPES for type in _TYPES[name]]
    if "archive" not in names:
        return types, ["hot", "warm", "cold"]
    return types, ["hot", "warm", "cold", "archive"] if chosen else ["archive"]


@_tool
def memory_remember(
    memory: Memory, category: str | None = None, name: str | None = None, body: Any = _ABSENT, **fact: Any
) -> Result:
    fact = {field: value for field, value in fact.items() if value not in ([], {})}
    has_body = body is not _ABSENT and body and str(body).strip() not in ("", "null")
    if name or has_body or not any(map(fact.get, ("text", *_OF_A_PREFERENCE))):
        require(category and name and body is not _ABSENT and set(fact) <= _NEVER_BLANK, _FACT_OR_ENTITY)
        require(fact.get("scope", "project") == "project", "An entity belongs to its project, and takes no `scope`.")
        entity = memory.remember_entity(str(category), str(name), body)
        return _written(entity.notices, category=entity.kind, name=entity.name)
    if any(fact.get(name) for name in _OF_A_PREFERENCE) and not _names_a_plain_fact(memory, fact.get("supersedes", [])):
        fact["ends"] = fact.get("ends") or fact.get("supersedes")
        given = {name: fact[name] for name in ("text", "scope", *_OF_A_PREFERENCE) if fact.get(name)}
        return str(memory.remember_preference(**given))
    fact = {name: value for name, value in fact.items() if name not in _OF_A_PREFERENCE}
    require("text" in fact, _FACT_OR_ENTITY)
    written = remember_and_compare(memory.workspace, fact)
    return rendering.render(memory.workspace.home, "remembered.md", written=written)


def _names_a_plain_fact(memory: Memory, references: list[Any]) -> bool:
    """Say whether what is corrected is a fact and no preference. Its correction is then a fact too, quoted or not."""
    for reference in references:
        with suppress(NotFound):
            record = memory.get(str(reference))
            if record.type == "fact" and record.kind != "preference":
                return True
    return False


@_tool
def memory_recall(memory: Memory, category: str, name: str) -> Result:
    return _read(entity=_entity(memory.recall_entity(category, name)))


@_tool
def memory_list(memory: Memory, category: str | None = None, limit: int = 50) -> Result:
    found = memory.list_entities(category, min(max(limit, 1), 200))
    return _read(category=category, count=len(found), results=[_entity(record) for record in found])


@_tool
def memory_forget(
    memory: Memory,
    category: str | None = None,
    name: str | None = None,
    reason: str | None = None,
    id: list[str] | None = None,
    text: str | None = None,
) -> Result:
    if category and name and not (id or text):
        try:
            memory.forget_entity(category, name, reason)
            return {"ok": True, "archived": {"category": category, "name": name}}
        except NotFound:
            if not _is_an_id(memory, name):  # a model may give a fact's id as an entity's name
                raise
    if id:
        found = [_named(memory, one) for one in id]
    elif name:
        found = [_named(memory, name)]
    elif text:
        found = [_fact_saying(memory, text)]
    else:
        raise InvalidInput("Give a fact's `id` or its `text`, or an entity's `category` and `name`.")
    if any(record.type in ("rule", "skill") for record in found):
        raise Refused("Only a person retires a rule or a skill. They can run `afterword forget ID` in their terminal.")
    router, gone = elsewhere.Router(memory.workspace), list[Record]()
    owners = {record.id: router.owner(record.id) for record in found}
    for there in dict.fromkeys(owners.values()):
        its_own = [id for id, owner in owners.items() if owner is there]
        gone += (memory if there is memory.workspace else Memory(there)).forget_all(its_own, reason)
    return rendering.render(memory.workspace.home, "forgotten.md", records=gone)


def _named(memory: Memory, reference: str) -> Record:
    try:
        return memory.get(reference)
    except NotFound:
        return neighbours.find(memory.workspace, reference)


def _is_an_id(memory: Memory, name: str) -> bool:
    """Say whether a name is a record's id. A fact's key does not count, as it may be an entity's name by chance."""
    try:
        return by_hand.is_named_by_id(_named(memory, name), name)
    except NotFound:
        return False


def _fact_saying(memory: Memory, text: str) -> Record:
    """Find the one fact that has these words. Likeness chooses nothing, and only lists candidates in the error."""
    wanted = quoting.words(text)
    near = [hit.record for hit in memory.recall(text, 5, types=["fact"])]
    found = [fact for fact in near if f" {' '.join(wanted)} " in f" {' '.join(quoting.words(fact.text))} "]
    # A few of a fact's words may mean its opposite, or another fact.
    if len(found) == 1 and len(wanted) >= _MOST_OF_A_FACT * len(quoting.words(found[0].text)):
        return found[0]
    message = "No one fact has just those words, so nothing was archived."
    if near:
        message += " Call again with the `id` of what the user means. These are stored notes:"
        message += "".join(f"\n- [{fact.short_id}] {rendering.line(fact.text, 200)}" for fact in found or near)
    raise NotFound(message)


@_tool
def memory_set_state(memory: Memory, key: str, body: Any) -> Result:
    report = memory.set_state(key, body)
    if report.flags:
        return _written(report.removed, key=key, flags=report.flags)
    return _written(report.removed, key=key)


@_tool
def memory_get_state(memory: Memory, key: str) -> Result:
    if material := prompts.material(memory.workspace, key):
        return material
    if record := memory.get_state(key):
        return _read(key=key, body=record.body, updated_at=clock.iso(record.valid_from))
    return {"ok": False, "code": "NOT_FOUND", "key": encoding.storable(key)}


@_tool
def memory_record_event(
    memory: Memory, kind: str, body: dict[str, Any], category: str | None = None, name: str | None = None
) -> Result:
    event = memory.record_event(kind, body, category, name)
    return _written(event.notices, event_id=event.id, kind=event.kind)


@_tool
def memory_review(memory: Memory, approve: list[str] | None = None, reject: list[str] | None = None) -> Result:
    approved, rejected = memory.review(approve or (), reject or ())
    return rendering.render(memory.workspace.home, "reviewed.md", approved=approved, rejected=rejected)


@_tool
def memory_configure(memory: Memory, settings: dict[str, Any] | None = None, project_only: bool = False) -> Result:
    workspace = memory.workspace
    if settings:
        memory.configure(settings, project_only=project_only)
        return {
            "ok": True,
            "file": str(workspace.home.config),
            "changed": config.check(settings),
        }
    values = workspace.settings.to_dict()
    folders = sorted(by_hand.skill_folders(workspace.checkout.root))
    return {
        "ok": True,
        "file": str(workspace.home.config),
        "detected": {"host": workspace.origin.get("host"), "skill_folders": folders},
        "settings": {name: {"value": value, "about": config.find(name).about} for name, value in values.items()},
    }


def _written(removed: Sequence[str], **fields: Any) -> Result:
    if removed:
        fields["removed"] = list(removed)
    return {"ok": True, **fields}


def _read(**fields: Any) -> Result:
    nonce = os.urandom(4).hex()
    fence = {"nonce": nonce, "begin": f"[notes {nonce}]", "end": f"[/notes {nonce}]"}
    return {"ok": True, **fields, "_untrusted_context": fence | {"note": words()["untrusted"]}}


def _entity(record: Record) -> dict[str, Any]:
    return {
        "id": record.id,
        "tenant_id": record.project,
        "category": record.kind,
        "name": record.name,
        "status": record.body.get("status") if isinstance(record.body, dict) else None,
        "body": record.body,
        "created_at": clock.iso(record.created_at),
        "updated_at": clock.iso(record.valid_from),
    }


def _hit(hit: Hit) -> dict[str, Any]:
    record = hit.record
    body = record.text if record.body is None else record.body
    as_text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
    labels = {
        "why": record.why[:BODY_LIMIT],
        "files": record.files,
        "author": record.origin.get("author"),
        "stale": hit.stale and words()["stale"],
        "unmerged_branch": hit.branch,
        "caution": hit.caution,
        "only_in_package": hit.package,
        "from_project": hit.project,
        "replaced": hit.replaced and hit.replaced[:BODY_LIMIT],
        "archived": record.has_ended and (record.reason or "replaced"),
    }
    return {
        "tier": next(name for name, types in _TYPES.items() if record.type in types),
        "key": record.name or record.key,
        "category": record.kind,
        "body": body if len(as_text) <= BODY_LIMIT else as_text[: BODY_LIMIT - 1] + "…",
        # Sibyl's contract has a snippet beside each body. Where the body is that very text, it is left empty.
        "snippet": "" if record.body is None else rendering.line(record.text, 160),
        "rank": round(hit.score, 3),
        "ts": clock.iso(record.valid_from),
        "id": record.id,
        **{name: value for name, value in labels.items() if value},
    }
