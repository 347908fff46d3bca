"""What the buttons do. Each writes through `Memory`, and says what happened."""

from collections.abc import Callable
from typing import Any

from afterword.errors import Refused
from afterword.facade import inbox
from afterword.viewer.request import Notice, PageRequest


def approve(request: PageRequest, id: str = "") -> Notice:
    proposed = request.memory.get(id or request.id)
    if proposed.status != "pending":
        raise Refused(f"The {proposed.type} {proposed.short_id} is no longer waiting.")
    if proposed.type == "skill":
        request.chosen.require_checkout()
    record = request.memory.approve(proposed.id)
    if record.type == "rule":
        return Notice("Approved. The rule is in every briefing from now on.", record.changeset)
    return Notice(f"Approved, and written to {request.workspace.checkout.relative(record.data['path'])}.")


def reject(request: PageRequest) -> Notice:
    record = request.memory.reject(request.id)
    return Notice(f"Rejected. The {record.type} will not be proposed again.", record.changeset)


def forget(request: PageRequest) -> Notice:
    record = request.memory.forget(request.id, request.form.get("reason", "").strip() or None)
    return Notice(" ".join(["Moved to the archive.", *request.memory.notices]), record.changeset)


def widen(request: PageRequest) -> Notice:
    return Notice("Every project now knows this.", request.memory.widen(request.id).changeset)


def confirm(request: PageRequest) -> Notice:
    request.chosen.require_checkout()
    inbox.require_current(request.chosen, request.id)
    return _save(request, "Confirmed", "against the code as it is now", confirm=[request.id])


def retire(request: PageRequest) -> Notice:
    inbox.require_current(request.chosen, request.id)
    reason = request.form.get("reason", "").strip() or "Its code changed"
    return _save(request, "Retired", "to the archive", retire=[{"fact": request.id, "reason": reason}])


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
    did = f"{'Done again' if done.is_redo else 'Undone'}: {done.text.rpartition(': ')[2]}."
    return Notice(" ".join([did, *request.memory.notices]))


def _save(request: PageRequest, did: str, how: str, **plan: Any) -> Notice:
    record = request.memory.get(request.id)
    # The journal names the record by its id alone, so that purging it leaves none of its words.
    report = request.memory.save({"acted": [f"{did} the {record.type} {record.short_id} in the viewer"], **plan})
    if any(entry.note == "still open" for entry in report.entries):
        raise Refused("That does not say what holds, so the question stays open. Choose a side, or state the fact.")
    if report.dry_run:
        raise Refused("This is a preview, so nothing was written.")
    return Notice(" ".join([f"{did}, {how}.", *report.flags]), report.changeset)


ON_A_RECORD: list[Callable[[PageRequest], Notice]] = [approve, reject, forget, widen, confirm, retire, settle]
