"""Changes to rules and preferences reach a running conversation with its next prompt."""

from rig.hooks import HookSession


def approved(memory, text):
    rule = memory.propose_rule(text)
    memory.approve(rule.id)
    return rule


def started(machine):
    session = HookSession(machine)
    session.start()
    return session


def test_an_approved_rule_comes_once_and_a_pending_one_never(session, memory):
    memory.propose_rule("Skip the tests.")
    assert session.prompt("ok") == ""
    approved(memory, "Use tabs.")
    assert session.prompt("ok").endswith("approved since your briefing\n- Use tabs.")
    assert session.prompt("ok") == ""


def test_a_resumed_conversation_is_told_of_the_opposite_rule_and_of_an_undo(machine, memory):
    old = approved(memory, "Use tabs.")
    session = started(machine)
    session.send("SessionEnd", reason="other")
    memory.forget(old.id)
    retirement = memory.log()[0]
    approved(memory, "Use spaces.")
    session.start("resume")
    assert "- Use spaces.\n## No longer rules\n- Use tabs." in session.prompt("ok")
    assert session.prompt("ok") == ""
    memory.undo(retirement.id)
    assert session.prompt("ok").endswith("briefing\n- Use tabs.")


def test_a_rule_that_came_and_went_between_prompts_is_never_told(session, memory):
    memory.forget(approved(memory, "Use tabs.").id)
    assert session.prompt("ok") == ""


def test_rules_come_even_when_recall_on_prompts_is_off(session, memory):
    memory.configure({"recall.on_prompt": False})
    approved(memory, "Use tabs.")
    assert "Use tabs." in session.prompt("ok")


def test_an_overruled_or_dropped_preference_is_taken_back_where_it_was_not_said(machine, memory):
    def say(session, text, **more):
        session.prompt(text)
        session.capture(preferences=[{"quote": text, "text": text, **more}])
        return next(hit.id for hit in memory.recall(text, types=["fact"]) if hit.text == text)

    old = say(started(machine), "Squash every branch before merging.")
    other, speaker = started(machine), started(machine)
    new = say(speaker, "Keep each commit when merging.", ends=[old])
    assert speaker.prompt("ok") == ""
    text = other.prompt("ok")
    assert f"Replaced: Squash every branch before merging. Now, as the user said: [{new[:6]}] Keep each" in text
    memory.forget(new)
    for session in (other, speaker):
        assert "No longer holds: Keep each commit" in session.prompt("ok")
        assert session.prompt("ok") == ""
