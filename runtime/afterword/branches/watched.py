"""Which of a project's branches there is reason to follow. Every start asks, so this imports little."""

from collections import defaultdict

from afterword import clock
from afterword.repo.checkout import is_named_trunk
from afterword.scope import branch_records
from afterword.scope.branch_records import Branch
from afterword.store.records import Record
from afterword.text import encoding
from afterword.workspace import Workspace


def has_any(workspace: Workspace) -> bool:
    if workspace.checkout.git_dir is None:
        return False
    db, project = workspace.db, workspace.project
    has_old_saves = db.value("SELECT 1 FROM format_one_saves WHERE project = ? LIMIT 1", [project])
    return bool(has_old_saves or branch_records.every(db, project) or records_by_branch(workspace))


def records_by_branch(workspace: Workspace) -> dict[str, list[Record]]:
    """Return each branch's records, less the handoffs of trunks and those too old to have anything open."""
    settings = workspace.settings
    oldest = clock.now() - max(settings.briefing.next_steps_days, settings.briefing.warning_days) * clock.DAY
    found = defaultdict(list)
    for record in branch_records.held(workspace.db, workspace.project):
        is_on_a_trunk = is_named_trunk(record.branch, settings.branches.trunks)
        if record.kind != "handoff" or (not is_on_a_trunk and (record.valid_from > oldest or _waits(record))):
            found[record.branch].append(record)
    return found


def _waits(handoff: Record) -> bool:
    return isinstance(handoff.body, dict) and bool(handoff.body.get("after_merge"))


def may_have_arrived(workspace: Workspace) -> bool:
    """Say whether there is another branch whose work a merge or a pull could bring here."""
    held = branch_records.held(workspace.db, workspace.project)
    return any(record.kind != "handoff" and record.branch != workspace.checkout.branch for record in held)


def as_this_clones(workspace: Workspace, branch: Branch) -> Branch:
    """Return the branch, marked as this clone's. Only that clone can tell when it is gone."""
    checkout = workspace.checkout
    folder = encoding.storable(str(checkout.common_dir))
    return branch._replace(repository=checkout.disk_mark(), folder=folder)
