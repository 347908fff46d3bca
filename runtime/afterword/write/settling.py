"""Making memory agree with a person's choice between the sides of a conflict."""

from afterword.store import records
from afterword.store.records import USER, Record
from afterword.write import conflicts, facts
from afterword.write.facts import FactWriter
from afterword.write.inputs import HOW_TO_SETTLE, Fact, Settlement
from afterword.write.report import Report

STILL_OPEN = "still open"
_EVERYWHERE = "for every project"


def settle(writer: FactWriter, report: Report, conflict: Record, given: Settlement) -> None:
    """Make the chosen words hold where the conflict was raised, and end the sides that were not chosen.

    A choice that cannot be applied whole changes no fact. The conflict then stays open, and a flag says why.
    """
    change, is_unwatched, writer = writer.change, writer.is_held_to_the_project, writer.where(conflict)
    # When a save or the sleep cycle raised it, the claim is a stored fact too: the rival.
    stored, rival = (records.get(change.db, conflict.data.get(side) or "") for side in ("fact", "rival"))
    sides, claim = [side for side in (stored, rival) if side], conflict.data["claim"]
    if conflict.status != "active":
        report.tell("keep", conflict, note=conflict.data.get("reason") or "already settled")
        report.flags += [facts.already_replaced(writer.workspace, side) for side in sides if side.tier == "archive"]
        return None

    def leave_open(why: str) -> None:
        report.tell("keep", conflict, note=STILL_OPEN)
        report.flags.append(f"The conflict {conflict.short_id} is not settled. {why}")

    old = [stored.text] if stored else []
    new = [] if conflicts.is_a_denial(conflict, stored) else [claim]
    choice = given.choice or ("stored" if given.answer in old else "claim" if given.answer == claim else None)
    if choice is None:
        return leave_open(f"An `answer` counts only in one side's very words. Send {HOW_TO_SETTLE}.")
    if choice == "both" and not new:
        return leave_open("Its claim is that the stored fact has ended, so the two cannot both hold.")
    chosen = {"stored": old, "claim": new, "both": old + new, "other": [given.text]}[choice]

    holding: dict[str, Record] = {}
    for side in sides:
        if now := writer.in_place_of(side):
            if now.text not in (*old, claim, *chosen):
                conflicts.ask_again(change, conflict, side, now)
                return leave_open(f"{side.short_id} has given way to {now.short_id}: {now.text[:200]!r}. Choose again.")
            holding[now.id] = now
    losers = [fact for fact in holding.values() if fact.text not in chosen]
    winners = [fact for fact in holding.values() if fact.text in chosen and not _takes_a_key(fact, losers)]
    missing = [text for text in chosen if all(fact.text != text for fact in winners)]
    is_users = bool(stored and stored.project == USER and not conflict.branch)
    if is_unwatched and ((is_users and missing) or any(fact.project == USER for fact in losers)):
        return leave_open("Every project shares its fact, so the user must settle it, with `afterword review`.")

    answer = given.answer or " ".join(chosen) or (claim if choice == "claim" else "The claim does not hold.")
    notes = {"answer": answer}
    report.tell("settle", conflict, note=choice)
    for fact in winners:
        report.tell("keep", fact)
    for text in missing:
        source = next((side for side in sides if side.text == text), stored)
        details = {
            "supersedes": [fact.id for fact in losers],
            "key": source.key if source and (choice != "both" or source.text == text) else "",
            "kind": source.kind if source and source.kind != "question" else None,
            "scope": "user" if is_users else "branch" if conflict.branch else "package",
        }
        written = writer.write(Fact(text=text).model_copy(update=details), {})
        report.tell_written(written, _EVERYWHERE if is_users else "")
        if choice == "both" and text == claim:
            notes["rival"] = written.record.id  # so that the sleep cycle does not ask about the pair again
    for fact in [] if missing else losers:
        _end(writer, report, fact, next(iter(winners), None), f"Settled: {answer}")
    change.restate(conflict, "settled", notes, status="archived", valid_to=change.at)
    return None


def _takes_a_key(winner: Record, losers: list[Record]) -> bool:
    """Tell whether a winner must be written again, under the key that a loser as wide or wider would leave empty."""
    return not winner.key and any(
        loser.key and loser.holds_in in (winner.holds_in, winner.holds_in._replace(branch="")) for loser in losers
    )


def _end(writer: FactWriter, report: Report, loser: Record, winner: Record | None, reason: str) -> None:
    """End a side that lost. A winner in its scope succeeds it, so other conflicts about it are asked against that."""
    if winner and winner.holds_in == loser.holds_in and not writer.place.branch:
        writer.change.close(loser, by=winner.id)
        report.tell("replace", loser)
    else:
        widely = _EVERYWHERE if loser.project == USER else ""
        report.tell("retire", loser, note="on this branch alone" if writer.retire(loser, reason) else widely)
