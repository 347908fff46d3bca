"""Sessions that ran with AFTERWORD_DISABLE. `hooks/hook.sh` leaves an empty file for each, named by its id."""

import os

from afterword.home import Home


def opted_out(home: Home, session_id: str) -> bool:
    """An id that cannot be a file name has no mark."""
    return "/" not in session_id and os.path.isfile(home.path / "opted-out" / session_id)


def mark_opted_out(home: Home, session_id: str, on: bool = True) -> None:
    mark = home.folder("opted-out") / os.path.basename(session_id)
    if on:
        mark.touch()
    else:
        mark.unlink(missing_ok=True)
