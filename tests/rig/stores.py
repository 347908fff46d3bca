"""Each test has a new store, and playing the migrations takes longer than most tests do."""

import shutil
import sqlite3
from contextlib import closing

from afterword import clock
from afterword.home import Home
from afterword.store import database

_create = database._create_alone


def copier(folder):
    """Make a store, and return a stand-in for `_create_alone` that copies it into a home that never had one."""
    database.Database(Home(folder)).close()

    def create(home):
        if any(home.path.glob("*.db*")) or (home.path / "backups").exists():
            return _create(home)
        draft = home.path / ".new.db"
        shutil.copy(Home(folder).database, draft)
        with closing(sqlite3.connect(draft, isolation_level=None)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            copy.execute("UPDATE migrations SET applied_at = ?", [clock.now()])  # which tells stores apart
        return draft.replace(home.database)

    return create
