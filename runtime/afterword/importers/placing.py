"""Which of our projects another tool's folder or name stands for, also when the folder is gone."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from afterword.importers import conversations
from afterword.importers.conversations import Conversation, Repository
from afterword.repo.checkout import Checkout
from afterword.sessions import state
from afterword.store import USER, new_id, projects
from afterword.store.projects import Project
from afterword.switch import Switch
from afterword.text import encoding
from afterword.workspace import Workspace


class Placing:
    """Decides which project another tool's folder or name stands for.

    `mapping` is the person's word: it sends a name, or a folder with all that is in it, to a folder's project.
    """

    def __init__(self, workspace: Workspace, mapping: Mapping[str, str | os.PathLike[str]]) -> None:
        self._workspace, self._db, self._here = workspace, workspace.db, Repository(workspace.checkout)
        for to in mapping.values():
            Switch(self._db.home, to).require_on()
        self.mapped = {name: projects.identify(self._db, Checkout(to), learn=True) for name, to in mapping.items()}
        self.unused = set(mapping)
        self.unplaced: set[str] = set()  # folders that are gone, and went to a project that has none
        self._held_in: dict[str, list[Conversation]] = {}
        self.project_at, self.known_at = cache(self._project_at), cache(self._known_at)
        self.mapped_folder, self.has_folder = cache(self._mapped_folder), cache(self._has_folder)
        self._checkout_at = cache(_clone_and_remote)
        self._remotes = dict[str, set[str]]()

    def note(self, held: Iterable[Conversation | None]) -> list[str]:
        """Take note of conversations, and return their folders. What one says of its folder holds for all there."""
        by_folder = defaultdict(list)
        for one in filter(None, held):
            by_folder[one.folder].append(one)
        self._held_in |= by_folder
        return list(by_folder)

    def mapped_name(self, *names: str) -> str | None:
        """Return the project for the first of these that the person has mapped."""
        for name in names:
            if name in self.mapped:
                self.unused.discard(name)
                return self.mapped[name]
        return None

    def is_here(self, folder: str) -> bool:
        """Say whether a folder is this project's.

        Another that still exists counts only if Codex named our remote. This registers no project for it.
        """
        if not folder:
            return True
        if mapped := self.mapped_folder(folder):
            return mapped == self._workspace.project
        if os.path.isdir(folder):
            named = {one.remote for one in self._held_in.get(folder, ())} - {""}
            return self._here.has(folder) or (bool(named) and named == {self._here.remote})
        return self.known_at(folder) == self._workspace.project

    def project_of(self, conversation: Conversation | None, folder: str) -> str:
        """Return a conversation's project. A folder's name may have passed to another repository since."""
        if not conversation or not conversations.is_of_another(conversation, self._checkout_at(folder)[1]):
            return self.project_at(folder)
        marks = [("remote", conversation.remote)]
        name = conversation.remote.rpartition("/")[2]
        return projects.match_another_machines(self._db, marks) or self._register(name, "", marks)

    def _register(self, name: str, folder: str, marks: list[tuple[str, str]]) -> str:
        project = Project(new_id(), name, folder)
        with self._db.transaction():
            projects.register(self._db, project, marks)
        return project.id

    def clone_at(self, folder: str) -> str:
        return self._checkout_at(folder)[0]

    def _mapped_folder(self, folder: str) -> str | None:
        """Return the project that the person mapped a folder to, by its path, a folder around it, or its last name."""
        if not self.mapped or not folder:
            return None
        path = Path(folder)
        spelled = {os.path.abspath(os.path.expanduser(name)): name for name in self.mapped if "/" in name}
        around = [spelled[str(one)] for one in (path, *path.parents) if str(one) in spelled]
        return self.mapped_name(folder, *around[:1], path.name)

    def _project_at(self, folder: str) -> str:
        """Return a folder's project.

        A folder that nothing accounts for gets a project of its own, which a clone or a new folder there finds.
        """
        if not folder:
            return self._workspace.project
        path = _path(folder)
        project = self.known_at(folder)
        if not project:
            remotes = self._remotes.get(folder, set())
            marks = [("path", str(path))]
            if len(remotes) == 1:
                marks.append(("remote", min(remotes)))
            project = projects.match(self._db, marks) or self._register(path.name, str(path), marks)
        if not self.has_folder(project):
            self.unplaced.add(str(path))
        return project

    def _known_at(self, folder: str) -> str | None:
        """Return the project that a folder is known to belong to, if there is one."""
        path = _path(folder)
        if path.is_absolute() and Switch(self._db.home, path).off_by():
            return projects.UNREGISTERED
        if mapped := self.mapped_folder(folder):
            return mapped
        if path.is_absolute() and os.path.isdir(path):
            return projects.identify(self._db, projects.rooted(self._db, Checkout(path)), learn=True)
        return self._by_its_conversations(folder) or self._by_its_path(path)

    def _by_its_conversations(self, folder: str) -> str | None:
        """Find the project of a folder that is gone, by what the conversations that were held there say."""
        held = self._held_in.get(folder, ())
        seen = {session.project for one in held if (session := state.get(self._db, one.session))}
        if len(seen) == 1:
            return seen.pop()
        clues = conversations.clues(held)
        # A pull request may be another repository's, so it names no new project, and gives way to Codex's word.
        named = self._remotes[folder] = {one.remote for one in held} - {""}
        remotes = named or clues.remotes
        if self._here.left(clues._replace(remotes=remotes)):
            return self._workspace.project
        if checkout := next((one for one in sorted(clues.checkouts) if os.path.isdir(one)), None):
            return self.known_at(checkout)
        if len(remotes) == 1:
            return projects.match(self._db, [("remote", min(remotes))])
        return None

    def _by_its_path(self, path: Path) -> str | None:
        """Find the project of a folder that is gone, by its old path or the repository around it."""
        by_folder = {one: id for id, *_ in projects.every(self._db) for one in projects.folders(self._db, id)}
        by_folder |= {project.folder: project.id for project in projects.every(self._db)}
        if str(path) in by_folder:
            return by_folder[str(path)]
        if self._here.has(str(path)):
            return self._workspace.project
        for around in path.parents if path.is_absolute() else ():
            if os.path.isdir(around):
                return self.known_at(str(around)) if Checkout(around).git_dir else None
            if str(around) in by_folder:
                return by_folder[str(around)]
        return None

    def _has_folder(self, project: str) -> bool:
        return project in (USER, projects.UNREGISTERED) or os.path.isdir(projects.get(self._db, project).folder)


def _clone_and_remote(folder: str) -> tuple[str, str]:
    if not folder or not os.path.isdir(path := _path(folder)):
        return "", ""
    checkout = Checkout(path)
    return projects.clone_name(projects.local_mark(checkout)), checkout.remote()


def _path(folder: str) -> Path:
    return Path(encoding.storable(folder.replace("\0", "")))
