"""The store, the checkout and the settings for one project. Every feature works on one."""

import os
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from afterword import config
from afterword.errors import StoreError
from afterword.home import Home
from afterword.repo.checkout import Checkout
from afterword.store import USER, projects
from afterword.store.database import Database
from afterword.switch import Switch

if TYPE_CHECKING:
    from afterword.store.changes import Change


class Workspace:
    """It is cheap to make, so a long-lived process makes one for each request, and sees edited settings.

    Making one registers its project if that is new, and writes nothing else. `learn` also asks git for marks that the
    project may have gained. `origin` says who is writing: any of host, agent and session.
    """

    def __init__(
        self,
        db: Database,
        checkout: Checkout,
        *,
        learn: bool = False,
        project: str | None = None,
        origin: Mapping[str, str] | None = None,
        environment: Mapping[str, str] = os.environ,
    ) -> None:
        checkout = projects.rooted(db, checkout)
        self.db, self.checkout, self.environment = db, checkout, environment
        self.home: Home = db.home
        self.project = project or ""
        if not project and self.switch.off_by():
            self.project = projects.recognise(db, checkout) or projects.UNREGISTERED
        elif not project:
            self.project = projects.identify(db, checkout, learn=learn)
        self.origin = dict(origin or {})
        self.asker: Literal["person", "agent", "agent's shell"] = "person"

    @classmethod
    def open(cls, folder: str | os.PathLike[str], home: Home) -> "Workspace":
        """Make one with a connection of its own, which the caller closes."""
        checkout = Checkout(folder)
        return Database.at_least_for_reading(home, lambda db: cls(db, checkout, learn=True))

    @property
    def switch(self) -> Switch:
        """Whether memory is on here. A project whose checkout is gone goes by the folder that it last had."""
        folder: str | Path = self.checkout.folder
        if self.project and folder == Path("/"):
            folder = projects.get(self.db, self.project).folder or folder
        return Switch(self.home, folder)

    @property
    def clone(self) -> str:
        """This clone's name, if the project has several on this machine."""
        if len(projects.local_marks(projects.marks_of(self.db, self.project))) < 2:
            return ""
        return projects.clone_name(projects.local_mark(self.checkout))

    @cached_property
    def settings(self) -> config.Settings:
        here = self.checkout.root if self.checkout.git_dir else self.checkout.folder
        return config.load(self.home.config, *self.folders, here, environment=self.environment)

    @property
    def folders(self) -> list[Path]:
        """Everywhere that the project has been, this place last. Its settings may be filed under any of them."""
        return [*map(Path, projects.folders(self.db, self.project)), self.checkout.main_root]

    def configure(self, changes: Mapping[str, Any], *, project_only: bool) -> None:
        """Change settings, for every project or for this one."""
        if project_only:
            *earlier, here = self.folders
            for other in projects.every(self.db):
                if other.id != self.project and projects.leave_folder(self.db, other, str(here)):
                    config.move_table(self.home.config, str(here), other.folder)  # it was here before, and has moved
            config.edit(self.home.config, changes, here, earlier)
        else:
            config.edit(self.home.config, changes)
        self.reload_settings()

    def reload_settings(self) -> None:
        vars(self).pop("settings", None)

    @property
    def scopes(self) -> tuple[str, ...]:
        return self.project, USER

    def change(self, kind: str, **origin: str) -> "Change":
        """Begin a changeset that says who made it, and on which branch and commit."""
        from afterword.store.changes import CLONE, Change

        if kind != "projects":  # rearranging them stores nothing new
            self.switch.require_on()
        origin[CLONE] = self.clone
        change = Change(self.db, self.project, kind, {**self.origin, **origin, "branch": self.checkout.branch})
        if commit := self.checkout.head()[1]:  # git made this name, so it holds nothing to redact
            change.origin["commit"] = commit
        change.is_unseen = self.asker != "person" and not origin.get("span")
        return change


def settings_at(home: Home, checkout: Checkout, environment: Mapping[str, str] = os.environ) -> config.Settings:
    """Load the settings for a caller with no workspace. It makes no store, and does without one that is damaged."""
    folders = []
    with suppress(StoreError):
        if home.database.exists() and home.config.exists():
            with closing(Database(home, patience=5)) as db:
                project = projects.recognise(db, checkout)
                folders = list(map(Path, projects.folders(db, project))) if project else []
    return config.load(home.config, *folders, checkout.main_root, checkout.root, environment=environment)
