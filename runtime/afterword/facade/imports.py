"""Finding what other tools have left on this machine, and importing it while a person watches."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from afterword.memory import Memory
from afterword.repo.checkout import Checkout
from afterword.transfer import importing
from afterword.transfer.job import ELSEWHERE, Imported, Skipped, Watcher

__all__ = ["Imported", "found", "made_project_without_folder", "run"]


def found(folder: str) -> list[tuple[str, Path]]:
    """Each source for this folder's project, with its place. Looking opens no store."""
    return importing.found(Checkout(folder).root)


def run(
    memory: Memory,
    source: str,
    path: Path | None,
    on_progress: Callable[[int, int], None],
    on_skipped: Callable[[str, str], None],
    **options: Any,
) -> Imported:
    """`on_progress` is given how much is done and the total, and `on_skipped` a bad item's place and the cause.

    The options are `dry_run`, `trust`, `mapping` and `sensitive`.
    """

    class Telling(Watcher):
        def progress(self, done: int, total: int) -> None:
            on_progress(done, total)

        def skipped(self, skipped: Skipped) -> None:
            on_skipped(skipped.place, skipped.cause)

    return importing.run(memory.workspace, source, path, watcher=Telling(), **options)


def made_project_without_folder(result: Imported) -> bool:
    """Whether some of an export went to a project that has no checkout on this machine."""
    return result.source == "jsonl" and any(name.endswith(ELSEWHERE) for name in result.projects)
