"""SQLite: records, changesets and session bookkeeping. This file has the few names that all their tables share."""

import os
from collections.abc import Iterable, Sequence

USER = ""  # the project of a record in the user's own scope


def new_id() -> str:
    return os.urandom(8).hex()


def marks(values: Sequence[object]) -> str:
    """Return a placeholder for each value, for SQL."""
    return ", ".join("?" * len(values))


def column_list(columns: Iterable[str]) -> str:
    """Return names of columns for SQL. They are quoted, since `check` is a keyword."""
    return ", ".join(f'"{column}"' for column in columns)
