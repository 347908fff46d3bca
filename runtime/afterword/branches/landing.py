"""Moving a branch's records to the trunk, to another branch or aside, and a person's decision on those."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from afterword import rendering
from afterword.errors import NotFound, Refused
from afterword.scope import branch_records, location
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record, Scope
from afterword.text import likeness
from afterword.workspace import Workspace
from afterword.write import conflicts, facts, handoffs
from afterword.write.facts import Source
from afterword.write.reconcile import Draft

_OF_A_BRANCH: dict[str, Any] = dict.fromkeys(("branch", "hides", "uncommitted", "ships", "set_aside", "reason"))


def land(
    workspace: Workspace, change: Change, held: Sequence[Record], trunk: str, doubted: Collection[str] = ()
) -> None:
    """Make a branch's records hold for the project from now, and close what they shadowed. Ask about the `doubted`."""
    for record in held:
        if record.kind == "handoff":
            if record.id not in doubted:  # else its branch lasts, and keeps it
                _close(change, record)
            handoffs.land(workspace, change, record, trunk)
        elif record.kind == facts.RETIREMENT:
            _land_retirement(change, record)
        elif record.id in doubted and (ours := _ended_by(change.db, record)):
            change.restate(record, "kept on its branch", ships="no")
            conflicts.ask_between(change, ours[0], record)
        elif record.type == "fact":
            _land_fact(change, record)
        else:
            change.restate(record, "landed", **_OF_A_BRANCH, **_reopened(record))
    conflicts.follow_facts(change)


def to_branch(workspace: Workspace, change: Change, held: Sequence[Record], name: str) -> None:
    """Move records to another branch. Where that has its own value under a key, its own stays."""
    for record in held:
        if record.kind == "handoff":
            _close(change, record)
            handoffs.move(workspace, change, record, name)
        elif record.type == "fact" and (own := _holder(change, record, name)):
            change.restate(own, "updated", hides=list(dict.fromkeys(own.hides + record.hides)))
            _close(change, record)
        else:
            change.restate(record, "moved", branch=name, set_aside=None, reason=None, **_reopened(record))


def ended_handoffs(workspace: Workspace, name: str) -> list[Record]:
    """Return the handoffs that a branch's latest landing ended, less those that have been written anew."""
    clause = """WHERE kind = 'handoff' AND branch = ?2 AND retracted_at IS NULL AND changeset = (
                    SELECT id FROM changesets WHERE project = ?1 AND kind = 'landing'
                    AND json_extract(origin, '$.branch') = ?2 ORDER BY seq DESC LIMIT 1)"""
    found = records.select(workspace.db, clause, [workspace.project, name])
    return [record for record in found if not handoffs.get(workspace, name, record.package)]


def set_aside(change: Change, held: Sequence[Record], branch_id: str) -> None:
    for record in held:
        reason = f"The branch {record.branch} is gone, with no sign of a merge"
        end = max(record.valid_from, change.at)
        aside = None if record.ships == "no" else branch_id  # else there is nothing to ask
        change.restate(record, "set aside", set_aside=aside, reason=reason, status="archived", valid_to=end)


def _drop_records(change: Change, aside: Sequence[Record]) -> None:
    """Leave records in the archive for good, so that nobody is asked about them again."""
    for record in aside:
        end = record.valid_to or max(record.valid_from, change.at)
        change.restate(record, "dropped", set_aside=None, status="archived", valid_to=end)


def _land_fact(change: Change, fact: Record) -> None:
    """Move a fact to the trunk. If the trunk has changed the same thing, only the merge knows who won."""
    hidden, changed = _hidden(change, fact)
    details = _OF_A_BRANCH | _reopened(fact) | {"valid_from": max(fact.valid_from, change.at)}
    details["landed"] = True  # for other machines, which may never have seen the branch
    draft = Draft.of(fact, change.at)._replace(
        scope=fact.holds_in._replace(branch=""), stored=fact, supersedes=hidden, rivals=changed, details=details
    )
    facts.put_fact(change, draft, Source("landing"))


def _land_retirement(change: Change, retirement: Record) -> None:
    """Retire on the trunk what a branch retired, and ask about the facts that were corrected there meanwhile."""
    hidden, changed = _hidden(change, retirement)
    for fact in hidden:
        work = retirement.work | {"ends_it": True} if retirement.work else None
        change.archive(fact.changed(work=work), retirement.why or f"Retired on {retirement.branch}")
    for fact in changed:
        question = rendering.render(change.db.home, "notices/retired-meanwhile.md", fact=fact, branch=retirement.branch)
        conflicts.ask(
            change, question, fact.holds_in._replace(project=change.project), fact=fact.id, claim=conflicts.denial(fact)
        )
    _close(change, retirement)


