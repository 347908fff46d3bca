"""What is particular to Codex, with no Codex."""

import json
import re

import pytest

from afterword import config
from afterword.hosts import names
from afterword.hosts.codex import HOST
from afterword.server import tools
from afterword.transcripts import codex as transcript
from rig.machine import ROOT


def message(role, *texts, kinds=None):
    payload = {"type": "message", "role": role, "content": [{"type": "input_text", "text": text} for text in texts]}
    if kinds:
        payload["internal_chat_message_metadata_passthrough"] = {"content_item_kinds": kinds}
    return {"timestamp": "2026-03-01T10:00:00.000Z", "type": "response_item", "payload": payload}


def parse(event, **fields):
    return HOST.parse({"session_id": "s", "cwd": "/", "hook_event_name": event, **fields}, {})


def test_only_the_persons_words_are_credited_to_the_person():
    patch = "*** Begin Patch\r\n*** Update File: a b.py\r\n+*** Add File: not-a-file\r\n*** End Patch"
    rows = [
        {"type": "session_meta", "payload": {"id": "s1", "cwd": "/app", "source": "cli", "git": {"branch": "main"}}},
        message("developer", "A briefing"),
        message("user", "# AGENTS.md instructions for /app", "<environment_context>"),
        message("user", "Some new kind of context", kinds=["plugins.recommended"]),
        message("user", "Fix the export", kinds=["user.text"]),
        {"type": "event_msg", "payload": {"type": "user_message", "message": "Fix the export"}},
        {"type": "response_item", "payload": {"type": "custom_tool_call", "name": "apply_patch", "input": patch}},
        message("assistant", "Fixed."),
        message("user", '<hook_prompt hook_run_id="stop:1">Afterword: call</hook_prompt>'),
        message("assistant", "A summary."),
        {"type": "compacted", "payload": {"message": "Another model wrote this:\nA summary."}},
        {"type": "response_item", "payload": ["torn"]},
        message("user", "Thanks"),
    ]
    turns = list(transcript.turns(rows))
    expected = [("user", "Fix the export"), ("edit", "a b.py"), ("assistant", "Fixed."), ("user", "Thanks")]
    assert [turn[:2] for turn in turns] == expected
    assert {(turn.session, turn.folder, turn.branch) for turn in turns} == {("s1", "/app", "main")}


def test_a_subagents_transcript_has_no_turns():
    meta = {"type": "session_meta", "payload": {"id": "s2", "source": {"subagent": "review"}}}
    assert list(transcript.turns([meta, message("user", "Review this diff")])) == []


@pytest.mark.parametrize(
    ("trigger", "mode", "expected"),
    [("user", "default", (False, False)), ("exec", "default", (True, False)), ("user", "plan", (False, True))],
)
def test_the_latest_turn_tells_of_headless_runs_and_plan_mode(tmp_path, trigger, mode, expected):
    def started(trigger, mode):
        turn = {"type": "task_started", "turn_attribution": {"turn_trigger": trigger}, "collaboration_mode_kind": mode}
        return {"type": "event_msg", "payload": turn}

    rows = [started("exec", "plan"), started(trigger, mode), message("user", 'It said "type":"task_started" there')]
    (file := tmp_path / "rollout.jsonl").write_text("\n".join(json.dumps(row, separators=(",", ":")) for row in rows))
    event = parse("Stop", transcript_path=str(file))
    assert (event.headless, event.planning) == expected


@pytest.mark.parametrize(
    ("prompt", "command"),
    [
        ("$afterword:save-session", ("save", "")),
        ("  $save-session run", ("save", "run")),
        ("[$afterword:preview-save](/skills/preview-save/SKILL.md) now", ("preview", "now")),
        ("$afterword:rules approve 4f3a", ("rules", "approve 4f3a")),
        ("$pause", None),
        ("$save-session-two", None),
        ("What does $afterword:pause do?", None),
    ],
)
def test_a_prompt_that_starts_with_one_of_our_names_is_a_command(prompt, command):
    event = parse("UserPromptSubmit", prompt=prompt)
    assert ((event.name, event.text) if event.kind == "command" else None) == command


def test_our_tools_are_known_by_name_and_another_memory_servers_are_not():
    assert all(names.our_tool(spec.name, {}) for spec in tools.tools())
    for name in ("mcp__memory__delete_entities", "mcp__memory__memory_wipe", "mcp__other__memory_save"):
        assert parse("PermissionRequest", tool_name=name, tool_input={}).tool.role == "other"


def test_the_server_is_given_every_variable_that_the_hooks_see():
    passed = json.loads((ROOT / ".codex-plugin" / "plugin.json").read_text())["mcpServers"]["memory"]["env_vars"]
    settings = {f"AFTERWORD_{name}".replace(".", "_").upper() for name in config.Settings().to_dict()}
    assert settings | {"AFTERWORD_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"} <= set(passed)


def test_an_ordinary_tool_call_is_counted_once_and_starts_no_interpreter(machine, tmp_path):
    (root := tmp_path / "hooks alone").joinpath("hooks").mkdir(parents=True)
    (root / "hooks" / "hook.sh").write_text((ROOT / "hooks" / "hook.sh").read_text())
    (root / ".runtime").write_text("/bin/false\n")  # which would leave a problem file
    hooks = json.loads((ROOT / "hooks" / "codex.json").read_text())["hooks"]
    for tool in ("Bash", "apply_patch", "mcp__github__get_issue", "mcp__memory__memory_save"):
        for group in hooks["PreToolUse"] + hooks["PostToolUse"]:
            if re.search(group.get("matcher", ""), tool) and not group["hooks"][0].get("async"):
                payload = json.dumps({"session_id": "s", "tool_response": "x" * 1_000_000})
                done = machine.run("sh", "-c", group["hooks"][0]["command"], input=payload, PLUGIN_ROOT=str(root))
                assert (done.returncode, done.stdout) == (0, "")
    assert machine.stored_bytes() == b"oeo"
