"""What a session's start tells the person about the shared files. Each thing is said once in a clone."""

import hashlib
from contextlib import suppress

from afterword import rendering
from afterword.errors import StoreError
from afterword.sharing import ledger
from afterword.sharing.following import Reading
from afterword.store import notes
from afterword.workspace import Workspace


def news(workspace: Workspace, reading: Reading) -> str:
    db, note = workspace.db, f"share-told:{workspace.project}:{ledger.clone(workspace)}"
    was_invited, told = before = notes.get(db, note, [False, []])
    marks = {hashlib.sha256(ascii(problem).encode()).hexdigest()[:16]: problem for problem in reading.problems.items()}
    problems = [problem for mark, problem in marks.items() if mark not in told and reading.trusted]
    unread = 0 if was_invited or reading.trusted else reading.from_others
    if (after := [was_invited or reading.trusted or bool(unread), list(marks) if reading.trusted else []]) != before:
        with suppress(StoreError):
            notes.put(db, note, after)
    if not (unread or problems):
        return ""
    return rendering.render(workspace.home, "notices/shared.md", unread=unread, problems=problems)