def _holder(change: Change, fact: Record, branch: str) -> Record | None:
    under_key = records.slot(change.db, fact.project, "fact", fact.key, change.at) if fact.key else []
    scope = Scope(fact.project, branch, fact.package)
    return next(
        (one for one in under_key if one.holds_in == scope and one.valid_from <= change.at and one != fact), None
    )


def _hidden(change: Change, record: Record) -> tuple[list[Record], list[Record]]:
    """Return the facts that a record hides, as they now are: those with the same words, and those corrected since."""
    same: dict[str, Record] = {}
    changed: dict[str, Record] = {}
    for old in filter(None, (records.get(change.db, id) for id in record.hides)):
        if (now := records.successor(change.db, old)) and now.id != record.id:
            if likeness.same(now.text, old.text):
                same[now.id] = now
            else:
                changed[now.id] = now
    return list(same.values()), [fact for id, fact in changed.items() if id not in same]


def _close(change: Change, record: Record) -> None:
    """Close a record, unless this changeset has done so since the record was read."""
    if (latest := records.get(change.db, record.id)) and (latest.is_current or latest.set_aside):
        end = max(latest.valid_from, min(latest.valid_to or change.at, change.at))
        change.restate(latest, "closed", set_aside=None, reason=None, status="active", valid_to=end)


def _reopened(record: Record) -> dict[str, Any]:
    return {"status": "active", "valid_to": None} if record.status == "archived" else {}


class BranchFacts(NamedTuple):
    """One branch's facts, and those that it replaces or retires. They are set aside if it goes with no merge."""

    name: str
    status: Literal["unmerged", "set aside", "never lands"]
    facts: list[Record]
    hidden: list[Record]

    def to_dict(self) -> dict[str, Any]:
        listed = {name: [record.to_dict() for record in getattr(self, name)] for name in ("facts", "hidden")}
        return {"name": self.name, "status": self.status, **listed}


def list_branches(workspace: Workspace) -> list[BranchFacts]:
    db, project = workspace.db, workspace.project
    groups: dict[tuple[str, bool], list[Record]] = defaultdict(list)
    for record in (*branch_records.set_aside(db, project), *branch_records.held(db, project)):
        if record.type == "fact" or record.kind == facts.RETIREMENT:
            groups[record.branch, record.status == "archived"].append(record)
    found = []
    for (name, is_aside), held in groups.items():
        current = list({fact.id: fact for record in held for fact in _ended_by(db, record)}.values())
        own = [record for record in held if record.type == "fact"]
        if own or current:
            branch = BranchFacts(name, "set aside" if is_aside else "unmerged", own, current)
            found.append(branch._replace(status="never lands") if all(one.ships == "no" for one in held) else branch)
    return found


def _ended_by(db: Database, record: Record) -> list[Record]:
    """List the facts that a branch's record would end, or put in question, if it landed now."""
    hidden = filter(None, (records.get(db, id) for id in record.hides))
    found = [records.successor(db, fact) for fact in hidden]
    if record.type == "fact" and record.key:
        under_key = records.slot(db, record.project, "fact", record.key, db.now())
        wider = record.holds_in._replace(branch="")
        found += [fact for fact in under_key if fact.holds_in == wider and fact.valid_from <= db.now()]
    return [fact for fact in found if fact and fact.id != record.id]


def keep_branch(workspace: Workspace, change: Change, name: str) -> None:
    """Land a branch's records as if it had been merged."""
    held = _aside(workspace, name)
    aside = [record for record in held if record.ships != "no"]
    lasting = [record.id for record in aside if record.kind == "handoff"] if aside != held else []
    if all(record.kind == "handoff" for record in aside):
        raise Refused(f"The facts of {name[:80]!r} are only true of that branch, so a merge does not carry them.")
    trunks = location.history(workspace).trunks if workspace.checkout.git_dir else []
    land(workspace, change, aside, next(iter(trunks), "main"), lasting)
    change.text = f"{name} was kept: {change.tally}"


def drop_branch(workspace: Workspace, change: Change, name: str) -> None:
    _drop_records(change, _aside(workspace, name))
    change.text = f"{name} was dropped: {change.tally}"


def _aside(workspace: Workspace, name: str) -> list[Record]:
    """Return a branch's records that were set aside, or else those that it holds, as when it was another clone's."""
    for found in (
        branch_records.set_aside(workspace.db, workspace.project),
        branch_records.held(workspace.db, workspace.project),
    ):
        held = [record for record in found if record.branch == name.strip()]
        if any(record.kind != "handoff" for record in held):
            return held
    raise NotFound(f"No branch called {name[:80]!r} has facts of its own. `afterword branches` lists those that do.")
