"""Where a hook's process starts. Most of its time would go on imports, so it first offers the job to a server.

The answer is what the hook is to print. This module imports next to nothing, since saving imports is what it is for.
"""

import marshal
import os
import sys

from afterword import __version__, servers
from afterword.environment import HandedOver, to_hand_over

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from afterword.hooks.events import Host

NOTHING = b"\n"  # the event was handled, and there is nothing to print
_MOST_PAYLOAD_BYTES = 1 << 20  # a longer payload is not handed over
_REQUEST = b"\1"  # this changes with the layout and is followed by the version, so a server of another can decline


def encode(host: str, host_pid: int, environment: dict[str, str], payload: bytes) -> bytes:
    """Make a request. Who is asking is worked out here, in the hook's own process."""
    return _REQUEST + marshal.dumps((__version__, host, host_pid, to_hand_over(environment), payload))


def decode(request: bytes) -> tuple[str, int, HandedOver, bytes] | None:
    """Return what `encode` was given, or None if the request is from another release."""
    if not request.startswith(_REQUEST):
        return None
    version, *fields = marshal.loads(request[1:])
    if version != __version__:
        return None
    host, host_pid, environment, payload = fields
    return host, host_pid, HandedOver(*environment), payload


def main(find_host: "Callable[[str], Host]", host: str, host_pid: str = "0", most_bytes: str = "") -> None:
    """Have a server answer the payload on standard input, or else answer it here.

    A payload over `most_bytes` is not worth the time on this event's path, and gets no answer.
    """
    start = sys.stdin.buffer.read(_MOST_PAYLOAD_BYTES)
    if most_bytes and len(start) > int(most_bytes):
        return
    home = os.environ.get("AFTERWORD_HOME")
    if home and len(start) < _MOST_PAYLOAD_BYTES:
        request = encode(host, int(host_pid), dict(os.environ), start)
        if answer := servers.first_answer(home, request):
            sys.stdout.buffer.write(answer.strip())
            return
    if sys.flags.no_site:  # the handler starts us so, because asking a server takes no installed package
        import site

        site.main()
    from afterword.hooks import runner

    runner.main(find_host, host, int(host_pid), start)
