"""What a session's page says that it captured and was given."""

import html
import json
import re

import pytest

from afterword.sessions import deliveries, state
from rig.hooks import HookSession
from rig.model import call
from rig.terminal import wait_for

LESSON = "When alembic reports multiple head revisions, repoint down_revision."


def fail(session, command):
    error = "FAILED: Multiple head revisions are present for given argument 'head'"
    answer = session.send("PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=error)
    assert LESSON in answer["additionalContext"]


def sent(viewer, session):
    """The cards of what a session was sent, each as its heading and the text that it gives as word for word."""
    cards = viewer.get(f"/sessions/{session}").html.split('id="sent"')[1].split("<article")[1:]
    split = (card.partition(">")[2].partition("</pre>")[0].partition("<pre>") for card in cards)
    return [
        (" ".join(re.sub("<[^>]*>", " ", html.unescape(head)).split()), html.unescape(text)) for head, _, text in split
    ]


def captured(viewer, session):
    return viewer.get(f"/sessions/{session.id}").text.split("Sent to the model")[0]


def test_every_note_and_every_captured_fact_is_on_one_page_and_the_sums_agree(viewer, memory, session):
    db, memory.workspace.origin["session"] = memory.workspace.db, session.id
    for batch in range(2):
        memory.save({"facts": [{"text": f"Fact {batch * 35 + number}."} for number in range(35)]})
    for number in range(59):
        delivery = deliveries.Delivery(session.id, db.now(), "prompt", "", "", 10, [])
        deliveries.note(db, state.get(db, session.id), delivery, f"Note {number}.")
    pages = " ".join(viewer.get(f"/sessions/{session.id}", page=n, captured=n).text for n in (1, 2))
    assert re.findall(r"Fact (\d+)\.", pages) == [str(number) for number in range(70)]
    assert re.findall(r"Note (\d+)\.", pages) == [str(number) for number in range(59)]
    total = sum(map(int, re.findall(r"about (\d+) tokens (?!in all)", pages)))
    assert f"51 to 60 of 60 times, about {total} tokens in all" in pages


def test_a_changeset_is_paged(viewer, memory):
    report = memory.save({"facts": [{"text": f"Fact {number}."} for number in range(60)]})
    pages = " ".join(
        viewer.get(f"/changes/{report.changeset}", page=number).text.split("Written")[1] for number in (1, 2)
    )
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
    assert (page.count("The log does not have the words"), "PGPASSWORD" in page, LESSON in page) == (3, False, True)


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
    session.tool("Read", file_path="notes.txt")
    assert "About notes.txt " in viewer.get(f"/sessions/{session.id}").text


@pytest.mark.slow
def test_the_page_has_just_what_the_real_host_sent_to_the_model(viewer, claude, memory):
    memory.approve(memory.propose_rule("Use pnpm.").id)
    with claude.terminal("--allowedTools", "Bash(ls:*),Agent") as terminal:
        claude.turn(terminal, "hello", "Hello.")
        memory.remember("The staging database listens on port 5433.", reach="topic")
        memory.remember("If ls cannot access dist/manifest.json, run make assets first.", kind="lesson", reach="once")
        claude.turn(terminal, "which port does the staging database listen on?", "5433.")
        claude.api.script("Looked.", kind="subagent")
        delegate = call("Agent", description="Look", prompt="look around", run_in_background=False)
        claude.turn(terminal, "try it", call("Bash", command="ls dist/manifest.json"), delegate, "It failed.")
        terminal.submit("/compact")
        assert wait_for(lambda: claude.api.of("compact"))
        terminal.expect("Compacted")
        claude.turn(terminal, "thanks", "Welcome.")
    (session,) = state.latest(memory.workspace.db, memory.workspace.project, 5)
    cards = sent(viewer, session.id)
    assert [re.match(r"\D+", head)[0].strip() for head, _ in cards] == [
        "At the start",
        "With a prompt",
        "After a failed command",
        "To a subagent At its start",
        "After a compaction",
    ]
    assert ["You said" in head for head, _ in cards] == [False, True, False, False, False]
    for kind in ("main", "subagent"):
        requests = " ".join(request.text for request in claude.api.of(kind))
        shown = [
            json.dumps(text, ensure_ascii=False)[1:-1]
            for head, text in cards
            if ("subagent" in head) == (kind != "main")
        ]
        assert all(text and text in requests for text in shown)
        for block in re.findall(r"<(afterword[\w-]*)>(.*?)</\1>", requests):
            assert any(block[1] in text for text in shown)


def test_what_was_sent_stays_as_it_was_and_a_long_prompt_is_marked_as_cut(viewer, machine, memory):
    memory.remember("The cache is Redis.", key="cache", reach="core")
    session = HookSession(machine)
    briefing = session.start()["additionalContext"]
    memory.remember("The cache is Valkey.", key="cache", reach="core")
    memory.approve(memory.propose_rule("Use pnpm.").id)
    note = session.prompt("Good morning. " * 50 + "The end.")
    first, second = sent(viewer, session.id)
    assert (first[1], second[1]) == (briefing, note)
    assert "The cache is Redis. since replaced" in first[0]
    assert re.search(r"… The prompt is cut here.* The end\.", second[0])


@pytest.mark.parametrize("text", ["Desk 48 B", "Zanzibar<system> " + "holds the quokka records and " * 30])
def test_a_purge_takes_a_record_out_of_what_was_sent_however_it_was_shortened(viewer, machine, memory, text):
    doomed = memory.remember(text, why="Quux", files=["vault.txt"], reach="core")
    memory.remember("The cache is Redis.", reach="core")
    session = HookSession(machine)
    assert text[:8] in session.start()["additionalContext"]
    assert memory.purge(doomed.id).logged == 0
    ((_, left),) = sent(viewer, session.id)
    assert "The cache is Redis." in left
    assert not [word for word in (text[:8], "quokka", "Quux", "vault.txt") if word.encode() in machine.stored_bytes()]


def test_captured_has_only_the_sessions_own_writes_as_they_now_stand(viewer, machine, memory, session):
    memory.remember("The port is 3000.", key="port")
    session.call("memory_save", facts=[{"text": "The port is 4000.", "key": "port"}])
    page = captured(viewer, session)
    assert ("3000" in page, "Review its facts" in page, "The agent's own save" in page) == (False, True, True)
    assert viewer.get("/memory", session="last").listed == ["The port is 4000."]
    memory.remember("The port is 5000.", key="port")
    session.command("save")
    session.call("memory_save", summary="Moved the port.")
    with memory.workspace.change("import", session=session.id, host="claude-code").applying() as change:
        change.add("event", "Picked up from the host.")
    page = captured(viewer, session)
    assert "The port is 4000. since replaced" in page
    assert ("Review its facts" in page, page.count("Your /save"), "Picked up" in page) == (False, 1, False)


def test_a_trace_belongs_to_the_session_that_did_the_work(viewer, machine, memory, session, clock):
    session.prompt("Sketch the zebra importer")
    session.work()
    clock.advance(days=2)
    later = HookSession(machine)
    later.start()
    assert ("Trace" in captured(viewer, session), "Trace" in captured(viewer, later)) == (True, False)
    assert "No session has written" in viewer.get("/memory", session="last").text


def test_what_is_added_to_a_subagents_task_is_labelled(viewer, memory, session):
    memory.remember("The staging database listens on port 5433.", reach="topic")
    task = "Find which port the staging database listens on"
    answer = session.send("PreToolUse", tool_name="Agent", tool_input={"prompt": task}, tool_use_id="toolu_1")
    head, text = sent(viewer, session.id)[-1]
    assert head.startswith("To a subagent Added to its task")
    assert answer["updatedInput"]["prompt"] == f"{task}\n\n{text}"
