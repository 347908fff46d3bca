"""What was written against any release keeps working. `surface.py` wrote the snapshots, from the released code."""

import json
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = ["0.1"]
BY_POSITION = ("positional", "either")


def breaks(released, today):
    """Each way in which a use of the released surface could now fail."""
    for name, before in released.items():
        if name not in today:
            yield f"{name} is gone"
        elif (before is None) != (today[name] is None):
            yield f"{name} is {'now' if before is None else 'no longer'} called"
        elif before is not None:
            yield from (f"{name}: {fault}" for fault in broken_calls(before, today[name]))


def broken_calls(before, now):
    def place(parameter, among):
        ordered = [each for each in among if each[1] in BY_POSITION]
        return ordered.index(parameter) if parameter in ordered else None

    def successor(old):
        """A name that no caller can write is free to change."""
        if old[1] in ("*", "**"):
            return next((new for new in now if new[1] == old[1]), None)
        if old[1] == "positional" and old[0] not in [new[0] for new in now]:
            rest = next((new for new in now if new[1] == "*"), None)
            return next((new for new in now if place(new, now) == place(old, before)), rest)
        return next((new for new in now if new[0] == old[0]), None)

    for old in before:
        (name, kind, is_optional), new = old, successor(old)
        if new is None:
            yield f"{name} is gone"
        elif (kind, new[1]) == ("positional", "*"):  # where it took one, it takes several
            continue
        elif new[1] not in (kind, "either"):
            yield f"{name} was {kind} and is {new[1]}"
        elif kind in BY_POSITION and place(new, now) != place(old, before):
            yield f"{name} has moved"
        elif is_optional and not new[2]:
            yield f"{name} is now required"
    has_rest = any(old[1] == "*" for old in before)
    for new in now:
        if new not in map(successor, before):
            if not new[2]:
                yield f"{new[0]} is new and required"
            elif has_rest and new[1] in BY_POSITION:
                yield f"{new[0]} takes the first of the remaining arguments"


@pytest.mark.parametrize("release", RELEASES)
def test_nothing_that_was_released_has_gone(machine, release):
    done = machine.run(sys.executable, HERE / "surface.py", machine.plugin)
    assert done.returncode == 0, done.stderr
    released = json.loads((HERE / f"surface-{release}.json").read_text())
    assert list(breaks(released, json.loads(done.stdout))) == []


QUERY, LIMIT, TYPES = ["query", "either", False], ["limit", "either", True], ["types", "keyword", True]


@pytest.mark.parametrize(
    ("today", "faults"),
    [
        ({"f": [QUERY, LIMIT, ["more", "either", True], TYPES], "g": None}, []),
        ({"f": [["query", "either", True], LIMIT, ["types", "either", True]]}, []),
        ({}, ["f is gone"]),
        ({"f": None}, ["f is no longer called"]),
        ({"f": [QUERY, LIMIT]}, ["f: types is gone"]),
        ({"f": [["text", "either", False], LIMIT, TYPES]}, ["f: query is gone", "f: text is new and required"]),
        ({"f": [QUERY, ["more", "either", True], LIMIT, TYPES]}, ["f: limit has moved"]),
        ({"f": [QUERY, ["limit", "keyword", True], TYPES]}, ["f: limit was either and is keyword"]),
        ({"f": [QUERY, ["limit", "either", False], TYPES]}, ["f: limit is now required"]),
    ],
)
def test_an_addition_passes_and_a_break_is_named(today, faults):
    assert list(breaks({"f": [QUERY, LIMIT, TYPES]}, today)) == faults
