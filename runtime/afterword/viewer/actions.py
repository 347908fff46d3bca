"""What the viewer's buttons and forms do. Each writes through `Memory`, and says what happened.

A list has a line for each item, and an indent continues one.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from starlette.responses import RedirectResponse, Response

from afterword import Record
from afterword import erase as erasing
from afterword.api import remember_and_compare
from afterword.browse import inbox, preferences
from afterword.browse.wording import counted, tally
from afterword.errors import AfterwordError, InvalidInput, Refused
from afterword.privacy.purge import Erased
from afterword.results import WithNotices
from afterword.scope import location
from afterword.store.records import SHORT_ID
from afterword.viewer import wording
from afterword.viewer.request import Notice, PageRequest
from afterword.write import facts, revision

Action = Callable[[PageRequest], Notice]


def attempt(action: Action, request: PageRequest) -> Notice:
    """Act on what a page showed, as one changeset. If some ticked records block that, say which, and do the rest."""
    whole = _try(action, request)
    if not whole.failed or len(request.ticked) < 2:
        return whole
    tried = {id: _try(lambda _: Notice(""), request.about([id])) for id in request.ticked}
    unchanged = [id for id, notice in tried.items() if not notice.failed]
    if unchanged and not (together := _try(action, request.about(unchanged))).failed:
        done = [together]
    else:
        tried |= {id: _try(action, request.about([id])) for id in unchanged}
        done = [notice for notice in tried.values() if not notice.failed]
    if set(tried.values()) == {whole}:
        return whole
    said = [notice.text for notice in done]
    for id, notice in tried.items():
        if notice.failed:
            said.append(f"Did not {action.__name__} {id[:SHORT_ID]}. {notice.text.removesuffix(inbox.UNCHANGED)}")
    return Notice("\n".join(said), done[0].changeset if len(done) == 1 else None, failed=not done)


def _try(action: Action, request: PageRequest) -> Notice:
    try:
        request.require_unchanged()
        return action(request)
    except (AfterwordError, OSError) as error:
        return Notice(str(error), failed=True)


def approve(request: PageRequest, *ids: str) -> Notice:
    proposed = list(map(request.memory.get, ids or request.ids))
    if any(record.type == "skill" for record in proposed):
        request.chosen.require_checkout()
    approved, _ = request.memory.review(approve=[record.id for record in proposed])
    said = [f"Approved {_named(approved)}."]
    if rules := [record for record in approved if record.type == "rule"]:
        said.append(f"{'The rules hold' if len(rules) > 1 else 'The rule holds'} from the next briefing on.")
    relative = request.workspace.checkout.relative
    said += [f"Wrote {relative(record.extra['path'])}." for record in approved if record.type == "skill"]
    return Notice(" ".join(said), approved[0].changeset)


def reject(request: PageRequest) -> Notice:
    decided = request.memory.review(reject=request.ids)
    _, rejected = decided
    said = f"Rejected {_named(rejected)}. {'They' if len(rejected) > 1 else 'It'} will not be proposed again."
    if any(record.quote for record in rejected):
        said += " What you said stays a preference."
    return _notice(said, decided, rejected[0].changeset)


def forget(request: PageRequest) -> Notice:
    chosen = map(request.memory.get, request.ids)
    live = [one for one in chosen if not one.has_ended or facts.holds_again(request.workspace, one)]
    if not live:
        raise Refused("That is already in the archive.")
    gone = request.memory.forget_all([record.id for record in live], request.form.get("reason", "").strip() or None)
    said = f"Moved {_named(gone)} to the archive."
    if len(live) < len(request.ids):
        said += f" {len(request.ids) - len(live)} had already gone there."
    return _notice(said, gone, gone[0].changeset)


def drop(request: PageRequest) -> Notice:
    return Notice(*preferences.drop(request.chosen, request.ids))


def rule(request: PageRequest) -> Notice:
    """Make a preference a rule. Its button stands under its check, and is refused if the record has changed since."""
    shown = preferences.find(request.chosen, request.id)
    return Notice(*preferences.make_rule(request.chosen, shown.id, shown.check))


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
    return _notice(
        f"{'Done again' if done.is_redo else 'Undone'}: {tally(done.text) or done.text.rpartition(': ')[2]}.", done
    )


def _notice(said: str, result: WithNotices, changeset: str | None = None) -> Notice:
    """Say what happened, followed by the write's own notices."""
    return Notice("\n".join([said, *result.notices]), changeset)


def _named(records: Sequence[Record]) -> str:
    if len(records) <= 3:
        return ", ".join(f"the {record.type} {record.short_id}" for record in records)
    are_alike = all(record.type == records[0].type for record in records)
    return counted(len(records), records[0].type if are_alike else "record")


def _decide(request: PageRequest, did: str, **plan: Any) -> Notice:
    act = f"{did} {_named(list(map(request.memory.get, request.ids)))} in the viewer"
    return Notice(*inbox.decide(request.chosen, act, **plan))


ON_A_SELECTION: list[Action] = [approve, reject, forget, confirm, retire]
ON_A_RECORD: list[Action] = [*ON_A_SELECTION, drop, rule, widen, keep, settle]


_OF_A_NEW_FACT = ("text", "why", "kind", "reach", "scope", "key", "files", "cues", "valid_from")
_LISTS = ("files", "cues", "paths", "triggers", "steps", "safety")


