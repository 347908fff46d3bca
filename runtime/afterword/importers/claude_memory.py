"""Claude Code's built-in memory: a folder of Markdown files for each project, with MEMORY.md as their index."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from afterword import clock, transcripts
from afterword.importers import conversations, markdown, statements
from afterword.importers.job import Item, Job
from afterword.limits import dig
from afterword.repo.checkout import Checkout
from afterword.sessions.claude_code_folders import folders_with_slug, has_slug
from afterword.store import projects, records
from afterword.store.records import FOREVER
from afterword.switch import opted_out
from afterword.text.languages import content

SOURCE, INDEX = "claude-memory", "MEMORY.md"
_KINDS = {"user": "preference", "feedback": "lesson"}
_INDEX_ENTRY = re.compile(r"(?:[^\[\n]{0,80}: )?\W{0,4}\[[^\]]*\]\([^):]+\.md\)")

# A body that begins like this speaks of what its header names.
_POINTS_BACK = re.compile(r"(?i)(?:\w+\W+){0,2}(?:it|this|that|these|those|both|they|them)\b")


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    found = []
    for path in paths:
        below = [*sorted(path.glob("memory")), *sorted(path.glob("*/memory")), *sorted(path.glob("projects/*/memory"))]
        found += below or [path]
    for place in job.each(found):
        folder = place.absolute() if place.is_dir() else _folder_of(place.absolute())
        owners = Owners(job, folder)
        if job.only_here and job.workspace.project not in owners.folders:
            continue
        if not owners.folders:
            job.skip(str(folder), "nothing tells its project. Run this in that project, with this folder as PATH")
            continue
        hidden = Hidden(job, [folder.parent, *conversations.claude_folders(job.workspace.checkout)])
        for file in sorted(folder.rglob("*.[mM][dD]")) if place.is_dir() else [place.absolute()]:
            with job.reading(str(file)):
                items = owners.place(file, list(facts(folder, file)))
                items = [item for item in items if not job.only_here or item.project == job.workspace.project]
                if items and hidden.wrote(file, items[0].origin.get("session", "")):
                    job.result.left_out["written while memory was paused or off"] += 1
                else:
                    yield from items


def key_of(name: str) -> str:
    """Return the key of a file's fact, given its path inside the folder."""
    return f"{SOURCE}/{os.path.splitext(name)[0]}"


def facts(folder: Path, file: Path) -> Iterator[Item]:
    """Yield a file's facts, which have no project yet. None is a rule, whatever it says: an agent wrote it."""
    document, modified = markdown.load(file), file.stat().st_mtime
    fields = {str(name).lower(): value for name, value in dig(document.header, "metadata", kind=dict).items()}
    fields, name = document.header | fields, file.relative_to(folder).as_posix()
    item = Item(str(file), "", "", "fact", "", "fact", at=modified)
    if name.lower() == INDEX.lower():  # older versions kept the notes themselves here
        notes = (one for one in statements.statements(document) if not _INDEX_ENTRY.match(one.bare))
        yield from (one.as_fact(item)._replace(data={}) for one in notes)
        return
    with suppress(ValueError):
        item = item._replace(at=clock.parse(dig(fields, "modified")))
    body, description = document.body.strip(), dig(fields, "description").strip()
    title = dig(fields, "name").strip()
    subject = title if " " in title else description
    if subject and _POINTS_BACK.match(body) and set(content(body)).isdisjoint(content(f"{title} {description}")):
        body = f"{subject.rstrip('.')}: {body}"
    yield item._replace(
        text=body or description,
        kind=_KINDS.get(dig(fields, "type").lower(), "fact"),
        key=key_of(name),
        data={"cues": [description]} if body and description else {},
        origin={"host": "claude-code", "session": dig(fields, "originsessionid")},
    )


