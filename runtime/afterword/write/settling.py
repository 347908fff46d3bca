"""Making memory agree with a person's choice between the sides of a conflict."""

from typing import Any

from afterword.store import USER, audiences, records
from afterword.store.records import Record
from afterword.write import conflicts, facts
from afterword.write.fact_writer import FactWriter
from afterword.write.inputs import HOW_TO_SETTLE, Fact, Settlement
from afterword.write.report import Report

STILL_OPEN = "still open"
_EVERYWHERE = "for every project"


class _CannotSettle(Exception):
    """It is raised before any fact has changed, and its message says why."""


def settle(writer: FactWriter, report: Report, conflict: Record, given: Settlement) -> None:
    """Make the chosen words hold where the conflict was raised, and end the sides that were not chosen.

    A choice that cannot be applied whole changes no fact. The conflict then stays open, and a flag says why.
    """
    settling = _Settling(writer, report, conflict)
    if conflict.status != "active":
        report.tell("keep", conflict, note=conflict.reason or "already settled")
        report.flags += [facts.already_replaced(writer.workspace, side) for side in settling.sides if side.has_ended]
        return
    try:
        settling.apply(given)
    except _CannotSettle as why:
        report.tell("keep", conflict, note=STILL_OPEN)
        report.flags.append(f"The conflict {conflict.short_id} is not settled. {why}")


class _Settling:
    def __init__(self, writer: FactWriter, report: Report, conflict: Record) -> None:
        self.is_unwatched = writer.is_held_to_the_project
        self.writer, self.change, self.report, self.conflict = writer.where(conflict), writer.change, report, conflict
        self.stored = records.get(self.change.db, conflict.fact)
        rival = records.get(self.change.db, conflict.rival)
        self.sides = [side for side in (self.stored, rival) if side]
        self.is_users = bool(self.stored and self.stored.project == USER and not conflict.branch)

    def apply(self, given: Settlement) -> None:
        conflict, report = self.conflict, self.report
        choice = given.choice or self._side_with_words(given.answer)
        chosen = self._chosen_words(choice, given.text)
        holding = self._holding_now(chosen)
        losers = [fact for fact in holding if fact.text not in chosen]
        winners = [fact for fact in holding if fact.text in chosen and not _takes_a_key(fact, losers)]
        missing = [text for text in chosen if all(fact.text != text for fact in winners)]
        if self.is_unwatched and ((self.is_users and missing) or any(fact.project == USER for fact in losers)):
            raise _CannotSettle("Every project shares its fact, so the user must settle it, with `afterword review`.")

        report.tell("settle", conflict, note=choice)
        for fact in winners:
            report.tell("keep", fact)
        details: dict[str, Any] = {"answer": given.answer or " ".join(chosen) or self._answer_with_no_fact(choice)}
        for text in missing:
            written = self._write(text, choice, losers)
            if choice == "both" and text == conflict.claim:
                details["rival"] = written.id  # so that the sleep cycle does not ask about the pair again
        if not missing:
            for fact in losers:
                self._end(fact, winners[0] if winners else None)
        self.change.restate(conflict, "settled", status="archived", valid_to=self.change.at, **details)

    def _side_with_words(self, answer: str) -> str:
        if self.stored and answer == self.stored.text:
            return "stored"
        if answer == self.conflict.claim:
            return "claim"
        raise _CannotSettle(f"An `answer` counts only in one side's very words. Send {HOW_TO_SETTLE}.")

    def _chosen_words(self, choice: str, other: str) -> list[str]:
        """Return the texts that are to hold."""
        stored = [self.stored.text] if self.stored else []
        claimed = [] if conflicts.is_a_denial(self.conflict, self.stored) else [self.conflict.claim]
        if choice == "both" and not claimed:
            raise _CannotSettle("Its claim is that the stored fact has ended, so the two cannot both hold.")
        return {"stored": stored, "claim": claimed, "both": stored + claimed, "other": [other]}[choice]

    def _answer_with_no_fact(self, choice: str) -> str:
        return self.conflict.claim if choice == "claim" else "The claim does not hold."

    def _holding_now(self, chosen: list[str]) -> list[Record]:
        """Return the facts that now stand for the sides. If one says a third thing, the question is asked again."""
        known = [self.conflict.claim, *chosen]
        if self.stored:
            known.append(self.stored.text)
        holding = {}
        for side in self.sides:
            now = self.writer.in_place_of(side)
            if now is None:
                continue
            if now.text not in known:
                conflicts.ask_again(self.change, self.conflict, side, now)
                raise _CannotSettle(
                    f"{side.short_id} has given way to {now.short_id}: {now.text[:200]!r}. Choose again."
                )
            holding[now.id] = now
        return list(holding.values())

    def _write(self, text: str, choice: str, losers: list[Record]) -> Record:
        """Store chosen words in place of the losers, with the key and the kind of the side that they stand for."""
        given: dict[str, object] = {"supersedes": [fact.id for fact in losers], "scope": "package"}
        if self.is_users:
            given["scope"] = "user"
        elif self.conflict.branch:
            given["scope"] = "branch"
        side = next((side for side in self.sides if side.text == text), self.stored)
        if side and (choice != "both" or side.text == text):
            given["key"] = side.key
        if side and side.kind != "question":
            given["kind"] = side.kind
        written = self.writer.write(Fact(text=text).model_copy(update=given), {})
        self.report.tell_written(written, _EVERYWHERE if self.is_users else "")
        return written.record

    def _end(self, loser: Record, winner: Record | None) -> None:
        """End a side that lost. A winner in its scope succeeds it, and so takes over its other conflicts."""
        writer, report, db = self.writer, self.report, self.change.db
        if winner and winner.holds_in == loser.holds_in and not writer.place.branch:
            self.change.close(loser, by=winner.id)
            report.tell("replace", loser)
        else:
            # A reason goes wherever the loser has gone, and the winner may be private. So it holds nobody's words.
            reason = f"It lost the conflict {self.conflict.short_id}."
            if writer.retire(loser, reason, replaced_by=winner.id if winner else None):
                report.tell("retire", loser, note="on this branch alone")
            else:
                report.tell("retire", loser, note=_EVERYWHERE if loser.project == USER else "")
        if winner and audiences.is_for_the_team(db, loser) and facts.is_kept_from_a_team(db, winner):
            report.flags.append(f"{winner.short_id} is private. {facts.how_to_share(winner)}")


def _takes_a_key(winner: Record, losers: list[Record]) -> bool:
    """Tell whether a winner must be written again, under the key that a loser as wide or wider would leave empty."""
    return not winner.key and any(
        loser.key and loser.holds_in in (winner.holds_in, winner.holds_in._replace(branch="")) for loser in losers
    )
