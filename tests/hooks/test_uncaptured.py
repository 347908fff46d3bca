"""Work that no capture turn covered."""

import json
import subprocess
import sys

import pytest

from afterword import hosts, transcripts
from afterword.home import Home
from afterword.hooks import runner, uncaptured
from afterword.hosts.claude_code import HOST
from afterword.sessions import state
from afterword.transcripts import claude_code
from rig.hooks import HookSession
from rig.terminal import wait_for


def said(text, **fields):
    return {"type": "user", "message": {"content": text}, "origin": {"kind": "human"}, **fields}


def answered(*blocks, **fields):
    return {"type": "assistant", "message": {"content": list(blocks)}, **fields}


@pytest.fixture
def handed(monkeypatch):
    """The spans handed over at exit, for a test to finish when it likes."""
    spans = []
    monkeypatch.setattr(uncaptured, "hand_over", lambda workspace, span: spans.append(span))
    return spans


def test_only_the_persons_words_are_credited_to_the_person(session):
    session.write_transcript(
        {"type": "summary", "summary": "A summary."},
        said("Mine."),
        said("A skill's body.", isMeta=True),
        said("A compaction.", isCompactSummary=True),
        said("A subagent's task.", isSidechain=True),
        said("Finished.", origin={"kind": "task-notification"}),
        {"type": "user", "message": {"content": "<local-command-stdout>ok"}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "content": "Output."}]}},
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Mine, in mid-turn."}},
        answered({"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "The agent's."}),
    )
    with session.transcript.open("a") as file:
        file.write(json.dumps(said("Torn."))[:-9])
    turns = [(turn.author, turn.text) for turn in claude_code.turns(transcripts.read(session.transcript))]
    assert turns == [("user", "Mine."), ("user", "Mine, in mid-turn."), ("assistant", "The agent's.")]


def test_exit_hands_over_to_a_process_that_traces_only_the_uncaptured_part(machine, memory):
    session = HookSession(machine, in_process=False)
    session.write_transcript(said("Captured already."))
    session.capture(summary="Done.")
    edit = {"type": "tool_use", "name": "Edit", "input": {"file_path": str(machine.project / "a.py")}}
    session.write_transcript(said("Fix a.py"), answered(edit), answered({"type": "text", "text": "It is fixed."}))
    session.work(8)
    session.send("SessionEnd")
    (trace,) = wait_for(lambda: memory.journal("session_trace"))
    assert trace.body == {"asked": ["Fix a.py"], "files changed": ["a.py"], "last answer": "It is fixed."}
    assert wait_for(lambda: not machine.processes())


def test_a_little_work_leaves_nothing_and_a_dropped_span_is_not_lost(session, machine, handed):
    session.work(2)
    session.send("SessionEnd")
    assert handed == []
    session.start("resume")
    session.work()
    for turn in range(4):
        session.stop(continued=turn % 2 == 1)
    session.send("SessionEnd")
    assert [span.upto for span in handed] == [22]


def test_a_quick_resume_does_not_capture_the_span_twice(session, memory, handed):
    session.prompt("Study the importer.")
    session.work()
    session.send("SessionEnd")
    session.start("resume")
    assert not session.stop()
    session.send("SessionEnd")
    (span,) = handed
    for _ in range(2):
        uncaptured.run_after_exit(span.token, hosts.adapter)
    assert len(memory.journal()) == 1


@pytest.mark.parametrize(
    "environment", [{"CLAUDE_CODE_SESSION_ATTENDED": "0"}, {"AFTERWORD_CAPTURE_DAILY_CAP": "0"}], ids=str
)
def test_no_model_is_used_for_a_headless_run_or_past_the_cap(machine, memory, environment):
    session = HookSession(machine, in_process=False, AFTERWORD_CAPTURE_AFTER_EXIT="1", **environment)
    session.prompt("Study the importer.")
    session.work(8)
    session.send("SessionEnd")
    assert wait_for(lambda: memory.journal("session_trace"))
    assert [span.kind for span in machine.spans()] == ["trace"]


def test_a_start_traces_dead_hosts_and_dead_hand_overs_but_not_a_live_session(machine, memory, handed):
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        gone.wait()
    killed, live, ended = (HookSession(machine) for _ in range(3))
    for session, name, pid in ((killed, "killed", gone.pid), (live, "live", 0), (ended, "ended", 0)):
        runner.respond(Home(machine.home), HOST, session.payload("UserPromptSubmit", prompt=name), session.env, pid)
        session.work(8)
    ended.send("SessionEnd")
    HookSession(machine).start()
    assert sorted(trace.body["asked"] for trace in memory.journal()) == [["ended"], ["killed"]]
    assert state.get(memory.workspace.db, live.id).ended_at is None