class Owners:
    """The projects that a memory folder may be for, each with its folder. Its name is all that the folder tells."""

    def __init__(self, job: Job, folder: Path) -> None:
        self._job, self._folder, self._name = job, folder, folder.parent.name
        self._began_in: dict[str, str] = {}
        self._here = {job.workspace.project: str(job.workspace.checkout.main_root)}
        self.folders = self._find() if _is_claudes(folder) else self._chosen(self._name, folder.name) or self._here

    def place(self, file: Path, items: list[Item]) -> list[Item]:
        project = self._owner(file, items) if items else None
        return [item._replace(identity=project, project=project) for item in items] if project else []

    def by_session(self, session: str) -> str | None:
        """Return the project of the session that wrote a file."""
        if known := self._job.session(session):
            return known.project
        return self._job.placing.known_at(self._began_in[session]) if session in self._began_in else None

    def _find(self) -> dict[str, str]:
        job, held = self._job, list(filter(None, map(conversations.opening, self._folder.parent.glob("*.jsonl"))))
        self._began_in = {one.session: one.folder for one in held}
        known = [*job.placing.note(held), *self._here.values(), *(one.folder for one in projects.every(job.db))]
        fitting = [one for one in known if one and has_slug(one, self._name)]
        fitting += map(str, folders_with_slug(self._name))
        spelled = [name for name in job.mapping if has_slug(os.path.expanduser(name).rstrip("/"), self._name)]
        is_ambiguous = len(set(fitting)) > 1
        names = [self._name, str(self._folder)]
        if not is_ambiguous:
            names += spelled
        if chosen := self._chosen(*names):
            return chosen
        is_named = job.path is not None and job.path.absolute() in (self._folder, self._folder.parent)
        found: dict[str, str] = {}
        for folder in dict.fromkeys(fitting):
            if job.only_here and os.path.isdir(folder) and not job.placing.is_here(folder):
                found[f"elsewhere:{folder}"] = folder  # it is not this import's to register
            elif (project := job.placing.known_at(folder)) and job.placing.has_folder(project):
                found.setdefault(project, str(Checkout(folder).main_root) if os.path.isdir(folder) else folder)
            elif is_ambiguous:
                found[job.placing.project_at(folder)] = folder
        if not found and (is_named or (job.path and job.path.is_file())):
            return self._here  # after a move, the person who names the folder, or a file in it, knows best
        return found

    def _chosen(self, *names: str) -> dict[str, str]:
        project = self._job.placing.mapped_name(*names)
        return {project: projects.get(self._job.db, project).folder} if project else {}

    def _owner(self, file: Path, items: list[Item]) -> str | None:
        job = self._job
        if len(self.folders) == 1:
            (only,) = self.folders
            return only
        if job.path and job.path.is_file() and job.workspace.project in self.folders:
            return job.workspace.project
        writer = self.by_session(items[0].origin.get("session", ""))
        if writer in self.folders:
            return writer
        holding = [project for project in self.folders if all(self._holds(project, item) for item in items)]
        if len(holding) == 1:  # the person has answered before
            return holding[0]
        if answer := job.watcher.choose(str(file), list(self.folders.values())):
            return next(project for project, folder in self.folders.items() if folder == answer)
        either = " or ".join(os.path.basename(folder) for folder in self.folders.values())
        job.skip(str(file), f"is it about {either}? Run this in that project, with this file as PATH")
        return None

    def _holds(self, project: str, item: Item) -> bool:
        return bool(records.with_text(self._job.db, [project], "fact", item.text, -FOREVER))


def _is_claudes(folder: Path) -> bool:
    return folder.name == "memory" and folder.parent.parent.name == "projects"


def _folder_of(file: Path) -> Path:
    return next(filter(_is_claudes, file.parents), file.parent)


_TRANSCRIPT_TAIL = 8 << 20
_LAG = 5.0  # seconds by which the clocks of a file and a transcript may differ


class Hidden:
    """Sessions that asked to stay out of memory: those that were paused, and those that ran with Afterword off."""

    def __init__(self, job: Job, folders: Iterable[Path], unknown_since: float = float("inf")) -> None:
        """Look at the transcripts in `folders`. From `unknown_since` on, a session that we never saw counts too."""
        self._job, self._since = job, unknown_since
        self._writes = cache(lambda transcript, folder: list(_writes(transcript, folder)))
        self._transcripts = [file for folder in folders for file in folder.glob("*.jsonl")]

    def wrote(self, file: Path, author: str) -> bool:
        """Say whether one of them wrote a file.

        `author` is the session that a new file's header names. An edit leaves that as it is, so we also look.
        """
        at = file.stat().st_mtime
        if author and self._is_hidden(author, at):
            return True
        suspects = (
            one for one in self._transcripts if os.path.getmtime(one) >= at - _LAG and self._is_hidden(one.stem, at)
        )
        name = re.compile(rf"(?<![\w.-]){re.escape(file.name)}")
        return any(name.search(written) for one in suspects for written in self._writes(one, file.parent))

    def _is_hidden(self, id: str, at: float) -> bool:
        session = self._job.session(id)
        if session is None:
            return at >= self._since or opted_out(self._job.db.home, id)
        return opted_out(self._job.db.home, id) or session.was_paused_at(at) or session.was_paused_at(at + _LAG)


def _writes(transcript: Path, folder: Path) -> Iterator[str]:
    """Yield the paths and shell commands of its tool calls that may have changed a file in the folder."""
    for row in transcripts.read(transcript, last=_TRANSCRIPT_TAIL):
        for block in dig(row, "message", "content", kind=list):
            named = dig(block, "input", "file_path") or dig(block, "input", "command")
            if folder.name in named and dig(block, "name") != "Read":
                yield named
