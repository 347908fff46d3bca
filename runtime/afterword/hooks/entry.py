"""Where a hook's process starts. Most of its time would go on imports, so it first offers the job to a server."""

import os
import sys

from afterword.hooks import protocol

_MOST_BYTES = 1 << 20


def main(host: str, host_pid: str = "0", most_bytes: str = "") -> None:
    """A payload over `most_bytes` is one that is not worth the time on this event's path."""
    start = sys.stdin.buffer.read(_MOST_BYTES)
    if most_bytes and len(start) > int(most_bytes):
        return
    home = os.environ.get("AFTERWORD_HOME")
    if home and len(start) < _MOST_BYTES:
        request = protocol.encode(host, int(host_pid), dict(os.environ), start)
        if answer := protocol.first_answer(home, request):
            sys.stdout.buffer.write(answer.strip())
            return
    from afterword.hooks import runner

    runner.main(host, int(host_pid), start)
