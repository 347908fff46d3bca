"""Which facts a briefing holds, and in what order. It is written before the task is known. Pure."""

from collections.abc import Collection, Sequence

from afterword import clock
from afterword.recall.hits import Hit
from afterword.store.records import Record
from afterword.text.languages import is_small_talk

# A topic fact's value halves with this much age, counted back from the newest fact.
_HALF_LIFE = 30 * clock.DAY
_USUAL_BYTES = 200
_KINDS = {"lesson": 1.1, "question": 0.5}


def in_order(facts: Sequence[Record], near: Collection[str]) -> list[Record]:
    """Core facts, then those about the files at hand, then the rest. Each group is by value for its tokens.

    A reach that was chosen counts for more than one that was guessed. A one-off needs its file to be at hand.
    """
    newest = max((fact.valid_from for fact in facts), default=0)

    def rank(fact: Record) -> tuple[int, float, int]:
        group = 3 if fact.data.get("reach") == "core" else 2 if fact.id in near else int(fact.reach == "core")
        age = 0 if fact.reach == "core" else (newest - fact.valid_from) / _HALF_LIFE
        cost = max(len(f"{fact.text[:400]}{fact.why[:200]}".encode(errors="replace")) / _USUAL_BYTES, 1)
        return group, round(_KINDS.get(fact.kind, 1) * 0.5**age / cost**0.5, 3), fact.doc

    worth_it = (fact for fact in facts if (fact.reach != "once" or fact.id in near) and not is_small_talk(fact.text))
    return sorted(worth_it, key=rank, reverse=True)


def outlasts_its_code(hit: Hit) -> bool:
    """An edit to a file is when its lesson matters, and a core fact is better checked than missed."""
    return hit.record.reach == "core" or (hit.record.kind == "lesson" and hit.record.reach == "topic")
