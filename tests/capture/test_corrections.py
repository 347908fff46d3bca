"""Corrections correct, contradictions are named, and an undo is not blocked by what every save rewrites."""

import io

import pytest

from afterword import Memory, Refused
from afterword import clock as time
from rig.hooks import HookSession
from rig.machine import commit, git


def current(memory, query="port"):
    return sorted(hit.text for hit in memory.recall(query, types=["fact"]))


@pytest.mark.parametrize("key", ["port", None])
@pytest.mark.parametrize("day", ["today", "yesterday", "2020-01-01"])
def test_a_backdated_fact_replaces_the_one_that_it_names(memory, key, day):
    memory.remember("The port is 3000.", key=key)
    old = memory.remember("The port is 4000.", supersedes=memory.recall("port")[0].id)
    memory.remember("The port is 5000.", supersedes=old.id, valid_from=day)
    assert current(memory) == ["The port is 5000."]


def test_under_a_key_todays_date_wins_and_an_earlier_one_says_why_not(machine, memory):
    memory.remember("The port is 4000.", key="port")
    memory.remember("The port is 5000.", key="port", valid_from="today")
    assert current(memory) == ["The port is 5000."]
    said = machine.afterword("remember", "The port is 6000.", "--key", "port", "--valid-from", "yesterday").stdout
    assert "is kept as history, because" in said and "The port is 5000." in said
    assert current(memory) == ["The port is 5000."]


PAIRS = [
    ("Dates are formatted as YYYY-MM-DD.", "Dates are formatted as yyyy-MM-dd."),
    ("Images are made with docker build", "Images are made with docker build ."),
    ("Images are made with cd .", "Images are made with cd .."),
    ("Its name has the type String", "Its name has the type String!"),
    ("Its name has the type String.", "Its name has the type string."),
    ("Models are stored with save", "Models are stored with save!"),
]


@pytest.mark.parametrize(("old", "new"), PAIRS)
@pytest.mark.parametrize("by", ["key", "supersedes"])
def test_a_small_difference_is_a_correction(memory, old, new, by):
    first = memory.remember(old, key="it" if by == "key" else None)
    report = memory.save({"facts": [{"text": new, by: "it" if by == "key" else first.id}]})
    assert [entry.action for entry in report.entries[:2]] == ["add", "replace"]
    assert current(memory, old) == [new]


@pytest.mark.parametrize(("old", "new"), PAIRS)
def test_neither_a_repeat_nor_sleep_takes_a_small_difference_for_none(memory, monkeypatch, old, new):
    memory.remember(old)
    memory.remember(new)
    memory.configure({"sleep.distill": True, "sleep.warm_budget": 0})
    memory.sleep()
    assert current(memory, old) == sorted([old, new])


def test_kind_and_files_carry_over_and_the_report_names_the_rest(memory):
    memory.remember("The port is 8123.", key="port", kind="decision", why="It was free.", files=["notes.txt"])
    report = memory.save({"facts": [{"text": "The port is 9000.", "key": "port"}]})
    (hit,) = memory.recall("port", types=["fact"])
    assert (hit.record.kind, hit.record.files, hit.record.why, hit.stale) == ("decision", ["notes.txt"], "", False)
    assert "Not carried over" in report.text and "It was free." in report.text
    assert memory.remember("The port is 9001.", key="port", kind="fact").kind == "fact"


def test_lists_of_ids_and_a_missing_file(memory):
    one, two, three = (memory.remember(f"Queue {name} takes the invoices.") for name in ("alpha", "beta", "gamma"))
    fact = {"text": "One worker takes the invoices.", "supersedes": [one.id, two.short_id], "files": ["no/such.py"]}
    report = memory.save({"facts": [fact], "retire": [three.short_id]})
    assert current(memory, "invoices") == [fact["text"]]
    assert report.flags == ["There is no file no/such.py."]
    assert memory.history(two.id)[-1].text == fact["text"]


def test_an_empty_list_alone_clears(memory):
    memory.save({"summary": "Deployed.", "warnings": ["Staging is down"], "forward": ["Fix staging"]})
    memory.save({"warnings": []})
    assert [text in memory.briefing() for text in ("Deployed.", "Fix staging", "Staging is down")] == [
        True,
        True,
        False,
    ]


def test_the_same_rule_for_other_paths_is_another_rule(memory):
    for paths in (["web/**"], ["api/**"], ["web/**"], [], ["docs/**"]):
        memory.save({"rules": [{"text": "Use pnpm.", "paths": paths}]})
    assert [rule.paths for rule in memory.rules("pending")] == [["web/**"], ["api/**"], []]


