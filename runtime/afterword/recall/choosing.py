"""Which facts a briefing holds, and in what order. It is written before the task is known. Pure."""

from collections.abc import Collection, Iterator, Sequence

from afterword import clock
from afterword.scope.hits import Hit, is_filler
from afterword.store.records import Record

# A topic fact's value halves with this much age, counted back from the newest fact.
_HALF_LIFE = 30 * clock.DAY
_USUAL_BYTES = 200
_MOST_PREFERENCES = 8
_KINDS = {"lesson": 1.1, "question": 0.5}


def in_order(facts: Sequence[Record], near: Collection[str]) -> Iterator[Record]:
    """Core facts, then those about the files at hand, then the rest. Each group is by value for its tokens.

    Of the preferences that are core only by a guess, the latest few come third. A one-off needs its file at hand.
    """
    newest = max((fact.valid_from for fact in facts), default=0)

    guessed = [fact for fact in facts if fact.kind == "preference" and "reach" not in fact.data]
    surplus = {fact.id for fact in sorted(guessed, key=lambda fact: -fact.doc)[_MOST_PREFERENCES:]}

    def rank(fact: Record) -> tuple[int, float, int]:
        is_core = fact.reach == "core" and fact.id not in surplus
        group = (
            3
            if is_core and ("reach" in fact.data or fact.kind != "preference")
            else 2
            if fact.id in near
            else int(is_core)
        )
        age = 0 if is_core else (newest - fact.valid_from) / _HALF_LIFE
        cost = max(len(f"{fact.text[:400]}{fact.why[:200]}".encode(errors="replace")) / _USUAL_BYTES, 1)
        return group, round(_KINDS.get(fact.kind, 1) * 0.5**age / cost**0.5, 3), fact.doc

    ranked = (fact for fact in sorted(facts, key=rank, reverse=True) if fact.reach != "once" or fact.id in near)
    return (fact for fact in ranked if not is_filler(fact))


def outlasts_its_code(hit: Hit) -> bool:
    """An edit to a file is when its lesson matters, and a core fact is better checked than missed."""
    return hit.record.reach == "core" or (hit.record.kind == "lesson" and hit.record.reach == "topic")
