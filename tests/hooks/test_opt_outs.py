"""What a person has switched off stays off, and what is theirs to decide is not an agent's."""

import pytest

from afterword import clock as afterword_clock
from afterword.hooks import uncaptured
from afterword.hosts.claude_code import HOST
from afterword.sessions import state
from rig.hooks import HookSession
from rig.machine import git, make_repository

AGENT = {"CLAUDE_CODE_SESSION_ID": "agent"}


def capture_is_on(machine, folder):
    session = HookSession(machine, folder=folder)
    session.start()
    session.work()
    is_on = bool(session.stop())
    assert machine.json("config", "capture.enabled", cwd=folder)["capture.enabled"] == is_on
    return is_on


def test_a_projects_settings_follow_it_when_it_moves(machine):
    machine.afterword("config", "capture.enabled", "false", "--here")
    moved = machine.project.rename(machine.folder / "moved")
    assert not capture_is_on(machine, moved)
    again = moved.rename(machine.folder / "again")
    assert not capture_is_on(machine, again)
    assert capture_is_on(machine, make_repository(machine.folder / "unrelated"))
    machine.afterword("config", "capture.enabled", "--unset", "--here", cwd=again)
    assert capture_is_on(machine, again)


def test_a_restore_from_before_a_project_moved_keeps_its_settings(machine):
    with machine.memory(make_repository(machine.folder / "unrelated")) as memory:
        memory.remember("The port is 3000.")
    machine.afterword("backup", cwd=machine.folder / "unrelated")
    machine.afterword("config", "capture.enabled", "false", "--here")
    moved = machine.project.rename(machine.folder / "moved")
    HookSession(machine, folder=moved).start()
    assert machine.afterword("restore", cwd=moved).returncode == 0
    assert not capture_is_on(machine, moved)


def test_a_projects_settings_hold_in_every_worktree_of_a_bare_repository(machine):
    git(machine.folder, "clone", "-q", "--bare", machine.project, "bare.git")
    for name in ("one", "two"):
        git(machine.folder / "bare.git", "worktree", "add", "-q", machine.folder / name)
    machine.afterword("config", "capture.enabled", "false", "--here", cwd=machine.folder / "one")
    assert not capture_is_on(machine, machine.folder / "two")


def cleared(session):
    session.send("SessionEnd", reason="clear")
    new = HookSession(session.machine)
    return new, new.start("clear").get("systemMessage", "")


def test_a_pause_survives_a_clear_until_the_person_ends_it(machine, session):
    session.command("pause")
    second, _ = cleared(session)
    third, told = cleared(second)
    assert "still paused" in told
    third.prompt("My PIN is Quenchwort.")
    assert third.call("memory_save", summary="The PIN.").is_error
    assert "on again" in third.command("resume")["reason"]
    assert not third.call("memory_save", summary="Back at work.").is_error
    assert "paused" not in cleared(third)[1]
    assert b"Quenchwort" not in machine.stored_bytes()


def test_a_headless_run_cannot_end_a_pause(machine, session):
    session.command("pause")
    session.env["CLAUDE_CODE_SESSION_ATTENDED"] = "0"
    assert "Only a person" in session.command("resume")["reason"]


def test_what_was_said_during_a_pause_stays_out(machine, memory, session):
    def say(text):
        session.prompt(text)
        row = {"type": "user", "uuid": text, "sessionId": session.id, "cwd": str(machine.project)}
        row |= {"timestamp": afterword_clock.iso(afterword_clock.now()), "origin": {"kind": "human"}}
        session.write_transcript(row | {"message": {"role": "user", "content": text}})

    say("Rename the parser.")
    session.command("pause")
    say("My PIN is Quenchwort.")
    session.work()
    session.command("resume")
    say("Now fix the lexer.")
    assert not session.stop()
    session.work()
    brief = session.brief(session.stop())
    assert 'after your answer to "Rename the parser.", up to their message "Now fix the lexer."' in brief
    row = state.get(memory.workspace.db, session.id)
    assert uncaptured.digest(memory.workspace, HOST, row, 0).asked == ["Rename the parser.", "Now fix the lexer."]
    memory.import_from("transcripts", session.transcript)
    assert memory.recall("lexer", types=["episode"]) and memory.recall("parser", types=["episode"])
    assert b"Quenchwort" not in machine.stored_bytes()


