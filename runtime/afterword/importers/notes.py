"""Cline's memory bank: Markdown files about one project. An agent wrote them, so nothing in them is a rule."""

from collections.abc import Iterator
from pathlib import Path

from afterword.errors import require
from afterword.importers import markdown, places, statements
from afterword.importers.job import Item, Job

# These tell of the work of the day, which is soon out of date. A search finds them, and no briefing has them.
_PASSING = ("activecontext", "progress", "tasks", "currenttask")


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    files = []
    for path in paths:
        for bank in places.memory_bank(path) or [path]:
            inside = sorted(bank.rglob("*.[mM][dD]")) if _is_bank(bank) else [bank]
            files += [(bank, file) for file in inside]
    project = job.workspace.project
    for done, (bank, file) in enumerate(files):
        job.progress(done, len(files))
        if file.is_dir():
            continue
        with job.reading(str(file)):
            is_inside = job.path is not None or file.resolve().is_relative_to(bank.parent)
            require(is_inside, "it links out of the project. Name it to import it")
            name = file.stem.lower().replace("_", "").replace("-", "")
            status = "cold" if name in _PASSING else "active"
            kind = "decision" if name == "decisionlog" else "fact"
            item = Item("", project, project, "fact", "", kind, status=status, at=file.stat().st_mtime)
            item = item._replace(is_committed=job.is_committed(file, project))
            for statement in statements.statements(markdown.load(file), whole_lists=True):
                if statements.says_nothing(statement.bare):
                    continue
                yield item._replace(
                    place=f"{file}, line {statement.line}",
                    text=statement.text,
                    data={"cues": [statement.heading] if statement.heading else []},
                    origin={"file": file.name},
                )


def _is_bank(folder: Path) -> bool:
    """Say whether a path is a bank's folder. A project's root is not, since its Markdown is documentation."""
    return folder.is_dir() and not (folder / ".git").exists()
