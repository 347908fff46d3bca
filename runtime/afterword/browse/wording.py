"""Words for counts, for a record and for its status."""

import re
from collections.abc import Sequence

from afterword import clock
from afterword.store.records import Record
from afterword.write import priority_list

_NOUNS = {"state": "state document", "event": "journal entry"}


def counted(number: int, noun: str) -> str:
    """Write a number with its noun, which may be a type of record: "1 fact", "2 state documents"."""
    noun = _NOUNS.get(noun, noun)
    if number == 1:
        return f"1 {noun}"
    plural = re.sub("(?<=[^aeiou])y$", "ie", noun) + "s"
    return f"{number:,} {plural}"


def noun_for(record: Record) -> str:
    """Say what a record is: "lesson", "handoff", "rule"."""
    if record.type == "fact" or record.kind == "handoff":
        return record.kind or "fact"
    return _NOUNS.get(record.type, record.type)


def gist(record: Record) -> str:
    """Return a record's point, for a list. A document's own text is only its body, flattened for search."""
    body = record.body if record.type in ("state", "event") and isinstance(record.body, dict) else {}
    if record.description:
        return f"/{record.key}: {record.description}"
    if isinstance(body.get("summary"), str):
        return body["summary"] or record.text
    if record.kind == "session_trace" and body.get("asked"):
        return str(body["asked"][0])
    if record.type == "state" and (items := priority_list.items_of(body.get("items"))):
        return f"{record.key}: " + " · ".join(filter(None, map(priority_list.title, items)))
    return record.text


def tally(text: str) -> str:
    """Reword the counts at the end of a changeset's text, so that each verb is said once."""
    verbs: dict[str, list[str]] = {}
    for verb, number, nouns in re.findall(r"(?:^|, )([a-z][a-z ]*) (\d+) ([^,]+)", text.rpartition(": ")[2]):
        count = counted(int(number), "event") if nouns.startswith("event") else f"{int(number):,} {nouns}"
        verbs.setdefault(verb, []).append(count)
    return "; ".join(f"{verb} {', '.join(counts)}" for verb, counts in verbs.items())


def repeated(by_week: Sequence[int]) -> str:
    """Say how often the person had to repeat themselves, given a count for each week up to this one."""
    if not any(by_week):
        return "You have not had to repeat yourself, as far as Afterword can tell."
    *earlier, latest = by_week
    if not latest:
        said = "You have not had to repeat yourself this week"
        return f"{said}. Last week you did {times(earlier[-1])}." if earlier[-1] else f"{said} or last."
    said = f"You had to repeat yourself {times(latest)} this week"
    return f"{said}, and {times(earlier[-1])} last week." if earlier else f"{said}."


def in_the_background(captures: int, percent: int, budget_percent: int) -> str:
    """Say what background captures cost, if there were any."""
    if not captures:
        return ""
    share = f"about {percent}%" if percent else "under 1%"
    return f"Background captures: {captures:,}, {share} of what the sessions used. The budget is {budget_percent}%."


def times(number: int) -> str:
    return {0: "not once", 1: "once", 2: "twice"}.get(number, f"{number:,} times")


def standing(record: Record) -> str:
    """Say in a word or two how a version stands, given the last belief about it."""
    if record.retracted_at:
        return "undone"
    if record.status == "pending" and record.valid_to is not None:
        return "edited"
    if record.status == "archived" and record.answer:
        return "settled"
    if record.set_aside:
        return "set aside"
    if record.status != "active":
        return record.status
    if record.has_ended:
        return "replaced"
    return "future" if record.valid_from > clock.now() + 1 else "current"
