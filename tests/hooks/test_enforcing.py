"""What an approved check does to a session, through the shell handler. Each host's part is in the conformance suite."""

import json
import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.home import Home
from afterword.hooks import acts
from afterword.hooks.events import Event, Tool
from afterword.hosts import adapter
from afterword.repo.checkout import Checkout
from afterword.server import hook_socket, screen
from afterword.sessions import stops
from rig import rules
from rig.hooks import HookSession
from rig.machine import git, make_repository
from rig.terminal import wait_for


@pytest.fixture
def session(machine):
    started = HookSession(machine, in_process=False)
    started.start()
    return started


def attempt(session, command="npm install", **fields):
    answer = session.send("PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields)
    return answer.get("permissionDecision")


def edit(session):
    return session.send("PreToolUse", tool_name="Write", tool_input={"file_path": "a.txt", "content": "x"})


def finish(session, **fields):
    return session.send("Stop", last_assistant_message="Done.", **fields).get("additionalContext", "")


def starts_python(session, command="ls"):
    payload = json.dumps(session.payload("PreToolUse", tool_name="Bash", tool_input={"command": command}))
    (handler,) = session.handlers("PreToolUse", "Bash")
    return "run.py" in session.machine.run("sh", "-xc", handler["command"], input=payload, **session.env).stderr


def screens(machine):
    return list(machine.home.glob("run/.screen-*"))


def test_no_interpreter_starts_unless_this_project_has_a_check(machine, memory):
    with machine.memory(make_repository(machine.folder / "other")) as other:
        rules.approve(other)
    rules.propose(memory)
    session = HookSession(machine, in_process=False)
    session.start()
    assert not starts_python(session)
    rules.approve(memory, "No npm anywhere.", scope="user")
    assert attempt(session) == "deny"
    assert not any(b"npm" in file.read_bytes() for file in (machine.home / "live").iterdir())


def test_a_running_server_passes_calls_with_no_interpreter_and_mixes_none_up(session, machine, memory):
    rules.approve(memory)
    with hook_socket.serving(Home(machine.home), adapter):
        assert wait_for(lambda: screens(machine))
        assert wait_for(lambda: not starts_python(session), 10)
        assert attempt(session, "npm ci # " + "é" * 200_000) == "deny"
        commands = [f"{'npm' if number % 3 == 0 else 'pnpm'} run {number}" for number in range(24)]
        with ThreadPoolExecutor(6) as pool:
            verdicts = list(pool.map(lambda command: attempt(session, command), commands))
        assert verdicts == ["deny", None, None] * 8
    assert not screens(machine)


def test_checks_hold_when_the_server_is_suspended_or_killed(session, machine, memory):
    rules.approve(memory)
    with subprocess.Popen(
        [*machine.command, "mcp"], env=machine.env, cwd=machine.project, stdin=subprocess.PIPE
    ) as server:
        try:
            assert wait_for(lambda: screens(machine))
            os.kill(server.pid, signal.SIGSTOP)
            assert (attempt(session), attempt(session, "ls")) == ("deny", None)
            os.kill(server.pid, signal.SIGCONT)
            assert (attempt(session, "npm ci"), attempt(session, "ls")) == ("deny", None)
        finally:
            server.kill()
    assert (attempt(session, "npm test"), attempt(session, "ls")) == ("deny", None)


def test_a_late_answer_to_one_call_does_not_pass_the_next(session, machine, memory, monkeypatch):
    rules.approve(memory)
    may_answer = threading.Event()
    monkeypatch.setattr(screen.enforcing, "lets_through", lambda hook: may_answer.wait(60))
    monkeypatch.setattr(screen, "_ABANDONED_SECONDS", 0.9)
    with hook_socket.serving(Home(machine.home), adapter), ThreadPoolExecutor(1) as pool:
        (pipes,) = wait_for(lambda: screens(machine))
        assert not attempt(session, "ls")
        assert wait_for(lambda: not (pipes / "1.claim").exists())
        verdict = pool.submit(attempt, session)
        wait_for((pipes / "1.claim").exists, 5)
        threading.Timer(0.2, may_answer.set).start()
        assert verdict.result() == "deny"


def test_checks_hold_in_a_session_that_moves_here_from_a_project_with_none(machine, memory):
    rules.approve(memory)
    session = HookSession(machine, in_process=False, folder=make_repository(machine.folder / "other"))
    session.start()
    session.folder, session.env["CLAUDE_PROJECT_DIR"] = machine.project, str(machine.project)
    session.prompt("Now this one")
    assert attempt(session) == "deny"


@pytest.mark.parametrize("where", ["../beside", ".worktrees/inside"])
def test_a_check_on_files_holds_in_a_worktree_that_the_agent_has_not_moved_to(session, machine, memory, where):
    rules.approve(memory, "Leave generated code alone.", {"path": "src/gen/**", "breaks": "src/gen/a", "fine": "a"})
    git(machine.project, "worktree", "add", "-q", where)
    written = {"file_path": f"{where}/src/gen/a", "content": "x"}
    assert session.send("PreToolUse", tool_name="Write", tool_input=written).get("permissionDecision") == "deny"


def test_a_monitors_command_is_judged_like_any_other(session, memory):
    rules.approve(memory)
    answer = session.send("PreToolUse", tool_name="Monitor", tool_input={"command": "npm run dev"})
    assert answer.get("permissionDecision") == "deny"


def test_a_server_left_running_does_not_silence_a_reminder(session, memory):
    rules.approve(memory, "Test what you change.", rules.TESTS_AFTER)
    edit(session)
    assert "Test what you change." in finish(session, background_tasks=[{"type": "shell", "status": "running"}])


def test_a_purged_rule_stops_nothing_and_leaves_no_words(session, machine, memory):
    rule = rules.approve(memory)
    with hook_socket.serving(Home(machine.home), adapter):
        assert attempt(session) == "deny"
        assert machine.afterword("forget", rule.id, "--purge", "--yes").returncode == 0
        assert not attempt(session)
    assert b"pnpm" not in machine.stored_bytes()


def test_an_undo_and_a_restore_bring_a_check_back_at_once(session, machine, memory):
    with machine.memory(make_repository(machine.folder / "other")) as other:
        rules.approve(other)
    rule = rules.approve(memory)
    assert machine.afterword("backup").returncode == 0
    memory.forget(rule.id)
    assert not attempt(session)
    memory.undo()
    assert attempt(session) == "deny"
    memory.forget(rule.id)
    assert not attempt(session)
    memory.close()
    assert machine.afterword("restore").returncode == 0
    assert attempt(session, "npm ci") == "deny"


def test_a_paused_session_is_held_and_one_that_is_off_is_not(session, machine, memory):
    rules.approve(memory)
    rules.approve(memory, "Test what you change.", rules.TESTS_AFTER)
    session.command("pause")
    assert attempt(session) == "deny"
    edit(session)
    assert "Test what you change." in finish(session)
    assert not attempt(HookSession(machine, in_process=False, AFTERWORD_DISABLE="1"))
    assert machine.afterword("off").returncode == 0
    assert not attempt(session)


def test_a_subagent_and_a_headless_run_are_stopped_and_nobody_is_asked(session, machine, memory):
    rules.approve(memory)
    headless = HookSession(machine, in_process=False, CLAUDE_CODE_SESSION_ATTENDED="0")
    assert [attempt(session, agent_id="a1"), attempt(session, agent_id="a1")] == ["deny", "deny"]
    assert [attempt(headless), attempt(headless)] == ["deny", "deny"]


def test_a_yes_in_the_dialog_is_counted_and_allows_nothing_more(session, memory):
    rule = rules.approve(memory)
    assert [attempt(session), attempt(session, tool_use_id="t2")] == ["deny", "ask"]
    session.send("PostToolUse", tool_name="Bash", tool_input={"command": "npm install"}, tool_use_id="t2")
    assert attempt(session, "npm test") == "deny"
    logged = [(id, outcome) for id, _, outcome in stops.listed(memory.workspace.db, memory.workspace.scopes, 0)]
    assert logged == [(rule.id, outcome) for outcome in ("stopped", "asked", "allowed once", "stopped")]


def test_an_allowance_for_the_session_reaches_its_subagents_and_no_other_session(session, machine, memory):
    rules.approve(memory)
    attempt(session)
    session.command("allow", "session")
    assert [attempt(session), attempt(session), attempt(session, agent_id="a1")] == [None] * 3
    assert attempt(HookSession(machine, in_process=False)) == "deny"


def test_the_agent_cannot_get_rid_of_a_check(session, machine, memory):
    rule = rules.approve(memory)
    for arguments in (
        ("rules", "retire", rule.id),
        ("rules", "reject", rule.id),
        ("forget", rule.id),
        ("forget", rule.id, "--purge", "--yes"),
        ("undo",),
        ("off",),
    ):
        machine.afterword(*arguments, CLAUDE_CODE_SESSION_ID=session.id)
        assert attempt(session, f"npm {arguments}") == "deny", arguments
    session.call("memory_forget", id=rule.id)
    session.call("memory_save", retire=[rule.id])
    assert attempt(session) == "deny"


def test_a_damaged_store_stops_nothing(session, machine, memory):
    rules.approve(memory)
    memory.close()
    (machine.home / "memory.db").write_bytes(b"not a store" * 1000)
    assert not attempt(session)


def test_the_capture_follows_a_reminder_and_its_own_stop_gets_none(session, memory):
    rules.approve(memory, "Test what you change.", rules.TESTS_AFTER)
    session.work()
    edit(session)
    assert "Test what you change." in finish(session)
    assert "afterword:capture" in finish(session, stop_hook_active=True)
    session.send("PreToolUse", tool_name="Write", tool_input={"file_path": "b.txt", "content": "x"}, agent_id="a1")
    assert not finish(session, stop_hook_active=True)
    assert "Test what you change." in finish(session)


def test_rewriting_a_file_adds_only_its_new_lines(session, machine, memory):
    rules.approve(memory, "Leave no TODO.", rules.NO_TODO)
    (machine.project / "a.txt").write_text("TODO: old\n")
    for content, verdict in (("TODO: old\nnew\n", None), ("TODO: old\nTODO: new\n", "deny")):
        answer = session.send("PreToolUse", tool_name="Write", tool_input={"file_path": "a.txt", "content": content})
        assert answer.get("permissionDecision") == verdict


@pytest.mark.parametrize("header", ["*** Update File: {}", "[{}#1A2B]"])
def test_each_file_of_a_patch_has_its_own_added_lines(machine, header):
    files = ("app/[id].txt", "b.txt")
    patch = "\n".join([header.format(files[0]), "+one", header.format(files[1]), "-two", "+  two", "+three"])
    event = Event("before_tool", "s", str(machine.project), tool=Tool("edit", "edit", {"input": patch}, files))
    assert [act.added for act in acts.of(event, Checkout(machine.project))] == ["one", "three"]
