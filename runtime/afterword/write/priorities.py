"""The priorities and backlog documents. Every write that could affect them comes through here."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from afterword.errors import require
from afterword.scope import location
from afterword.store import records
from afterword.store.changes import Change
from afterword.workspace import Workspace
from afterword.write import documents, handoffs, priority_list
from afterword.write.priority_list import Item, items_of, shaped
from afterword.write.report import Entry, Report

BACKLOG = "backlog"


def set_state(workspace: Workspace, change: Change, report: Report, key: str, body: Any) -> None:
    is_the_list = records.plain_key(key) == records.plain_key(workspace.settings.save.priorities_key)
    is_torn = is_the_list and isinstance(body, str) and re.search(r'(?m)^[ \t]*[\[{]\s*[{"]', body)
    require(not is_torn, "The priorities are not valid JSON, so the list stays as it was.")
    if is_the_list and items_of(body) is not None:
        update(workspace, change, report, whole=body)
    elif records.plain_key(key) == documents.HANDOFF:
        line_of_work, package = workspace.checkout.line_of_work, location.package(workspace)
        report.tell("write", handoffs.put(change, line_of_work, package, body), key)
    else:
        report.tell("write", documents.put_state(change, key, body), key)


def update(
    workspace: Workspace, change: Change, report: Report, updates: Sequence[Item] = (), whole: Any = None
) -> None:
    """Apply a plan's updates, or a whole new body, or neither, and reconcile."""
    db, settings = workspace.db, workspace.settings.save
    stored, stored_backlog = _body(change, settings.priorities_key), _body(change, BACKLOG)
    before, backlog = items_of(stored) or [], items_of(stored_backlog) or []
    if not (before or backlog or updates) and whole is None:
        return
    if whole is None:
        items = priority_list.merge(before, backlog, updates, change.at)
    else:
        items = priority_list.replace(before, items_of(whole) or [], change.at)

    def standing(reference: str) -> str:
        if records.under_key(db, change.project, "entity", reference):
            return "current"
        versions = records.slot(db, change.project, "entity", reference)
        return "archived" if versions and versions[-1].status == "archived" else "missing"

    @cache
    def entities() -> list[str]:
        return [str(record.key) for record in records.current(db, change.project, "entity", limit=5000)]

    result = priority_list.reconcile(
        items, backlog, cap=settings.priorities_cap, now=change.at, standing=standing, entities=entities
    )
    known = {priority_list.identity(item) for item in before}
    for item in result.ranked:
        if priority_list.identity(item) not in known:
            report.entries.append(Entry("add", "priority", priority_list.title(item), note=f"rank {item['rank']}"))
    for item in result.overflowed:
        report.entries.append(
            Entry("defer", "priority", priority_list.title(item), note="over the cap, to the backlog")
        )
    for item, reason in result.closed:
        closed = {"title": priority_list.title(item), "reason": reason, "entity": item.get("entity")}
        documents.add_event(change, "priority_closed", closed)
        report.entries.append(Entry("close", "priority", priority_list.title(item), note=reason))
    report.flags += [flag for flag in result.flags if flag not in report.flags]

    if result.ranked != before or whole is not None:
        body = shaped(stored if whole is None else whole, result.ranked)
        report.tell("write", documents.put_state(change, settings.priorities_key, body), settings.priorities_key)
    if result.backlog != backlog:
        report.tell("write", documents.put_state(change, BACKLOG, shaped(stored_backlog, result.backlog)), BACKLOG)


def _body(change: Change, key: str) -> Any:
    document = records.under_key(change.db, change.project, "state", key)
    return document.body if document else None
