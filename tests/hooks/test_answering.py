"""What the person is shown about preferences, rules and stops, and how they answer: by typing, or with one key."""

import pytest

from afterword.browse import asking
from afterword.browse.inbox import Outdated
from afterword.errors import InvalidInput
from rig.hooks import HookSession
from rig.machine import make_repository

NO_NPM = {"command": r"^npm\b", "breaks": "npm install", "fine": "pnpm install"}
AGENT = {"CLAUDE_CODE_SESSION_ID": "agent"}


def say(machine, words, text, folder=None, **more):
    """A short session, in which the person says something and the agent records it. It has not stopped yet."""
    session = HookSession(machine, folder=folder)
    session.start()
    session.prompt(words)
    reply = session.call("memory_remember", text=text, quote=words, **more)
    assert not reply.is_error, reply.text
    return session


def at_its_stop(session):
    session.stop()
    return session.last.get("systemMessage", "")


def at_a_start(machine, **env):
    return HookSession(machine, **env).start().get("systemMessage", "")


def typed(session, name, arguments=""):
    return session.command(name, arguments)["reason"]


def ran(machine, *commands):
    session = HookSession(machine)
    session.start()
    for command in commands:
        session.tool("Bash", command=command)


def test_a_new_preference_is_shown_once_in_the_persons_words(machine, memory):
    session = say(machine, "no, never sign commits for me", "Do not sign commits.")
    (kept,) = memory.preferences()
    assert at_its_stop(session).splitlines() == [
        'Afterword will remember: Do not sign commits. (You said: "no, never sign commits for me")',
        f"To drop it or make it a rule: /afterword:preferences drop {kept.short_id}, or rule {kept.short_id}",
    ]
    assert at_its_stop(session) == at_a_start(machine) == ""


def test_one_that_was_recorded_after_they_left_waits_for_a_start_that_a_person_sees(machine):
    say(machine, "never sign commits for me", "Do not sign commits.")
    assert at_a_start(machine, CLAUDE_CODE_SESSION_ATTENDED="0") == ""
    assert "never sign commits for me" in at_a_start(machine)


def test_thirty_at_once_make_one_short_notice(machine, memory):
    for number in range(30):
        memory.remember_preference(f"Name the queue {number} in full.")
        memory.propose_rule(f"Leave the table {number} alone.")
    notice = at_a_start(machine)
    assert "and 25 more" in notice and "and 27 more" in notice and len(notice.splitlines()) <= 14
    assert "will remember" not in at_a_start(machine)


def test_widening_or_editing_one_does_not_show_it_again(machine, memory):
    at_its_stop(say(machine, "never sign commits for me", "Do not sign commits."))
    memory.widen(memory.edit(memory.preferences()[0].id, text="Never sign a commit.").id)
    assert at_a_start(machine) == ""


def test_a_captures_new_wording_is_shown_with_each_line_that_it_ended(machine, memory):
    at_its_stop(say(machine, "never sign commits for me", "Do not sign commits."))
    session = say(machine, "never push to main", "Do not push to main.")
    at_its_stop(session)
    session.capture(preferences=[{"text": "Sign commits.", "ends": [one.id for one in memory.preferences()]}])
    notice = session.last["systemMessage"]
    assert "will remember: Sign commits." in notice
    assert 'In place of: "Do not push to main." "Do not sign commits."' in notice
    assert "2 times" not in notice


def test_they_hear_once_of_the_preferences_that_an_agent_drops(machine, memory):
    say(machine, "never push to main", "Do not push to main.")
    session = say(machine, "never sign commits for me", "Do not sign commits.")
    at_its_stop(session)
    session.call("memory_forget", id=[one.id for one in memory.preferences()])
    notice = at_its_stop(session)
    assert notice.count("the agent dropped your preference") == 2
    memory.undo(notice.split()[-1])
    assert len(memory.preferences()) == 2


def test_a_waiting_rule_is_shown_by_its_text_three_times_and_never_to_a_headless_run(machine, memory):
    memory.propose_rule("Never push to main.")
    assert at_a_start(machine, CLAUDE_CODE_SESSION_ATTENDED="0") == ""
    assert ["Never push to main." in at_a_start(machine) for _ in range(5)] == [True] * 3 + [False] * 2
    assert memory.rules("pending")


def test_one_step_drops_a_preference_and_the_reply_says_how_to_take_that_back(machine, memory):
    session = say(machine, "never sign commits for me", "Do not sign commits.")
    reply = typed(session, "preferences", f"drop {memory.preferences()[0].short_id}")
    assert memory.preferences() == []
    machine.afterword("undo", reply.split()[-1])
    assert "never sign commits for me" in typed(session, "preferences")


