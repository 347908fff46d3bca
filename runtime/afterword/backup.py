"""Backing up a home's store, and bringing it back. These need no project, and a restore needs no sound store."""

from contextlib import closing
from pathlib import Path

from afterword import config, system
from afterword.errors import StoreError
from afterword.home import Home
from afterword.index import maintenance
from afterword.privacy import backups, purge
from afterword.sessions import consent
from afterword.store import check_flags, projects, records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.write import skills


def make(home: Home) -> Path:
    """Copy the store, and rotate the oldest copies away. If daily backups are off, the default number stays."""
    with closing(Database(home)) as db:
        return backups.make(db, config.load(home.config).sleep.backups or config.Settings().sleep.backups)


def restore(home: Home, file: Path | None) -> tuple[Path, Path | None]:
    """Restore a backup, by default the latest. Return the one used, and where the store that it replaced was kept."""
    consent.require_person("restore a backup")  # it may hold rules that have since been retired
    home.folder()
    with system.Lock(home.maintenance_lock):
        skills_before = _approved_skills(home)
        restored = backups.restore(home, file)
        with closing(Database(home)) as db:
            maintenance.erase(db, purge.after_a_restore(db).docs)
            check_flags.look_again(home)
            if skills_before:
                _update_skill_files(db, skills_before, _approved_skills(home))
    return restored


def _update_skill_files(db: Database, before: dict[str, Record], after: dict[str, Record]) -> None:
    known = {project.id for project in projects.every(db)}
    changed = [skill for id, skill in (before | after).items() if id not in before or id not in after]
    skills.follow_everywhere(db, [skill for skill in changed if skill.project in known])


def _approved_skills(home: Home) -> dict[str, Record]:
    """Return them by id, for every project. A store that is missing or damaged has none."""
    if not home.database.exists():
        return {}
    try:
        with closing(Database(home)) as db:
            return {one.id: one for project in projects.every(db) for one in records.current(db, project.id, "skill")}
    except StoreError:
        return {}
