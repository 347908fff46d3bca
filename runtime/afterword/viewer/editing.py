"""The forms that add a fact, and correct a fact, a rule or a skill.

A list has a line for each item, and an indent continues one.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from starlette.responses import Response

from afterword import Record
from afterword.errors import AfterwordError, InvalidInput
from afterword.facade import facts, records
from afterword.viewer import actions, inbox, wording
from afterword.viewer.request import Notice, PageRequest

_OF_A_NEW_FACT = ("text", "why", "kind", "reach", "scope", "key", "files", "cues", "valid_from")
_LISTS = ("files", "cues", "paths", "triggers", "steps", "safety")


def new(request: PageRequest, error: str = "") -> Response:
    fields, scopes = _sent(request, dict.fromkeys(_OF_A_NEW_FACT, "")), records.narrower_scopes(request.chosen)
    return request.page("edit", 400 if error else 200, record=None, fields=fields, scopes=scopes, error=error)


def add(request: PageRequest) -> Response:
    typed = _sent(request, dict.fromkeys(_OF_A_NEW_FACT, ""))
    try:
        request.require_unchanged()
        fact = {name: _read(name, text) for name, text in typed.items() if text.strip() or name == "text"}
        if "files" in fact:
            request.chosen.require_checkout()
        written = facts.remember(request.memory, **fact)
    except AfterwordError as error:
        return new(request, str(error))
    record = written.record
    said = [f"{'Remembered' if written.is_new else 'Memory already had this, as'} {record.short_id}."]
    said += [f"It replaced {old.short_id}: {old.text[:200]}" for old in written.replaced]
    if record.data.get("meant_for") and record.scope != "user":
        said.append("It stays in this project until a person shares it, in the inbox.")
    notice = Notice("\n".join([*said, *written.remarks]), record.changeset if written.is_new else None)
    return request.tell(notice._replace(close=written.close), request.back or "/memory")


def form(request: PageRequest) -> Response:
    record = inbox.to_edit(request.chosen, request.id)
    inbox.require_current(request.chosen, record.id)
    return request.page("edit", record=record, fields=_typed(record), scopes={}, error="")


def submit(request: PageRequest) -> Response:
    record = inbox.to_edit(request.chosen, request.id)
    before = _typed(record)
    typed = _sent(request, before)
    try:
        request.require_unchanged()
        changed = (name for name, text in typed.items() if text not in (before[name], wording.unhidden(before[name])))
        edited = request.memory.edit(record.id, **{name: _read(name, typed[name]) for name in changed})
    except AfterwordError as error:
        return request.page("edit", 400, record=record, fields=typed, scopes={}, error=str(error))
    back = f"/records/{edited.id}" if request.back.startswith("/records/") else request.back
    back = back or ("/inbox" if record.status == "pending" else f"/records/{edited.id}")
    if request.form.get("then") == "approve":
        removed = request.memory.notices
        try:
            notice = actions.approve(request, edited.id)
        except AfterwordError as error:
            notice = Notice(f"Saved as {edited.short_id}, but not approved. {error}", failed=True)
        return request.tell(notice._replace(text="\n".join([notice.text, *removed])), back)
    if edited == record:
        return request.tell(actions.told(request, "Nothing was changed."), back)
    said = f"Saved as {edited.short_id}." + " It still waits for your approval." * (edited.status == "pending")
    return request.tell(actions.told(request, said, edited.changeset), back)


def _typed(record: Record) -> dict[str, str]:
    return {name: _text(value or "") for name, value in facts.editable(record).items()}


def _sent(request: PageRequest, otherwise: Mapping[str, str]) -> dict[str, str]:
    return {name: request.form.get(name, text).replace("\r\n", "\n") for name, text in otherwise.items()}


def _text(value: str | Iterable[str] | Mapping[str, str]) -> str:
    if isinstance(value, str):
        return value
    items = [f"{name}: {meaning}" for name, meaning in value.items()] if isinstance(value, Mapping) else value
    return "\n".join(item.replace("\n", "\n  ") for item in items)


def _read(name: str, text: str) -> Any:
    items = [item.replace("\n  ", "\n").strip() for item in re.split(r"\n(?!  )", text) if item.strip()]
    if name != "parameters":
        return items if name in _LISTS else text
    if not all(":" in item for item in items):
        raise InvalidInput("Write each parameter as name: meaning.")
    return dict(item.split(":", 1) for item in items)
