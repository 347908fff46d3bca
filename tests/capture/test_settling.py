"""A conflict is settled by a typed choice, which neither invents a value nor loses one."""

import pytest

from afterword import InvalidInput
from afterword.sleep import cycle
from rig.machine import git

OLD, NEW, OWN = (f"The API listens on {port}." for port in (3000, 4000, 7000))
RESULTS = [("stored", [OLD]), ("claim", [NEW]), ("both", [OLD, NEW]), ("other", [OWN])]


def holding(memory):
    return sorted(hit.text for hit in memory.list_records() if not hit.branch)


def ask(memory, fact, claim=NEW):
    asked = {"fact": fact and fact.id, "claim": claim, "question": "Is it 3000 or 4000?"}
    return memory.save({"conflicts": [asked]}).conflicts[0].id


def ask_by_a_rival(memory):
    (close,) = memory.save({"facts": [{"text": NEW}]}).close
    return ask(memory, close)


def choose(id, choice):
    return {"conflict": id, "choice": choice, "text": OWN if choice == "other" else None}


def is_open(memory, id):
    return memory.get(id).status == "active"


@pytest.mark.parametrize(("choice", "left"), RESULTS)
@pytest.mark.parametrize("key", ["port", None])
@pytest.mark.parametrize("has_a_rival", [False, True])
@pytest.mark.parametrize("branch", ["main", "side"])
def test_a_choice_leaves_just_what_was_chosen_where_it_was_asked(
    machine, memory, branch, has_a_rival, key, choice, left
):
    fact = memory.remember(OLD, key=key)
    git(machine.project, "switch", "-qC", branch)
    id = ask_by_a_rival(memory) if has_a_rival else ask(memory, fact)
    before = holding(memory)
    git(machine.project, "switch", "-q", "main")
    report = memory.save({"settle": [choose(id, choice)]})
    assert (holding(memory), report.flags) == (left if branch == "main" else [OLD], [])
    git(machine.project, "switch", "-q", branch)
    assert (holding(memory), is_open(memory, id)) == (left, False)
    if key:
        assert memory.get(key).text == left[0]
    memory.undo(report.changeset)
    assert (holding(memory), is_open(memory, id)) == (before, True)


@pytest.mark.parametrize(
    "answer", ["don't use 4000", "nicht 4000", "It was 4000 in 2024", "Both are outdated, it is 7000 now", "4000"]
)
def test_a_bare_answer_leaves_the_conflict_open_and_says_what_to_send(memory, answer):
    id = ask(memory, memory.remember(OLD))
    report = memory.save({"settle": [{"conflict": id, "answer": answer}]})
    assert (holding(memory), is_open(memory, id)) == ([OLD], True)
    assert '"choice": "stored|claim|both|other"' in report.text


@pytest.mark.parametrize("words", [OLD, NEW])
def test_a_sides_very_words_choose_it(memory, words):
    memory.save({"settle": [{"conflict": ask(memory, memory.remember(OLD)), "answer": words}]})
    assert holding(memory) == [words]


@pytest.mark.parametrize("given", [{}, {"choice": "other"}, {"choice": "claim", "text": OWN}, {"text": OWN}])
def test_a_choice_that_is_not_whole_is_refused(memory, given):
    with pytest.raises(InvalidInput, match="only for other"):
        memory.save({"settle": [{"conflict": ask(memory, memory.remember(OLD)), **given}]})


@pytest.mark.parametrize(("choice", "left"), [("stored", []), ("claim", [NEW]), ("both", [NEW]), ("other", [OWN])])
def test_a_conflict_with_no_stored_fact(memory, choice, left):
    memory.save({"settle": [choose(ask(memory, None), choice)]})
    assert holding(memory) == left


@pytest.mark.parametrize(("choice", "left"), RESULTS)
def test_a_fact_of_the_users_is_settled_for_every_project(memory, choice, left):
    memory.save({"settle": [choose(ask(memory, memory.remember(OLD, key="port", scope="user")), choice)]})
    assert sorted(hit.text for hit in memory.list_records(scope="user")) == holding(memory) == left


@pytest.mark.parametrize("scope", ["user", "project"])
def test_a_quiet_capture_settles_all_but_a_fact_of_the_users(memory, session, scope):
    memory.forget(memory.remember(NEW).id)
    id = ask(memory, memory.remember(OLD, scope=scope))
    session.capture(settle=[choose(id, "claim")])
    assert (holding(memory), is_open(memory, id)) == (([OLD], True) if scope == "user" else ([NEW], False))


@pytest.mark.parametrize(("choice", "left"), [("stored", [NEW]), ("claim", []), ("both", [NEW]), ("other", [OWN])])
def test_a_landings_claim_that_a_fact_has_ended_is_never_stored(machine, memory, choice, left):
    fact = memory.remember(OLD, key="port")
    git(machine.project, "switch", "-qc", "side")
    memory.save({"retire": [fact.id]})
    git(machine.project, "switch", "-q", "main")
    memory.remember(NEW, key="port")
    memory.keep_branch("side")
    (conflict,) = memory.list_records(types=["conflict"])
    memory.save({"settle": [choose(conflict.id, choice)]})
    assert (holding(memory), is_open(memory, conflict.id)) == (left, choice == "both")


@pytest.mark.parametrize("branch", ["main", "side"])
def test_a_choice_never_replaces_a_third_value_unseen(machine, memory, branch):
    fact = memory.remember(OLD, key="port")
    git(machine.project, "switch", "-qC", branch)
    id = ask(memory, fact)
    report = memory.save({"facts": [{"text": OWN, "key": "port"}], "settle": [choose(id, "claim")]})
    assert (holding(memory), is_open(memory, id), "Choose again" in report.text) == ([OWN], True, True)
    memory.save({"settle": [choose(id, "claim")]})
    assert holding(memory) == [NEW]


def test_a_claim_is_stored_though_the_same_save_retires_the_fact(memory):
    fact = memory.remember(OLD)
    memory.save({"retire": [fact.id], "settle": [choose(ask(memory, fact), "claim")]})
    assert holding(memory) == [NEW]


def test_another_claim_outlives_a_rivals_win(memory):
    other = ask(memory, memory.remember(OLD), OWN)
    memory.save({"settle": [choose(ask_by_a_rival(memory), "claim")]})
    assert f"Stored: {NEW} Claimed: {OWN}" in memory.briefing() and is_open(memory, other)


def test_sleep_does_not_ask_again_about_two_facts_that_both_hold(memory):
    memory.save({"settle": [choose(ask(memory, memory.remember(OLD)), "both")]})
    assert not cycle.run(memory.workspace).steps


@pytest.mark.parametrize("choice", ["claim", "both"])
def test_a_claim_from_a_private_source_stays_private(memory, choice):
    fact = memory.remember(OLD, key="port")
    with memory.workspace.change("import").applying() as change:
        change.close(source := change.add("fact", NEW))
        conflict = change.add("conflict", "Which?", fact=fact.id, claim=NEW, claim_of=source.id)
    memory.save({"settle": [choose(conflict.id, choice)]})
    assert [hit.record.audience for hit in memory.list_records() if hit.text == NEW] == [""]
