"""How the viewer and the log word a change, and what erasing and approving say."""

import pytest


def test_a_row_names_its_act_and_subject_as_the_log_does(viewer, machine, memory):
    facts = [memory.remember(text, kind="lesson") for text in ("Pin the time zone.", "Vacuum on Sundays.")]
    memory.forget_all([fact.id for fact in facts], None)
    memory.save({"summary": "Moved the port."})
    viewer.post("/selection/retire", id=memory.remember("LIMIT is 1.").id)
    retired = memory.log()[0]
    memory.approve(memory.propose_rule("Use pnpm.").id)
    memory.undo(memory.undo().id)
    rows = viewer.get("/changes").listed
    assert rows[:4] + rows[5:8] == [
        "Redid “Approved a rule”: Use pnpm.",
        "Undid “Approved a rule”: Use pnpm.",
        "Approved a rule: Use pnpm.",
        "Proposed a rule: Use pnpm.",
        "Remembered a fact: LIMIT is 1.",
        "Saved: Moved the port.",
        "Forgot 2 facts: Pin the time zone.",
    ]
    assert rows[4].startswith("Retired the fact") and rows[4].endswith("LIMIT is 1.")
    assert rows[4] in viewer.get(f"/changes/{retired.id}").text
    log = machine.afterword("log").stdout.splitlines()[1:]
    assert all(row in line for row, line in zip(rows, log, strict=True))
    assert log[0].split()[4] == "redo"


def test_erasing_shows_where_a_name_or_a_number_stands_and_erases_those_that_are_ticked(viewer, memory, session):
    doomed = memory.remember("Invoices go to Dana Whitfield, in room 412.")
    other = memory.remember("Ask Whitfield before sending invoices.")
    session.prompt("ring 412 about it")
    assert [one.words for one in memory.purge(doomed.id, dry_run=True).leftovers] == ["412", "Whitfield"]
    page = viewer.get("/erase", id=doomed.id)
    assert "Also erase 412 Logged ring 412 about it Also erase Whitfield fact Ask Whitfield" in page.text
    viewer.press(page, "Erase for good", words=["Whitfield", "sending"])
    assert memory.get(other.id).text == "Ask █████████ before sending invoices."
    assert "412" in viewer.get("/sessions").text


def test_a_bulk_approval_says_what_blocked_it_and_does_the_rest(viewer, machine, memory, skill):
    kept, edited = (memory.propose_rule(text) for text in ("Use pnpm.", "Use tabs."))
    memory.save({"skills": [skill]})
    page, blocked = viewer.get("/inbox"), memory.get("rotate-secret")
    memory.revise(edited.id, text="Use spaces.")
    (machine.project / ".claude").write_text("A file, so that not even root can write below it.")
    said = viewer.press(page, "Approve selected", id=[blocked.id, edited.id, kept.id]).text
    assert f"Approved the rule {kept.short_id}" in said
    assert f"Did not approve {blocked.short_id} . The skill rotate-secret was not written" in said
    assert f"Did not approve {edited.short_id}" in said and "Nothing was changed" not in said
    assert [memory.get(one.id).status for one in (kept, blocked)] == ["active", "pending"]


@pytest.mark.parametrize(("button", "verb"), [("Reject selected", "reject"), ("Forget selected", "forget")])
def test_other_bulk_actions_do_the_rest_as_one_change(viewer, memory, button, verb):
    write = memory.propose_rule if verb == "reject" else memory.remember
    blocked, *rest = (write(text) for text in ("Use pnpm.", "Use tabs.", "Use semicolons."))
    page = viewer.get("/inbox" if verb == "reject" else "/memory")
    memory.purge(blocked.id)
    said = viewer.press(page, button, id=[one.id for one in (blocked, *rest)])
    assert f"Did not {verb} {blocked.short_id}. The record {blocked.short_id} has been taken back" in said.text
    assert {memory.get(one.id).status for one in rest} == {"rejected" if verb == "reject" else "archived"}
    viewer.press(said, "Undo")
    assert [memory.get(one.id).status for one in rest] == [one.status for one in rest]


def test_a_revised_skill_is_shown_as_what_it_changes(viewer, memory, skill):
    memory.save({"skills": [skill]})
    memory.approve("rotate-secret")
    memory.save({"skills": [skill | {"steps": [*skill["steps"], "Tell the team"]}]})
    assert "<ins>+4. Tell the team</ins>" in viewer.get("/inbox").html


def test_an_id_finds_its_record_and_an_empty_store_says_how_to_begin(viewer, memory):
    for path in ("/", "/memory"):
        assert all(step in viewer.get(path).text for step in ("afterword install", "/afterword:learn"))
    fact = memory.remember("The commit deadbeef broke the build.")
    memory.forget(fact.id)
    for typed in (fact.id, fact.short_id.upper(), f"[{fact.id[:6]}]"):
        assert viewer.get("/memory", q=typed).headers["location"].startswith(f"/records/{fact.id}")
    assert viewer.get("/memory", q="deadbeef", tier="archive").listed == [fact.text]