def new(request: PageRequest, error: str = "") -> Response:
    fields = _sent(request, dict.fromkeys(_OF_A_NEW_FACT, ""))
    narrower = {"branch": location.branch(request.workspace), "package": location.package(request.workspace)}
    scopes = {scope: name for scope, name in narrower.items() if name}
    return request.page("edit", 400 if error else 200, record=None, fields=fields, scopes=scopes, error=error)


def add(request: PageRequest) -> Response:
    typed = _sent(request, dict.fromkeys(_OF_A_NEW_FACT, ""))
    try:
        request.require_unchanged()
        fact = {name: _read(name, text) for name, text in typed.items() if text.strip() or name == "text"}
        if "files" in fact:
            request.chosen.require_checkout()
        written = remember_and_compare(request.memory.workspace, fact)
    except AfterwordError as error:
        return new(request, str(error))
    record = written.record
    said = [f"{'Remembered' if written.is_new else 'Memory already had this, as'} {record.short_id}."]
    said += [f"It replaced {old.short_id}: {old.text[:200]}" for old in written.replaced]
    if record.meant_for and record.scope != "user":
        said.append("It stays in this project until a person shares it, in the inbox.")
    notice = Notice("\n".join([*said, *written.remarks]), record.changeset if written.is_new else None)
    return request.tell(notice._replace(close=written.close), request.back or "/memory")


def form(request: PageRequest) -> Response:
    record = inbox.to_edit(request.chosen, request.id)
    revision.require_editable(request.workspace, record)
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
    back = _page_after_an_edit(request, edited)
    if request.form.get("then") == "approve" and not edited.check:  # a check is approved only beside its trial
        try:
            notice = approve(request, edited.id)
        except AfterwordError as error:
            notice = Notice(f"Saved as {edited.short_id}, but not approved. {error}", failed=True)
        return request.tell(notice._replace(text="\n".join([notice.text, *edited.notices])), back)
    if edited == record:
        return request.tell(_notice("Nothing was changed.", edited), back)
    said = f"Saved as {edited.short_id}."
    if edited.status == "pending":
        said += " It still waits for your approval."
    return request.tell(_notice(said, edited, edited.changeset), back)


def _page_after_an_edit(request: PageRequest, edited: Record) -> str:
    if request.back and not request.back.startswith("/records/"):
        return request.back
    if not request.back and edited.status == "pending":
        return "/inbox"
    return f"/records/{edited.id}"


def _typed(record: Record) -> dict[str, str]:
    fields = revision.editable_fields(record)
    if fields.get("check"):
        fields["check"] = json.dumps(fields["check"], ensure_ascii=False, indent=2)
    return {name: _text(value or "") for name, value in fields.items()}


def _sent(request: PageRequest, otherwise: Mapping[str, str]) -> dict[str, str]:
    return {name: request.form.get(name, text).replace("\r\n", "\n") for name, text in otherwise.items()}


def _text(value: str | Iterable[str] | Mapping[str, str]) -> str:
    if isinstance(value, str):
        return value
    items = [f"{name}: {meaning}" for name, meaning in value.items()] if isinstance(value, Mapping) else value
    return "\n".join(item.replace("\n", "\n  ") for item in items)


def _read(name: str, text: str) -> Any:
    if name == "check":
        try:
            return json.loads(text) if text.strip() else None
        except (ValueError, RecursionError):
            raise InvalidInput("Write the check as JSON, or leave it empty.") from None
    items = [item.replace("\n  ", "\n").strip() for item in re.split(r"\n(?!  )", text) if item.strip()]
    if name != "parameters":
        return items if name in _LISTS else text
    if not all(":" in item for item in items):
        raise InvalidInput("Write each parameter as name: meaning.")
    return dict(item.split(":", 1) for item in items)


def ask(request: PageRequest) -> Response:
    """Go to the preview of a purge of the records that were ticked."""
    return RedirectResponse(request.url("/erase", id=request.ids, back=request.back), 303)


def preview(request: PageRequest, error: str = "") -> Response:
    planned = _purge(request, dry_run=True)
    lines = _describe(request, replace(planned, leftovers=()), preview=True).splitlines()
    return request.page(
        "erase",
        409 if error else 200,
        blocks=[(is_list, list(some)) for is_list, some in groupby(lines, lambda line: line.startswith("  "))],
        has_other_versions=any(record.id not in request.ids for record in planned.versions),
        leftovers=planned.leftovers,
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
    ticked = [one.words for one in erased.leftovers if one.words in request.form.getlist("words")]
    said = [_describe(request, replace(erased, leftovers=()), preview=False)]
    said += [_describe(request, request.memory.purge_words(words), preview=False) for words in ticked]
    back = "" if request.back.startswith("/records/") else request.back
    return request.tell(Notice("\n".join(said)), back or "/memory")


def _purge(request: PageRequest, *, dry_run: bool) -> Erased:
    return request.memory.purge(*request.ids, one_version=bool(request.query.get("one_version")), dry_run=dry_run)


def _describe(request: PageRequest, erased: Erased, *, preview: bool) -> str:
    said = erasing.describe(request.workspace, erased, preview=preview)
    return said.replace("&lt;", "<")  # the page does its own escaping


def _digest(planned: Erased) -> str:
    ids = sorted(planned.ids), sorted(record.id for record in planned.blanked)
    left = [(one.words, [record.id for record in one.records]) for one in planned.leftovers]
    return hashlib.sha256(repr((ids, left)).encode()).hexdigest()[:16]
