"""`afterword mcp`, given lines that no client library would send."""

import json
import subprocess

import pytest

ANSWERED = [
    (b"{oops", None, -32700),
    (b"\xff\xfe", None, -32700),
    (b"[" * 100_000, None, -32700),
    (b"42", None, -32600),
    (b"[]", None, -32600),
    (b'{"jsonrpc": "2.0", "id": 3}', 3, -32600),
    (b'{"jsonrpc": "2.0", "method": 5}', None, -32600),
    (b'{"jsonrpc": "2.0", "id": null, "method": "ping"}', None, -32600),
    (b'{"jsonrpc": "1.0", "id": 4, "method": "ping"}', 4, -32600),
    (b'{"jsonrpc": "2.0", "id": "a", "method": "nothing"}', "a", -32601),
    (b'{"jsonrpc": "2.0", "id": 5, "method": "tools/call"}', 5, -32602),
    (b'{"jsonrpc": "2.0", "id": 6, "method": "tools/call", "params": {"name": "nothing"}}', 6, -32602),
]
UNANSWERED = [
    b" \r",
    b'{"jsonrpc": "2.0", "method": "notifications/initialized"}',
    b'{"jsonrpc": "2.0", "method": "nothing"}',
    b'{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 99}}',
    b'{"jsonrpc": "2.0", "id": 77, "result": {}}',
]
PING = b'{"jsonrpc": "2.0", "id": "ping", "method": "ping"}\r'
PONG = {"jsonrpc": "2.0", "id": "ping", "result": {}}


@pytest.fixture
def ask(machine):
    """Sends lines, and gives the next reply."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*machine.command, "mcp"], env=machine.env, cwd=machine.project, **pipes) as server:

        def ask(*lines):
            server.stdin.write(b"\n".join(lines) + b"\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline())

        yield ask
        assert server.communicate(timeout=60)[0] == b""
    assert server.returncode == 0


def greet(ask, version):
    about = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    greeting = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": about}
    return ask(json.dumps(greeting).encode())["result"]["protocolVersion"]


def test_each_bad_line_gets_one_error_and_a_notification_gets_nothing(ask):
    assert ask(b"{oops")["error"]["code"] == -32700
    assert ask(PING) == PONG
    assert greet(ask, "2024-11-05") == "2024-11-05"
    assert ask(*UNANSWERED, PING) == PONG
    replies = [ask(line) for line, _, _ in ANSWERED]
    assert [(reply["id"], reply["error"]["code"]) for reply in replies] == [(id, code) for _, id, code in ANSWERED]
    assert ask(PING) == PONG


def test_an_unknown_version_is_answered_with_one_that_the_server_has(ask):
    assert greet(ask, "1999-01-01") == "2025-11-25"
