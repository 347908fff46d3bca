"""What /afterword:learn may do to the reach of a fact that is already known."""

import re

from rig.machine import commit


def test_the_past_does_not_narrow_the_reach_of_a_fact_that_it_repeats(machine, memory, session):
    commit(machine.project, {"README.md": "# Shop\nA web shop.\n## Running the tests\nmake check\n"})
    known = memory.remember("Run the tests with make check.", reach="core", valid_from="2020-01-01")
    key = re.search(r"learn:(\w{8})", session.command("learn", "")["additionalContext"])
    session.call("memory_get_state", key=key[0])
    reply = session.call("memory_save", span=key[1], facts=[{"text": known.text, "reach": "once"}])
    assert not reply.is_error
    assert [hit.record.reach for hit in memory.list_records()] == ["core"]
