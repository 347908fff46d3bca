"""Any project of the store, reached from the one that a process was started in."""

from functools import cached_property
from pathlib import Path
from typing import Literal

from afterword.api import Memory
from afterword.errors import NotFound, Refused
from afterword.recall import listing
from afterword.repo.checkout import Checkout
from afterword.sessions import consent
from afterword.store import records
from afterword.store.projects import Project
from afterword.workspace import Workspace


class ChosenProject:
    """Make one for each request. Making it reads nothing, so a broken store or a wrong id raises only at its use."""

    def __init__(self, started_in: Workspace, id: str = "", *, agent: str = "", person_was_asked: bool = False) -> None:
        self._started_in, self.id, self._agent = started_in, id or started_in.project, agent
        self._person_was_asked = person_was_asked

    @classmethod
    def on_a_persons_word(cls, workspace: Workspace) -> "ChosenProject":
        """Choose a hook's own project, for a decision that a person was seen to make in the chat."""
        return cls(workspace, agent="the chat", person_was_asked=True)

    @cached_property
    def projects(self) -> dict[str, Project]:
        """The projects that may be looked at, by id."""
        return {project.id: project for project in listing.readable_projects(self._started_in)}

    @property
    def project(self) -> Project:
        if self.id not in self.projects:
            raise NotFound("There is no such project.")
        return self.projects[self.id]

    @cached_property
    def folder(self) -> Path | None:
        """The project's folder, or None if its checkout is not on this machine."""
        started_in = self._started_in
        folder = started_in.checkout.folder if self.id == started_in.project else Path(self.project.folder)
        return folder if folder.is_absolute() and folder.is_dir() else None

    @cached_property
    def workspace(self) -> Workspace:
        started_in, checkout = self._started_in, Checkout(self.folder or "/")
        origin = {"agent": self._agent, "session": "" if self._person_was_asked else consent.shell_session()}
        workspace = Workspace(
            started_in.db, checkout, project=self.project.id, origin=origin, environment=started_in.environment
        )
        workspace.asker = self._asker
        return workspace

    @cached_property
    def memory(self) -> Memory:
        memory = Memory(self.workspace, person_was_asked=self._person_was_asked)
        self.workspace.asker = self._asker
        return memory

    @property
    def _asker(self) -> Literal["person", "agent's shell"]:
        return "agent's shell" if consent.in_agent_shell() and not self._person_was_asked else "person"

    def require_person(self, doing: str) -> None:
        if not self._person_was_asked:
            consent.require_person(doing)

    def choices(self) -> list[Project]:
        """List the projects worth offering. Any command makes one of the folder that it runs in, so many are empty."""
        db, in_use = self._started_in.db, (self.id, self._started_in.project)
        return [project for id, project in self.projects.items() if id in in_use or records.any_in(db, [id])]

    def require_checkout(self) -> None:
        if self.folder is None:
            raise Refused(f"This needs the files of {self.project.name}. Run `afterword ui` in its folder.")