def test_one_step_makes_it_a_rule_and_one_undo_makes_it_a_preference_again(machine, memory):
    session = say(machine, "never sign commits for me", "Do not sign commits.")
    id = memory.preferences()[0].short_id
    reply = typed(session, "preferences", f"rule {id}")
    assert [rule.quote for rule in memory.rules()] == ["never sign commits for me"]
    assert "has become the rule" in typed(session, "preferences", f"drop {id}")
    memory.undo(reply.split()[-1])
    assert (len(memory.preferences()), memory.rules(), memory.rules("pending")) == (1, [], [])


def test_one_said_twice_is_offered_as_a_rule_and_a_no_leaves_it_for_good(machine, memory, clock):
    at_its_stop(say(machine, "never sign commits for me", "Do not sign commits."))
    clock.advance(days=1)
    again = say(machine, "I said no signed commits", "Do not sign commits.", again=memory.preferences()[0].id)
    assert "You said 2 times" in at_its_stop(again)
    assert "stays a preference" in typed(again, "rules", "reject all")
    clock.advance(days=1)
    third = say(machine, "stop signing the commits", "Do not sign commits.", again=memory.preferences()[0].id)
    assert at_its_stop(third) == at_a_start(machine) == ""
    assert len(memory.preferences()[0].said) == 3
    assert "It is now the rule" in typed(third, "preferences", f"rule {memory.preferences()[0].short_id}")


def test_one_said_in_a_second_project_is_offered_for_all_once(machine, memory):
    other = machine.folder / "other"
    make_repository(other)
    say(machine, "never sign commits for me", "Do not sign commits.", folder=other)
    session = say(machine, "do not sign the commits", "Do not sign commits.")
    id = memory.preferences()[0].short_id
    assert at_its_stop(session).count(f"/afterword:widen {id}") == 1
    assert at_a_start(machine) == ""
    assert "Every project now knows" in typed(session, "widen", id)


def test_one_with_a_check_is_shown_once_with_its_trial_and_then_takes_one_step(machine, memory):
    ran(machine, "npm install", "npm test", *[f"ls {number}" for number in range(18)])
    session = say(machine, "use pnpm here, not npm", "Use pnpm, not npm.", check=NO_NPM)
    notice = at_its_stop(session)
    assert notice.count("use pnpm here, not npm") == 1
    assert "2 of your last 20" in notice and "npm install" in notice and "Careful" not in notice
    assert "Approved the rule" in typed(session, "rules", "approve all")


def test_the_id_of_an_offer_drops_its_preference_too(machine, memory):
    session = say(machine, "use pnpm here, not npm", "Use pnpm, not npm.", check=NO_NPM)
    assert "Dropped" in typed(session, "preferences", f"drop {memory.rules('pending')[0].short_id}")
    assert memory.preferences() == memory.rules("pending") == []


@pytest.mark.parametrize("name", ["rules", "preferences"])
def test_a_check_that_was_never_shown_is_shown_and_not_approved(machine, memory, name):
    ran(machine, "npm install", *[f"ls {number}" for number in range(3)], *[f"npm run {name}" for name in "abcdef"])
    session = say(machine, "use pnpm here, not npm", "Use pnpm, not npm.", check=NO_NPM)
    arguments = "approve all" if name == "rules" else f"rule {memory.preferences()[0].short_id}"
    reply = typed(session, name, arguments)
    assert "Nothing is approved yet" in reply and "Careful" in reply and memory.rules() == []
    typed(session, name, arguments)
    assert [rule.check["command"] for rule in memory.rules()] == [NO_NPM["command"]]


def test_a_check_that_changed_since_it_was_shown_is_shown_again(machine, memory):
    session = say(machine, "use pnpm here, not npm", "Use pnpm, not npm.", check=NO_NPM)
    at_its_stop(session)
    memory.revise(memory.rules("pending")[0].id, check=NO_NPM | {"command": r"^(npm|git)\b"})
    assert "Nothing is approved yet" in typed(session, "rules", "approve all")


@pytest.fixture
def stopped(machine, memory):
    """A session in which an approved rule has just stopped a command."""
    session = say(machine, "use pnpm here, not npm", "Use pnpm, not npm.", check=NO_NPM)
    memory.approve(memory.rules("pending")[0].id)
    session = HookSession(machine)
    session.start()
    assert npm(session) == "deny"
    return session


def npm(session):
    answer = session.send("PreToolUse", tool_name="Bash", tool_input={"command": "npm install"})
    return answer.get("permissionDecision", "pass")


def test_the_person_allows_a_stopped_act_once(stopped):
    assert "Allowed once" in typed(stopped, "allow")
    assert npm(stopped) == "pass"
    assert npm(stopped) != "pass"


