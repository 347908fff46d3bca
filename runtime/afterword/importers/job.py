"""The state of a running import: the items that a source yields, and the count of what became of them."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from afterword.importers import instruction_watch, places
from afterword.importers.placing import Placing
from afterword.privacy import tombstones
from afterword.repo.checkout import Checkout
from afterword.scope import location
from afterword.sessions import state
from afterword.store import projects
from afterword.switch import Switch
from afterword.text.redaction import redact
from afterword.workspace import Workspace

ELSEWHERE = " [no folder here]"
OFF = "from where Afterword is or was off"
_MOST_LISTED = 1000
T = TypeVar("T")


class Item(NamedTuple):
    """Something to remember, from another tool. `identity` tells it from all else in its source, on any run.

    One with no text says only that its file was read, so that the records of a file that has been emptied end too.
    """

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
    is_committed: bool = False  # its file is in the project's repository as it is, so the team has it already
    edited_at: float = 0.0  # when its file last was
    awaits_merge: bool = False  # its file is as a branch has it, and no trunk
    also: tuple[str, ...] = ()  # its words with fewer headings before them, which is how they may be stored

    @property
    def wordings(self) -> list[str]:
        return list(dict.fromkeys((self.text, *self.also)))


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
    ended: int = 0  # because their files no longer say them
    known: int = 0
    erased: int = 0  # because the other store had purged them
    pending: int = 0
    left_out: Counter[str] = field(default_factory=Counter)  # on purpose, by the reason
    skipped: list[Skipped] = field(default_factory=list)
    skipped_count: int = 0
    settings: dict[str, Any] = field(default_factory=dict)
    places: list[str] = field(default_factory=list)  # that were read
    unplaced: list[str] = field(default_factory=list)  # folders that are gone, and whose project is not known
    unused_mappings: list[str] = field(default_factory=list)

    @property
    def recognised(self) -> bool:
        """Say whether the source held anything of its kind, new or not."""
        return any((self.added, self.changed, self.ended, self.known, self.erased, self.left_out, self.settings))

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"skipped": [skipped._asdict() for skipped in self.skipped], "recognised": self.recognised}


class Watcher:
    """Told of an import as it goes."""

    def progress(self, done: int, total: int) -> None:
        """Hear how far the import is, in bytes or in rows, as the source counts."""

    def skipped(self, skipped: Skipped) -> None:
        """Hear of each thing that is skipped, as it is met."""

    def choose(self, file: str, folders: Sequence[str]) -> str | None:
        """Ask which of these projects a file belongs to, if there is someone to ask."""
        return None


@dataclass
class Job:
    """One running import. `path` is the one that the person named, if any, and `mapping` is as `Placing` has it."""

    workspace: Workspace
    result: Imported
    watcher: Watcher = field(default_factory=Watcher)
    path: Path | None = None
    mapping: Mapping[str, str | os.PathLike[str]] = field(default_factory=dict)
    sensitive: bool = False
    only_here: bool = False

    def __post_init__(self) -> None:
        self.db, self.placing = self.workspace.db, Placing(self.workspace, self.mapping)
        self._label = cache(self._label_of)
        self.session = cache(lambda id: state.get(self.db, id))
        self.switch_at = cache(lambda folder: Switch(self.db.home, folder))
        self._folders = cache(lambda project: projects.folders(self.db, project)[-1:])

    def each(self, things: Collection[T]) -> Iterator[T]:
        """Yield the things to read, and tell the watcher how far that is."""
        for done, thing in enumerate(things):
            self.watcher.progress(done, len(things))
            yield thing

    def keeps_out(self, project: str, at: float | None) -> bool:
        """Say whether a project is off, or was at the time that something is dated."""
        is_here = project == self.workspace.project
        folders = [self.workspace.checkout.folder] if is_here else self._folders(project)
        is_off = (self.switch_at(folder).keeps_out(at or float("inf")) for folder in folders)
        return project == projects.UNREGISTERED or any(is_off)

    @cached_property
    def purged_keys(self) -> set[tuple[str, str]]:
        """Return the projects and key digests of purged facts."""
        reach = cache(lambda project, at: tombstones.reach(self.db, project, at))
        purged = (one for _, one in tombstones.after(self.db, 0) if one.key)
        return {(project, one.key) for one in purged for project in reach(one.project, one.clock)}

    def item_for(self, file: Path, project: str, name: str = "") -> Item:
        """Return what the facts of one Markdown file have in common. Only a project's own file has a relative name."""
        real, checkout = file.resolve(), Checkout(file.resolve().parent)
        is_its_own = projects.recognise(self.db, checkout) == project
        if not (name and (is_its_own or instruction_watch.path_of(self.workspace, name).resolve() == real)):
            name = places.from_home(file.absolute())
        at = file.stat().st_mtime
        item = Item(str(file), project, project, "fact", "", "fact", at=at, edited_at=at, origin={"file": name})
        if not (is_its_own and checkout.git_dir):
            return item
        there, path = Workspace(self.db, checkout, project=project), checkout.relative(str(real))
        if location.branch(there) and checkout.git("ls-files", "--", str(real)):
            on_trunks = (checkout.git("rev-parse", f"{tip}:{path}") for tip in location.history(there).trunk_tips)
            item = item._replace(awaits_merge=checkout.git("hash-object", "--", str(real)) not in on_trunks)
        return item._replace(is_committed=checkout.has_committed(real))

    def skip(self, place: str, cause: str) -> None:
        skipped = Skipped(redact(place), redact(cause)[:300])
        self.result.skipped_count += 1
        if len(self.result.skipped) < _MOST_LISTED:
            self.result.skipped.append(skipped)
        self.watcher.skipped(skipped)

    def skip_lines(self, file: Path, bad: Mapping[int, str], wrong_kind: str) -> None:
        """Note a file's bad lines. A file of the wrong kind gets that one message."""
        if bad and wrong_kind:
            self.skip(str(file), wrong_kind)
            return
        for number, cause in bad.items():
            self.skip(f"{file}, line {number}", cause)

    @contextmanager
    def reading(self, place: str) -> Iterator[None]:
        """Note a bad row or an unreadable file as skipped, so that it costs only itself."""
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
        if status == "pending":
            self.result.pending += 1

    def _label_of(self, id: str) -> str:
        name = projects.get(self.db, id).name
        return name if self.placing.has_folder(id) else name + ELSEWHERE
