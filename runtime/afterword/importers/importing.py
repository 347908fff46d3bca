"""An import, from any source: one changeset, written in short batches."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

from afterword import config, system
from afterword.errors import NotFound, require
from afterword.home import Home
from afterword.importers import (
    claude_mem,
    claude_memory,
    instructions,
    items,
    jsonl,
    mcp_memory,
    notes,
    places,
    sibyl,
    transcripts,
)
from afterword.importers.job import Imported, Job, Watcher
from afterword.repo.checkout import Checkout
from afterword.sessions import consent, state, writing
from afterword.store.database import Database
from afterword.workspace import Workspace
from afterword.write import priorities
from afterword.write.report import Report

# Each takes the job and the paths, and yields items. `places.SOURCES` says where each tool keeps its files.
_READERS = {
    "transcripts": transcripts.read,
    "claude-memory": claude_memory.read,
    "instructions": instructions.read,
    "claude-mem": claude_mem.read,
    "sibyl": sibyl.read,
    "memory-bank": notes.read,
    "serena": notes.read,
    "codex-memory": notes.read_codex,
    "mcp-memory": mcp_memory.read,
}
SOURCES = tuple(places.SOURCES)


def found(root: Path) -> list[tuple[str, Path]]:
    """List the sources on this machine, for the project at `root`."""
    return [(source, path) for source, known in places.SOURCES.items() for path in known.usual(root)]


def run(
    workspace: Workspace,
    source: str,
    path: str | os.PathLike[str] | None = None,
    *,
    dry_run: bool = False,
    trust: bool = False,
    mapping: Mapping[str, str | os.PathLike[str]] | None = None,
    sensitive: bool = False,
    only_here: bool = False,
    watcher: Watcher | None = None,
) -> Imported:
    """Import from a source.

    With no path, it reads the tool's usual places. An import that is cut short can be undone, or run again.
    """
    require(source in SOURCES, f"There is no source {source[:60]!r}. Choose from {', '.join(SOURCES)}.")
    require(source == "jsonl" or not trust, "--trust is for jsonl. Rules from other sources are approved one by one.")
    mapping, known = mapping or {}, places.SOURCES[source]
    require(not known.is_one_project or len(mapping) < 2, f"{source} holds one project, so it takes one --map.")
    require(known.names_folders or not only_here, "--here is for transcripts, claude-memory and codex-memory.")
    if trust:
        consent.require_person("trust imported rules")
    session = state.get(workspace.db, workspace.origin.get("session", ""))
    writing.refuse_if_paused(session)
    named = None if path is None else Path(path).expanduser()
    paths = _paths(workspace, source, named)

    result = Imported(source, dry_run or writing.is_previewing(session), places=list(map(str, paths)))
    with _rehearsal(workspace) if result.dry_run else nullcontext(workspace) as target:
        if mapping and known.is_one_project:
            target = Workspace(target.db, Checkout(*mapping.values()), learn=True, origin=target.origin)
        job = Job(target, result, watcher or Watcher(), named, mapping, sensitive, only_here)
        change = target.change("import", source=source)
        if source == "jsonl":
            jsonl.JsonlReader(job, change, trust=trust).run(paths[0])
        else:
            items.write_all(job, change, _READERS[source](job, paths))
        result.unplaced = sorted(job.placing.unplaced)
        if not known.is_one_project and source != "jsonl":
            result.unused_mappings = sorted(job.placing.unused)
        _adopt_settings(job)
        if source == "sibyl" and result.added["state"]:
            with change.applying():
                priorities.update(target, change, Report())
    result.changeset = change.id if change.counts and not result.dry_run else None
    return result


def _paths(workspace: Workspace, source: str, named: Path | None) -> list[Path]:
    if named and not named.exists():
        raise NotFound(f"There is nothing at {named}.")
    if named:
        return [named]
    require(source != "jsonl", "Name the export's file: afterword import jsonl PATH")
    if paths := places.SOURCES[source].usual(workspace.checkout.root):
        return paths
    raise NotFound(f"Found nothing to import from {source} in the usual places. Give its path.")


@contextmanager
def _rehearsal(workspace: Workspace) -> Iterator[Workspace]:
    """Provide a throwaway copy of the store.

    A dry run is the real thing on it, so it counts exactly and locks nothing.
    """
    with tempfile.TemporaryDirectory(prefix="afterword-") as folder:
        home = Home(folder)
        workspace.db.copy_to(home.database)
        home.config.write_text(config.read_text(workspace.home.config), encoding="utf-8")
        system.make_link(home.path / "opted-out", workspace.home.path / "opted-out")
        with closing(Database(home)) as db:
            yield Workspace(db, workspace.checkout, project=workspace.project, origin=workspace.origin)


def _adopt_settings(job: Job) -> None:
    """Take the source's settings for this project, but never over a value that the person has chosen."""
    workspace, result = job.workspace, job.result
    if not result.settings:
        return
    ours, chosen = workspace.settings.to_dict(), workspace.settings.chosen
    result.settings = {
        name: value for name, value in result.settings.items() if name not in chosen and value != ours[name]
    }
    if result.settings and consent.in_agent_shell():
        result.left_out["settings, which only a person can change"] += len(result.settings)
        result.settings = {}
    if result.settings:
        workspace.configure(result.settings, project_only=True)
