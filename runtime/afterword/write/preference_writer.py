"""Adding to the list of preferences. The model says what was meant, and this checks that the person said it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from afterword.errors import AfterwordError, InvalidInput
from afterword.sessions.typed import Prompt
from afterword.store import USER, records
from afterword.store.records import FOREVER, Record, Scope
from afterword.text import likeness
from afterword.write import facts, preferences, quotes, repeats, review
from afterword.write.fact_writer import FactWriter
from afterword.write.facts import Source
from afterword.write.inputs import Preference
from afterword.write.preferences import KIND, ids_of, times_said
from afterword.write.quotes import Said
from afterword.write.reconcile import Draft
from afterword.write.report import Report

_INHERITED = ("quote", "check", "meant_for")  # by a new wording
_UNPROVEN = "An agent gave this as your preference, but it was not found in what you typed."
_ALIKE = 0.6  # of the words in either text
_LONGEST_QUOTE = 400  # characters, of several that are joined


class PreferenceWriter:
    """One changeset's writes of preferences. `prompts` are what its writer may quote, the likeliest first.

    Only a capture, which is shown the whole list, or the person may join and reword lines without a quote.
    """

    def __init__(self, writer: FactWriter, report: Report, prompts: Sequence[Prompt], *, is_capture: bool) -> None:
        self._may_join = is_capture or writer.workspace.asker == "person"
        self._writer, self._change, self._db = writer, writer.change, writer.change.db
        self._report, self._prompts = report, prompts

    def write(self, given: Preference, said: Said | None = None) -> Record | None:
        """Record one item, and return the preference or rule that now stands for it. The report says what was done.

        `said` is for words that need no proof, because the person is the caller.
        """
        again = self._named(given.again) if given.again else None
        ended = [record for id in given.ends if (record := self._to_end(id))]
        named = _distinct([again, *ended] if again else ended)
        text = given.text or (again.text if again else given.quote)
        if not text:
            return None
        given = given.model_copy(update={"text": text, "check": checked(given.check, text, self._report)})
        said = said or quotes.find(given.quote, self._prompts)
        if said:
            return self._record(given, said, again, ended)
        if given.mistake or (again and again.is_mistake and not ended):
            if any(one.quote or one.type == "rule" for one in named):
                return self._hold_back(given)
            is_a_join = ended and not again and all(one.is_mistake for one in ended)
            return self._join(given, ended) if is_a_join else self._mistake(given, again, ended)
        if again and not ended and not _rewords(given, again):
            self._report.flags.append(f"{again.short_id} was not counted as said again, because {self._lack(given)}.")
            return None
        is_a_listed_quote = any(quotes.plain(given.quote) in quotes.plain(one.quote) for one in named)  # or is empty
        return self._join(given, named) if is_a_listed_quote and self._may_join else self._hold_back(given)

    def is_typed(self, quote: str) -> bool:
        return quotes.find(quote, self._prompts) is not None

    def _named(self, reference: str) -> Record | None:
        """Find the line or rule that an id now stands for. It may be another project's preference."""
        prefix = reference.strip(" []").lower()
        try:
            record: Record | None = records.find(self._db, reference, self._change.project)
        except AfterwordError:
            record = next((one for one in self._elsewhere if len(prefix) >= 6 and one.id.startswith(prefix)), None)
        if record and record.kind == KIND:
            rules = (rule for rule in preferences.rules_from(self._db, record) if _is_in_force(rule))
            record = records.successor(self._db, record) or next(rules, None)
        if record and (record.kind == KIND or _is_in_force(record)):
            return record
        self._report.flags.append(f"No current preference has the id {reference[:20]!r}, so that id was left out.")
        return None

    def _to_end(self, reference: str) -> Record | None:
        record = self._named(reference)
        if record is None or self._may_change(record):
            return record
        what = "a rule" if record.type == "rule" else "not this project's alone"
        self._report.flags.append(f"{record.short_id} is {what}, so only the person can end it.")
        return None

    def _may_change(self, record: Record) -> bool:
        if record.type == "rule":
            return False
        if record.project == USER:
            return not self._writer.is_held_to_the_project
        return record.project == self._change.project

    def _record(self, given: Preference, said: Said, again: Record | None, ended: list[Record]) -> Record | None:
        """Record what the person has said, which is news or a repeat."""
        prompt, scopes = said.prompt, self._writer.workspace.scopes
        elsewhere = again if again and again.project not in scopes else None
        before = again if again and not elsewhere else self._saying(given.text)
        if before is None and (past := self._ended_since(given.text, said)):
            self._report.flags.append(f"{past.short_id} said this, and has since been ended. It was left so.")
            return None
        overruled = [one for one in ended if one != before and self._is_overruled(one, prompt)]
        later = [one for one in ended if one != before and one not in overruled]
        if before is None and any(not self._is_counted(times_said(one)[-1:], prompt) for one in later):
            return None  # they have changed their mind since, in another session

        times = times_said(before) if before else []
        is_counted = self._is_counted(times, prompt) or bool(before and self._is_this_sessions_note(before, prompt))
        details: dict[str, Any] = {"said": times if is_counted else sorted([*times, prompt.at]), "is_mistake": None}
        if before is None or not before.quote or (self._may_change(before) and _rewords(given, before)):
            details["quote"] = said.words
        if before is None and (elsewhere or self._is_said_elsewhere(given.text)):
            details["meant_for"] = "user"
        if before is None:
            self._withdraw_unproven(given.text)
        record = self._put(given, before, overruled, details)
        if before and not is_counted and prompt.at > times[0]:
            repeats.note(self._change, list(dict.fromkeys([record.id, *ids_of(before)])), prompt)
        return record

    def _withdraw_unproven(self, text: str) -> None:
        """Withdraw the rule that an earlier try at these words left, when its quote was not found."""
        for rule in review.rules_saying(self._db, self._change.project, text, []):
            if rule.status == "pending" and rule.is_current and rule.why == _UNPROVEN and not rule.sources:
                preferences.withdraw(self._change, rule)

    def _saying(self, text: str) -> Record | None:
        """Return the rule or the preference that holds here in these very words."""
        scopes, now = self._writer.workspace.scopes, self._change.at
        rules = [rule for rule in records.with_text(self._db, scopes, "rule", text, now) if _is_in_force(rule)]
        found = [one for one in records.with_text(self._db, scopes, "fact", text, now) if one.kind == KIND]
        found.sort(key=lambda one: one.project != USER)
        return next(iter([*rules, *filter(self._writer.holds_here, found)]), None)

    def _ended_since(self, text: str, said: Said) -> Record | None:
        """Find what was dropped or overruled after these words were typed. Quoting them again must not revive it."""
        clause = """WHERE project IN (?, '') AND type = 'fact' AND kind = 'preference' AND retracted_at IS NULL
                    AND valid_to BETWEEN ? AND ?"""
        for past in records.select(self._db, clause, [self._change.project, said.prompt.at, FOREVER - 1]):
            was_dropped = past.status == "archived" and said.prompt.at in past.said
            has_these_words = was_dropped and quotes.plain(said.words) == quotes.plain(past.quote)
            if has_these_words or likeness.same(past.text, text, loosely=True):
                return past
        return None

    def _is_overruled(self, old: Record, prompt: Prompt) -> bool:
        if old.quote and times_said(old)[-1] > prompt.at:
            self._report.flags.append(f"{old.short_id} was said later than those words, so it stays.")
            return False
        return True

    def _is_counted(self, times: Sequence[float], prompt: Prompt) -> bool:
        """Say whether one of these times is that of a prompt in the same session. Saying it twice there counts once."""
        return prompt.at in times or any(one.at in times for one in self._prompts if one.session == prompt.session)

    def _is_this_sessions_note(self, record: Record, prompt: Prompt) -> bool:
        return not record.said and bool(prompt.session) and record.origin.get("session") == prompt.session

    def _is_said_elsewhere(self, text: str) -> bool:
        """Say whether another project has a line much like this. That only has the person asked about widening it."""
        ours = likeness.gist(likeness.words(text))
        theirs = (likeness.gist(likeness.words(other.text)) for other in self._elsewhere)
        return bool(ours) and any(len(ours & other) >= _ALIKE * len(ours | other) for other in theirs)

    @cached_property
    def _elsewhere(self) -> list[Record]:
        return preferences.of_other_projects(self._db, self._change.project)

    def _mistake(self, given: Preference, again: Record | None, ended: list[Record]) -> Record:
        """Record a mistake that the agent keeps making. It is told as the agent's note, so it needs no quote."""
        before = again or self._saying(given.text)
        if before and (before.quote or before.type == "rule"):
            self._report.tell("keep", before)
            return before
        session = self._change.origin.get("session", "")
        now = next((one for one in self._prompts if one.session == session), Prompt(self._change.at, "", session))
        times = times_said(before) if before else []
        details = {"said": times if self._is_counted(times, now) else sorted([*times, now.at]), "is_mistake": True}
        return self._put(given, before, [one for one in ended if one != before], details)

    def _join(self, given: Preference, named: list[Record]) -> Record | None:
        """Put one line in the place of several, or a shorter in the place of one. It keeps their quotes and counts."""
        lines = [one for one in named if self._may_change(one)]
        if not lines:
            self._report.flags.append(f"{named[0].short_id} stays as it is, since only the person can reword it.")
            return None
        if (same := self._saying(given.text)) and self._may_change(same):
            lines = _distinct([same, *lines])
        if len({one.project for one in lines}) > 1:
            self._report.flags.append("A line for every project cannot be joined with one for this project alone.")
            return None
        theirs = [one for one in lines if one.quote]
        if theirs and theirs != lines and all(_rewords(given, one) for one in theirs):
            self._report.flags.append("What the user said cannot be joined with a note, which would pass as theirs.")
            return None
        details = {
            "quote": _joined_quotes(lines),
            "said": sorted({at for one in lines for at in times_said(one)}),
            "is_mistake": all(one.is_mistake for one in lines) or None,
            "check": next((one.check for one in lines if one.check), None),
        }
        return self._put(given, lines[0], lines[1:], details, joins=True)

    def _hold_back(self, given: Preference) -> Record:
        """Make a pending rule of what the person is not known to have said. No model is told it."""
        rule, is_new = review.propose_rule(
            self._change, given.text, _UNPROVEN, [], user=given.scope == "user", check=given.check, is_private=True
        )
        self._report.tell(
            "propose" if is_new else "keep", rule, given.text, f"no preference, because {self._lack(given)}"
        )
        return rule

    def _lack(self, given: Preference) -> str:
        """Word why an item has no verified quote."""
        if not given.quote:
            return "it has no quote"
        if not self._prompts:
            return "nothing that the user typed is known here"
        if quotes.is_too_short(given.quote):
            return "its quote is too short to show anything"
        return "its quote is not in what the user typed"

    def _put(
        self,
        given: Preference,
        before: Record | None,
        ended: list[Record],
        details: dict[str, Any],
        *,
        joins: bool = False,
    ) -> Record:
        """Write a line in the place of `before`, and of those that it ends."""
        change = self._change
        if given.check and not (before and before.type == "rule"):  # a rule's check is the person's to change
            details = details | {"check": given.check}
        is_for_the_user = given.scope == "user" and not (before and before.project == USER)
        if is_for_the_user and self._writer.is_held_to_the_project:
            details, is_for_the_user = details | {"meant_for": "user"}, False
        ended = [one for one in ended if self._may_give_way(one, before, is_for_the_user)]

        needs_a_version = before is None or _rewords(given, before) or is_for_the_user or (joins and bool(ended))
        if before and not (needs_a_version and self._may_change(before)):
            record = self._restate(before, details)
            for old in ended:
                change.close(old, by=record.id)
        else:
            lineage = [before, *ended] if joins else [before]
            details = details | {"sources": [id for one in lineage if one for id in ids_of(one)] or None}
            record = self._add(given.text, before, ended, details, is_for_the_user=is_for_the_user)
        for old in ended:
            self._report.tell("replace", old)
            if not joins:
                preferences.withdraw_offers(change, old)
        is_only_joined = joins and not record.check and not preferences.rules_from(self._db, record)
        if record.type == "fact" and not is_only_joined and (rule := preferences.offer_as_rule(change, record)):
            self._report.tell("propose", rule, note="the preference holds meanwhile")
        return record

    def _may_give_way(self, old: Record, before: Record | None, is_for_the_user: bool) -> bool:
        if old.project != USER or is_for_the_user or (before and before.project == USER):
            return True
        self._report.flags.append(f"{old.short_id} holds in every project, so a line for this one does not end it.")
        return False

    def _restate(self, record: Record, details: dict[str, Any]) -> Record:
        if record.type == "rule":
            details = {"said": details["said"]}
        if record.changed(**details) == record:
            self._report.tell("keep", record, note="a session counts once")
            return record
        restated = self._change.restate(record, "updated", **details)
        self._report.tell("update", restated, note=_times(restated))
        return restated

    def _add(
        self, text: str, before: Record | None, ended: list[Record], details: dict[str, Any], *, is_for_the_user: bool
    ) -> Record:
        project = before.project if before else self._change.project
        kept = {name: getattr(before, name) or None for name in _INHERITED} if before else {}
        if is_for_the_user:
            project, details = USER, details | {"meant_for": None}
        replaced = [before, *ended] if before else ended
        draft = Draft(text, Scope(project), self._change.at, kind=KIND, supersedes=replaced, details=kept | details)
        record = facts.put_fact(self._change, draft, Source("preference")).record
        times = "" if ended else _times(record)  # the sayings of joined lines are no repeats
        self._report.tell("add", record, note="for every project" if project == USER else times)
        if before:
            self._report.tell("replace", before)
        return record


