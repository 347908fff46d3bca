"""/save, in the real Claude Code."""

from rig.claude import ours, save
from rig.model import call
from rig.plans import PLAN, SKILL, rows


def test_setup_preview_save_and_a_skill_that_the_next_session_lists(claude, machine, memory):
    skill_file = machine.project / ".claude/skills/rotate-webhook-secret/SKILL.md"
    with claude.terminal(mode="acceptEdits") as terminal:
        change = ours("memory_configure", settings={"save.priorities_cap": 5, "save.extra_captures": ["the mood"]})
        claude.api.script(ours("memory_configure"), change, "Set up.")
        terminal.submit("/save setup")
        terminal.expect("save.priorities_cap = 5")
        assert not (machine.home / "config.toml").exists()
        terminal.accept()
        terminal.expect("Set up.")
        assert "Infer what you can" in claude.api.of()[0].fresh_text

        before = rows(memory)
        requests = claude.turn(
            terminal,
            "/save preview",
            claude.reads(20),
            save(**PLAN),
            ours("memory_set_state", key="release", body={"next": "3"}),
            call("Write", file_path=str(skill_file), content="x"),
            "That is the preview.",
        )
        assert len(requests) == 5  # and so no capture was offered
        assert "Would add fact" in requests[2].fresh_text
        assert "Nothing was written" in requests[2].fresh_text
        assert all("a preview changes nothing" in request.fresh_text for request in requests[3:])
        assert rows(memory) == before
        assert not skill_file.exists()

        claude.api.script(save(**PLAN), ours("memory_review", approve=[SKILL["name"]]), "All saved.")
        terminal.submit("/save")
        terminal.expect("Approve the skill rotate-webhook-secret?")
        assert not skill_file.exists()
        terminal.accept()
        terminal.expect("All saved.")
        brief, report, approval = (request.fresh_text for request in claude.api.of()[-3:])
    assert "Cover the whole conversation" in brief
    assert "the mood" in brief
    assert "Added priority: Ship the export" in report
    assert str(skill_file) in approval
    assert "Commit that file" in approval

    with claude.terminal() as terminal:
        (first,) = claude.turn(terminal, "hello", "Hello.")
    assert "- rotate-webhook-secret: Rotates the webhook secret." in first.text


def test_save_session_in_plain_words_is_a_save(claude, memory):
    with claude.terminal() as terminal:
        skill = call("Skill", skill="afterword:save-session")
        requests = claude.turn(terminal, "save session", skill, save(summary="Talked."), "Saved.")
    assert "offer /afterword:setup" in requests[1].fresh_text
    assert [event.kind for event in memory.journal()] == ["session_save"]