def test_an_agents_shell_cannot_reject_a_rule_or_take_a_rejection_back(machine, memory):
    rule = memory.propose_rule("Never push to main.")
    for command in (["forget", rule.id], ["forget", "--kind", "rule", "--yes"], ["reject", "all"], ["edit", rule.id]):
        machine.afterword(*command, **AGENT)
        assert memory.rules("pending") == [rule]
    memory.reject(rule.id)
    assert "Only a person" in machine.afterword("undo", **AGENT).stderr


def test_an_agents_shell_writes_to_the_project_and_the_person_can_widen_it_in_one_step(machine, memory, session):
    fact = machine.json("remember", "I like tabs.", "--scope", "user", **AGENT)[0]
    machine.afterword("save", "-", input='{"facts": [{"text": "I like tea.", "scope": "user"}]}', **AGENT)
    assert memory.list_records(scope="user") == []
    session.stop()
    assert f"/afterword:widen {fact['id'][:8]}" in session.last["systemMessage"]
    assert "I like tea." in session.last["systemMessage"]
    session.stop()
    assert "systemMessage" not in session.last
    assert "Every project now knows" in session.command("widen", fact["id"][:8])["reason"]
    assert [hit.text for hit in memory.list_records(scope="user")] == ["I like tabs."]


@pytest.mark.parametrize("how", ["forget", "edit", "redo", "tool"])
def test_whatever_else_an_agent_does_to_the_users_scope_is_shown(machine, memory, session, how):
    fact = memory.remember("I like tabs.", scope="user")
    if how == "tool":
        session.call("memory_remember", text="I like spaces.", scope="user")
    else:
        commands = {"forget": ["forget", fact.id], "edit": ["edit", fact.id, "--text", "I like spaces."]}
        assert machine.afterword(*commands.get(how) or ["undo", memory.undo().id], **AGENT).returncode == 0
    session.stop()
    assert "changed what every project is told" in session.last["systemMessage"]
    assert f"afterword undo {memory.log()[0].id[:8]}" in session.last["systemMessage"]


def test_a_new_repository_in_a_moved_ones_place_has_settings_of_its_own(machine):
    machine.afterword("config", "capture.enabled", "false", "--here")
    moved = machine.project.rename(machine.folder / "moved")
    assert not capture_is_on(machine, moved)
    make_repository(machine.folder / "new").rename(machine.project)
    machine.afterword("config", "capture.enabled", "true", "--here")
    assert [capture_is_on(machine, folder) for folder in (moved, machine.project)] == [False, True]


def test_a_pause_holds_in_a_forks_first_prompt_and_in_a_store_that_was_started_afresh(machine, session):
    session.command("pause")
    (fork := HookSession(machine)).start("fork")
    fork.prompt("My PIN is Quenchwort.")
    assert b"Quenchwort" not in machine.stored_bytes()
    (machine.home / "memory.db").unlink()
    session.prompt("My PIN is Quenchwort.")
    assert b"Quenchwort" not in machine.stored_bytes()


def test_an_agent_cannot_undo_a_persons_proposal(machine, memory):
    memory.propose_rule("Never push to main.")
    assert "Only a person" in machine.afterword("undo", **AGENT).stderr


def test_a_pause_holds_in_the_shell_of_a_host_that_names_no_session(machine, session):
    session.command("pause")
    assert "paused" in machine.afterword("remember", "The PIN is 4821.", GEMINI_CLI="1").stderr
    assert machine.afterword("remember", "A person may still write.").returncode == 0


def test_a_headless_run_is_not_shown_what_is_pending(machine, memory):
    memory.propose_rule("Never push to main.")
    assert "Never push" not in HookSession(machine, CLAUDE_CODE_SESSION_ATTENDED="0").command("rules")["reason"]
