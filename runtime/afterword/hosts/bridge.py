"""The one process behind a host's plugin. It does the work of both the hooks and the MCP server.

Each line of standard input is a request, and gets one line back, in order. It ends when the host's end of the pipe
closes, however the host went.
"""

import json
import os
import sys
from contextlib import closing, suppress
from typing import cast

from afterword import limits
from afterword.home import Home
from afterword.hosts import adapter
from afterword.hosts.bridged import BridgedHost, Message
from afterword.server import hook_socket, tools
from afterword.server.toolbox import Toolbox
from afterword.sleep import scheduler


def serve(home: Home, name: str) -> None:
    host, toolbox = cast(BridgedHost, adapter(name)), Toolbox(home, ".", name)
    toolbox.folders = set()  # the host may serve several, and none of them need be the current one
    replies = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # so that nothing a library prints is taken for a reply
    with (
        replies,
        closing(toolbox),
        hook_socket.serving(home, adapter),
        scheduler.running(home, lambda: toolbox.folders),
    ):
        for line in sys.stdin.buffer:
            reply = _reply(host, toolbox, line)
            with suppress(BrokenPipeError):  # a host that did not wait still wants its last events recorded
                replies.write(json.dumps(reply).encode() + b"\n")


def _reply(host: BridgedHost, toolbox: Toolbox, line: bytes) -> Message:
    try:
        request = limits.load_json(line, "The request", limits.PAYLOAD_BYTES)
        match request["event"]:
            case "describe":
                specs = [spec._asdict() for spec in tools.tools()]
                return {"tools": specs, "live": str(toolbox.home.path / "live"), **host.describe(toolbox.home)}
            case "call":
                session, folder = request["session"], request["folder"]
                reply = toolbox.call(request["tool"], request["arguments"], session=session, folder=folder)
                return {"result": reply.result, "is_error": reply.is_error}
        return host.exchange(toolbox, request)
    except Exception as error:
        return {"failure": "Afterword: " + toolbox.home.report_problem(f"A request from {host.name}", error)}
