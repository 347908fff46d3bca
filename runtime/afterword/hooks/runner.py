"""One run of a hook: a payload on standard input, an answer on standard output, and never a failure."""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from afterword import limits, switch
from afterword.home import Home
from afterword.hooks.events import Answer, Event, Host, adapter
from afterword.sessions import tracker
from afterword.sessions.opting_out import is_disabled as is_disabled
from afterword.sessions.opting_out import mark_opted_out
from afterword.store.database import Database

# Seconds to wait for another process's write. The host allows an exit hook 1.5 s in all.
_PATIENCE = {"end": 0.9}
# After this long behind one write, a hook goes on without its bookkeeping. These two need it, but for a pause.
_HELD_SECONDS, _MUST_WRITE = 0.4, ("command", "end")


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


def respond(
    home: Home, host: Host, payload: Mapping[str, Any], environment: Mapping[str, str], host_pid: int = 0
) -> dict[str, Any] | None:
    event = host.parse(payload, environment)
    if event is None or is_disabled(environment):
        return None
    return host.render(payload, answer(home, host, event._replace(host_pid=host_pid)))


def answer(home: Home, host: Host, event: Event, environment: Mapping[str, str] = os.environ) -> Answer:
    """The settings are read with `environment`, which in a server is that of the hook's own process."""
    is_command = event.kind == "command" and event.typed
    try:
        for folder in {event.folder, event.project_folder} - {""}:
            if off := switch.Switch(home, folder).off_by():
                mark_opted_out(home, event.session, still_off=True)
                return Answer(reply=switch.describe(off) if is_command else "")
        db = Database(home, patience=_PATIENCE.get(event.kind, 5.0))
        try:
            if event.kind not in _MUST_WRITE or event.name == "pause":
                db.only_read_if_held(_HELD_SECONDS)
            return host.handle(db, event, environment)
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
        if is_command:
            return Answer(reply=f"{line} The command had no effect.")
        return Answer(line, line) if event.kind == "start" else Answer()
