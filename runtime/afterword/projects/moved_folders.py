"""Having the settings of a folder without git follow it when it is moved, so that an opt-out is not lost.

Such a folder is known by its path, so after a move it is a new project. As for `afterword off`, it is recognised by its
inode and by some of its entries, since an inode may pass to another folder. Its memory waits for `projects move`.
"""

import json
import os
from pathlib import Path

from afterword.store import projects
from afterword.store.database import Database
from afterword.text.hashing import name_digest

_MOST_ENTRIES = 20


def follow(db: Database, folder: Path, project: str) -> None:
    """Note what a folder looks like. The first time, give its project the folders that it was moved from."""
    try:
        inode, entries = str(folder.stat().st_ino), set(map(name_digest, os.listdir(folder)))
    except OSError:
        return
    sql = "SELECT project, entries FROM plain_folders WHERE inode = ? ORDER BY rowid"
    noted = {id: set(json.loads(digests)) for id, digests in db.rows(sql, [inode])}
    if not entries or (project in noted and noted[project] <= entries):
        return
    with db.transaction():
        if project not in noted:
            earlier = []
            for other, theirs in noted.items():
                if theirs & entries and not os.path.isdir(projects.get(db, other).folder):
                    earlier += projects.folders(db, other)
            projects.set_earlier_folders(db, project, earlier + projects.folders(db, project)[:-1])
        sample = json.dumps(sorted(entries)[:_MOST_ENTRIES])
        db.execute("INSERT OR REPLACE INTO plain_folders VALUES (?, ?, ?)", [project, inode, sample])
