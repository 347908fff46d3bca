"""A new preference on the real program's screen, and the typed command that answers it."""

from rig.claude import ours


def test_a_correction_is_shown_when_the_turn_ends_and_one_typed_line_makes_it_a_rule(claude, memory):
    words = "never sign commits for me"
    with claude.terminal() as terminal:
        claude.turn(terminal, words, ours("memory_remember", text="Do not sign commits.", quote=words), "Understood.")
        terminal.expect("Afterword will remember: Do not sign commits.")
        requests = len(claude.api.of())
        terminal.submit(f"/afterword:preferences rule {memory.preferences()[0].short_id}")
        terminal.expect("It is now the rule")
        assert len(claude.api.of()) == requests
    assert [rule.quote for rule in memory.rules()] == [words]
