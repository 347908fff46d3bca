"""The records' embeddings."""

from collections.abc import Iterable

from afterword.home import Home
from afterword.store import keywords
from afterword.workspace import Workspace


def reindex(workspace: Workspace) -> None:
    keywords.rebuild(workspace.db)


def upkeep(workspace: Workspace) -> None:
    """The caller holds the maintenance lock."""


def erase(home: Home, docs: Iterable[int]) -> None:
    pass


def describe(workspace: Workspace) -> str:
    return "keywords only"


def fetch_model(home: Home) -> None:
    pass
