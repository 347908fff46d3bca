"""The records that hold on one branch alone."""

from collections import defaultdict

from afterword import clock
from afterword.repo.checkout import is_named_trunk
from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.workspace import Workspace


def held(db: Database, project: str) -> list[Record]:
    """Return what holds now or later on one branch alone, and every branch's handoffs. Earliest first."""
    clause = """INDEXED BY records_on_branches WHERE project = ? AND branch != '' AND valid_to > ?
                AND retracted_at IS NULL ORDER BY +doc"""
    now = db.now()
    return records.reaching_past(records.select(db, clause, [project, now]), now)


def kept_on(db: Database, project: str, trunk: str) -> tuple[int, ...]:
    """Return the `doc` numbers of the facts that are only true of one trunk, such as a release line."""
    sql = """SELECT doc FROM records INDEXED BY records_on_branches WHERE project = ? AND branch != ''
             AND valid_to > ? AND retracted_at IS NULL AND branch = ? AND ships = 'no'"""
    return tuple(db.column(sql, [project, db.now(), trunk]))


def set_aside(db: Database, project: str) -> list[Record]:
    """Return the undecided records of branches that went with no proof of a merge. Earliest first."""
    clause = """INDEXED BY records_on_branches WHERE project = ? AND branch != '' AND retracted_at IS NULL
                AND status = 'archived' AND set_aside != '' ORDER BY +doc"""
    return records.select(db, clause, [project])


def records_by_branch(workspace: Workspace) -> dict[str, list[Record]]:
    """Return each branch's records, less the handoffs of trunks and those too old to have anything open."""
    settings = workspace.settings
    oldest = clock.now() - max(settings.briefing.next_steps_days, settings.briefing.warning_days) * clock.DAY
    found = defaultdict(list)
    for record in held(workspace.db, workspace.project):
        is_on_a_trunk = is_named_trunk(record.branch, settings.branches.trunks)
        if record.kind != "handoff" or (not is_on_a_trunk and (record.valid_from > oldest or _waits(record))):
            found[record.branch].append(record)
    return found


def _waits(handoff: Record) -> bool:
    return isinstance(handoff.body, dict) and bool(handoff.body.get("after_merge"))


def may_have_arrived(workspace: Workspace) -> bool:
    """Say whether there is another branch whose work a merge or a pull could bring here."""
    sql = """SELECT DISTINCT branch FROM records INDEXED BY records_on_branches WHERE project = ? AND branch != ''
             AND valid_to > ? AND retracted_at IS NULL AND kind != 'handoff'"""
    names = workspace.db.column(sql, [workspace.project, workspace.db.now()])
    return any(name != workspace.checkout.branch for name in names)
