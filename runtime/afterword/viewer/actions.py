"""What the viewer's buttons and forms do. Each writes through `Memory`, and says what happened.

A list has a line for each item, and an indent continues one.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from starlette.responses import RedirectResponse, Response

from afterword import Record
from afterword.errors import AfterwordError, InvalidInput, Refused
from afterword import erase as purges
from afterword.facade import facts
from afterword.browse import inbox, queries
from afterword.viewer import wording
from afterword.viewer.request import Notice, PageRequest
from afterword.viewer.wording import counted


def approve(request: PageRequest, *ids: str) -> Notice:
    proposed = list(map(request.memory.get, ids or request.ids))
    if any(record.type == "skill" for record in proposed):
        request.chosen.require_checkout()
    approved, _ = request.memory.review(approve=[record.id for record in proposed])
    rules = sum(record.type == "rule" for record in approved)
    said = [f"{'The rules hold' if rules > 1 else 'The rule holds'} from the next briefing on."] * bool(rules)
    relative = request.workspace.checkout.relative
    said += [f"Wrote {relative(record.data['path'])}." for record in approved if record.type == "skill"]
    return told(request, " ".join([f"Approved {named(approved)}.", *said]), approved[0].changeset)


def reject(request: PageRequest) -> Notice:
    _, rejected = request.memory.review(reject=request.ids)
    said = f"Rejected {named(rejected)}. {'They' if rejected[1:] else 'It'} will not be proposed again."
    return told(request, said, rejected[0].changeset)


def forget(request: PageRequest) -> Notice:
    live = [record for record in map(request.memory.get, request.ids) if record.tier != "archive"]
    if not live:
        raise Refused("That is already in the archive.")
    gone = request.memory.forget_all([record.id for record in live], request.form.get("reason", "").strip() or None)
    already = len(request.ids) - len(live)
    said = f"Moved {named(gone)} to the archive." + f" {already} had already gone there." * bool(already)
    return told(request, said, gone[0].changeset)


def widen(request: PageRequest) -> Notice:
    return Notice(*inbox.widen(request.chosen, request.id))


def keep(request: PageRequest) -> Notice:
    return Notice(*inbox.keep_here(request.chosen, request.id))


def confirm(request: PageRequest) -> Notice:
    request.chosen.require_checkout()
    return _decide(request, "Confirmed", confirm=request.ids)


def retire(request: PageRequest) -> Notice:
    reason = request.form.get("reason", "").strip() or "Its code changed"
    return _decide(request, "Retired", retire=[{"fact": id, "reason": reason} for id in request.ids])


def settle(request: PageRequest) -> Notice:
    form = request.form
    return Notice(*inbox.settle(request.chosen, request.id, form.get("choice", ""), form.get("text", "")))


def keep_branch(request: PageRequest) -> Notice:
    return Notice(*inbox.keep_branch(request.chosen, request.form.get("deleted", "")))


def drop_branch(request: PageRequest) -> Notice:
    return Notice(*inbox.drop_branch(request.chosen, request.form.get("deleted", "")))


def undo(request: PageRequest) -> Notice:
    done = request.memory.undo(request.id)
    return told(request, f"{'Done again' if done.is_redo else 'Undone'}: {done.text.rpartition(': ')[2]}.")


def told(request: PageRequest, said: str, changeset: str | None = None) -> Notice:
    """With what the write removed from its input, or did to a skill's file."""
    return Notice("\n".join([said, *request.memory.notices]), changeset)


def named(records: Sequence[Record]) -> str:
    if records[3:]:
        return counted(len(records), records[0].type if len({one.type for one in records}) == 1 else "record")
    return ", ".join(f"the {record.type} {record.short_id}" for record in records)


def _decide(request: PageRequest, did: str, **plan: Any) -> Notice:
    act = f"{did} {named(list(map(request.memory.get, request.ids)))} in the viewer"
    return Notice(*inbox.decide(request.chosen, act, **plan))


ON_A_SELECTION: list[Callable[[PageRequest], Notice]] = [approve, reject, forget, confirm, retire]
ON_A_RECORD: list[Callable[[PageRequest], Notice]] = [*ON_A_SELECTION, widen, keep, settle]


_OF_A_NEW_FACT = ("text", "why", "kind", "reach", "scope", "key", "files", "cues", "valid_from")
_LISTS = ("files", "cues", "paths", "triggers", "steps", "safety")


def new(request: PageRequest, error: str = "") -> Response:
    fields, scopes = _sent(request, dict.fromkeys(_OF_A_NEW_FACT, "")), queries.narrower_scopes(request.chosen)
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
            notice = approve(request, edited.id)
        except AfterwordError as error:
            notice = Notice(f"Saved as {edited.short_id}, but not approved. {error}", failed=True)
        return request.tell(notice._replace(text="\n".join([notice.text, *removed])), back)
    if edited == record:
        return request.tell(told(request, "Nothing was changed."), back)
    said = f"Saved as {edited.short_id}." + " It still waits for your approval." * (edited.status == "pending")
    return request.tell(told(request, said, edited.changeset), back)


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


def ask(request: PageRequest) -> Response:
    """For the records that were ticked."""
    return RedirectResponse(request.url("/erase", id=request.ids, back=request.back), 303)


def preview(request: PageRequest, error: str = "") -> Response:
    planned = _purge(request, dry_run=True)
    lines = _told(request, planned, preview=True).splitlines()
    return request.page(
        "erase",
        409 if error else 200,
        blocks=[(is_list, list(some)) for is_list, some in groupby(lines, lambda line: line.startswith("  "))],
        has_other_versions=any(record.id not in request.ids for record in planned.versions),
        seen=_digest(planned),
        error=error,
    )


def erase(request: PageRequest) -> Response:
    if request.form.get("seen") != _digest(_purge(request, dry_run=True)):
        return preview(
            request, "Memory has changed since you looked, so nothing was erased. This is what would go now."
        )
    erased = _purge(request, dry_run=False)
    request.site.notices.clear()  # they may quote it
    back = "" if request.back.startswith("/records/") else request.back
    return request.tell(Notice(_told(request, erased, preview=False)), back or "/memory")


def _purge(request: PageRequest, *, dry_run: bool) -> purges.Erased:
    return request.memory.purge(*request.ids, one_version=bool(request.query.get("one_version")), dry_run=dry_run)


def _told(request: PageRequest, erased: purges.Erased, *, preview: bool) -> str:
    return purges.told(request.memory, erased, preview=preview).replace("&lt;", "<")  # the page does its own escaping


def _digest(planned: purges.Erased) -> str:
    ids = sorted(planned.ids), sorted(record.id for record in planned.blanked)
    return hashlib.sha256(repr(ids).encode()).hexdigest()[:16]
