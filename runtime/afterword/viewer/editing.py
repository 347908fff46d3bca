"""The form for editing a proposed rule or skill. A list has a line for each item, and an indent continues one."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from starlette.responses import Response

from afterword import Record
from afterword.errors import AfterwordError, InvalidInput
from afterword.facade import inbox
from afterword.viewer import actions
from afterword.viewer.request import Notice, PageRequest

_FIELDS = {
    "rule": ("text", "why", "paths", "scope"),
    "skill": ("name", "description", "triggers", "parameters", "steps", "safety", "example", "body"),
}
_LISTS = ("paths", "triggers", "steps", "safety")


def form(request: PageRequest) -> Response:
    record = inbox.editable(request.chosen, request.id)
    return request.page("edit", record=record, fields=_typed(record), error="")


def submit(request: PageRequest) -> Response:
    record = inbox.editable(request.chosen, request.id)
    before = _typed(record)
    typed = {name: request.form.get(name, text).replace("\r\n", "\n") for name, text in before.items()}
    try:
        edits = {name: _read(name, text) for name, text in typed.items() if text != before[name]}
        revised = request.memory.revise(record.id, **edits)
    except AfterwordError as error:
        return request.page("edit", 400, record=record, fields=typed, error=str(error))
    if request.form.get("then") == "approve":
        return request.tell(actions.approve(request, revised.id), "/inbox")
    if revised.id == record.id:
        return request.tell(Notice("Nothing was changed."), "/inbox")
    return request.tell(Notice("Saved. It still waits for your approval.", revised.changeset), "/inbox")


def _typed(record: Record) -> dict[str, str]:
    values = record.data | {"text": record.text, "scope": record.scope}
    return {name: _text(values.get(name) or "") for name in _FIELDS[record.type]}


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
