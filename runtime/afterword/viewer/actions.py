"""What the buttons do. Each writes through `Memory`, and says what happened."""

from collections.abc import Callable, Sequence
from typing import Any

from afterword import Record
from afterword.errors import Refused
from afterword.viewer import inbox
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
