"""What the buttons do. Each writes through `Memory`, and says what happened."""

from collections.abc import Callable, Sequence
from typing import Any

from afterword import Record
from afterword.errors import Refused
from afterword.facade import inbox
from afterword.viewer.request import Notice, PageRequest
from afterword.viewer.wording import counted


def approve(request: PageRequest, *ids: str) -> Notice:
    proposed = _still_waiting(request, ids or request.ids)
    if any(record.type == "skill" for record in proposed):
        request.chosen.require_checkout()
    approved, _ = request.memory.review(approve=[record.id for record in proposed])
    rules = sum(record.type == "rule" for record in approved)
    said = [f"{'The rules hold' if rules > 1 else 'The rule holds'} from the next briefing on."] * bool(rules)
    relative = request.workspace.checkout.relative
    said += [f"Wrote {relative(record.data['path'])}." for record in approved if record.type == "skill"]
    return told(request, " ".join([f"Approved {named(approved)}.", *said]), approved[0].changeset)


def reject(request: PageRequest) -> Notice:
    _, rejected = request.memory.review(reject=[record.id for record in _still_waiting(request, request.ids)])
    said = f"Rejected {named(rejected)}. {'They' if rejected[1:] else 'It'} will not be proposed again."
    return told(request, said, rejected[0].changeset)


def forget(request: PageRequest) -> Notice:
    live = [record for record in map(request.memory.get, request.ids) if record.tier != "archive"]
    if not live:
        inbox.require_current(request.chosen, request.ids[0])
        raise Refused("That is already in the archive.")
    gone = request.memory.forget_all([record.id for record in live], request.form.get("reason", "").strip() or None)
    already = len(request.ids) - len(live)
    said = f"Moved {named(gone)} to the archive." + f" {already} had already gone there." * bool(already)
    return told(request, said, gone[0].changeset)


def widen(request: PageRequest) -> Notice:
    record = request.memory.widen(request.id)
    return told(request, f"Every project now knows {record.short_id}.", record.changeset)


def keep(request: PageRequest) -> Notice:
    record = inbox.keep_here(request.chosen, request.id)
    return Notice(f"Kept {record.short_id} in this project alone.", record.changeset)


def confirm(request: PageRequest) -> Notice:
    request.chosen.require_checkout()
    return _save(request, "Confirmed", "against the code as it is now", confirm=_still_current(request))


def retire(request: PageRequest) -> Notice:
    reason = request.form.get("reason", "").strip() or "Its code changed"
    retired = [{"fact": id, "reason": reason} for id in _still_current(request)]
    return _save(request, "Retired", "to the archive", retire=retired)


def settle(request: PageRequest) -> Notice:
    plan = inbox.settling_plan(
        request.chosen, request.id, *(request.form.get(name, "") for name in ("side", "answer", "seen"))
    )
    return _save(request, "Settled", "with your answer", **plan)


def keep_branch(request: PageRequest) -> Notice:
    done = request.memory.keep_branch(request.form.get("name", ""))
    return Notice("Kept. Its facts now hold for the project.", done.id)


def drop_branch(request: PageRequest) -> Notice:
    done = request.memory.drop_branch(request.form.get("name", ""))
    return Notice("Dropped. Its facts stay in the archive.", done.id)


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


def _still_waiting(request: PageRequest, ids: Sequence[str]) -> list[Record]:
    proposed = list(map(request.memory.get, ids))
    for record in proposed:
        if record.status != "pending":
            raise Refused(f"The {record.type} {record.short_id} is no longer waiting.")
    return proposed


def _still_current(request: PageRequest) -> list[str]:
    for id in request.ids:
        inbox.require_current(request.chosen, id)
    return request.ids


def _save(request: PageRequest, did: str, how: str, **plan: Any) -> Notice:
    # The journal names a record by its id alone, so that purging it leaves none of its words.
    what = f"{did} {named(list(map(request.memory.get, request.ids)))}"
    report = request.memory.save({"acted": [f"{what} in the viewer"], **plan})
    if any(entry.note == "still open" for entry in report.entries):
        raise Refused("That does not say what holds, so the question stays open. Choose a side, or state the fact.")
    if report.dry_run:
        raise Refused("This is a preview, so nothing was written.")
    return Notice("\n".join([f"{what} {how}.", *report.flags]), report.changeset)


ON_A_SELECTION: list[Callable[[PageRequest], Notice]] = [approve, reject, forget, confirm, retire]
ON_A_RECORD: list[Callable[[PageRequest], Notice]] = [*ON_A_SELECTION, widen, keep, settle]
