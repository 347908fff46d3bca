"""One run of a hook: a payload on standard input, an answer on standard output, and never a failure."""

import json
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, suppress
from typing import Any

from afterword import limits, switch
from afterword.home import Home
from afterword.hooks.events import Answer, Event, Host
from afterword.sessions import tracker
from afterword.store.database import Database
from afterword.switch import is_disabled, mark_opted_out

# Seconds to wait for another process's write. The host allows an exit hook 1.5 s in all, and most others 20 s.
_PATIENCE = {"end": 0.9, "command": 15.0, "relay": 50.0}
_TYPED_IN_CLAUDE_CODE = 50.0  # our hooks file and our mod allow such a command a minute
_USUAL_PATIENCE = 5.0
_HELD_SECONDS = 0.4  # after this long behind one write, a hook goes on without its bookkeeping


def main(find_host: Callable[[str], Host], host: str, host_pid: int, start: bytes) -> None:
    """Answer the payload on standard input. `start` is what has already been read of it."""
    home = Home()
    try:
        data = start + sys.stdin.buffer.read(limits.PAYLOAD_BYTES)
        payload = limits.load_json(data, "The hook's payload", limits.PAYLOAD_BYTES)
        if output := respond(home, find_host(host), payload, os.environ, host_pid):
            print(json.dumps(output))
    except Exception as error:
        home.report_problem("A hook", error)


def respond(
    home: Home, host: Host, payload: Mapping[str, Any], environment: Mapping[str, str], host_pid: int = 0
) -> dict[str, Any] | None:
    """Answer a payload, in the host's own terms."""
    event = host.parse(payload, environment)
    if event is None or is_disabled(environment):
        return None
    return host.render(payload, answer(home, host, event._replace(host_pid=host_pid)))


def answer(
    home: Home,
    host: Host,
    event: Event,
    environment: Mapping[str, str] = os.environ,
    lend: Callable[[float], AbstractContextManager[Database]] | None = None,
) -> Answer:
    """Answer an event, and never raise.

    A server gives the `environment` of the hook's own process, and can `lend` a connection that has a given patience.
    """
    try:
        for folder in {event.folder, event.project_folder} - {""}:
            if off := switch.Switch(home, folder).off_by():
                mark_opted_out(home, event.session, still_off=True)
                return Answer(reply=switch.describe(off) if event.is_typed_command else "")
        has_a_minute = event.is_typed_command and host.name == "claude-code"
        patience = _TYPED_IN_CLAUDE_CODE if has_a_minute else _PATIENCE.get(event.kind, _USUAL_PATIENCE)
        with lend(patience) if lend else closing(Database(home, patience=patience)) as db:
            if not _must_write(event):
                db.only_read_if_held(patience if event.kind == "end" else _HELD_SECONDS)
            if event.kind == "end" and db.is_only_reading:  # a later start finds that its host has gone
                return Answer()
            return host.handle(db, event, environment)
    except Exception as error:
        return _answer_to_failure(home, event, error)


def _must_write(event: Event) -> bool:
    """Say whether an event is pointless without the store's write lock. A pause is logged beside the store."""
    if event.kind == "relay":
        return event.name in ("forked", "press")
    return event.kind == "command" and event.name != "pause"


def _answer_to_failure(home: Home, event: Event, error: Exception) -> Answer:
    line = "Afterword: " + home.report_problem(f"The {event.kind.replace('_', ' ')} hook", error)
    if event.kind == "start":
        home.mark_problem_told()
        return Answer(context=line, notice=line)
    if event.kind in ("prompt", "stop", "stop_failed", "end"):
        with suppress(Exception):
            tracker.set_flag(home, event.session, "guard", False)
    # A command must not go ahead as if it had been set up: a preview would write, and a pause would not hold.
    if event.is_typed_command:
        return Answer(reply=f"{line} The command had no effect.")
    return Answer()
