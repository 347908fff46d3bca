"""The places that can hold a channel: a folder, a git remote and a PostgreSQL database."""

import shutil
from pathlib import Path

from afterword.bootstrap import extras
from afterword.home import Home
from afterword.sync.transports.base import Transport
from afterword.sync.transports.folder import FolderTransport
from afterword.sync.transports.git import GitTransport, cache_of
from afterword.sync.transports.locations import GIT, POSTGRES, normalized, shown

__all__ = ["connect", "forget", "normalized", "shown"]


def connect(location: str, home: Home, *, create: bool = False, clone: str = "") -> Transport:
    """Only `create` makes a missing folder, repository or table. `Offline` may come now, or from any later call."""
    location = normalized(location)
    if location.startswith(GIT):
        return GitTransport(location.removeprefix(GIT), home.folder("sync"), create=create, clone=clone)
    if location.startswith(POSTGRES):
        extras.require("psycopg")
        from afterword.sync.transports.postgres import PostgresTransport

        return PostgresTransport(location, create=create)
    return FolderTransport(Path(location), create=create)


def forget(location: str, home: Home) -> None:
    """Delete the copy that this home keeps of a git remote."""
    if location.startswith(GIT):
        shutil.rmtree(cache_of(location.removeprefix(GIT), home.folder("sync")), ignore_errors=True)
