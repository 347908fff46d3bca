"""Where a person has turned Afterword off, nothing is logged, picked up, stored or told."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing, contextmanager

import anyio
import pytest
from mcp import Client, StdioServerParameters

from afterword import clock as afterword_clock
from afterword import switch
from afterword.errors import Refused
from afterword.home import Home
from afterword.hosts import adapter
from afterword.importers import conversations, places, transcripts
from afterword.server.toolbox import Toolbox
from afterword.sessions.claude_code_folders import slug
from afterword.sleep import scheduler
from rig.hooks import HookSession
from rig.machine import commit, git, make_repository
from rig.mcp import with_client

AGENT = {"CLAUDE_CODE_SESSION_ID": "agent"}
SECRET = "My PIN is Quenchwort."


def turn(machine, word, folder=None):
    switch.turn(Home(machine.home), folder or machine.project, off=word == "off")


def is_off(machine, folder):
    return bool(switch.Switch(Home(machine.home), folder).off_by())


def rows(machine):
    with closing(sqlite3.connect(machine.home / "memory.db")) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE TABLE%'").fetchall()
        return {name: db.execute(f"SELECT * FROM {name}").fetchall() for (name,) in tables}


@contextmanager
def write_lock(machine):
    with closing(sqlite3.connect(machine.home / "memory.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def say(session, text, *, hooked=True):
    if hooked:
        session.prompt(text)
    row = {"type": "user", "uuid": text, "sessionId": session.id, "cwd": str(session.folder)}
    row |= {"timestamp": afterword_clock.iso(afterword_clock.now()), "origin": {"kind": "human"}}
    session.write_transcript(row | {"message": {"role": "user", "content": text}})


def call(machine, tool, folder=None, session="", **arguments):
    with closing(Toolbox(Home(machine.home), folder or machine.project)) as toolbox:
        return toolbox.call(tool, arguments, session=session)


def clone(machine, name, *options):
    git(machine.folder, "clone", "-q", *options, f"file://{machine.project}", name)
    return machine.folder / name


def test_a_running_session_and_a_new_one_are_told_nothing_and_leave_nothing(machine, memory, session):
    memory.remember("The service listens on port 8123.", files=["notes.txt"])
    assert "is off in" in machine.afterword("off").stdout
    before = rows(machine)
    session.work(3)
    new = HookSession(machine, in_process=False)
    assert new.start() == {}
    for one in (session, new):
        assert not one.prompt(f"Which port does the service listen on? {SECRET}")
        assert not one.tool("Read", file_path="notes.txt")
        assert not one.stop()
        assert "is off" in one.command("save")["reason"]
        assert call(machine, "memory_search", session=one.id, query="port").is_error
        one.send("SessionEnd", reason="other")
    assert "is off" in call(machine, "memory_remember", text=SECRET).text
    assert scheduler.of_every_project(memory.workspace.db) == []
    assert rows(machine) == before
    assert not list(machine.home.glob("live/*.tally"))


def test_a_hook_that_is_handed_to_a_server_is_off_too(machine, memory):
    memory.remember("The service listens on port 8123.")

    async def scenario(client):
        session = HookSession(machine, in_process=False)
        turn(machine, "off")
        assert not session.prompt(f"Which port does the service listen on? {SECRET}")
        assert (await client.call_tool("memory_search", {"query": "port"})).is_error
        turn(machine, "on")
        assert not (await client.call_tool("memory_search", {"query": "port"})).is_error

    with_client(machine, scenario)
    assert b"Quenchwort" not in machine.stored_bytes()


@pytest.mark.parametrize("host", ["opencode", "oh-my-pi", "hermes"])
def test_a_host_with_a_bridge_is_told_nothing(machine, memory, host):
    memory.remember("The service listens on port 8123.", reach="core")
    turn(machine, "off")
    before = rows(machine)
    with closing(Toolbox(Home(machine.home), ".", host)) as toolbox:
        for event in ("start", "prompt", "stop", *["turn"] * (host == "hermes")):
            payload = {"event": event, "session": "one", "folder": str(machine.project), "text": SECRET}
            assert not any(
                adapter(host).exchange(toolbox, payload | {"asked": SECRET, "answered": "", "heard": False}).values()
            )
    assert rows(machine) == before


def test_visiting_registers_no_project(machine, memory):
    private = make_repository(machine.folder / "clients" / "acme")
    turn(machine, "off", private.parent)
    before = rows(machine)
    HookSession(machine, folder=private).start()
    for command in (["list"], ["recall", "port"], ["export"], ["projects"]):
        done = machine.afterword(*command, cwd=private)
        assert done.returncode == 0, done.stderr
    assert f"off in {private.parent}" in machine.afterword("status", cwd=private).stdout
    assert rows(machine) == before
    assert f"is off in {private.parent}" in machine.afterword("doctor", cwd=private).stdout


def test_a_person_can_read_and_purge_and_nobody_can_write(machine, memory):
    fact = memory.remember(SECRET)
    memory.share(fact.id)
    turn(machine, "off")
    for file in machine.project.glob(".afterword/*/*.md"):
        file.write_text(file.read_text().replace("Quenchwort", "Marzipan"))
    for refused in (
        lambda: memory.remember("New."),
        lambda: memory.save({"summary": "New."}),
        memory.sleep,
        memory.briefing,
    ):
        with pytest.raises(Refused, match="is off in"):
            refused()
    before = rows(machine)
    assert memory.recall("PIN") and memory.branches() == []
    assert "Quenchwort" in machine.afterword("export").stdout
    assert rows(machine) == before
    assert "is off" in machine.afterword("list", **AGENT).stderr
    assert "Only a person" in machine.afterword("on", **AGENT).stderr
    memory.purge(fact.id)
    assert b"Quenchwort" not in machine.stored_bytes()
    assert "is on in" in machine.afterword("on").stdout
    memory.remember("New.")


@pytest.mark.parametrize("where", ["project", "parent"])
def test_it_holds_in_worktrees_and_clones_and_after_a_move(machine, where):
    commit(machine.project)
    (machine.folder / "clients").mkdir()
    machine.project = machine.project.rename(machine.folder / "clients" / "acme")
    folder = machine.project if where == "project" else machine.project.parent
    turn(machine, "off", folder)
    git(machine.project, "worktree", "add", "-q", machine.folder / "tree")
    copies = [machine.folder / "tree", clone(machine, "whole"), clone(machine, "shallow", "--depth", "1")]
    assert all(is_off(machine, one) for one in copies)
    moved = folder.rename(machine.folder / "moved")
    assert is_off(machine, moved) and is_off(machine, make_repository(moved / "new")) and is_off(machine, copies[1])
    assert not is_off(machine, make_repository(machine.folder / "unrelated"))
    turn(machine, "on", moved)
    assert not is_off(machine, moved) and not is_off(machine, copies[1])


def test_the_nearest_folder_wins_until_a_wider_one_is_turned_off_again(machine):
    top = machine.folder / "clients"
    one, two = (make_repository(top / name) for name in ("one", "two"))
    (one / "src").mkdir()

    def after(word, folder):
        turn(machine, word, folder)
        return [is_off(machine, each) for each in (top, one, two)]

    assert after("off", top) == [True, True, True]
    assert after("on", one / "src") == [True, False, True]
    assert after("off", top) == [True, True, True]
    assert after("off", two) == [True, True, True]
    assert after("on", top) == [False, False, True]
    assert f"still off in {two}" in machine.afterword("on", top).stdout


@pytest.mark.parametrize("broken", ["config.toml", "memory.db", "off.json"])
def test_no_damaged_file_turns_it_back_on(machine, session, broken):
    turn(machine, "off")
    (machine.home / broken).write_text("[broken")
    assert not session.prompt(SECRET)
    assert call(machine, "memory_remember", text=SECRET).is_error
    assert machine.afterword("off").returncode == (broken == "off.json")
    assert b"Quenchwort" not in machine.stored_bytes()


def test_it_can_be_turned_off_while_the_store_is_locked(machine, session):
    with write_lock(machine):
        assert machine.afterword("off").returncode == 0
    assert is_off(machine, machine.project)


@pytest.mark.parametrize("ending", ["goes on", "was killed"])
def test_what_was_said_while_it_was_off_reaches_no_trace(machine, memory, ending):
    session = HookSession(machine)
    session.start()
    session.work(9)
    turn(machine, "off")
    say(session, SECRET)
    turn(machine, "on")
    if ending == "goes on":
        say(session, "Now fix the lexer.")
        assert not call(machine, "memory_search", session=session.id, query="lexer").is_error
    memory.workspace.db.execute("UPDATE sessions SET seen_at = 0")
    HookSession(machine).start()
    assert b"Quenchwort" not in machine.stored_bytes()
    assert bool(memory.list_records(types=["event"])) == (ending == "goes on")


def test_imports_and_learning_leave_out_what_no_hook_saw(machine, memory, clock):
    private = make_repository(machine.folder / "private")
    session = HookSession(machine, folder=private)
    folder = places.claude_home() / "projects" / slug(private)
    (folder / "memory").mkdir(parents=True)
    session.transcript = folder / f"{session.id}.jsonl"
    say(session, "Rename the parser.", hooked=False)
    turn(machine, "off", private)
    say(session, SECRET, hooked=False)
    (folder / "memory" / "pin.md").write_text(f"---\nmodified: {afterword_clock.iso(clock.now() + 1)}\n---\n{SECRET}")
    before = rows(machine)
    for source in ("transcripts", "claude-memory"):
        assert memory.import_from(source).left_out
    assert rows(machine) == before
    clock.advance(60)
    turn(machine, "on", private)
    assert memory.import_from("transcripts").added == {"episode": 1}
    assert not memory.import_from("claude-memory").added
    with machine.memory(private) as there:
        [held] = conversations.held_here(there.workspace.checkout)[0]
        assert [one.text for one in transcripts.turns_to_learn_from(there.workspace.db, held)] == ["Rename the parser."]
    HookSession(machine, folder=private).start()
    assert b"Quenchwort" not in machine.stored_bytes()


def test_a_folders_settings_hold_below_it_and_the_nearest_win(machine):
    machine.home.mkdir()
    tables = {machine.folder: "threshold = 5\ndaily_cap = 3", machine.folder.parent: "threshold = 9\nenabled = false"}
    tables[machine.project] = "daily_cap = 7"
    text = "".join(f'[projects."{folder}".capture]\n{table}\n' for folder, table in tables.items())
    (machine.home / "config.toml").write_text(text)
    with machine.memory() as memory:
        capture = memory.workspace.settings.capture
    assert (capture.enabled, capture.threshold, capture.daily_cap) == (False, 5, 7)


def captures(machine, folder):
    with machine.memory(folder) as memory:
        return memory.workspace.settings.capture.enabled


@pytest.mark.parametrize("leaves", ["the one that opted out", "the other", "by itself"])
def test_an_opt_out_survives_a_split(machine, memory, leaves):
    other = clone(machine, "other")
    assert captures(machine, other)
    memory.configure({"capture.enabled": False}, project_only=True)
    if leaves == "by itself":
        git(machine.project, "remote", "add", "origin", "https://example.invalid/acme/shop")
        git(other, "remote", "set-url", "origin", "https://example.invalid/acme/blog")
    else:
        turn(machine, "off")
        done = machine.afterword("projects", "split", other if leaves == "the other" else machine.project, "--yes")
        assert done.returncode == 0, done.stderr
        assert is_off(machine, other) and is_off(machine, machine.project)
    assert not captures(machine, other) and not captures(machine, machine.project)
    with machine.memory() as first, machine.memory(other) as second:
        assert first.workspace.project != second.workspace.project


@pytest.mark.parametrize("origin", ["", "https://example.invalid/fork/shop"])
def test_an_opt_out_holds_in_a_shallow_clone(machine, origin):
    commit(machine.project)
    git(machine.project, "remote", "add", "origin", "https://example.invalid/acme/shop")
    machine.afterword("config", "capture.enabled", "false", "--here")
    shallow = clone(machine, "shallow", "--depth", "1")
    if origin:
        git(shallow, "remote", "set-url", "origin", origin)
    assert not captures(machine, shallow)
    turn(machine, "off")
    assert is_off(machine, shallow)


@pytest.mark.parametrize("is_known", [True, False])
def test_a_pause_holds_while_another_process_has_the_write_lock(machine, memory, is_known):
    session = HookSession(machine)
    if is_known:
        session.start()
    with write_lock(machine):
        assert "is paused" in session.command("pause")["reason"]
    assert "paused" in call(machine, "memory_remember", session=session.id, text=SECRET).text
    session.prompt(SECRET)
    assert b"Quenchwort" not in machine.stored_bytes()
    assert "on again" in session.command("resume")["reason"]
    assert not session.call("memory_remember", text="The port is 3000.").is_error


@pytest.mark.parametrize("passes_it_on", [True, False])
def test_the_variable_turns_the_servers_tools_off(machine, memory, passes_it_on):
    memory.remember("The port is 3000.")
    command = [*machine.command, "mcp"]
    if not passes_it_on:
        host = "import subprocess, sys; subprocess.run(['env', '-u', 'AFTERWORD_DISABLE', *sys.argv[1:]])"
        command = [sys.executable, "-c", host, *command]

    async def scenario():
        env = machine.env | {"AFTERWORD_DISABLE": "1"}
        server = StdioServerParameters(command=command[0], args=command[1:], env=env, cwd=machine.project)
        async with Client(server) as client:
            return await client.call_tool("memory_search", {"query": "port"})

    assert "turned Afterword off" in anyio.run(scenario).content[0].text


def test_the_variable_turns_off_tools_that_run_in_an_agents_own_process(machine, monkeypatch):
    monkeypatch.setenv("AFTERWORD_DISABLE", "1")
    assert call(machine, "memory_remember", text=SECRET).is_error
    assert not machine.home.exists()


def test_a_session_that_its_hooks_marked_has_no_tools_until_it_runs_without_the_variable(machine, session):
    session.in_process, session.env["AFTERWORD_DISABLE"] = False, "1"
    session.start("resume")
    assert call(machine, "memory_search", session=session.id, query="port").is_error
    del session.env["AFTERWORD_DISABLE"]
    session.start("resume")
    assert not call(machine, "memory_search", session=session.id, query="port").is_error


BSD_PGREP = """#!/bin/sh
pid=$$ ancestors=
while [ "$pid" -gt 1 ]; do ancestors="$ancestors -e $pid"; pid=$(ps -o ppid= -p $pid | tr -d ' '); done
/usr/bin/pgrep "$@" | grep -vx $ancestors
"""


def test_a_codex_terminal_is_seen_when_it_is_the_hooks_ancestor(machine):
    """Only the terminal has the variable, and pgrep leaves out its caller's ancestors, as on macOS."""
    (tools := machine.folder / "bin").mkdir()
    (tools / "pgrep").write_text(BSD_PGREP)
    (tools / "pgrep").chmod(0o755)
    shutil.copy(shutil.which("bash"), tools / "codex")
    hook = f"root={machine.plugin} host=codex job=start; . {machine.plugin}/hooks/hook.sh"
    (tools / "daemon").write_text(f"sh -c '{hook}'; true\n")
    (tools / "terminal").write_text(
        f"env -u AFTERWORD_DISABLE codex {tools}/daemon app-server --managed-daemon; true\n"
    )
    payload = {"session_id": "one", "hook_event_name": "SessionStart", "source": "startup", "cwd": str(machine.project)}
    env = {"PATH": f"{tools}:/usr/bin:/bin", "PWD": str(machine.project), "AFTERWORD_DISABLE": "1"}
    done = machine.run(tools / "codex", tools / "terminal", input=json.dumps(payload), **env)
    assert "Afterword is off in this session" in done.stdout
    assert (machine.home / "opted-out" / "one").exists()
