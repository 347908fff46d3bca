"""Compaction, resumes, forks and exits, in the real Claude Code and the real SDK."""

import os
import re

from rig.claude import ours, save, take_offer
from rig.model import Reply, call
from rig.terminal import wait_for


def compact(claude, terminal):
    terminal.submit("/compact")
    assert wait_for(lambda: claude.api.of("compact"))
    terminal.expect("Compacted")


def test_compaction_brings_new_facts_and_a_digest_of_uncaptured_work(claude, machine, memory):
    memory.remember("The cache is Redis.")
    with claude.terminal() as terminal:
        claude.turn(terminal, "sketch the zebra importer", claude.reads(5), "It will stream rows.")
        memory.remember("Releases are cut on Tuesdays.")
        (before,) = claude.turn(terminal, "hm", "Yes.")
        compact(claude, terminal)
        after, _, _, brief, _ = claude.turn(terminal, "go on", claude.reads(20), "Seen.", take_offer, save(), ".")
    assert "Tuesdays" not in before.text
    assert after.text.count("Releases are cut on Tuesdays.") == after.text.count("The cache is Redis.") == 1
    assert "Asked: sketch the zebra importer" in brief.fresh_text
    assert "Answered: It will stream rows." in brief.fresh_text
    assert len(re.findall(r"session [\w-]+: \d+ -> \d+ chars", (machine.home / "afterword.log").read_text())) == 1


def test_a_resume_adds_no_second_briefing_and_a_fork_keeps_the_roots_clock(claude, machine, memory):
    memory.remember("The cache is Redis.")
    with claude.terminal() as terminal:
        claude.turn(terminal, "hello", "Hello.")
    memory.workspace.db.execute("UPDATE sessions SET began_at = 1000000000")
    with claude.terminal("--continue") as terminal:
        (resumed,) = claude.turn(terminal, "again", "Again.")
    with claude.terminal("--continue", "--fork-session") as terminal:
        (forked,) = claude.turn(terminal, "which cache is it, Redis?", "Forked.")
        compact(claude, terminal)
        (compacted,) = claude.turn(terminal, "and now", "Now.")
    assert [request.text.count("The cache is Redis.") for request in (resumed, forked, compacted)] == [1, 1, 1]
    assert re.findall(r"This conversation began: ([\d-]+)", compacted.text) == ["2001-09-09"]


def test_uncaptured_work_is_captured_after_exit_by_the_sdk(claude, machine, memory):
    machine.env["AFTERWORD_CAPTURE_AFTER_EXIT"] = "1"
    with claude.terminal() as terminal:
        claude.turn(terminal, "study the quokka module", claude.reads(10), "It batches writes.")
        plan = {"facts": [{"text": "The quokka module batches writes.", "scope": "user"}]}
        others = [ours("memory_remember", text="The quokka is nocturnal."), call("Bash", command="touch strayed")]
        claude.api.script([*others, *claude.reads(1), ours("memory_save", **plan)], ".")
    assert wait_for(lambda: [span for span in machine.spans() if span.output_tokens])
    _, last, fork, after = claude.api.of()
    assert fork.continues(last)
    assert "port 8123" not in after.fresh_text
    assert not (machine.project / "strayed").exists()
    assert [(span.kind, span.status, span.input_tokens) for span in machine.spans()] == [("exit", "saved", 200)]
    assert [(hit.text, hit.record.scope) for hit in memory.recall("quokka")] == [(plan["facts"][0]["text"], "project")]
    assert len(claude.transcripts()) == 1
    assert len(claude.api.of()) == 4


def test_when_no_model_can_be_had_the_work_gets_a_trace(claude, machine, memory):
    machine.env["AFTERWORD_CAPTURE_AFTER_EXIT"] = "1"
    with claude.terminal() as terminal:
        claude.turn(terminal, "study the quokka module", claude.reads(10), "It batches writes.")
        claude.api.script(*[Reply(status=400)] * 10)
    (trace,) = wait_for(lambda: memory.journal("session_trace"))
    assert trace.body["last answer"] == "It batches writes."
    assert [(span.kind, span.status) for span in machine.spans()] == [("exit", "dropped")]


def test_a_killed_host_leaves_no_process_and_its_work_is_traced_at_the_next_start(claude, machine, memory):
    write = call("Write", file_path=str(machine.project / "quokka.py"), content="x = 1\n")
    with claude.terminal(mode="acceptEdits") as terminal:
        search = ours("memory_search", query="quokka")
        claude.turn(terminal, "write the quokka module", claude.reads(6), write, search, "Written.")
        assert machine.processes()
        os.kill(terminal.pid, 9)
        assert terminal.ended()
    assert wait_for(lambda: not machine.processes()), machine.processes()
    with claude.terminal():
        (trace,) = wait_for(lambda: memory.journal("session_trace"))
    assert trace.body == {
        "asked": ["write the quokka module"],
        "files changed": ["quokka.py"],
        "last answer": "Written.",
    }