def test_one_write_with_the_clock_a_year_ahead_dates_nothing_else(machine, memory, clock):
    memory.remember("The port is 3000.", key="port")
    memory.save({"summary": "Before.", "forward": ["Ship it"]})
    clock.advance(days=365)
    memory.remember("The port is 4000.", key="port")
    clock.advance(days=-365)
    assert current(memory) == ["The port is 4000."] and "Ship it" in memory.briefing()
    later = memory.remember("The host is alpha.")
    memory.remember("The host port is 1.", valid_from=clock.now() + 30 * 86400)
    assert time.day(later.valid_from) == time.day(memory.log()[0].at) == time.day(clock.now())
    memory.remember("The port is 5000.", key="port")
    assert current(memory) == ["The port is 5000."]
    assert [record.text[-5:-1] for record in memory.history("port")] == ["3000", "4000", "5000"]
    assert "dated in the future" in machine.afterword("doctor").stdout
    memory.export(exported := io.StringIO())
    (file := machine.folder / "export.jsonl").write_text(exported.getvalue())
    with Memory.open(machine.project, machine.folder / "second") as second:
        assert (second.import_from("jsonl", file).skipped, current(second)) == ([], ["The port is 5000."])


@pytest.fixture
def disputed(memory):
    fact = memory.remember("The API listens on 8080.", key="port")
    asked = [
        {"fact": fact.id, "claim": f"The API listens on {port}.", "question": "Which port does the API use?"}
        for port in (9090, 6060)
    ]
    return memory.save({"conflicts": asked}).conflicts


def test_the_other_conflict_on_a_fact_is_asked_against_the_new_value(memory, disputed):
    memory.save({"settle": [{"conflict": disputed[0].id, "choice": "claim"}]})
    assert "Stored: The API listens on 9090. Claimed: The API listens on 6060." in memory.briefing()
    memory.save({"settle": [{"conflict": disputed[1].id, "choice": "claim"}]})
    assert current(memory, "API") == ["The API listens on 6060."]


def test_a_conflict_whose_fact_is_corrected_is_closed_with_the_reason(memory, disputed):
    new = memory.remember("The API listens on 1234.", key="port")
    assert memory.get(disputed[0].id).reason.endswith(f"was replaced by {new.short_id}.")
    report = memory.save({"settle": [{"conflict": disputed[0].id, "choice": "claim"}]})
    assert (memory.get("port").id, "listens on 1234" in report.text) == (new.id, True)


def test_an_answer_given_on_a_branch_corrects_the_trunks_fact(machine, memory, disputed):
    git(machine.project, "switch", "-qc", "side")
    fact = {"text": "The API listens on 7070.", "key": "port"}
    memory.save({"facts": [fact], "settle": [{"conflict": disputed[0].id, "choice": "other", "text": fact["text"]}]})
    git(machine.project, "switch", "-q", "main")
    assert current(memory, "API") == [fact["text"]]


@pytest.mark.parametrize(
    ("prompt", "is_reminded"),
    [
        ("It's 9090.", True),
        ("The API port is 7070 these days, by the way", True),
        ("Which port does the API use?", True),
        ("Please add a test for the invoice export and then update the changelog.", False),
    ],
)
def test_a_prompt_that_answers_a_conflict_brings_a_reminder(disputed, session, prompt, is_reminded):
    told = session.prompt(prompt)
    assert ("`settle`" in told and disputed[0].short_id in told) == is_reminded
    assert "`settle`" not in session.prompt(prompt)


def test_the_reply_names_close_facts_and_one_more_call_retires_them(memory, session):
    lessons = [
        memory.remember(text, kind="lesson")
        for text in ("Swagger needs its XML comments file in the build output.", "Mount Swagger before the router.")
    ]
    memory.remember("Invoices are sent nightly.")
    session.work()
    span = session.stop()
    reply = session.call("memory_save", span=span, facts=[{"text": "Swagger is removed from the API."}]).text
    assert all(f"[{lesson.short_id}]: {lesson.text}" in reply for lesson in lessons)
    assert "once more" in reply and "Invoices" not in reply
    assert memory.list_records(types=["conflict"]) == []
    again = session.call("memory_save", span=span, retire=[lessons[0].short_id]).text
    assert "once more" not in again and "reply with exactly `.`" in again
    assert [memory.get(lesson.id).is_current for lesson in lessons] == [False, True]


