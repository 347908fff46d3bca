"""Asking a running server, which has the model loaded. It writes nothing for this, so a late answer does no harm."""

import json
from typing import Any

from afterword import __version__, sockets
from afterword.home import Home


def ask(home: Home, request: dict[str, Any]) -> Any:
    """The first answer, or None if no server has one within a second."""
    try:
        return json.loads(sockets.first_answer(home.path, json.dumps(request | {"version": __version__}).encode(), 1.0))
    except ValueError:
        return None
