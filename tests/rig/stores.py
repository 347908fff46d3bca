"""Each test has a new store, and playing the migrations takes longer than most tests do."""

import struct
from contextlib import closing

from afterword import clock
from afterword.home import Home
from afterword.store import database

_create = database._create_alone


def copier(folder):
    """Make a store, and return a stand-in for `_create_alone` that copies it into a home that never had one."""
    with closing(database.Database(Home(folder))) as db:
        made_at = struct.pack(">d", db.value("SELECT applied_at FROM migrations WHERE version = 1"))
    content = Home(folder).database.read_bytes()
    assert made_at in content

    def create(home):
        if any(home.path.glob("*.db*")) or (home.path / "backups").exists():
            return _create(home)
        draft = home.path / ".new.db"
        draft.touch(mode=0o600)
        draft.write_bytes(content.replace(made_at, struct.pack(">d", clock.now())))  # that time tells stores apart
        return draft.replace(home.database)

    return create