def test_confirming_a_fact_beside_its_rival_closes_their_conflict(memory):
    old, new = memory.remember("The API listens on 3000."), "The API listens on 4000."
    asked = {"fact": old.id, "claim": new, "question": "Which port?"}
    (conflict,) = memory.save({"facts": [{"text": new}], "conflicts": [asked]}).conflicts
    memory.save({"confirm": [old.id]})
    assert memory.get(conflict.id).reason == "Both facts hold."


def test_a_close_fact_that_the_plan_deals_with_is_not_named(memory):
    old = memory.remember("Start the services yourself before a test run.")
    fact = {"text": "The user does not want the agent to start the services before a test run."}
    assert [record.id for record in memory.save({"facts": [fact]}, dry_run=True).close] == [old.id]
    assert memory.save({"facts": [fact], "retire": [old.id]}).close == []


def test_later_handoffs_and_priorities_block_no_undo_and_stay(memory):
    saves = [
        memory.save({"summary": f"Day {day}.", "facts": [{"text": f"Fact {name}."}], "priorities": [{"title": name}]})
        for day, name in enumerate(("red", "green", "blue"))
    ]
    memory.undo(saves[1].changeset)
    assert [text in memory.briefing() for text in ("Fact red", "Fact green", "Day 2.", "2. green")] == [1, 0, 1, 1]
    memory.undo(saves[2].changeset)
    assert "Day 0." in memory.briefing() and "green" not in memory.briefing()
    memory.undo(saves[0].changeset)
    assert memory.briefing() == ""


def test_after_a_redo_the_change_is_live_and_can_be_undone_again(machine, memory):
    first = memory.remember("The port is 3000.", key="port").changeset
    redo = memory.undo(memory.undo().id)
    assert {change.id: change.undone_by for change in memory.log()}[first] is None
    top = machine.afterword("log").stdout.splitlines()[1]
    assert (redo.text, "The port is 3000." in top) == (f"redid {first[:8]}: added 1 fact", True)
    later = memory.remember("The port is 4000.", key="port").changeset
    memory.undo(memory.undo().id)
    with pytest.raises(Refused, match=later[:8]):
        memory.undo(first)
    memory.undo()
    memory.undo()
    assert current(memory) == []


def next_prompt(machine, prepare=lambda session: None):
    session = HookSession(machine)
    session.start()
    prepare(session)
    session.work()
    span = session.stop()
    return session, span, session.brief(span)


def test_the_capture_prompt_lists_pending_rules(machine, memory):
    memory.save({"rules": [{"text": "Use pnpm, not npm."}]})
    assert "do not propose them again)\n- Use pnpm, not npm." in next_prompt(machine)[2]
    assert "pnpm" not in memory.briefing()


def test_a_stale_fact_is_asked_about_once_for_each_change(machine, memory):
    file = machine.project / "notes.txt"
    memory.remember("The notes give the port.", files=[file])
    asked = []
    for text in ("One.", "One.", "Two."):
        file.write_text(text)
        session, span, prompt = next_prompt(machine, lambda session: session.tool("Edit", file_path=str(file)))
        asked.append("The code under some known facts has changed" in prompt)
        session.call("memory_save", span=span)
    assert asked == [True, False, True]


def test_the_capture_prompt_shows_the_commits_since_the_next_steps(machine, memory):
    memory.save({"forward": ["Add a retry test for the export", "Rotate the signing keys"]})
    commit(machine.project, message="Test the export's retries")
    prompt = next_prompt(machine)[2]
    assert (
        "] Next: Rotate the signing keys\n## Commits since then, latest first\n- Test the export's retries\n" in prompt
    )


def test_the_capture_prompt_shows_a_parallel_sessions_newer_summary(machine, memory):
    memory.save({"summary": "Known from the briefing."})
    assert "parallel" not in next_prompt(machine)[2]
    prompt = next_prompt(machine, lambda _: HookSession(machine).capture(summary="Moved the queue meanwhile."))[2]
    assert "Moved the queue meanwhile." in prompt


def test_a_prompt_typed_during_a_capture_is_to_be_answered(session):
    session.work()
    span = session.stop()
    assert "answer their message" in session.prompt("Wait, what does the export do?")
    told = session.brief(span) + session.call("memory_save", span=span, summary="Done.").text
    assert "`.`" not in told and "answer the message" in told
