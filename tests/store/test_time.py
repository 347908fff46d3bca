"""Validity windows, supersession, history and undo."""

from datetime import UTC, date, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword import InvalidInput, Memory, NotFound, Refused
from afterword import clock as time


def texts(memory, query="port", **when):
    return sorted(hit.text for hit in memory.recall(query, types=["fact"], **when))


def test_only_the_latest_value_under_a_key_is_current_and_as_of_gives_each(memory):
    for port, day in ((3000, "2025-01-01"), (4000, "2025-02-01"), (5000, "2025-03-01")):
        memory.remember(f"The port is {port}.", key="port", valid_from=day)
    assert texts(memory) == ["The port is 5000."]
    assert texts(memory, as_of="2024-12-31") == []
    assert texts(memory, as_of="2025-01-31") == ["The port is 3000."]
    assert texts(memory, as_of=date(2025, 2, 1)) == ["The port is 4000."]
    first, second, third = memory.history("port")
    assert (first.valid_to, second.supersedes, third.valid_to) == (second.valid_from, first.id, None)
    assert memory.history(first.short_id) == [first, second, third]
    assert texts(memory, tiers=["archive"]) == ["The port is 3000.", "The port is 4000."]


def test_known_at_gives_what_was_believed_before_a_backdated_correction(memory, clock):
    memory.remember("The port is 3000.", key="port", valid_from="2025-01-01")
    before = clock.now()
    memory.remember("The port is 4000.", key="port", valid_from="2025-02-01")
    assert texts(memory, as_of="2025-06-01", known_at=before) == ["The port is 3000."]
    assert texts(memory, as_of="2025-06-01") == ["The port is 4000."]
    assert texts(memory, known_at="2025-06-01") == []


def test_a_late_report_of_an_old_value_does_not_replace_the_current_one(memory):
    memory.remember("The port is 5000.", key="port", valid_from="2025-03-01")
    memory.remember("The port is 3000.", key="port", valid_from="2025-01-01")
    assert texts(memory) == ["The port is 5000."]
    assert texts(memory, as_of="2025-02-01") == ["The port is 3000."]


def test_a_future_value_takes_over_on_its_day(memory, clock):
    memory.remember("The port is 3000.", key="port")
    memory.remember("The port is 4000.", key="port", valid_from=clock.now() + 86400)
    assert texts(memory) == ["The port is 3000."]
    assert "3000" in memory.briefing() and "4000" not in memory.briefing()
    clock.advance(days=2)
    assert texts(memory) == ["The port is 4000."]


def test_similar_facts_both_stay(memory):
    memory.remember("The API uses Redis")
    memory.remember("The API uses Postgres for billing")
    assert len(texts(memory, "API")) == 2


def test_a_value_can_return(memory):
    for port in (3000, 4000, 3000):
        memory.remember(f"The port is {port}.", key="port")
    assert texts(memory) == ["The port is 3000."]
    assert len(memory.history("port")) == 3


def test_a_repeat_adds_nothing_but_a_change_of_case_under_a_key_is_a_correction(memory):
    first = memory.remember("The flag is FAST_MODE.", key="flag")
    assert memory.remember("the flag is  FAST_MODE").id == first.id
    assert len(memory.log()) == 1
    assert memory.remember("The flag is fast_mode.", key="flag").supersedes == first.id


def test_the_same_words_under_two_keys_are_two_facts(memory):
    memory.remember("It is enabled.", key="cache")
    memory.remember("It is enabled.", key="tracing")
    assert len(texts(memory, "enabled")) == 2


def test_a_fact_that_gains_a_key_or_a_file_stays_one_fact(memory):
    memory.remember("The port is 3000.")
    memory.remember("The port is 3000.", key="port")
    latest = memory.remember("The port is 3000.", files=["notes.txt"])
    assert (latest.key, latest.files, texts(memory)) == ("port", ["notes.txt"], ["The port is 3000."])


def test_supersedes_takes_over_the_key(memory):
    old = memory.remember("The port is 3000.", key="port")
    assert memory.remember("The port is 4000.", supersedes=old.short_id).key == "port"
    assert texts(memory) == ["The port is 4000."]


