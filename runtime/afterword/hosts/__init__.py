"""One module for each agent host. It parses the host's payloads into events, and renders our answers for it."""

TYPE_CHECKING = False  # every hook loads this file, and importing `typing` is slow
if TYPE_CHECKING:
    from afterword.hooks.events import Host


def adapter(name: str) -> "Host":
    from importlib import import_module

    host: Host = import_module(f"afterword.hosts.{name.replace('-', '_')}").HOST
    return host
