"""The first day, and the person's own commands, in the real Claude Code."""

import re

from rig.claude import BINARY, Claude, ours


def test_old_conversations_become_a_briefing_with_one_command(machine):
    claude = Claude(machine, load_plugin=False)
    with claude.terminal(connect=False) as terminal:
        claude.turn(terminal, "No, never export in the request: the proxy cuts it at 30 s.", "I moved it to the queue.")
    installed = machine.afterword("install", "claude-code", PATH=f"{BINARY.parent}:{machine.env['PATH']}")
    assert "1 Claude Code conversation" in installed.stdout and "/afterword:learn" in installed.stdout

    def span(request):
        return re.findall(r"learn:(\w{8})", request.text)[-1]

    def save(request):
        assert "the proxy cuts it at 30 s" in request.fresh_text
        return ours("memory_save", span=span(request), facts=[{"text": "Exports run on the queue.", "reach": "core"}])

    with claude.terminal() as terminal:
        terminal.expect("Afterword found 1 Claude Code conversation")
        fetch = lambda request: ours("memory_get_state", key=f"learn:{span(request)}")  # noqa: E731
        assert len(claude.turn(terminal, "/afterword:learn", fetch, save, "Learned one fact.")) == 3
        assert "tokens in" in terminal.screen
    with claude.terminal() as terminal:
        (request,) = claude.turn(terminal, "hello", "Hello.")
    claude.api.close()
    assert "Exports run on the queue." in request.text


def test_typed_decisions_and_a_pause_across_a_clear_need_no_model(claude, machine, memory):
    memory.propose_rule("Never push to main.")
    with claude.terminal() as terminal:
        for typed, shown in (("/afterword:rules approve all", "Approved the rule"), ("/afterword:pause", "is paused")):
            terminal.submit(typed)
            terminal.expect(shown)
        terminal.submit("/clear")
        terminal.expect("still paused")
        assert claude.api.of() == [] and memory.rules()
        claude.turn(terminal, "My PIN is Quenchwort.", "Noted.")
        terminal.submit("/afterword:resume")
        terminal.expect("on again")
        claude.turn(
            terminal, "Remember that we deploy on Tuesdays.", ours("memory_remember", text="Tuesdays."), "Done."
        )
        assert "Remembered" in claude.api.of()[-1].fresh_text
    assert machine.afterword("import", "transcripts").returncode == 0
    assert b"Quenchwort" not in machine.stored_bytes()
    assert {hit.record.type for hit in memory.recall("Tuesdays")} >= {"fact", "episode"}
