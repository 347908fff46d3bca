"""What an import may take of a briefing."""

from afterword.importers import importing


def test_an_import_does_not_push_out_what_sessions_learned(machine, memory, clock):
    clock.advance(days=-90)
    memory.remember("Refunds wait a day, because the bank settles at night.")
    clock.advance(days=90)
    (machine.project / "CLAUDE.md").write_text(
        "".join(f"- Module {n} holds part {n} of the shop.\n" for n in range(110))
    )
    importing.run(memory.workspace, "instructions")
    for host, first in (("claude-code", False), ("codex", True)):
        memory.workspace.origin["host"] = host
        before, refunds, after = memory.briefing().partition("Refunds wait")
        assert ("Module" in before, bool(refunds), "Module" in after) == (False, True, first)
