"""A page or a question that was left open acts only on what it showed, and each message says what happened."""

import re

import pexpect
import pytest

from rig.machine import commit, git


@pytest.fixture
def deleted(machine, memory):
    """Leave a fact on a branch that is then deleted. Returns the commit that it stood at."""
    git(machine.project, "switch", "-qc", "spike")
    commit(machine.project, {"spike.py": "import argparse\n"})
    memory.save({"facts": [{"text": "Options are parsed by argparse.", "key": "parser"}]})
    git(machine.project, "tag", "tip")
    git(machine.project, "switch", "-q", "main")
    git(machine.project, "branch", "-D", "spike")
    return "tip"


@pytest.fixture
def stale(machine, memory):
    fact = memory.remember("The service listens on 8123.", key="service", files=["notes.txt"])
    commit(machine.project, {"notes.txt": "Gone.\n"})
    return fact


@pytest.fixture
def disputed(memory):
    memory.remember("The port is 8080.", key="port")
    asked = [{"fact": "port", "claim": f"The port is {port}.", "question": "Which port?"} for port in (9090, 6060)]
    return memory.save({"conflicts": asked}).conflicts


@pytest.mark.parametrize("button", ["Keep", "Drop"])
def test_a_branch_that_has_come_back_is_left_alone(viewer, machine, memory, deleted, button):
    page = viewer.get("/inbox")
    git(machine.project, "branch", "spike", deleted)
    assert "The branch spike has come back. Nothing was changed." in viewer.press(page, button).text
    assert [(one.status, len(one.facts)) for one in memory.branches()] == [("unmerged", 1)]


def test_keeping_a_branch_replaces_no_fact_that_the_page_did_not_show(viewer, memory, deleted):
    page = viewer.get("/inbox")
    memory.remember("Options are parsed by click.", key="parser")
    assert "has changed since you looked" in viewer.press(page, "Keep").text
    page = viewer.get("/inbox")
    assert "parsed by click" in page.text
    assert "Kept" in viewer.press(page, "Keep").text


@pytest.mark.parametrize("button", ["Approve", "Reject"])
@pytest.mark.parametrize("meanwhile", ["approve", "reject"])
def test_a_proposal_that_was_decided_elsewhere_stays_so(viewer, memory, button, meanwhile):
    rule = memory.propose_rule("Use pnpm.")
    page = viewer.get("/inbox")
    decided = getattr(memory, meanwhile)(rule.id)
    assert "since you looked" in viewer.press(page, button).text
    assert memory.get(rule.id) == decided


@pytest.mark.parametrize("button", ["Still true", "Retire"])
def test_a_corrected_fact_is_neither_confirmed_nor_retired(viewer, memory, stale, button):
    page = viewer.get("/inbox")
    later = memory.remember("The service listens on 9000.", key="service")
    assert "'The service listens on 9000.'. Nothing was changed." in viewer.press(page, button).text
    assert memory.get("service") == later


def test_retiring_says_where_it_holds_and_is_refused_after_a_checkout(viewer, machine, memory, stale):
    page = viewer.get("/inbox")
    git(machine.project, "switch", "-qc", "side")
    page = viewer.press(page, "Retire")
    assert "moved from the trunk to side" in page.text
    said = viewer.press(page, "Retire on this branch").text
    assert "on this branch alone" in said and "archive" not in said
    assert memory.get(stale.id).tier == "warm"


def test_only_the_ticked_records_must_be_unchanged(viewer, memory):
    same, changed = memory.remember("The queue is Redis."), memory.remember("Logs go to Loki.")
    page = viewer.get("/memory")
    memory.edit(changed.id, reach="core")
    assert "Nothing was changed" in viewer.press(page, "Forget selected", id=[changed.id]).text
    assert "to the archive" in viewer.press(page, "Forget selected", id=[same.id]).text


def test_an_edit_does_not_put_back_a_field_that_changed_meanwhile(viewer, memory):
    fact = memory.remember("Logs go to Loki.", reach="topic")
    page = viewer.get(f"/records/{fact.id}/edit")
    memory.edit(fact.id, reach="core")
    refused = viewer.press(page, "Save", text="Logs go to Tempo.", reach="topic")
    assert "since you looked" in refused.text and "Logs go to Tempo." in refused.text
    assert memory.get(fact.id).tier == "warm"


def test_settling_shows_the_fact_that_results_and_a_second_conflict_is_asked_afresh(viewer, memory, disputed):
    page = viewer.get("/inbox")
    said = viewer.press(page, "Settle", text="The port is 7070.").text
    assert re.search(r"Now holds: \w+ “The port is 7070.” Replaced: \w+ “The port is 8080.”", said)
    older = page._replace(html=page.html.partition("</article>")[2])
    assert "Nothing was changed" in viewer.press(older, "Use this").text
    assert memory.get("port").text == "The port is 7070."


def test_widening_names_the_fact_that_it_replaces(viewer, memory):
    memory.remember("I like tabs.", key="indent", scope="user")
    fact = memory.remember("I like spaces.", key="indent")
    said = viewer.press(viewer.get(f"/records/{fact.id}"), "Share with every project").text
    assert re.search(r"It replaced \w+ : I like tabs", said)


def test_every_form_about_records_says_what_it_showed(viewer, memory, deleted, stale, disputed):
    memory.propose_rule("Use pnpm.")
    for path in ("/inbox", "/memory", f"/records/{stale.id}", f"/records/{stale.id}/edit"):
        forms = re.findall(r'(?s)<form [^>]*method="post".*?</form>', viewer.get(path).html)
        assert forms and all(re.search(r'name="shown" value="\w+\.\d', form) for form in forms)


def test_review_says_what_changed_and_asks_again(machine, memory, deleted, disputed):
    program, *arguments = *machine.command, "review"
    child = pexpect.spawn(program, arguments, env=machine.env, cwd=machine.project, encoding="utf-8", timeout=90)
    steps = [("2: The port is 6060", "2"), ("Now holds", "1"), ("1: The port is 6060", "b"), ("argparse", "d")]
    for text, key in steps:
        child.expect_exact("[q]uit")
        assert text in child.before
        if key == "d":
            git(machine.project, "branch", "spike", deleted)
        child.waitnoecho()
        child.send(key)
    child.expect(pexpect.EOF)
    assert "spike has come back" in child.before
    assert sorted(hit.text for hit in memory.recall("port", types=["fact"])) == [
        "The port is 6060.",
        "The port is 9090.",
    ]
