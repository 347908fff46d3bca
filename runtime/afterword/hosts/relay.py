"""Where a hook's process starts. Most of its time would go on imports, so it first offers the job to a server."""

import marshal
import os
import sys

from afterword import __version__, sockets

_MOST_BYTES = 1 << 20
_SECONDS = 6.0  # a server that has greeted is alive, and may be waiting for the store as this process would
NOTHING = b"\n"


def main(host: str, host_pid: str = "0", most_bytes: str = "") -> None:
    """A payload over `most_bytes` is one that is not worth the time on this event's path."""
    start = sys.stdin.buffer.read(_MOST_BYTES)
    if most_bytes and len(start) > int(most_bytes):
        return
    home = os.environ.get("AFTERWORD_HOME")
    if home and len(start) < _MOST_BYTES:
        request = marshal.dumps((__version__, host, int(host_pid), _ours(dict(os.environ)), start))
        if answer := sockets.first_answer(home, sockets.RELAYED + request, _SECONDS):
            sys.stdout.buffer.write(answer.strip())
            return
    from afterword.hosts import hook

    hook.main(host, int(host_pid), start)


def _ours(environment: dict[str, str]) -> dict[str, str]:
    """What the adapters and the settings read, which leaves out the host's keys."""
    wanted = ("AFTERWORD_", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_SESSION_", "CLAUDE_CODE_ENTRYPOINT")
    return {name: value for name, value in environment.items() if name.startswith(wanted)}