def checked(check: Any, text: str, report: Report) -> Mapping[str, Any]:
    """Return a check if it is sound. A bad one is left out with a flag, so that the rest of a plan is not lost."""
    if not check:
        return {}
    try:
        return review.sound_check(check)
    except InvalidInput as error:
        report.flags.append(f"The check on {text[:60]!r} was left out. {error}")
        return {}


def _is_in_force(record: Record) -> bool:
    return record.type == "rule" and record.status == "active" and record.is_current


def _rewords(given: Preference, before: Record) -> bool:
    return not likeness.same(given.text, before.text, loosely=True)


def _distinct(found: Sequence[Record]) -> list[Record]:
    return list({record.id: record for record in found}.values())


def _joined_quotes(lines: Sequence[Record]) -> str | None:
    """Join as many quotes as fit, the latest first. The others stay in the history."""
    latest_first = sorted(lines, key=lambda line: times_said(line)[-1], reverse=True)
    kept: list[str] = []
    for quote in dict.fromkeys(line.quote for line in latest_first if line.quote):
        if not kept or len(" … ".join([*kept, quote])) <= _LONGEST_QUOTE:
            kept.append(quote)
    return " … ".join(kept) or None


def _times(record: Record) -> str:
    return f"said {len(record.said)} times" if len(record.said) > 1 else ""
