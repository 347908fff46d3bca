"""The branches that have facts of their own, and a person's decision on those of a deleted one."""

from collections import defaultdict
from typing import Any, Literal, NamedTuple

from afterword.branches import landing
from afterword.errors import NotFound
from afterword.scope import branch_records, location
from afterword.store import lineage, records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.workspace import Workspace
from afterword.write import retirements


class BranchFacts(NamedTuple):
    """They are "set aside" once it is gone with no sign of a merge. `hidden` are those that it replaces or retires."""

    name: str
    status: Literal["unmerged", "set aside"]
    facts: list[Record]
    hidden: list[Record]

    def to_dict(self) -> dict[str, Any]:
        listed = {name: [record.to_dict() for record in getattr(self, name)] for name in ("facts", "hidden")}
        return {"name": self.name, "status": self.status, **listed}


def listed(workspace: Workspace) -> list[BranchFacts]:
    db, project = workspace.db, workspace.project
    groups: dict[tuple[str, bool], list[Record]] = defaultdict(list)
    for record in (*branch_records.set_aside(db, project), *branch_records.held(db, project)):
        if record.type == "fact" or record.kind == retirements.KIND:
            groups[record.branch, record.status == "archived"].append(record)
    found = []
    for (name, is_aside), held in groups.items():
        current = list({fact.id: fact for record in held for fact in _ended_by(db, record)}.values())
        facts = [record for record in held if record.type == "fact"]
        if facts or current:
            found.append(BranchFacts(name, "set aside" if is_aside else "unmerged", facts, current))
    return found


def _ended_by(db: Database, record: Record) -> list[Record]:
    """List the facts that a branch's record would end, or put in question, if it landed now."""
    hidden = filter(None, (records.get(db, id) for id in record.hides))
    found = [lineage.successor(db, fact) for fact in hidden]
    if record.type == "fact" and record.key:
        under_key = records.slot(db, record.project, "fact", record.key, db.now())
        wider = record.holds_in._replace(branch="")
        found += [fact for fact in under_key if fact.holds_in == wider and fact.valid_from <= db.now()]
    return [fact for fact in found if fact and fact.id != record.id]


def keep(workspace: Workspace, change: Change, name: str) -> None:
    """They land as if the branch had been merged."""
    aside = _aside(workspace, name)
    trunks = location.history(workspace).trunks if workspace.checkout.git_dir else []
    landing.land(workspace, change, aside, next(iter(trunks), "main"))
    change.text = f"{name} was kept: {change.tally}"


def drop(workspace: Workspace, change: Change, name: str) -> None:
    landing.drop(change, _aside(workspace, name))
    change.text = f"{name} was dropped: {change.tally}"


def _aside(workspace: Workspace, name: str) -> list[Record]:
    """Or else those of a branch that is not known to be gone, as when it was another clone's."""
    for found in (
        branch_records.set_aside(workspace.db, workspace.project),
        branch_records.held(workspace.db, workspace.project),
    ):
        held = [record for record in found if record.branch == name.strip()]
        if any(record.kind != "handoff" for record in held):
            return held
    raise NotFound(f"No branch called {name[:80]!r} has facts of its own. `afterword branches` lists those that do.")
