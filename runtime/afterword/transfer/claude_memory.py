"""Claude Code's built-in memory: a folder of Markdown files for each project, with MEMORY.md as their index."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from afterword import clock
from afterword.sessions import transcripts
from afterword.sessions.transcripts import dig
from afterword.store import projects
from afterword.transfer import markdown
from afterword.transfer.job import Item, Job, folder_from

_KINDS = {"user": "preference", "feedback": "lesson"}
_INDEX_ENTRY = re.compile(r"(?:[^\[\n]{0,80}: )?\W{0,4}\[[^\]]*\]\([^):]+\.md\)")
_LONGEST_SLUG = 200


def found(root: Path) -> list[Path]:
    config = folder_from("CLAUDE_CONFIG_DIR", ".claude")
    folders = sorted(config.glob("projects/*/memory"))
    for file in (config / "settings.json", root / ".claude/settings.json", root / ".claude/settings.local.json"):
        with suppress(OSError, ValueError, RuntimeError):
            if moved := dig(json.loads(file.read_bytes()), "autoMemoryDirectory"):
                folders.append(root / Path(moved).expanduser())
    return [folder for folder in dict.fromkeys(folders) if any(folder.glob("*.md"))]


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    below = ("memory", "*/memory", "projects/*/memory")
    places = [one for path in paths for one in [o for name in below for o in sorted(path.glob(name))] or [path]]
    for done, place in enumerate(places):
        job.progress(done, len(places))
        folder = place if place.is_dir() else place.parent
        project = _project(job, folder.absolute())
        if project is None:
            job.skip(str(folder), "no transcript tells its project. Run this in that project, with this folder as PATH")
            continue
        for file in sorted(place.rglob("*.[mM][dD]")) if place.is_dir() else [place]:
            with job.reading(str(file)):
                yield from _facts(file, file.relative_to(folder).with_suffix("").as_posix(), project)


def _facts(file: Path, name: str, project: str) -> Iterator[Item]:
    document, modified = markdown.load(file), file.stat().st_mtime
    fields = document.header | dig(document.header, "metadata", kind=dict)
    origin = {"host": "claude-code", "session": dig(fields, "originSessionId") or dig(fields, "originsessionid")}
    if name.upper() == "MEMORY":  # older versions kept the notes themselves here. The host loads this file alone
        for line, _, text in markdown.statements(document):
            if not _INDEX_ENTRY.match(text):
                data = {"loaded_by": ["claude-code"]}
                yield Item(f"{file}, line {line}", project, project, "fact", text, "fact", data=data, at=modified)
        return
    with suppress(ValueError):
        modified = clock.parse(dig(fields, "modified"))
    body, description = document.body.strip(), dig(fields, "description").strip()
    kind = _KINDS.get(dig(fields, "type").lower(), "fact")
    cues = {"cues": [description]} if body and description else {}
    key = f"claude-memory/{name}"
    yield Item(str(file), project, project, "fact", body or description, kind, key, cues, at=modified, origin=origin)


def _project(job: Job, folder: Path) -> str | None:
    """A slug cannot be reversed, but a folder that is known from elsewhere can be tested against it."""
    if folder.name != "memory" or folder.parent.parent.name != "projects":
        return job.workspace.project
    slug, visited = folder.parent.name, []
    for transcript in sorted(folder.parent.glob("*.jsonl"))[:20]:
        visited += [cwd for row in islice(transcripts.read(transcript), 50) if (cwd := dig(row, "cwd"))][:1]
    here = job.workspace.checkout
    for candidate in (*visited, str(here.main_root), *(project.folder for project in projects.every(job.db))):
        if candidate and _slug(candidate) == slug[:_LONGEST_SLUG]:
            return job.project_at(candidate)
    return job.workspace.project if job.path and job.path.absolute() in (folder, *folder.iterdir()) else None


def _slug(folder: str) -> str:
    return re.sub("[^a-zA-Z0-9]", "-", folder)[:_LONGEST_SLUG]
