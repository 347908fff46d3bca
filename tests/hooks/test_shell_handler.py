"""What `hooks/hook.sh` does by itself: the tally, and the mark of a session that has opted out."""

import json

import pytest

from afterword.home import Home
from afterword.switch import opted_out
from rig.hooks import HookSession


def handle(machine, host, job, payload, **env):
    script = f'root=$0; host={host}; job={job}; . "$root/hooks/hook.sh"'
    done = machine.run("sh", "-c", script, machine.plugin, input=json.dumps(payload, ensure_ascii=False), **env)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def everything_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_every_edit_is_counted_whatever_its_payload_holds(machine):
    payloads = [{"conversation_id": "one", "tool_input": {"content": "x" * n + "中文" * 200}} for n in range(3)]
    payloads += [
        {"padding": "中" * 5000, "conversation_id": "one"},
        {"conversation_id": "one", "tool_input": {"session_id": "another"}},
        {"text": '"conversation_id": "quoted"', "conversation_id": "one"},
    ]
    for payload in payloads:
        handle(machine, "cursor", "edit", payload)
    assert everything_in(machine.home) == ["live", "live/one.tally"]
    assert (machine.home / "live" / "one.tally").read_text() == "e" * len(payloads)


@pytest.mark.parametrize("job", ["start", "event", "guard", "edit"])
@pytest.mark.parametrize(
    ("host", "key", "env"),
    [
        ("claude-code", "session_id", {"CLAUDE_CODE_SESSION_ID": "one"}),
        ("claude-code", "session_id", {}),
        ("claude-code", "conversation_id", {"CURSOR_VERSION": "3.20.0"}),
        ("codex", "session_id", {}),
        ("cursor", "conversation_id", {}),
    ],
)
def test_a_disabled_hook_leaves_an_empty_private_mark_and_nothing_else(machine, host, key, env, job):
    handle(machine, host, job, {key: "one", "prompt": "About the marzipan"}, AFTERWORD_DISABLE="1", **env)
    assert everything_in(machine.home) == ["opted-out", "opted-out/one"]
    assert machine.stored_bytes() == b""
    assert [path.stat().st_mode & 0o777 for path in (machine.home, machine.home / "opted-out")] == [0o700, 0o700]
    assert [opted_out(Home(machine.home), id) for id in ("one", "two")] == [True, False]


@pytest.mark.parametrize("id", ["", ".", "..", "../escaped", "a/b", "-rf", "a b", "$(touch x)", "x" * 300, "a\0"])
def test_an_id_that_is_no_file_name_leaves_no_mark(machine, id):
    handle(machine, "codex", "event", {"session_id": "one"}, AFTERWORD_DISABLE="1")
    handle(machine, "codex", "event", {"session_id": id}, AFTERWORD_DISABLE="1")
    assert everything_in(machine.home) == ["opted-out", "opted-out/one"]
    assert not opted_out(Home(machine.home), id)


@pytest.mark.parametrize("value", ["", "0", "duplicate"])
def test_only_opting_out_leaves_a_mark(machine, value):
    session = HookSession(machine, in_process=False, AFTERWORD_DISABLE=value)
    session.tool()
    assert not opted_out(Home(machine.home), session.id)
    assert machine.home.exists() == (value != "duplicate")


def test_the_real_claude_code_marks_the_session_that_its_transcript_names(claude, machine):
    machine.env["AFTERWORD_DISABLE"] = "1"
    claude.api.script("Hello.")
    assert claude.headless("about the marzipan").stdout.strip() == "Hello."
    (transcript,) = claude.transcripts()
    assert opted_out(Home(machine.home), transcript.stem)
    assert b"marzipan" not in machine.stored_bytes()
