"""Memory for coding agents."""

from afterword.errors import AfterwordError, InvalidInput, NotFound, Refused, StoreError

TYPE_CHECKING = False  # importing `typing` would cost every hook half a Python start
if TYPE_CHECKING:
    from typing import Any

    from afterword.api import Memory
    from afterword.hosts.agent_sdk import agent_options
    from afterword.scope.freshness import Hit
    from afterword.store.records import Record
    from afterword.write.report import Report

__version__ = "0.3.0"
__all__ = [
    "AfterwordError",
    "Hit",
    "InvalidInput",
    "Memory",
    "NotFound",
    "Record",
    "Refused",
    "Report",
    "StoreError",
    "agent_options",
]

# Every hook imports this package, and none of them can afford the API.
_LAZY = {
    "Memory": "api",
    "Hit": "scope.freshness",
    "Record": "store.records",
    "Report": "write.report",
    "agent_options": "hosts.agent_sdk",
}


def __getattr__(name: str) -> "Any":
    if name not in _LAZY:
        raise AttributeError(f"module 'afterword' has no attribute {name!r}")
    from importlib import import_module  # only now: `from afterword import MODULE` comes here too

    return getattr(import_module(f"afterword.{_LAZY[name]}"), name)