def test_the_person_allows_it_for_this_session_alone(machine, stopped):
    assert "rest of this session" in typed(stopped, "allow", "session")
    assert [npm(stopped), npm(stopped), npm(HookSession(machine))] == ["pass", "pass", "deny"]
    (rule,) = machine.json("status")["stops"]
    assert (rule["stopped"], len(rule["overruled_at"])) == (2, 1)


def test_the_person_retires_the_rule_that_stopped_it(memory, stopped):
    assert "Retired the rule" in typed(stopped, "rules", "retire")
    assert (memory.rules(), npm(stopped)) == ([], "pass")


def test_allowing_needs_a_rule(session):
    assert "No rule has stopped anything" in typed(session, "allow")


def test_no_agent_can_answer(machine, memory, stopped):
    kept = memory.remember_preference("Do not sign commits.").entries[0].id
    headless = HookSession(machine, CLAUDE_CODE_SESSION_ATTENDED="0")
    rule = memory.rules()[0].id
    commands = [("allow", f"session {rule}"), ("rules", f"retire {rule}")]
    commands += [("preferences", f"{verb} {kept}") for verb in ("drop", "rule")]
    for name, arguments in commands:
        assert "Only a person" in typed(headless, name, arguments)
        stopped.tool("Skill", skill=f"afterword:{name}", args=arguments)
    for verb in ("drop", "rule"):
        assert "Only a person" in machine.afterword("preferences", verb, kept, **AGENT).stderr
    assert (len(memory.rules()), len(memory.preferences()), npm(headless)) == (1, 1, "deny")
    assert npm(stopped) != "pass"


def test_the_command_line_lists_drops_and_shows_a_check_before_it_approves(machine, memory):
    say(machine, "use pnpm here, not npm", "Use pnpm, not npm.", check=NO_NPM)
    say(machine, "never sign commits for me", "Do not sign commits.")
    assert 'You said: "use pnpm here, not npm"' in machine.afterword("preferences", "list").stdout
    plain, checked = sorted(memory.preferences(), key=lambda one: bool(one.check))
    unasked = machine.afterword("preferences", "rule", checked.id)
    assert "npm install" in unasked.stdout and memory.rules() == []
    assert "It is now the rule" in machine.afterword("preferences", "rule", checked.id, "--yes").stdout
    assert "Dropped" in machine.afterword("preferences", "drop", plain.id).stdout
    assert memory.preferences() == []


@pytest.fixture
def in_a_hook(memory, monkeypatch):
    """A workspace as the one key's relay has it, where the environment is an agent's."""
    memory.propose_rule("Never push to main.")
    port = memory.remember("The port is 3000.")
    memory.save({"conflicts": [{"fact": port.id, "claim": "The port is 4000.", "question": "Which port?"}]})
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "agent")
    memory.workspace.asker = "agent's shell"
    memory.remember("Answers are short.", scope="user")
    memory.workspace.asker = "person"
    return memory.workspace


def test_each_question_is_answered_with_one_key_and_comes_back_with_an_undo(in_a_hook):
    for kind in ("rule", "conflict", "everywhere"):
        question = asking.next_question(in_a_hook)
        assert (question.kind, question.line.count("\n")) == (kind, 0)
        for choice in question.choices:
            outcome = asking.answer(in_a_hook, asking.next_question(in_a_hook).mark, choice)
            asking.undo(in_a_hook, outcome.changeset)
            assert asking.next_question(in_a_hook).line == question.line
        asking.answer(in_a_hook, asking.next_question(in_a_hook).mark, next(iter(question.choices)))
    assert asking.next_question(in_a_hook) is None


def test_a_key_answers_only_the_question_that_was_drawn(in_a_hook):
    first = asking.next_question(in_a_hook)
    assert asking.next_question(in_a_hook, skip=[first.mark]).kind == "conflict"
    with pytest.raises(InvalidInput):
        asking.answer(in_a_hook, first.mark, "widen")
    asking.answer(in_a_hook, first.mark, "reject")
    with pytest.raises(Outdated):
        asking.answer(in_a_hook, first.mark, "approve")


def test_the_first_key_for_an_unseen_check_shows_it(machine, memory):
    say(machine, "use pnpm here, not npm", "Use pnpm, not npm.", check=NO_NPM)
    mark = asking.next_question(memory.workspace).mark
    first = asking.answer(memory.workspace, mark, "approve")
    assert (first.changeset, memory.rules()) == (None, []) and "npm install" in first.text
    assert asking.answer(memory.workspace, mark, "approve").changeset and memory.rules()
