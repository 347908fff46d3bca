"""What a session's page says that it captured and was given."""

import re

from afterword.recall import unasked
from afterword.sessions import activity, state

LESSON = "When alembic reports multiple head revisions, repoint down_revision."


def fail(session, command):
    error = "FAILED: Multiple head revisions are present for given argument 'head'"
    answer = session.send("PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=error)
    assert LESSON in answer["additionalContext"]


def test_every_note_and_every_captured_fact_is_on_one_page_and_the_sums_agree(viewer, memory, session):
    db, memory.workspace.origin["session"] = memory.workspace.db, session.id
    for batch in range(2):
        memory.save({"facts": [{"text": f"Fact {batch * 35 + number}."} for number in range(35)]})
    held = [(hit.id, 1) for hit in memory.list_records(10)]
    for _ in range(60):
        activity.note_injection(db, state.get(db, session.id), "briefing", held)
    pages = [viewer.get(f"/sessions/{session.id}", page=n, captured=n).text.split("Injected") for n in (1, 2)]
    captured, injected = (" ".join(parts) for parts in zip(*pages, strict=True))
    assert re.findall(r"Fact (\d+)\.", captured) == [str(number) for number in range(70)]
    assert (injected.count("about 10 tokens"), injected.count("Fact 69.")) == (60, 60)
    assert "51 to 60 of 60 times, about 600 tokens in all" in injected


def test_a_changeset_is_paged(viewer, memory):
    report = memory.save({"facts": [{"text": f"Fact {number}."} for number in range(60)]})
    pages = " ".join(viewer.get(f"/changes/{report.changeset}", page=number).text for number in (1, 2))
    assert re.findall(r"Fact (\d+)\.", pages) == [str(number) for number in range(60)]


def test_each_note_names_its_prompt_or_command_until_the_log_is_pruned(viewer, memory, session, clock):
    memory.remember("The staging database listens on port 5433.")
    memory.remember(LESSON, kind="lesson")
    session.prompt("Good morning")
    session.prompt("which port does the staging database listen on?")
    fail(session, "PGPASSWORD=s3cr3tPassw0rd alembic upgrade head")
    session.prompt("Thanks")
    page = viewer.get(f"/sessions/{session.id}").text
    assert "You said which port does the staging database listen on? fact The staging" in page
    assert f"alembic upgrade head lesson {LESSON}" in page
    assert "s3cr3t" not in page
    memory.purge_words("upgrade head")
    assert "alembic erased lesson" in viewer.get(f"/sessions/{session.id}").text
    clock.advance(days=31)
    memory.sleep()
    page = viewer.get(f"/sessions/{session.id}").text
    assert (page.count("The log does not have the words"), "PGPASSWORD" in page) == (2, False)


def test_a_paused_session_logs_no_command_and_blames_no_earlier_prompt(viewer, machine, memory, session):
    memory.remember("The staging database listens on port 5433.")
    memory.remember(LESSON, kind="lesson")
    session.prompt("Good morning")
    session.command("pause")
    assert "5433" in session.prompt("which port does the staging database listen on?")
    fail(session, "alembic upgrade zanzibar")
    page = viewer.get(f"/sessions/{session.id}").text
    assert (page.count("Memory was paused"), "You said" in page) == (2, False)
    assert b"zanzibar" not in machine.stored_bytes()


def test_of_several_files_the_one_that_called_for_the_note_is_named(viewer, memory, session):
    memory.remember("Never edit notes by hand.", kind="lesson", files=["notes.txt"])
    unasked.on_file(memory.workspace, state.get(memory.workspace.db, session.id), ["other.py", "notes.txt"])
    assert "About notes.txt " in viewer.get(f"/sessions/{session.id}").text
