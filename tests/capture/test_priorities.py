"""Priorities are reconciled on every write."""

from hypothesis import given, settings
from hypothesis import strategies as st

from afterword import Memory


def items(memory, key="priorities"):
    state = memory.get_state(key)
    return state.body["items"] if state else []


def titles(memory, key="priorities"):
    return [item["title"] for item in items(memory, key)]


def test_a_ranked_update_takes_its_place_and_the_rest_stay(memory):
    memory.save({"priorities": [{"title": name} for name in "ABCD"]})
    memory.save(
        {"priorities": [{"title": "D", "rank": 2}, {"title": "E", "rank": 99}, {"title": "A", "status": "done"}]}
    )
    assert [(item["rank"], item["title"]) for item in items(memory)] == [(1, "B"), (2, "D"), (3, "C"), (4, "E")]
    assert [event.body["title"] for event in memory.journal("priority_closed")] == ["A"]


def test_archiving_an_entity_closes_its_priority_by_either_route(memory):
    for name in "AB":
        memory.remember_entity("project", name, {})
    memory.save({"priorities": [{"title": name, "entity": f"project/{name}"} for name in "AB"]})
    memory.forget_entity("project", "A")
    assert "Closed priority: B" in memory.save({"archive": [{"category": "project", "name": "B"}]}).text
    assert (titles(memory), len(memory.journal("priority_closed"))) == ([], 2)


def test_the_lowest_overflow_into_the_backlog_and_can_be_called_back(memory):
    memory.save({"priorities": [{"title": f"Task {n}", "rank": n} for n in range(1, 19)]})
    assert (len(titles(memory)), titles(memory, "backlog")) == (15, ["Task 16", "Task 17", "Task 18"])
    memory.save({"priorities": [{"title": "Task 18", "rank": 1}, {"title": "Task 17", "status": "done"}]})
    assert (titles(memory)[0], titles(memory, "backlog")) == ("Task 18", ["Task 15", "Task 16"])


def test_set_state_reconciles_and_keeps_the_callers_shape_and_fields(memory):
    given_items = [{"name": "B", "rank": 7, "owner": "ops"}, {"name": "A", "rank": 3}, {"name": "C", "status": "DONE"}]
    memory.set_state("priorities", given_items)
    assert [(i["name"], i["rank"], i.get("owner")) for i in memory.get_state("priorities").body] == [
        ("A", 1, None),
        ("B", 2, "ops"),
    ]
    memory.set_state("priorities", {"list": ["Only this"], "note": "kept"})
    memory.save({"priorities": [{"title": "And this"}]})
    body = memory.get_state("priorities").body
    assert (body["note"], [item["title"] for item in body["list"]]) == ("kept", ["Only this", "And this"])


def test_an_item_untouched_for_over_14_days_is_flagged_though_its_rank_moved(memory, clock):
    memory.save({"priorities": [{"title": "Old"}]})
    clock.advance(days=13)
    assert memory.save({"priorities": [{"title": "New", "rank": 1}]}).flags == []
    memory.set_state("priorities", memory.get_state("priorities").body)
    clock.advance(days=2)
    (flag,) = memory.save({"summary": "Later."}).flags
    assert "'Old' has been untouched for 15 days" in flag
    assert "Old (untouched" in memory.briefing()


def test_a_broken_reference_is_repaired_only_if_exactly_one_entity_fits(memory):
    for address in ("project/billing", "project/atlas", "product/atlas", "project/api-v1"):
        memory.remember_entity(*address.split("/"), {})
    references = ["product/Billing", "project/biling", "atlas", "project/api-v2", "project/ghost"]
    report = memory.save({"priorities": [{"title": name, "entity": name} for name in references]})
    assert [item["entity"] for item in items(memory)] == ["project/billing", "project/billing", *references[2:]]
    assert ["repaired" in flag for flag in report.flags] == [True, True, False, False, False]


update = st.fixed_dictionaries(
    {"title": st.sampled_from("ABCDEFGH")},
    optional={"rank": st.integers(-1, 9), "status": st.sampled_from(["open", "open", "done"])},
)


@settings(max_examples=60)
@given(st.integers(1, 5), st.lists(st.tuples(st.booleans(), st.lists(update, max_size=7)), max_size=5))
def test_ranks_have_no_gap_the_cap_holds_and_no_open_item_is_lost(tmp_path_factory, cap, writes):
    folder = tmp_path_factory.mktemp("priorities")
    with Memory.open(folder, folder / "home") as memory:
        memory.configure({"save.priorities_cap": cap})
        for whole, updates in writes:
            updates = list({item["title"]: item for item in updates}.values())
            before, waiting = titles(memory), titles(memory, "backlog")
            if whole:
                memory.set_state("priorities", {"items": updates})
            else:
                memory.save({"priorities": updates})
            done = {item["title"] for item in updates if item.get("status") == "done"}
            named = {item["title"] for item in updates}
            after = titles(memory) + titles(memory, "backlog")
            assert sorted(after) == sorted(({*waiting, *named} | (set() if whole else set(before))) - done)
            assert [item["rank"] for item in items(memory)] == list(range(1, len(titles(memory)) + 1))
            assert len(titles(memory)) <= cap
            if not whole:
                left_alone = [title for title in before if title not in named]
                assert [title for title in after if title in left_alone] == left_alone
