"""What Claude Code's editor extensions add to a terminal and to a prompt."""

import pexpect
import pytest

from afterword.sessions import activity


@pytest.mark.parametrize(
    ("mark", "is_person"), [("", True), ("CLAUDE_CODE_SESSION_ID", False), ("CLAUDE_CODE_CHILD_SESSION", False)]
)
def test_a_person_in_the_editors_terminal_can_approve_and_its_agent_cannot(machine, memory, mark, is_person):
    rule = memory.propose_rule("Use pnpm, not npm.")
    env = machine.env | {"CLAUDECODE": "1"} | ({mark: "1"} if mark else {})
    program, *arguments = [*machine.command, "rules", "approve", rule.id, "--yes"]
    with pexpect.spawn(program, arguments, env=env, cwd=str(machine.project), timeout=60) as terminal:
        assert (b"Only a person" not in terminal.read()) == is_person
    assert (memory.get(rule.id).status == "active") == is_person


def test_with_no_terminal_that_variable_still_marks_an_agent(machine, memory):
    rule = memory.propose_rule("Use pnpm, not npm.")
    assert "Only a person" in machine.afterword("rules", "approve", rule.id, "--yes", CLAUDECODE="1").stderr


def test_the_editors_selection_is_not_taken_for_the_persons_words(session, memory):
    added = "<ide_opened_file>a.py</ide_opened_file>\n<ide_selection>The user selected:\nx = 1\n</ide_selection>\n"
    session.prompt(f"{added}Explain <ide_selection> tags")
    assert activity.since(memory.workspace.db, session.id, "prompt", 0, 5) == ["Explain <ide_selection> tags"]
