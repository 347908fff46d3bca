"""A handoff that several machines changed apart is joined line by line."""

from itertools import permutations

import pytest

PLANS = [
    {"summary": "Retries work.", "close": ["Add retries"], "warn": ["Keep the old key"]},
    {"next": ["Fix the logo"], "close": ["Staging is down"]},
    {"next": ["Write the docs"]},
]


@pytest.mark.parametrize("order", list(permutations(range(3)))[::2])
def test_no_line_is_lost_and_none_comes_back(fleet, clock, order):
    machines = fleet.joined("laptop", "desktop", "server")
    machines[0].save({"summary": "Base.", "next": ["Add retries"], "warn": ["Staging is down"]})
    fleet.settle()
    for memory, plan in zip(machines, PLANS, strict=True):
        clock.advance(seconds=60)
        memory.save(plan)
    for place in order:
        machines[place].sync()
    fleet.settle()
    (body,) = {repr(one.body): one.body for one in (memory.get_state("session") for memory in machines)}.values()
    assert (body["summary"], body["warnings"]) == ("Retries work.", ["Keep the old key"])
    assert body["forward"] == ["Write the docs", "Fix the logo"]
