"""The one judge of acts, for every host. It reads neither the store nor the disk."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from afterword.checks.acts import Act, effects_of
from afterword.checks.check import Bounds, Check
from afterword.errors import InvalidInput
from afterword.store.records import Record

# The fields of the checks that each kind of act can break. The others need not even be read.
_CONCERNED = {"command": ("command", "read", "path"), "read": ("read",), "edit": ("path",)}


def judge(act: Act, rules: Iterable[Record]) -> list[Record]:
    """Return the rules that an act breaks. Give the project's and the user's rules. Only approved ones count."""
    checked = list(_in_force(rules, _CONCERNED[act.kind]))
    if not checked:
        return []
    effects = effects_of(act)
    return [rule for rule, check in checked if check.stops(effects, bounds_of(rule))]


def unfinished(acts: Iterable[Act], rules: Iterable[Record], owed: Collection[str] = ()) -> list[Record]:
    """Return the rules that finishing would break after these acts, which come earliest first.

    `owed` are the ids of those that it would have broken before them.
    """
    checked = list(_in_force(rules, ("after",)))
    if not checked:
        return []
    history = [effects_of(act) for act in acts if act.kind != "read"]
    return [rule for rule, check in checked if check.is_owed(history, bounds_of(rule), is_owed=rule.id in owed)]


def check_of(record: Record) -> Check | None:
    """Return a record's check. One that is no good, however it got into the store, counts as none."""
    try:
        return _parsed(tuple(record.check.items()))
    except TypeError:  # a field holds a list or a mapping
        return None


def bounds_of(rule: Record) -> Bounds:
    return Bounds(tuple(rule.paths), rule.package)


@lru_cache(maxsize=1024)
def _parsed(fields: tuple[tuple[str, object], ...]) -> Check | None:
    try:
        return Check.parse(dict(fields))
    except InvalidInput:
        return None


def _in_force(rules: Iterable[Record], fields: tuple[str, ...]) -> Iterator[tuple[Record, Check]]:
    for rule in rules:
        is_approved = rule.type == "rule" and rule.status == "active"
        is_latest = rule.valid_to is None and rule.retracted_at is None
        if is_approved and is_latest and any(map(rule.check.get, fields)) and (check := check_of(rule)):
            yield rule, check
