"""Backing up a home's store, and bringing it back. These need no project, and a restore needs no sound store."""

from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from afterword import config
from afterword.errors import StoreError
from afterword.home import Home
from afterword.index import maintenance
from afterword.privacy import backups, purge
from afterword.sessions import consent
from afterword.store import projects, records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.write import skills


class Backup(NamedTuple):
    file: Path
    made_at: float


def listed(home: Home) -> list[Backup]:
    """Oldest first."""
    return [_dated(file) for file in backups.listed(home)]


def make(home: Home) -> Backup:
    """The oldest copies are rotated away. If daily backups are off, the default number of them stays."""
    with closing(Database(home)) as db:
        return _dated(backups.make(db, config.load(home.config).sleep.backups or config.Settings().sleep.backups))


def restore(home: Home, file: Path | None) -> tuple[Path, Path | None]:
    """Returns the backup used, by default the latest, and where the store that it replaced was kept."""
    from filelock import FileLock

    consent.require_person("restore a backup")  # it may hold rules that have since been retired
    home.folder()
    with FileLock(home.maintenance_lock):
        approved = _approved_skills(home)
        restored = backups.restore(home, file)
        with closing(Database(home)) as db:
            maintenance.erase(db, purge.after_a_restore(db).docs)
            known, now = {one.id for one in projects.every(db)}, _approved_skills(home)
            changed = [(approved | now)[id] for id in approved.keys() ^ now.keys()] if approved else []
            skills.follow_everywhere(db, [skill for skill in changed if skill.project in known])
    return restored


def _approved_skills(home: Home) -> dict[str, Record]:
    with suppress(StoreError):
        if home.database.exists():
            with closing(Database(home)) as db:
                return {
                    one.id: one for project in projects.every(db) for one in records.current(db, project.id, "skill")
                }
    return {}


def _dated(file: Path) -> Backup:
    return Backup(file, file.stat().st_mtime)
