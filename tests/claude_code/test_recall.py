"""Unasked recall, in the real Claude Code."""

from rig.claude import ours
from rig.embedding import is_embedded, is_warm, use_model
from rig.machine import commit
from rig.model import call
from rig.terminal import wait_for

PDF = "Invoices are rendered to PDF by a background worker."
LINKED = "RETRY_LIMIT stays at 3, because the bank locks a card on the fourth attempt."
LESSON = "If ls cannot access dist/manifest.json, run make assets first."


def test_a_prompt_a_file_and_a_failure_each_bring_up_their_memory(claude, machine, memory):
    use_model(machine)
    commit(machine.project, {"limits.py": "RETRY_LIMIT = 3\n"})
    limits = machine.project / "limits.py"
    with claude.terminal("--allowedTools", "Bash(ls:*)") as terminal:
        claude.turn(terminal, "hello", "Hello.")  # what is stored from here on is not in the briefing
        memory.remember(PDF)
        memory.remember(LINKED, kind="decision", files=["limits.py"])
        memory.remember(LESSON, kind="lesson")
        assert wait_for(lambda: is_embedded(machine) and is_warm(machine))

        (request,) = claude.turn(terminal, "yes, go ahead", "Done.")
        assert "afterword-notes" not in request.fresh_text

        (request,) = claude.turn(terminal, "what generates the billing documents?", "A worker.")
        assert [text for text in (PDF, LINKED, LESSON) if text in request.fresh_text] == [PDF]

        claude.turn(terminal, "open it", call("Read", file_path=str(limits)), "Read.")
        # The file's handler runs beside the agent, so its note arrives with a later request.
        assert wait_for(lambda: LINKED in claude.turn(terminal, "ok", "Fine.")[0].text, 30)

        requests = claude.turn(terminal, "try it", call("Bash", command="ls dist/manifest.json"), "It failed.")
        assert LESSON in requests[1].fresh_text
        assert [requests[1].text.count(text) for text in (PDF, LINKED, LESSON)] == [1, 1, 1]
        assert "STALE" not in requests[1].text

        limits.write_text("RETRY_LIMIT = 5\n")
        requests = claude.turn(terminal, "look it up", ours("memory_search", query="RETRY_LIMIT"), "Stale.")
        assert "stale" in requests[1].fresh_text.lower()
        assert "afterword-notes" not in terminal.screen

    with claude.terminal() as terminal:
        (request,) = claude.turn(terminal, "what is RETRY_LIMIT?", "Let me check.")
    assert f"{LINKED} (limits.py) STALE" in request.text
