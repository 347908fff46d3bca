"""Turning memory off and on for a folder."""

from contextlib import closing, suppress

from afterword import switch
from afterword.errors import StoreError
from afterword.home import Home
from afterword.sessions import consent, state
from afterword.sessions.opting_out import mark_opted_out
from afterword.store.database import Database


def turn_off(home: Home, folder: str) -> list[str]:
    """Turn memory off, also in the sessions that are open there. Returns what to tell the person."""
    root = switch.turn(home, folder, off=True)
    if home.database.exists():
        with suppress(StoreError), closing(Database(home, patience=1)) as db:  # else each one's next hook marks it
            for session in state.unended(db):
                if switch.Switch(home, session.folder).off_by():
                    mark_opted_out(home, session.id, still_off=True)
    return [
        f"Afterword is off in {root} and every folder below it, and in their clones and worktrees.",
        "What it has stored stays, for you to list, export or purge. `afterword on` turns it back on.",
    ]


def turn_on(home: Home, folder: str) -> list[str]:
    """Turn memory back on. Returns what to tell the person."""
    consent.require_person("turn Afterword on")
    if switch.Switch(home, folder).off_by():
        root = switch.turn(home, folder, off=False)
        said = f"Afterword is on in {root}. What was said there while it was off stays out of memory."
    else:
        said = "Afterword was not off there."
    return [said, *(f"It is still off in {other}." for other in switch.folders_off(home))]
