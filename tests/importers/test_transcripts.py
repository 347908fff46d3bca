import os
import shutil

import pytest

from afterword import clock
from afterword.store import projects, records
from rig import codex
from rig.machine import git, make_repository
from rig.model import call


def episodes(memory):
    found = records.current(memory.workspace.db, memory.workspace.project, "episode")
    return [(episode.kind, episode.text) for episode in sorted(found, key=lambda episode: episode.doc)]


def test_only_the_persons_words_are_credited_to_the_person(memory, bring, sources):
    row = sources.row
    sources.transcript(
        {"type": "summary", "summary": "A summary row"},
        row("Move it to 4000."),
        row("A skill's body", isMeta=True),
        row("A compaction's summary", isCompactSummary=True),
        row("A subagent's task", isSidechain=True),
        row("A subagent's answer", "assistant", isSidechain=True),
        row([{"type": "tool_result", "content": "A tool's output"}]),
        row("<local-command-stdout>Output</local-command-stdout>"),
        row("A task ended", origin={"kind": "task-notification"}),
        row([{"type": "text", "text": "Moved."}], "assistant"),
        row(".", "assistant"),
        '{"type": "user", "message": {"content": "A torn la',
    )
    result = bring("transcripts")
    assert episodes(memory) == [("user", "Move it to 4000."), ("assistant", "Moved.")]
    assert [skipped.place.rpartition("/")[2] for skipped in result.skipped] == ["s1.jsonl, line 12"]
    (hit,) = [hit for hit in memory.recall("4000") if hit.record.kind == "user"]
    assert (hit.record.key, clock.iso(hit.record.valid_from)) == ("s1", "2025-03-14T09:30:00Z")


def test_fork_adds_only_its_own_turns(memory, bring, sources):
    sources.transcript(sources.row("Shared."))
    sources.transcript(sources.row("Shared.", sessionId="s2"), sources.row("Its own.", sessionId="s2"), name="s2")
    bring("transcripts")
    assert episodes(memory) == [("user", "Shared."), ("user", "Its own.")]


def test_each_conversation_goes_to_its_own_project(machine, memory, bring, sources):
    git(machine.project, "worktree", "add", "-q", tree := machine.folder / "tree")
    other, gone = make_repository(machine.folder / "b/project"), machine.folder / "gone"
    folders = {"tree": tree, "removed": machine.project / "removed", "other": other, "gone": gone}
    for name, folder in folders.items():
        sources.transcript(sources.row(name, cwd=str(folder), sessionId=name), name=name, folder=folder)
    bring("transcripts")
    assert sorted(text for _, text in episodes(memory)) == ["removed", "tree"]
    for folder, text in ((other, "other"), (make_repository(gone), "gone")):
        with machine.memory(folder) as own:
            assert episodes(own) == [("user", text)]
    shutil.rmtree(tree)
    assert bring("transcripts").added.total() == 0


def test_dry_run_registers_no_project(machine, memory, bring, sources):
    sources.transcript(sources.row("Elsewhere.", cwd=str(make_repository(machine.folder / "other"))))
    assert bring("transcripts", dry_run=True).projects == {"other": 1}
    assert len(projects.every(memory.workspace.db)) == 1


def test_nothing_from_a_pause_on_is_imported(memory, bring, sources, session):
    before = clock.iso(clock.now() - 1)
    session.command("pause")
    times = {"Before.": before, "After.": clock.iso(clock.now()), "Undated.": None}
    sources.transcript(*(sources.row(text, sessionId=session.id, timestamp=at) for text, at in times.items()))
    bring("transcripts")
    assert episodes(memory) == [("user", "Before.")]


@pytest.mark.parametrize(
    "typed", ["<command-name>/afterword:pause</command-name>", "/afterword:pause", "[$afterword:pause](a/SKILL.md)"]
)
def test_pause_that_no_hook_saw_counts_too(memory, bring, sources, typed):
    sources.transcript(*map(sources.row, ["What does /afterword:pause do?", typed, "After."]))
    bring("transcripts")
    assert episodes(memory) == [("user", "What does /afterword:pause do?")]


def test_oversized_turn_is_skipped(memory, bring, sources):
    sources.transcript(sources.row("x" * (2 << 20)), sources.row("Small."))
    assert "over the limit" in bring("transcripts").skipped[0].cause
    assert episodes(memory) == [("user", "Small.")]


@pytest.mark.slow
def test_files_that_claude_code_wrote(claude, machine):
    read = call("Read", file_path=str(machine.project / "notes.txt"))
    with claude.terminal() as terminal:
        claude.turn(terminal, "which port is it", read, "It is 8123.")
        terminal.submit("/afterword:pause")
        terminal.expect("Afterword is paused")
        claude.turn(terminal, "something personal", "Noted.")
    assert "something personal" in claude.transcripts()[0].read_text()
    for home in (machine.home, machine.folder / "a-home-that-saw-no-pause"):
        result = machine.json("import", "transcripts", AFTERWORD_HOME=str(home))
        machine.home = home
        with machine.memory() as memory:
            assert episodes(memory) == [("user", "which port is it"), ("assistant", "It is 8123.")]
        assert result["skipped"] == []


@pytest.mark.slow
def test_files_that_codex_wrote(machine, memory):
    (machine.project / "AGENTS.md").write_text("Words that the person did not type.")
    host = codex.Codex(machine, codex.fetch())
    try:
        host.api.script(codex.shell("cat notes.txt"), "It is 8123.")
        assert host.cli("exec", "which port is it").returncode == 0
    finally:
        host.api.close()
    assert machine.json("import", "transcripts", cwd=os.sep)["skipped"] == []
    assert episodes(memory) == [("user", "which port is it"), ("assistant", "It is 8123.")]
