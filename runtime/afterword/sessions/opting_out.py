"""Sessions that ran with AFTERWORD_DISABLE, or in a folder that was off.

Each has a file named by its id, which keeps it out of imports. The file is empty for as long as the session is off.
`hooks/hook.sh` writes and reads these files too.
"""

import os
from collections.abc import Mapping

from afterword import system
from afterword.home import Home


def is_disabled(environment: Mapping[str, str]) -> bool:
    return environment.get("AFTERWORD_DISABLE", "0") not in ("", "0")


def host_is_disabled() -> bool:
    """Say whether the host that started this server has AFTERWORD_DISABLE. Some hosts do not pass it on."""
    if "AFTERWORD_DISABLE" in os.environ:
        return is_disabled(os.environ)
    return system.variable_of(os.getppid(), "AFTERWORD_DISABLE") not in ("", "0")


def opted_out(home: Home, session_id: str) -> bool:
    """Say whether a session was ever off. An id that cannot be a file name has no mark."""
    return "/" not in session_id and os.path.isfile(home.path / "opted-out" / session_id)


def is_still_off(home: Home, session_id: str) -> bool:
    """Say whether a session was off at its latest hook."""
    return opted_out(home, session_id) and not os.path.getsize(home.path / "opted-out" / session_id)


def mark_opted_out(home: Home, session_id: str, *, still_off: bool) -> None:
    (home.folder("opted-out") / os.path.basename(session_id)).write_text("" if still_off else "on again\n")


def clear_mark(home: Home, session_id: str) -> None:
    (home.path / "opted-out" / os.path.basename(session_id)).unlink(missing_ok=True)
