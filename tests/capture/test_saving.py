"""Plans, reports and previews."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterword import InvalidInput, Memory
from rig.machine import git
from rig.plans import PLAN, rows


def test_one_changeset_writes_the_whole_plan_and_the_report_lists_it(memory):
    report = memory.save(PLAN)
    (changeset,) = memory.log()
    (event,) = memory.journal()
    assert (report.changeset, report.event_id, event.kind) == (changeset.id, event.id, "session_save")
    assert event.body == {name: PLAN[name] for name in ("summary", "evaluated", "acted", "forward", "extra")}
    handoff = memory.get_state("session").body
    assert handoff.pop("last_session")
    assert handoff == {name: PLAN[name] for name in ("summary", "forward", "warnings")} | {
        "entities_touched": ["project/billing"]
    }
    for expected in ("project/billing", "state document: release", event.id, "Added priority: Ship the export"):
        assert expected in report.text
    assert "extra capture: mood: calm" in report.text
    assert "Next step: Add a retry test" in report.text
    memory.undo()
    assert (memory.briefing(), memory.journal(), memory.rules("pending")) == ("", [], [])


def test_the_report_names_what_was_replaced(memory):
    memory.remember("The port is 3000.", key="port")
    report = memory.save({"facts": [{"text": "The port is 4000.", "key": "port"}]})
    assert re.search(r"4000\.\n  which replaced fact \[\w{8}\]: The port is 3000\.", report.text)


def test_an_invalid_plan_writes_nothing_and_names_every_bad_field(memory):
    bad = {
        "summary": "Fine.",
        "fact": [],
        "facts": [{"text": "Fine."}, {"text": " ", "kind": "hunch", "valid_from": "soon"}, {"txt": "x"}, "loose"],
        "entities": [{"category": "a|b", "name": "ok"}],
        "priorities": [{"title": "Ship", "status": "maybe"}],
        "retire": [{"fact": "deadbeef"}],
    }
    with pytest.raises(InvalidInput) as raised:
        memory.save(bad)
    assert set(re.findall(r"^- (\S+):", str(raised.value), re.MULTILINE)) == {
        *("fact", "facts[1].text", "facts[1].kind", "facts[1].valid_from", "facts[2].text", "facts[2].txt", "facts[3]"),
        *("entities[0].category", "priorities[0].status", "retire[0].fact"),
    }
    assert "The fields are text, kind, why" in str(raised.value)
    assert rows(memory) == ([], [])


def test_a_plan_is_read_as_people_and_models_write_it(machine):
    text = '\ufeff\r\n{"forward": "Ship it", "acted": ["", "Réglé"], "warnings": null,\r\n\r\n'
    text += (
        '"facts": [{"text": "Déjà vu.", "kind": "Lesson", "valid_from": "14 March 2025", "files": "notes.txt"}]}\r\n'
    )
    (machine.project / "plan.json").write_text(text, encoding="utf-8", newline="")
    assert machine.json("save", "plan.json")["forward"] == ["Ship it"]
    (hit,) = machine.json("recall", "deja")
    assert (hit["kind"], hit["valid_from"][:10], hit["files"]) == ("lesson", "2025-03-14", ["notes.txt"])


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        ({"state": {"deep": nested(5000)}}, "nested more than 32"),
        ({"facts": [{"text": "x" * (2 << 20)}]}, r"facts\[0\].text: it is over the limit of 1 MiB"),
        ({"acted": ["x" * (1 << 20)] * 40}, "over the limit of 32 MiB"),
        ({"state": {"n": float("nan")}}, "JSON cannot represent"),
        ({"facts": [{"text": "<private>all of it</private>"}]}, "only a <private> passage"),
        ([], "must be an object"),
    ],
)
def test_input_past_a_limit_is_refused_by_name(memory, plan, cause):
    with pytest.raises(InvalidInput, match=cause):
        memory.save(plan)


def test_the_same_plan_for_the_same_span_adds_nothing_and_another_still_applies(memory):
    memory.save(PLAN | {"span": "4f3a9c21"})
    before = rows(memory)
    assert memory.save(PLAN | {"span": "4f3a9c21"}).replayed
    assert rows(memory) == before
    assert memory.save({"span": "4f3a9c21", "facts": [{"text": "One more."}]}).changeset


def test_an_echo_changes_neither_count_nor_rank(memory):
    facts = [{"text": f"The {name} queue retries five times."} for name in ("export", "email", "billing")]
    memory.save({"facts": facts})
    before = [hit.id for hit in memory.recall("export queue retries")]
    for turn in range(10):
        memory.save({"span": f"echo{turn}", "facts": [facts[turn % 2 + 1] | {"key": f"invented-{turn}"}]})
    assert [hit.id for hit in memory.recall("export queue retries")] == before


def test_next_steps_carry_over_unless_given_and_each_branch_has_its_own(memory, machine):
    memory.save({"summary": "One.", "forward": ["Ship it"], "warnings": ["Careful"]})
    memory.save({"summary": "Two.", "warnings": []})
    git(machine.project, "switch", "-qc", "side")
    memory.save({"summary": "Side."})
    assert memory.get_state("session").body["forward"] == []
    git(machine.project, "switch", "-q", "main")
    body = memory.get_state("session").body
    assert (body["summary"], body["forward"], body["warnings"]) == ("Two.", ["Ship it"], [])


def test_a_capture_keeps_a_fact_that_starts_like_an_order(memory, session):
    text = "Always On availability groups need a quorum."
    session.capture(facts=[{"text": text}])
    assert text in memory.briefing() and memory.rules("pending") == []


def test_a_conflict_is_asked_once_until_it_is_settled(memory):
    fact = memory.remember("The API listens on 3000.", key="port")
    conflict = {"fact": fact.id, "claim": "The API listens on 4000.", "question": "Which port does the API use?"}
    report = memory.save({"conflicts": [conflict, conflict]})
    assert "conflicts to settle" in report.text
    assert report.text.count("1. Which port") == 1 and "2. Which" not in report.text
    assert memory.briefing().count("Which port") == 1
    memory.save({"settle": [{"conflict": report.conflicts[0].id, "choice": "claim"}]})
    assert [hit.text for hit in memory.list_records()] == ["The API listens on 4000."]
    assert "Open conflicts" not in memory.briefing()


names = st.sampled_from(["alpha", "beta", "gamma"])
plans = st.fixed_dictionaries(
    {},
    optional={
        "summary": names,
        "forward": st.lists(names, max_size=2),
        "facts": st.lists(st.fixed_dictionaries({"text": names}, optional={"key": names}), max_size=3),
        "entities": st.lists(
            st.fixed_dictionaries({"category": st.just("p"), "name": names, "body": names}), max_size=2
        ),
        "archive": st.lists(st.fixed_dictionaries({"category": st.just("p"), "name": names}), max_size=1),
        "priorities": st.lists(
            st.fixed_dictionaries(
                {"title": names},
                optional={
                    "rank": st.integers(0, 4),
                    "status": st.sampled_from(["open", "done"]),
                    "entity": names.map("p/{}".format),
                },
            ),
            max_size=3,
        ),
        "rules": st.lists(st.fixed_dictionaries({"text": names}), max_size=2),
        "conflicts": st.lists(st.fixed_dictionaries({"claim": names, "question": names}), max_size=1),
    },
)


@settings(max_examples=40)
@given(st.lists(plans, min_size=1, max_size=4))
def test_a_save_does_exactly_what_its_preview_said(tmp_path_factory, sequence):
    folder = tmp_path_factory.mktemp("preview")
    with Memory.open(folder, folder / "home") as memory:
        for plan in sequence:
            before = rows(memory)
            preview = memory.save(plan, dry_run=True)
            assert rows(memory) == before
            first, *lines, last = preview.text.splitlines()
            assert all("would" in line.lower() for line in (first, *lines))
            assert last == "Nothing was written."
            saved = memory.save(plan)
            said, did = ([(e.action, e.subject, e.text, e.note) for e in report.entries] for report in (preview, saved))
            assert (said, preview.flags) == (did, saved.flags)
