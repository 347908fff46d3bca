"""Making memory agree with a person's answer to a conflict."""

from afterword.store import records
from afterword.store.records import USER, Record
from afterword.write import answers, facts
from afterword.write.facts import FactWriter
from afterword.write.inputs import Fact
from afterword.write.report import Report


def settle(writer: FactWriter, report: Report, conflict: Record, answer: str) -> None:
    """If the same save has already replaced or retired the disputed fact, that is the answer's effect."""
    change, writer = writer.change, writer.where(conflict)
    # When a save or the sleep cycle raised it, the claim is a stored fact too: the rival.
    disputed, rival = (records.get(change.db, conflict.data.get(side) or "") for side in ("fact", "rival"))
    gone = [side for side in (disputed, rival) if side and (side.tier == "archive" or not writer.holds_here(side))]
    if conflict.status != "active":
        report.tell("keep", conflict, note=conflict.data.get("reason") or "already settled")
        report.flags += [facts.already_replaced(writer.workspace, side) for side in gone]
        return
    is_dealt_with = bool(gone) or bool(disputed and disputed.changeset == change.id and not rival)
    sides = disputed.text if disputed else "", conflict.data["claim"], conflict.text
    choice = answers.choice(answer, *sides)
    if choice == "unclear" and not is_dealt_with:
        report.tell("keep", conflict, note="still open")
        report.flags.append(f"{answer[:80]!r} does not say what holds. If you can tell, give that as the answer.")
        return
    change.restate(conflict, "settled", {"answer": answer}, status="archived", valid_to=change.at)
    report.tell("settle", conflict, note=answer)
    if is_dealt_with:
        return

    losers = {"stored": [rival], "not the claim": [rival], "claim": [disputed], "other": [disputed, rival]}
    losing = [record for record in losers.get(choice, ()) if record]
    if choice == "stored" or (rival and choice != "other"):
        for record in losing:
            if writer.writer != "quiet" or record.project != USER:
                writer.retire(record, f"Settled: {answer}")
                report.tell("retire", record)
        return
    text = conflict.data["claim"] if choice in ("claim", "both") else answers.as_a_fact(answer, *sides)
    scope = "user" if losing and losing[0].project == USER and not conflict.branch else None
    given = {"supersedes": [record.id for record in losing], "kind": None if losing else "decision", "scope": scope}
    report.tell_written(writer.write(Fact(text=text).model_copy(update=given), {}))
