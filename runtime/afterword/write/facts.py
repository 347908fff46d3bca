"""Writing facts: repeats, supersession, validity windows and the code that they describe."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from afterword.errors import NotFound, Refused
from afterword.recall.freshness import Freshness
from afterword.repo import fingerprints
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.records import FOREVER, USER, Record
from afterword.workspace import Workspace
from afterword.write.inputs import Fact


class Written(NamedTuple):
    record: Record
    is_new: bool
    replaced: tuple[Record, ...] = ()


def find(workspace: Workspace, type: str, reference: str) -> Record:
    """A record of one type by its id, or a fact by its key."""
    if type == "fact":
        for project in workspace.scopes:
            if record := records.under_key(workspace.db, project, type, reference):
                return record
    record = records.find(workspace.db, reference, workspace.project)
    if record.type != type:
        raise NotFound(f"{record.short_id} is a {record.type}, not a {type}.")
    return record


def link_files(workspace: Workspace, text: str, files: Iterable[str]) -> dict[str, Any]:
    """The data that links a text to files. It reads them, so call it before taking the write lock."""
    checkout = workspace.checkout
    paths = list(dict.fromkeys(checkout.relative(file) for file in files))
    code = [taken for path in paths if (taken := fingerprints.take(checkout, path, text))]
    if not code:
        return {"files": paths} if paths else {}
    uncommitted = checkout.branch not in ("", checkout.default_branch) and checkout.git(
        "--literal-pathspecs", "status", "--porcelain", "--", *(taken["path"] for taken in code)
    )
    return {"files": paths, "code": code, "uncommitted": bool(uncommitted)}


def write(change: Change, fact: Fact, links: dict[str, Any], *, captured: bool = False, quiet: bool = False) -> Written:
    """A `captured` fact comes from a model that may invent a new key for an old text. A `quiet` one had no watcher."""
    db = change.db
    project = USER if fact.scope == "user" and not quiet else change.project
    at = change.at if fact.valid_from is None else fact.valid_from
    named = records.get(db, fact.supersedes) if fact.supersedes else None
    key = fact.key or (named.key if named else None)
    timeline = records.slot(db, project, "fact", key, at) if key else []
    holder = next((record for record in timeline if record.valid_from <= at), None)
    duplicates = [
        record
        for record in records.with_text(db, (change.project, USER), "fact", fact.text, at)
        if record.valid_from <= max(at, change.at) and record.status != "archived"
    ]
    if quiet and not duplicates and not named:
        # The model may still have in its context what was replaced or forgotten since. That is an echo, not news.
        for past in records.with_text(db, (change.project, USER), "fact", fact.text, -FOREVER):
            if past.tier == "archive" and (past.status == "archived" or not key):
                return Written(past, False)
    # Under its own key, a text that differs only in case is a correction.
    if holder and holder.text.rstrip(".").split() != fact.text.rstrip(".").split():
        duplicate = None
    else:
        duplicate = holder or next(
            (record for record in duplicates if _stands_for(record, key, project, at, captured)), None
        )
    replaced = {record.id: record for record in (holder, named) if record and _is_open(record, at)}
    if quiet:  # other projects read the user's scope, so that waits for a person; the new fact shadows it here
        replaced = {id: record for id, record in replaced.items() if record.project != USER}

    if (
        duplicate
        and duplicate.status != "archived"
        and set(links.get("files", ())) <= set(duplicate.files)
        and fact.kind in ("fact", duplicate.kind)
    ):
        if duplicate.status == "cold":
            duplicate = change.restate(duplicate, "revived", status="active")
        if (
            not captured
            and links.get("code")
            and links["code"] != duplicate.data.get("code")
            and links["files"] == duplicate.files
        ):
            duplicate = change.restate(duplicate, "confirmed", links, origin=change.origin)
        replaced.pop(duplicate.id, None)
        for record in replaced.values():
            change.close(record, at)
        return Written(duplicate, False, tuple(replaced.values()))

    # The same words, gaining a key, files or a wider scope, are a new version and not a second fact.
    for record in duplicates:
        if (record is duplicate or record.key in (None, key)) and record.project in (project, change.project):
            replaced.setdefault(record.id, record)
    for record in replaced.values():
        change.close(record, at)
    inherited = duplicate.data if duplicate else {}
    if duplicate and duplicate.id in replaced:
        key = key or duplicate.key
    record = change.add(
        "fact",
        fact.text,
        kind=duplicate.kind if duplicate and fact.kind == "fact" else fact.kind,
        key=key,
        data=inherited | {name: value for name, value in (("why", fact.why), ("cues", fact.cues)) if value} | links,
        project=project,
        valid_from=at,
        valid_to=holder.valid_to if holder else next((later.valid_from for later in timeline), None),
        supersedes=named.id if named else next(iter(replaced), None),
    )
    return Written(record, True, tuple(replaced.values()))


def confirm(workspace: Workspace, change: Change, record: Record) -> Record:
    """The fact is true of the code as it is now."""
    freshness = Freshness(workspace)
    paths = [freshness.present_path(path, record) for path in record.files]
    links = link_files(workspace, record.text, paths)
    if paths == record.files:
        return change.restate(record, "confirmed", {"code": []} | links, status="active", origin=change.origin)
    return _reissue(change, record, record.project, record.data | {"code": []} | links)


def widen(change: Change, record: Record) -> Record:
    """Move a fact to the user's scope, where every project sees it."""
    if record.tier == "archive":
        raise Refused(f"{record.short_id} is no longer current.")
    if record.project == USER:
        return record
    if record.key and (holder := records.under_key(change.db, USER, "fact", record.key)):
        change.close(holder)
    return _reissue(change, record, USER, {name: record.data[name] for name in ("why", "cues") if name in record.data})


def _reissue(change: Change, record: Record, project: str, data: dict[str, Any]) -> Record:
    change.close(record)
    return change.add(
        "fact", record.text, kind=record.kind, key=record.key, data=data, project=project, supersedes=record.id
    )


def _stands_for(duplicate: Record, key: str | None, project: str, at: float, captured: bool) -> bool:
    """Whether an existing fact with the same words makes a new one needless."""
    return (
        duplicate.project in (project, USER)
        and duplicate.valid_from <= at
        and (captured or key in (None, duplicate.key))
    )


def _is_open(record: Record, at: float) -> bool:
    return record.valid_to is None or record.valid_to > at
