"""The store, the checkout and the settings for one project. Every job below the facade works on one."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from afterword import config
from afterword.home import Home
from afterword.repo.checkout import Checkout
from afterword.store import projects
from afterword.store.database import Database
from afterword.store.records import USER

if TYPE_CHECKING:
    from afterword.store.changes import Change


class Workspace:
    """Cheap to make, so that a long-lived process makes one for each request and sees edited settings.

    `origin` says who is writing: any of host, agent and session.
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
        self.db, self.checkout, self.environment = db, checkout, environment
        self.home: Home = db.home
        self.project = project or projects.identify(db, checkout, learn=learn)
        self.origin = dict(origin or {})

    @classmethod
    def open(cls, folder: str | os.PathLike[str], home: Home) -> "Workspace":
        """With a connection of its own, which the caller closes."""
        checkout, db = Checkout(folder), Database(home)
        try:
            return cls(db, checkout, learn=True)
        except BaseException:
            db.close()
            raise

    @cached_property
    def settings(self) -> config.Settings:
        return config.load(self.home.config, self.checkout.main_root, self.checkout.root, environment=self.environment)

    @property
    def scopes(self) -> tuple[str, ...]:
        return self.project, USER

    def change(self, kind: str, **origin: str) -> "Change":
        from afterword.store.changes import Change  # most hooks write no record

        branch, commit = self.checkout.branch, self.checkout.head()[1]
        return Change(self.db, self.project, kind, {**self.origin, **origin, "branch": branch, "commit": commit})
