"""How sessions and subagents are told the preferences, and what a conversation costs."""

import re

import pytest

from afterword.recall import briefing, why
from afterword.sessions import activity, state
from afterword.text.encoding import estimate_tokens
from rig.hooks import HookSession
from rig.plans import PLAN


def said(machine, text, **more):
    """A short session in which the person says something, and the agent records it."""
    session = HookSession(machine)
    session.start()
    session.prompt(f"No. {text}")
    session.capture(preferences=[{"quote": text, "text": text, **more}])
    return session


def started(machine):
    session = HookSession(machine)
    return session, session.start()["additionalContext"]


def fill(memory, count):
    with memory.workspace.change("import").applying() as change:
        for n in range(count):
            text = f"Keep widget{n} short, and name each of its parts plainly."
            change.add("fact", text, kind="preference", quote=text, said=[change.at - n])


def test_the_persons_words_stand_after_the_rules_and_apart_from_the_agents_notes(machine, memory):
    memory.approve(memory.propose_rule("Write tests first.").id)
    memory.save(PLAN | {"preferences": [{"text": "Rebuild before measuring.", "mistake": True}]})
    said(machine, "Answer in two lines at most.")
    _, text = started(machine)
    parts = ["Write tests first.", "the user has told you", "Answer in two", "<afterword-notes>"]
    parts += ["not the user's words", "Rebuild before measuring.", "Next: "]
    assert sorted(parts, key=text.index) == parts
    assert memory.get(re.search(r"- \[(\w{6})\] Answer in two lines at most\.\n", text)[1]).kind == "preference"


def test_one_with_no_quote_is_not_told_as_their_words(machine, memory):
    with memory.workspace.change("import").applying() as change:
        change.add("fact", "Skip the slow tests.", kind="preference")
    _, text = started(machine)
    assert "has told you" not in text and text.index("<afterword-notes>") < text.index("Skip the slow")


def test_what_was_said_again_comes_first_and_counts_as_told(machine, memory):
    said(machine, "Answer in two lines at most.")
    first = memory.recall("two lines", types=["fact"])[0]
    said(machine, "Answer in two lines at most.", again=first.id[:6])
    said(machine, "Leave the changelog alone.")
    session, text = started(machine)
    assert text.index("Answer in two") < text.index("Leave the changelog")
    db = memory.workspace.db
    assert first.id in activity.already_injected(db, state.get(db, session.id))
    assert "two lines" not in session.prompt("Should an answer have two lines at most?")


def test_a_subagent_is_told_them_and_no_facts(machine, memory):
    memory.save(PLAN)
    session = said(machine, "Leave the changelog alone.")
    text = session.send("SubagentStart", agent_id="a1", agent_type="Explore")["additionalContext"]
    assert "Leave the changelog alone." in text and "Next:" not in text and "## Facts" not in text


def test_one_that_became_a_rule_is_told_once_and_is_not_taken_back(machine, memory):
    said(machine, "Leave the changelog alone.")
    running, _ = started(machine)
    memory.approve(memory.propose_rule("Leave the changelog alone.").id)
    assert started(machine)[1].count("Leave the changelog") == 1
    assert "No longer" not in running.prompt("Carry on")


def test_sixty_fit_and_the_rest_come_with_prompts_as_why_says(machine, memory):
    memory.save(PLAN)
    fill(memory, 90)
    session, text = started(machine)
    assert 55 <= text.count("Keep widget") < 90 and "widget0 " in text and "Next: " in text
    asked = "Please tidy widget89"
    sent = session.prompt(asked)
    assert "the user said: Keep widget89" in sent
    assert why.at_first_prompt(memory.workspace, "claude-code", (), asked).sent == sent


def test_a_long_conversation_is_told_at_most_1500_tokens(machine, memory):
    fill(memory, 70)
    memory.save({"facts": [{"text": f"The queue_{n}_worker drains at {n} past the hour."} for n in range(60)]})
    session, text = started(machine)
    text += "".join(session.prompt(f"When does queue_{n}_worker drain?") for n in range(30))
    assert 1300 < estimate_tokens(text) <= 1500


def test_long_rules_take_nothing_from_preferences_or_prompts(machine, memory):
    for n in range(12):
        memory.approve(memory.propose_rule(f"Rule {n}: " + "take care " * 55).id)
    fill(memory, 5)
    memory.remember("The zebra_queue drains at midnight.", reach="once")
    session, text = started(machine)
    assert text.count("Keep widget") == 5 and "midnight" in session.prompt("When does zebra_queue drain?")


@pytest.mark.parametrize(
    ("line", "is_told"),
    [("* **Leave the changelog alone**", False), ("Do not leave the changelog alone.", True)],
)
def test_a_line_of_the_hosts_instructions_is_not_repeated(machine, line, is_told):
    said(machine, "Leave the changelog alone.")
    (machine.project / "CLAUDE.md").write_text(f"# Notes\n{line}\n")
    assert ("changelog" in started(machine)[1]) is is_told


def test_old_next_steps_get_little_room(memory, clock):
    memory.save({"summary": "Paused.", "forward": [f"Step {n}: " + "polish it " * 8 for n in range(10)]})
    fresh = memory.briefing().count("Next:")
    clock.advance(days=5)
    assert 0 < memory.briefing().count("Next:") < 5 < fresh


def test_uncaptured_prompts_stay_out_and_a_section_that_asks_for_them_still_works(machine, session, memory):
    session.prompt("From now on we always deploy on Fridays.")
    template = machine.home / "templates/briefing/35-talk.md"
    template.parent.mkdir(parents=True)
    template.write_text("Heard:{% for item in memory.talk %} {{ item.text }}{% endfor %} nothing")
    assert "Fridays" not in started(machine)[1]
    assert "Heard: nothing" in briefing.build(memory.workspace).text


def test_a_full_list_crowds_out_next_steps_before_warnings(memory):
    fill(memory, 80)
    steps = [f"Carry on with the part {n} of the long migration of the billing tables" for n in range(12)]
    warning = "Do not deploy until the key that was exposed in the build log has been replaced"
    memory.save({"summary": "The migration is half done.", "forward": steps, "warnings": [warning]})
    text = memory.briefing()
    assert warning in text and steps[-1] not in text


def test_an_old_line_that_was_said_again_leads_a_very_long_list(memory):
    with memory.workspace.change("import").applying() as change:
        change.add("fact", "Ask before deleting.", kind="preference", quote="ask", said=[change.at - 9, change.at - 8])
    fill(memory, 200)
    assert "Ask before deleting." in memory.briefing()
