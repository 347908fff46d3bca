"""Finding what other tools have left on this machine, and importing it while a person watches."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.repo.checkout import Checkout
from afterword.sessions.transcripts import Turn
from afterword.transfer import survey as surveying
from afterword.transfer.job import ELSEWHERE, Imported, Skipped, Watcher
from afterword.transfer.survey import Conversation, Finding

if TYPE_CHECKING:
    from afterword.memory import Memory

__all__ = [
    "Conversation",
    "Finding",
    "Imported",
    "Turn",
    "conversations",
    "found",
    "made_project_without_folder",
    "run",
    "survey",
    "turns",
]


def survey(folder: str, seconds: float = 0.3) -> list[Finding]:
    """What this folder's project could bring in, each with its command. It opens no store, and a hook may ask."""
    return surveying.found(Checkout(folder), seconds)


def conversations(folder: str) -> list[Conversation]:
    """The past conversations that a person held in this folder's project, newest first."""
    return surveying.conversations(Checkout(folder))


def turns(memory: "Memory", conversation: Conversation) -> Iterator[Turn]:
    """Redacted, and up to any pause. A turn by `user` is the person's own words."""
    return surveying.turns(memory.workspace.db, conversation)


def found(folder: str) -> list[tuple[str, Path]]:
    """Each source for this folder's project, with its place. Looking opens no store."""
    from afterword.transfer import importing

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
    from afterword.transfer import importing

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
