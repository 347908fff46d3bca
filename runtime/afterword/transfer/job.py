"""The state of a running import, and the items that a source yields."""

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from afterword.repo.checkout import Checkout
from afterword.store import projects, sessions
from afterword.store.projects import Project
from afterword.store.records import new_id
from afterword.text.redaction import redact
from afterword.workspace import Workspace

ELSEWHERE = " [no folder here]"
_MOST_LISTED = 1000


class Item(NamedTuple):
    """Something to remember, from another tool. `identity` tells it from all else in its source, on any run."""

    place: str
    identity: object
    project: str
    type: str
    text: str
    kind: str = ""
    key: str | None = None
    data: Mapping[str, Any] = {}
    status: str = "active"
    at: float | None = None
    origin: Mapping[str, str] = {}


class Skipped(NamedTuple):
    place: str
    cause: str


@dataclass
class Imported:
    """What an import did, or in a dry run would do. `skipped` lists the first thousand of `skipped_count`."""

    source: str
    dry_run: bool = False
    changeset: str | None = None
    added: Counter[str] = field(default_factory=Counter)  # by type
    projects: Counter[str] = field(default_factory=Counter)  # the same records, by their project's name
    changed: int = 0
    known: int = 0
    erased: int = 0  # because the other store had purged them
    pending: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # on purpose, by the reason
    skipped: list[Skipped] = field(default_factory=list)
    skipped_count: int = 0
    settings: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"skipped": [skipped._asdict() for skipped in self.skipped]}


class Watcher:
    """Told of an import as it goes."""

    def progress(self, done: int, total: int) -> None:
        """In bytes or in rows, as the source counts."""

    def skipped(self, skipped: Skipped) -> None:
        """Every one, as it is met."""


class Job:
    """`path` is the one that the person named, if any. `mapping` sends a source's project names to folders."""

    def __init__(
        self,
        workspace: Workspace,
        result: Imported,
        watcher: Watcher,
        path: Path | None,
        mapping: Mapping[str, str | os.PathLike[str]],
        sensitive: bool,
    ) -> None:
        self.workspace, self.db, self.result, self.path = workspace, workspace.db, result, path
        self.sensitive, self.progress, self._watcher = sensitive, watcher.progress, watcher
        self.mapped = {name: projects.identify(self.db, Checkout(to), learn=True) for name, to in mapping.items()}
        self.project_at = cache(self._project_at)
        self._label = cache(self._label_of)
        self.session = cache(lambda id: sessions.get(self.db, id))

    def skip(self, place: str, cause: str) -> None:
        skipped = Skipped(redact(place), redact(cause)[:300])
        self.result.skipped_count += 1
        if len(self.result.skipped) < _MOST_LISTED:
            self.result.skipped.append(skipped)
        self._watcher.skipped(skipped)

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """A bad row or an unreadable file costs only itself."""
        try:
            yield
        except UnicodeDecodeError:
            self.skip(place, "it is not UTF-8 text. Save it again as UTF-8")
        except json.JSONDecodeError as error:
            self.skip(place, f"it is not valid JSON: {error}")
        except RecursionError:
            self.skip(place, "it is nested too deeply")
        except ValueError as error:
            self.skip(place, str(error))
        except OSError as error:
            self.skip(place, error.strerror or str(error))

    def count(self, project: str, type: str, status: str) -> None:
        self.result.added[type] += 1
        self.result.projects[self._label(project)] += 1
        self.result.pending += status == "pending"

    def _label_of(self, id: str) -> str:
        project = projects.get(self.db, id)
        return project.name if not id or os.path.isdir(project.folder) else f"{project.name}{ELSEWHERE}"

    def _project_at(self, folder: str) -> str:
        """A folder that is gone belongs to the repository around it, else to a project of its own."""
        path = Path(folder.replace("\0", "").encode("utf-8", "replace").decode())
        nearest = next((one for one in (path, *path.parents) if path.is_absolute() and os.path.isdir(one)), None)
        known = next((project.id for project in projects.every(self.db) if project.folder == str(path)), None)
        if nearest and (nearest == path or (not known and Checkout(nearest).git_dir)):
            return projects.identify(self.db, Checkout(nearest), learn=True)
        if not known:
            with self.db.transaction():
                projects.register(self.db, Project(known := new_id(), path.name, str(path)), [("path", str(path))])
        return known


def folder_from(variable: str, default: str) -> Path:
    """Another tool's folder: where its variable points, else under the user's home."""
    return Path(os.environ.get(variable) or Path.home() / default).expanduser()
