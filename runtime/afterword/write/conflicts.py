"""Contradictions that wait for a person's answer."""

from afterword.store import records
from afterword.store.changes import Change
from afterword.store.records import Record
from afterword.text.terms import terms
from afterword.write import facts
from afterword.write.inputs import Conflict, Fact
from afterword.write.report import Report


def open_conflict(change: Change, report: Report, conflict: Conflict) -> None:
    for record in records.with_text(change.db, (change.project,), "conflict", conflict.question, change.at):
        if record.data.get("fact") == conflict.fact:
            report.tell("keep", record)
            break
    else:
        record = change.add("conflict", conflict.question, data={"fact": conflict.fact, "claim": conflict.claim})
        report.tell("open", record)
    if record not in report.conflicts:
        report.conflicts.append(record)


def settle(change: Change, report: Report, conflict: Record, answer: str, *, quiet: bool = False) -> None:
    """Close a conflict. Unless the same save has dealt with the disputed fact, make memory agree with the answer."""
    if conflict.status != "active":
        report.tell("keep", conflict, note="already settled")
        return
    change.restate(conflict, "settled", {"answer": answer}, status="archived", valid_to=change.at)
    report.tell("settle", conflict, note=answer)
    disputed = records.get(change.db, conflict.data.get("fact") or "")
    if disputed and (disputed.changeset == change.id or disputed.tier == "archive"):
        return
    claim = conflict.data["claim"]
    said, old, new = (set(terms(text)) for text in (answer, disputed.text if disputed else "", claim))
    for_old, for_new = said & (old - new), said & (new - old)
    # "Not 4000" names the claim and means the opposite, so an answer counts for a side only if it says no more.
    if disputed and for_old and not for_new and said <= old:
        # The sleep cycle raises conflicts between two stored facts.
        if (rival := records.get(change.db, conflict.data.get("rival") or "")) and rival.tier != "archive":
            report.tell("retire", change.archive(rival, f"Settled: {answer}"))
        return
    if disputed and for_new and not for_old and said <= new:
        fact = Fact(text=claim).model_copy(
            update={"supersedes": disputed.id, "kind": disputed.kind, "scope": disputed.scope}
        )
    else:
        fact = Fact(text=f"{conflict.text} Answer: {answer}", kind="decision")
        if disputed:
            report.flags.append(f"The fact {disputed.short_id} still stands. Replace it if the answer contradicts it.")
    written = facts.write(change, fact, {}, quiet=quiet)
    report.tell("add" if written.is_new else "keep", written.record)
    for record in written.replaced:
        report.tell("replace", record)
