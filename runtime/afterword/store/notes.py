"""Small named values that processes share. They are bookkeeping, not memory: no history, no export.

A note named `KIND:SESSION` is session text, which a purge reaches. No other may hold anyone's words or a file's name.
"""

import json
from typing import Any

from afterword.store.database import Database

SESSION = "substr(name, instr(name, ':') + 1)"  # SQL for the session that a note is named for


def get(db: Database, name: str, default: Any = None) -> Any:
    text = db.value("SELECT value FROM notes WHERE name = ?", [name])
    return default if text is None else json.loads(text)


def put(db: Database, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [name, json.dumps(value, ensure_ascii=False)])


def take(db: Database, name: str) -> Any:
    """Remove a value and return it. Of several processes that try, one gets it."""
    with db.transaction():
        value = get(db, name)
        db.execute("DELETE FROM notes WHERE name = ?", [name])
    return value


def under(db: Database, prefix: str) -> dict[str, Any]:
    """By the rest of each name."""
    found = db.rows("SELECT name, value FROM notes WHERE name >= ?1 AND name < ?1 || '~'", [prefix])
    return {name.removeprefix(prefix): json.loads(value) for name, value in found}


def clear(db: Database, prefix: str) -> None:
    db.execute("DELETE FROM notes WHERE name >= ?1 AND name < ?1 || '~'", [prefix])