def test_a_forgotten_fact_is_in_the_archive_with_its_reason(memory):
    memory.forget(memory.remember("The port is 3000.").id, "Moved to a socket")
    assert texts(memory) == []
    (hit,) = memory.recall("port", tiers=["archive"])
    assert (hit.record.tier, hit.record.reason) == ("archive", "Moved to a socket")


def test_undo_restores_the_predecessor_and_earlier_beliefs_stand(memory, clock):
    old = memory.remember("The port is 3000.", key="port")
    memory.remember("The port is 4000.", key="port")
    meanwhile = clock.now()
    undone = memory.undo()
    assert [hit.id for hit in memory.recall("port")] == [old.id]
    assert texts(memory, known_at=meanwhile) == ["The port is 4000."]
    memory.undo(undone.id)
    assert texts(memory) == ["The port is 4000."]


def test_undo_refuses_while_a_later_changeset_stands_on_the_same_record_or_key(memory):
    first = memory.remember("The port is 3000.", key="port")
    forgetting = memory.forget(first.id).changeset
    later = memory.remember("The port is 4000.", key="port").changeset
    with pytest.raises(Refused, match=later[:8]):
        memory.undo(forgetting)
    memory.undo()
    memory.undo()
    assert texts(memory) == ["The port is 3000."]
    with pytest.raises(Refused, match="already undone"):
        memory.undo(forgetting)
    memory.undo()
    with pytest.raises(NotFound, match="nothing to undo"):
        memory.undo()


def test_a_clock_that_jumps_back_hides_nothing_and_keeps_the_order(memory, clock):
    memory.remember("The port is 3000.", key="port")
    clock.advance(days=-30)
    assert texts(memory) == ["The port is 3000."]
    memory.remember("The port is 4000.", key="port")
    assert texts(memory) == ["The port is 4000."]
    assert [record.text for record in memory.history("port")] == ["The port is 3000.", "The port is 4000."]


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(0, 3)), min_size=1, max_size=7))
def test_one_value_holds_at_any_time_and_undoing_everything_retraces_each_step(tmp_path_factory, writes):
    folder = tmp_path_factory.mktemp("timeline")
    with Memory.open(folder, folder / "home") as memory:

        def timeline():
            return [texts(memory, as_of=date(2025, 1, day)) for day in range(1, 10)]

        earlier, after = {}, timeline()
        for day, value in writes:
            before = after
            written = memory.remember(f"The port is {value}.", key="port", valid_from=date(2025, 1, day))
            earlier.setdefault(memory.log()[0].id, before)
            after = timeline()
            assert all(len(found) <= 1 for found in after)
            assert after[day - 1] == [written.text]
            assert after[: day - 1] == before[: day - 1]
        for changeset, before in reversed(earlier.items()):
            memory.undo(changeset)
            assert timeline() == before


@pytest.mark.parametrize(
    "spelling",
    ["2026-03-14", " 2026/03/14 ", "14 March 2026", "MARCH 14th, 2026", "14.03.2026", "3/14/2026", "20260314"],
)
def test_dates_are_read_as_people_write_them(spelling):
    assert time.parse(spelling) == datetime(2026, 3, 14).timestamp()
    assert time.parse(spelling, end_of_day=True) == pytest.approx(datetime(2026, 3, 15).timestamp(), abs=0.01)


def test_a_time_and_a_zone_are_kept():
    assert (
        time.parse("14 Mar 2026 09:30 +0100", end_of_day=True) == datetime(2026, 3, 14, 8, 30, tzinfo=UTC).timestamp()
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [("03/04/2026", "2026-03-04 or 2026-04-03"), ("March", "needs a year"), ("soon", "not a date"), ("", "not a date")],
)
def test_an_unclear_date_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInput, match=cause):
        time.parse(text)


def test_undo_passes_over_the_turns_that_a_host_records(memory):
    memory.record("Recorded by a program.")
    memory.remember("The port is 3000.")
    memory.workspace.origin["host"] = "hermes"
    memory.record("Recorded by a host.")
    assert [changeset.kind for changeset in memory.log()] == ["remember", "record"]
    memory.undo()
    assert texts(memory) == []
