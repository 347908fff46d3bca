"""What the buttons do. Each writes through `Memory`, and says what happened."""

from collections.abc import Callable
from typing import Any

from afterword.errors import NotFound, Refused
from afterword.store import changes, records
from afterword.store.records import Record
from afterword.viewer.inbox import require_checkout
from afterword.viewer.request import Notice, PageRequest


def approve(request: PageRequest, id: str = "") -> Notice:
    proposed = request.memory.get(id or request.id)
    if proposed.status != "pending":
        raise Refused(f"The {proposed.type} {proposed.short_id} is no longer waiting.")
    if proposed.type == "skill":
        require_checkout(request)
    record = request.memory.approve(proposed.id)
    if record.type == "rule":
        return Notice("Approved. The rule is in every briefing from now on.", record.changeset)
    return Notice(f"Approved, and written to {request.workspace.checkout.relative(record.data['path'])}.")


def reject(request: PageRequest) -> Notice:
    record = request.memory.reject(request.id)
    return Notice(f"Rejected. The {record.type} will not be proposed again.", record.changeset)


def forget(request: PageRequest) -> Notice:
    record = request.memory.forget(request.id, request.form.get("reason", "").strip() or None)
    return Notice("Moved to the archive." + " The skill's file stays." * (record.type == "skill"), record.changeset)


def widen(request: PageRequest) -> Notice:
    return Notice("Every project now knows this.", request.memory.widen(request.id).changeset)


def confirm(request: PageRequest) -> Notice:
    require_checkout(request)
    return _save(request, "Confirmed", "against the code as it is now", confirm=[request.id])


def retire(request: PageRequest) -> Notice:
    reason = request.form.get("reason", "").strip() or "Its code changed"
    return _save(request, "Retired", "to the archive", retire=[{"fact": request.id, "reason": reason}])


def settle(request: PageRequest) -> Notice:
    """A chosen side is spelled out in the plan, so that nothing has to be guessed from the answer's words."""
    conflict, side = request.memory.get(request.id), request.form.get("side")
    if (conflict.type, conflict.status) != ("conflict", "active"):
        raise NotFound(f"{conflict.short_id} is not an open conflict.")
    # The claim of a conflict that the sleep cycle raised is a stored fact too.
    disputed, rival = (records.get(request.db, conflict.data.get(name) or "") for name in ("fact", "rival"))
    answer, plan = request.form.get("answer", ""), dict[str, Any]()
    if side == "fact" and disputed:
        answer, plan = disputed.text, {"confirm": [disputed.id] if request.folder else [], **_losing(rival)}
    elif side == "claim":
        answer = conflict.data["claim"]
        if disputed and rival and rival.tier != "archive":
            plan = _losing(disputed)
        elif disputed:
            plan = {"facts": [{"text": answer, **_successor_of(disputed)}]}
    return _save(request, "Settled", "with your answer", settle=[{"conflict": conflict.id, "answer": answer}], **plan)


def undo(request: PageRequest) -> Notice:
    done = request.memory.undo(request.id)
    rows = changes.written(request.db, str(done.undoes))
    wrote_file = any((row.type, row.status) == ("skill", "active") for row in rows)
    return Notice(f"Undone: {done.text}." + " The skill's file stays." * wrote_file)


def _losing(fact: Record | None) -> dict[str, Any]:
    return {"retire": [{"fact": fact.id, "reason": "A conflict was settled against it"}]} if fact else {}


def _successor_of(fact: Record) -> dict[str, Any]:
    return {"supersedes": fact.id, "kind": fact.kind, "scope": fact.scope, "files": fact.files}


def _save(request: PageRequest, did: str, how: str, **plan: Any) -> Notice:
    record = request.memory.get(request.id)
    # The journal names the record by its id alone, so that purging it leaves none of its words.
    report = request.memory.save({"acted": [f"{did} the {record.type} {record.short_id} in the viewer"], **plan})
    if report.dry_run:
        raise Refused("This is a preview, so nothing was written.")
    return Notice(" ".join([f"{did}, {how}.", *report.flags]), report.changeset)


ON_A_RECORD: list[Callable[[PageRequest], Notice]] = [approve, reject, forget, widen, confirm, retire, settle]
