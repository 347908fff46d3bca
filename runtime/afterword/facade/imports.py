"""Finding what other tools have left on this machine, and importing it while a person watches."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.home import Home
from afterword.importers.job import ELSEWHERE, Imported, Skipped, Watcher
from afterword.rendering import PLUGIN_ROOT
from afterword.repo.checkout import Checkout

if TYPE_CHECKING:
    from afterword.api import Memory

__all__ = [
    "Imported",
    "found",
    "made_project_without_folder",
    "offer",
    "run",
]


def offer(folder: str, host: str) -> str:
    """What this folder's project could bring in. Outside a project, what the machine has. It opens no store."""
    from afterword.importers import offering

    checkout = Checkout(folder)
    is_a_project = checkout.root != PLUGIN_ROOT and checkout.root != Path.home()
    return (is_a_project and offering.offer(Home(), checkout, host, seconds=3)) or offering.for_the_machine(Home())


def found(folder: str) -> list[tuple[str, Path]]:
    """Each source for this folder's project, with its place. Looking opens no store."""
    from afterword.importers import importing

    return importing.found(Checkout(folder).root)


def run(
    memory: "Memory",
    source: str,
    path: Path | None,
    on_progress: Callable[[int, int], None],
    on_skipped: Callable[[str, str], None],
    on_question: Callable[[str, Sequence[str]], str | None] = lambda file, folders: None,
    **options: Any,
) -> Imported:
    """`on_progress` is given how much is done and the total, and `on_skipped` a bad item's place and the cause.

    `on_question` picks the project's folder for a file that could belong to several.
    The options are `dry_run`, `trust`, `mapping`, `sensitive` and `only_here`.
    """
    from afterword.importers import importing

    class Telling(Watcher):
        def progress(self, done: int, total: int) -> None:
            on_progress(done, total)

        def skipped(self, skipped: Skipped) -> None:
            on_skipped(skipped.place, skipped.cause)

        def choose(self, file: str, folders: Sequence[str]) -> str | None:
            return on_question(file, folders)

    return importing.run(memory.workspace, source, path, watcher=Telling(), **options)


def made_project_without_folder(result: Imported) -> bool:
    """Whether some of an export went to a project that has no checkout on this machine."""
    return result.source == "jsonl" and any(name.endswith(ELSEWHERE) for name in result.projects)
