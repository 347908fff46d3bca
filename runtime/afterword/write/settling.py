"""Making memory agree with a person's answer to a conflict."""

from afterword.store import records
from afterword.store.records import USER, Record
from afterword.write import answers, facts
from afterword.write.facts import FactWriter
from afterword.write.inputs import Fact
from afterword.write.report import Report


def settle(writer: FactWriter, report: Report, conflict: Record, answer: str) -> None:
    """If the same save has already replaced or retired the disputed fact, that is the answer's effect."""
    change = writer.change
    # When a save or the sleep cycle raised it, the claim is a stored fact too: the rival.
    disputed, rival = (records.get(change.db, conflict.data.get(side) or "") for side in ("fact", "rival"))
    has_changed = disputed and (disputed.tier == "archive" or not writer.holds_here(disputed))
    if conflict.status != "active":
        report.tell("keep", conflict, note=conflict.data.get("reason") or "already settled")
        report.flags += [facts.already_replaced(writer.workspace, disputed)] if disputed and has_changed else []
        return
    change.restate(conflict, "settled", {"answer": answer}, status="archived", valid_to=change.at)
    report.tell("settle", conflict, note=answer)
    rival = rival if rival and rival.tier != "archive" and writer.holds_here(rival) else None
    if has_changed or (disputed and disputed.changeset == change.id) or ("rival" in conflict.data and not rival):
        return

    claim = conflict.data["claim"]
    choice = answers.choice(answer, disputed.text, claim, conflict.text) if disputed else "other"
    losers = {"stored": [rival], "not the claim": [rival], "claim": [disputed], "other": [disputed, rival]}
    losing = [record for record in losers.get(choice, ()) if record]
    if choice == "stored" or (rival and choice != "other" and choice != "unclear"):
        for record in losing:
            if writer.writer != "quiet" or record.project != USER:
                writer.retire(record, f"Settled: {answer}")
                report.tell("retire", record)
        return
    if choice == "unclear" and disputed:
        report.flags.append(f"The fact {disputed.short_id} still stands. Replace it if the answer contradicts it.")
    text = claim if choice in ("claim", "both") else f"{conflict.text} Answer: {answer}"
    given = {"supersedes": [record.id for record in losing], "kind": None if losing else "decision"}
    scope = "user" if losing and losing[0].project == USER else None if losing or conflict.branch else "project"
    report.tell_written(writer.write(Fact(text=text).model_copy(update=given | {"scope": scope}), {}))
