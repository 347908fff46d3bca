"""One run of a hook: a payload on standard input, an answer on standard output, and never a failure."""

import json
import marshal
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from afterword import __version__, limits
from afterword.home import Home
from afterword.hosts import dispatch
from afterword.hosts.events import Answer, Host, adapter
from afterword.hosts.relay import NOTHING
from afterword.sessions import tracker
from afterword.store.database import Database

# Seconds to wait for another process's write. The host allows an exit hook 1.5 s in all.
_PATIENCE = {"end": 0.9}


def main(host: str, host_pid: int, start: bytes) -> None:
    """`start` is what has already been read of the payload."""
    home = Home()
    try:
        data = start + sys.stdin.buffer.read(limits.PAYLOAD_BYTES)
        payload = limits.load_json(data, "The hook's payload", limits.PAYLOAD_BYTES)
        if output := respond(home, adapter(host), payload, os.environ, host_pid):
            print(json.dumps(output))
    except Exception as error:
        home.report_problem("A hook", error)


def relayed(home: Home, request: bytes) -> bytes:
    """In a server: run a frequent hook for its process, if the result would be the same. Empty if it is not run."""
    version, name, host_pid, environment, data = marshal.loads(request)
    if version != __version__ or _overrides(environment) != _overrides(os.environ):
        return b""
    host, payload = adapter(name), limits.load_json(data, "The hook's payload", limits.PAYLOAD_BYTES)
    event = host.parse(payload, environment)
    if event is None or event.kind not in ("prompt", "after_tool", "tool_failed", "stop"):
        return b""
    output = respond(home, host, payload, environment, host_pid)
    return json.dumps(output).encode() if output else NOTHING


def _overrides(environment: Mapping[str, str]) -> dict[str, str]:
    names = {name for name in environment if name.startswith("AFTERWORD_")} - {"AFTERWORD_HOME"}
    return {name: environment[name] for name in names}


def respond(
    home: Home, host: Host, payload: Mapping[str, Any], environment: Mapping[str, str], host_pid: int = 0
) -> dict[str, Any] | None:
    event = host.parse(payload, environment)
    if event is None or environment.get("AFTERWORD_DISABLE", "0") not in ("", "0"):
        return None
    try:
        db = Database(home, patience=_PATIENCE.get(event.kind, 5.0))
        try:
            answer = dispatch.handle(db, host, event._replace(host_pid=host_pid))
        finally:
            db.close()
    except Exception as error:
        line = "Afterword: " + home.report_problem(f"The {event.kind.replace('_', ' ')} hook", error)
        if event.kind in ("prompt", "stop", "stop_failed", "end"):
            with suppress(Exception):
                tracker.set_flag(home, event.session, "guard", False)
        if event.kind == "start":
            with suppress(OSError):
                home.problem_file.replace(home.problem_file.with_suffix(".told"))
        # A command must not go ahead as if it had been set up: a preview would write, and a pause would not hold.
        is_command = event.kind == "command" and event.typed
        answer = Answer(reply=line) if is_command else Answer(line, line) if event.kind == "start" else Answer()
    return host.render(payload, answer)
