"""A list of priorities, and how it is reconciled. Pure: `write.priorities` does the reading and writing around it."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from afterword import clock
from afterword.errors import InvalidInput

Item = dict[str, Any]
STALE_DAYS = 14
_TITLES = ("title", "name", "text", "task", "item")
_DONE = ("done", "closed", "complete", "completed")


class Reconciled(NamedTuple):
    ranked: list[Item]
    backlog: list[Item]
    closed: list[tuple[Item, str]]  # each with its reason
    overflowed: list[Item]
    flags: list[str]


def items_of(body: Any) -> list[Item] | None:
    """Return the items in a list, or in an object with one list. Return None for a body of any other shape."""
    if isinstance(body, dict):
        field = _list_field(body)
        body = body[field] if field else None
    if not isinstance(body, list):
        return None
    return [item if isinstance(item, dict) else {"title": str(item)} for item in body]


def _list_field(body: dict[str, Any]) -> str | None:
    lists = [name for name, value in body.items() if isinstance(value, list)]
    for name in ("items", "priorities"):
        if name in lists:
            return name
    return lists[0] if len(lists) == 1 else None


def shaped(like: Any, items: list[Item]) -> Any:
    """Return the items in the shape that the document had, so that the skills which wrote it can still read it."""
    if isinstance(like, list):
        return items
    like = like or {}
    return like | {_list_field(like) or "items": items}


def title(item: Item) -> str:
    return next((str(item[name]) for name in _TITLES if item.get(name)), str(item))


def identity(item: Item) -> str:
    from afterword.text import likeness  # slow to load, and a session's start only reads the list

    return likeness.plain(title(item), loosely=True)


def replace(before: Sequence[Item], given: Sequence[Item], now: float) -> list[Item]:
    """Take a whole new list. An item counts as touched if it is new or anything but its rank changed."""
    earlier = {identity(item): item for item in before}
    items: dict[str, Item] = {}
    for item in sorted(given, key=_rank):
        old = earlier.get(identity(item), {})
        is_dated_by_caller = item.get("updated_at") not in (None, old.get("updated_at"))
        if not is_dated_by_caller:
            untouched = _content(old) == _content(item) and "updated_at" in old
            item = item | {"updated_at": old["updated_at"] if untouched else clock.iso(now)}
        if identity(item) not in items or _is_done(item):
            items[identity(item)] = item
    return list(items.values())


def merge(before: Sequence[Item], backlog: Sequence[Item], updates: Sequence[Item], now: float) -> list[Item]:
    """Apply a plan's updates. One with a rank takes that place; one without keeps its own, or goes last."""
    earlier = {identity(item): item for item in (*backlog, *before)}
    items = {identity(item): item for item in before}
    placed: dict[str, Item] = {}
    for update in updates:
        name = identity(update)
        items[name] = earlier[name] = earlier.get(name, {}) | update | {"updated_at": clock.iso(now)}
        if "rank" in update or name in placed:
            placed[name] = items.pop(name)
    done = [item for item in (*items.values(), *placed.values()) if _is_done(item)]
    order = [item for item in items.values() if not _is_done(item)]
    place = -1
    for item in sorted((item for item in placed.values() if not _is_done(item)), key=_rank):
        place = max(place + 1, min(int(item["rank"]) - 1, len(order)))
        order.insert(place, item)
    return order + done


def reconcile(
    items: Sequence[Item],
    backlog: Sequence[Item],
    *,
    cap: int,
    now: float,
    standing: Callable[[str], str],
    entities: Callable[[], Iterable[str]],
) -> Reconciled:
    """Close what is finished, repair references, renumber the rest, and move what passes the cap to the backlog.

    `standing` says whether a reference is "current", "archived" or "missing". `entities` lists the current ones.
    """
    closed: list[tuple[Item, str]] = []
    flags: list[str] = []

    def still_open(item: Item) -> bool:
        if _is_done(item):
            closed.append((item, "done"))
            return False
        if isinstance(item.get("entity"), str) and standing(item["entity"]) == "archived":
            closed.append((item, f"{item['entity']} was archived"))
            return False
        return True

    def repaired(item: Item) -> Item:
        reference = item.get("entity")
        if not reference or not isinstance(reference, str) or standing(reference) == "current":
            return item
        fitting = _fitting(reference, list(entities()))
        if len(fitting) == 1:
            flags.append(f"Priority {title(item)!r}: its reference {reference} was repaired to {fitting[0]}.")
            return item | {"entity": fitting[0]}
        could_be = f" It could be {' or '.join(fitting[:5])}." if fitting else ""
        flags.append(f"Priority {title(item)!r} refers to {reference}, which is not an entity.{could_be}")
        return item

    listed = {identity(item) for item in items}
    ranked = [repaired(item) | {"rank": rank} for rank, item in enumerate(filter(still_open, items), 1)]
    overflowed = [{name: value for name, value in item.items() if name != "rank"} for item in ranked[cap:]]
    waiting = [item for item in backlog if identity(item) not in listed and still_open(item)]
    for item in ranked[:cap]:
        if (days := idle_days(item, now)) > STALE_DAYS:
            flags.append(f"Priority {title(item)!r} has been untouched for {days:.0f} days. Is it still wanted?")
    return Reconciled(ranked[:cap], overflowed + waiting, closed, overflowed, flags)


def idle_days(item: Item, now: float) -> float:
    try:
        return (now - clock.parse(item["updated_at"])) / clock.DAY
    except (KeyError, InvalidInput):
        return 0.0


def _fitting(reference: str, entities: list[str]) -> list[str]:
    """Find the entities that a broken reference may mean: by spelling, then by name alone, then allowing a typo."""
    import difflib

    def plain(text: str) -> str:
        return re.sub(r"[\W_]", "", text.casefold())

    def is_near(one: str, other: str) -> bool:
        same_numbers = re.findall(r"\d+", one) == re.findall(r"\d+", other)
        return same_numbers and difflib.SequenceMatcher(None, one, other).ratio() >= 0.9

    name = plain(re.split("[/:]", reference, maxsplit=1)[-1])
    return (
        [key for key in entities if plain(key) == plain(reference)]
        or [key for key in entities if plain(key.partition("/")[2]) == name]
        or [key for key in entities if is_near(plain(key.partition("/")[2]), name)]
    )


def _rank(item: Item) -> float:
    try:
        return float(int(item["rank"]))
    except (KeyError, TypeError, ValueError, OverflowError):
        return float("inf")


def _is_done(item: Item) -> bool:
    return str(item.get("status", "")).strip().lower() in _DONE or item.get("done") is True


def _content(item: Item) -> Item:
    return {name: value for name, value in item.items() if name not in ("rank", "updated_at")}
