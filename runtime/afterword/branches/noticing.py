"""Finding out what has become of the branches. Every start asks, so having none costs next to nothing."""

from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

from afterword import clock
from afterword.errors import StoreError
from afterword.repo.checkout import is_named_trunk
from afterword.scope import branch_records
from afterword.store import notes
from afterword.store.records import Record
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.store.changes import Changeset

IN_A_HURRY, AT_LEISURE = 1.5, 60.0  # seconds for git
_FOR_THE_LOCK = 0.1  # seconds. A search is not kept waiting by another process's write


def notice(workspace: Workspace, seconds: float = IN_A_HURRY) -> None:
    """What there is no time for waits for the next look, and so does everything if the store cannot be written."""
    if workspace.checkout.git_dir is None or workspace.switch.off_by():
        return
    if branch_records.every(workspace.db, workspace.project) or held(workspace) or unsorted(workspace):
        from afterword.branches.following import Look
        from afterword.repo.history import Unknown

        with suppress(StoreError, Unknown):
            Look(workspace, seconds).run()


def notice_if_moved(workspace: Workspace) -> None:
    """Before a search: a merge or a pull in the middle of a session may have brought another branch's work here."""
    db, checkout = workspace.db, workspace.checkout
    on_branches = branch_records.held(db, workspace.project)
    if any(record.kind != "handoff" and record.branch != checkout.branch for record in on_branches):
        note, stamp = f"looked:{str(checkout.git_dir)!a}", checkout.head_stamp()
        if notes.get(db, note) != stamp:
            with suppress(StoreError), db.waiting_at_most(_FOR_THE_LOCK):
                notice(workspace)
                notes.put(db, note, stamp)


def unsorted(workspace: Workspace) -> "list[Changeset]":
    """The saves that version 0.1 made on branches, and that have yet to be sorted out."""
    from afterword.store import changes  # which a prompt's hook does without

    after = notes.get(workspace.db, f"sorted:{workspace.project}", 0)
    return changes.unscoped_saves(workspace.db, workspace.project, after, workspace.settings.branches.trunks)


def held(workspace: Workspace) -> dict[str, list[Record]]:
    """By branch, less the handoffs of trunks and those too old to have anything open."""
    settings, found = workspace.settings, defaultdict(list)
    oldest = clock.now() - max(settings.briefing.next_steps_days, settings.briefing.warning_days) * clock.DAY
    for record in branch_records.held(workspace.db, workspace.project):
        is_trunks = is_named_trunk(record.branch, settings.branches.trunks)
        if record.kind != "handoff" or (record.valid_from > oldest and not is_trunks):
            found[record.branch].append(record)
    return found
