"""Cursor's adapter and installer. Cursor itself is not run."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword import InvalidInput
from afterword.setup.installers.cursor import INSTALLER
from afterword.text.jsonc import Document
from rig.cursor import Cursor
from rig.driver import run_hooks, span_of
from rig.terminal import wait_for

HOOKS = """\ufeff{\r
  // Our team's gates\r
  "version": 1,\r
  "hooks": {\r
    "stop": [ // keep this last\r
      {"command": "./gate.sh // not a comment"},\r
    ],\r
  },\r
}\r
"""
SERVERS = '{"mcpServers": {/* theirs */ "memory": {"command": "npx", "args": ["server-memory"]}}}'


@pytest.fixture
def cursor(machine):
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "3", "AFTERWORD_CAPTURE_MIN_GAP_SECONDS": "0"}
    host = Cursor(machine)
    host.start()
    yield host
    host.close()


@pytest.fixture
def folder(machine):
    (machine.user_home / ".cursor").mkdir()
    return machine.user_home / ".cursor"


def files(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def as_claude_plugin(cursor, event, claude_event, claude_tool="", **fields):
    """Cursor matches a Claude plugin's handlers by Claude's names, and sends them its own payload."""
    machine = cursor.machine
    groups = json.loads((machine.plugin / "hooks" / "hooks.json").read_text())["hooks"][claude_event]
    handlers = [(group.get("matcher", ""), hook["command"]) for group in groups for hook in group["hooks"]]
    env = {"CURSOR_VERSION": "3.20.0", "CLAUDE_PLUGIN_ROOT": str(machine.plugin)}
    return run_hooks(machine, handlers, cursor.payload(event, **fields), claude_tool, **env)


def test_the_claude_plugins_hooks_stand_down_only_while_cursors_own_are_installed(cursor, machine, memory):
    memory.remember("Invoice export runs on the exports queue.")
    cursor.edit("a.py")
    assert as_claude_plugin(cursor, "sessionStart", "SessionStart") == {}
    assert as_claude_plugin(cursor, "postToolUse", "PostToolUse", "Write", tool_name="Write") == {}
    assert as_claude_plugin(cursor, "stop", "Stop", status="completed") == {}
    assert (machine.home / "live" / f"{cursor.id}.tally").read_text() == "e"

    INSTALLER.uninstall(dry_run=False)
    assert "exports queue" in as_claude_plugin(cursor, "sessionStart", "SessionStart")["additional_context"]
    assert "brief:" in as_claude_plugin(cursor, "stop", "Stop", status="completed")["followup_message"]


def test_a_long_conversation_is_captured_again_though_the_loop_count_runs_on(cursor):
    for _ in range(2):
        cursor.prompt("Carry on")
        cursor.edit("a.py")
        cursor.call("memory_save", span=span_of(cursor.stop()))
        assert not cursor.stop(".")


def test_an_aborted_turn_or_a_closing_question_gets_no_follow_up(cursor):
    cursor.edit("a.py")
    assert cursor.send("stop", status="aborted", loop_count=0) == {}
    assert not cursor.stop("Shall I deploy it?")
    assert cursor.stop("Deployed.")


def test_the_models_reasoning_is_not_taken_for_its_reply(cursor, machine, memory):
    cursor.prompt("Move the export")
    cursor.edit("a.py")
    assert not cursor.stop("Shall I deploy it?", reasoning="I had better ask.")
    assert cursor.stop("It is moved.\n\nThe tests pass.", reasoning="Was the marzipan right?")
    cursor.end()
    (trace,) = wait_for(lambda: memory.journal("session_trace"))
    assert trace.body["last answer"] == "It is moved. The tests pass."
    assert b"marzipan" not in machine.stored_bytes()
    assert list((machine.home / "live").iterdir()) == []


def test_a_capture_may_look_with_every_read_only_tool(cursor):
    cursor.edit("a.py")
    assert cursor.stop()
    tools = ("Read", "Grep", "List", "ReadLints", "Write", "Delete", "Shell")
    denied = [tool for tool in tools if cursor.send("preToolUse", tool_name=tool, tool_input={})]
    assert denied == ["Write", "Delete", "Shell"]


def test_a_command_that_fails_counts_as_work(cursor, machine):
    cursor.send("postToolUseFailure", tool_name="Shell", tool_input={"command": "make"}, error_message="No rule")
    assert (machine.home / "live" / f"{cursor.id}.tally").read_text() == "o"


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("hooks", ["Cursor's", "the Claude plugin's"])
def test_a_payload_may_come_as_a_here_document(cursor, machine, memory, hooks, shell):
    memory.remember("Invoice export runs on the exports queue.")
    (own,) = json.loads((machine.user_home / ".cursor/hooks.json").read_text())["hooks"]["sessionStart"]
    (group,) = json.loads((machine.plugin / "hooks/hooks.json").read_text())["hooks"]["SessionStart"]
    if hooks != "Cursor's":
        INSTALLER.uninstall(dry_run=False)
    command = (own if hooks == "Cursor's" else group["hooks"][0])["command"]
    text = f"{command} <<'CURSOR_HOOK_EOF'\n{json.dumps(cursor.payload('sessionStart'))}\nCURSOR_HOOK_EOF"
    done = machine.run(shell, "-c", text, CURSOR_VERSION="3.20.0", CLAUDE_PLUGIN_ROOT=str(machine.plugin))
    assert "exports queue" in json.loads(done.stdout)["additional_context"]


def test_another_hooks_follow_up_is_not_guarded(cursor):
    cursor.edit("a.py")
    assert cursor.send("stop", status="completed", loop_count=0)
    cursor.say("user", "The tests fail. Fix them.")
    assert cursor.may_run("pytest")


def test_a_command_is_answered_with_no_model(cursor):
    answer = cursor.send("beforeSubmitPrompt", prompt="/afterword:pause")
    assert answer["continue"] is False
    assert "paused" in answer["user_message"]


def test_install_keeps_the_persons_settings_and_uninstall_restores_them_exactly(folder, plugin):
    (folder / "hooks.json").write_bytes(HOOKS.encode())
    (folder / "mcp.json").write_text(SERVERS)
    (folder / "skills" / "save-session").mkdir(parents=True)
    (folder / "skills" / "save-session" / "SKILL.md").write_text("Their own.")
    before = files(folder)

    planned = INSTALLER.install(plugin, dry_run=True)
    assert (files(folder), INSTALLER.is_installed()) == (before, False)
    assert INSTALLER.install(plugin, dry_run=False) == planned
    assert INSTALLER.is_installed()
    hooks, servers = (Document((folder / name).read_text()).value for name in ("hooks.json", "mcp.json"))
    assert hooks["hooks"]["stop"][1] == {"command": "./gate.sh // not a comment"}
    assert list(servers["mcpServers"]) == ["afterword", "memory"]
    assert (folder / "skills" / "preview-save" / "SKILL.md").exists()
    assert INSTALLER.install(plugin, dry_run=False) == []

    assert INSTALLER.uninstall(dry_run=True) == INSTALLER.uninstall(dry_run=False) != []
    assert files(folder) == before
    assert INSTALLER.uninstall(dry_run=False) == []


def test_files_that_install_made_are_plain_json_and_go_at_uninstall(folder, plugin, tmp_path):
    INSTALLER.install(tmp_path / "an older place", dry_run=False)
    INSTALLER.install(plugin, dry_run=False)
    hooks = json.loads((folder / "hooks.json").read_text())
    assert (hooks["version"], len(hooks["hooks"]["stop"])) == (1, 1)
    assert list(json.loads((folder / "mcp.json").read_text())["mcpServers"]) == ["memory"]
    assert b"older" not in b"".join(files(folder).values())
    INSTALLER.uninstall(dry_run=False)
    assert files(folder) == {}


@pytest.mark.parametrize("text", ['{"mcpServers": {', "[]", '{"mcpServers": []}', '{"a": "\udcff"}'])
def test_a_broken_file_is_named_and_nothing_is_changed(folder, plugin, text):
    (folder / "mcp.json").write_bytes(text.encode(errors="surrogateescape"))
    before = files(folder)
    with pytest.raises(InvalidInput, match=r"mcp\.json"):
        INSTALLER.install(plugin, dry_run=False)
    assert files(folder) == before


def test_an_awkward_path_stays_a_path(machine, memory, tmp_path):
    memory.remember("Invoice export runs on the exports queue.")
    (awkward := tmp_path / """Zoë's "files" $HOME""").symlink_to(machine.plugin)
    machine.plugin = awkward
    host = Cursor(machine)
    assert "exports queue" in host.start()
    host.close()


COMMENTS = ["// a, ]\n", '/* } " */']
GAPS = st.sampled_from(["", " ", "\n  ", *COMMENTS])


@given(st.lists(st.tuples(GAPS, st.integers(0, 2), GAPS), max_size=4), GAPS, st.booleans())
def test_removing_items_keeps_the_rest_and_every_comment(items, gap, trailing):
    inside = ",".join(f"{before}{number}{after}" for before, number, after in items)
    text = f'{{"a": [{inside}{"," if trailing and items else ""}{gap}]}}'
    document = Document(text)
    document.add(["a"], None, 0)
    document.remove(["a"], lambda _, number: number == 0)
    assert document.value == {"a": [number for _, number, _ in items if number]}
    assert [document.text.count(gap) for gap in COMMENTS] == [text.count(gap) for gap in COMMENTS]
