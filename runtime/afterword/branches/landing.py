"""Moving a branch's records to the trunk, to another branch or aside, and a person's decision on those."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from afterword import rendering
from afterword.errors import NotFound
from afterword.scope import branch_records, location
from afterword.store import records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import Record, Scope
from afterword.text import likeness
from afterword.workspace import Workspace
from afterword.write import conflicts, documents, facts
from afterword.write import facts as retirements

_OF_A_BRANCH = dict.fromkeys(("branch", "hides", "uncommitted", "set_aside", "reason"))


def land(workspace: Workspace, change: Change, held: Sequence[Record], trunk: str) -> None:
    """The records hold for the project from now, and close what they shadowed."""
    for record in held:
        if record.kind == "handoff":
            _hand_over(workspace, change, record, trunk)
        elif record.kind == facts.RETIREMENT:
            hidden, changed = _hidden(change, record)
            for fact in hidden:
                change.archive(fact, record.why or f"Retired on {record.branch}")
            for fact in changed:
                question = rendering.render(
                    change.db.home, "notices/retired-meanwhile.md", fact=fact, branch=record.branch
                )
                conflicts.add(
                    change, question, {"fact": fact.id, "claim": conflicts.denial(fact), **fact.holds_in.data}
                )
            _close(change, record)
        elif record.type == "fact":
            _land_fact(change, record)
        else:
            change.restate(record, "landed", _OF_A_BRANCH, **_reopened(record))
    conflicts.follow_facts(change)


def to_branch(workspace: Workspace, change: Change, held: Sequence[Record], name: str) -> None:
    """Where that branch has its own value under a key, its own stays."""
    for record in held:
        if record.kind == "handoff":
            _hand_over(workspace, change, record, name)
        elif record.type == "fact" and (own := _holder(change, record, name)):
            change.restate(own, "updated", {"hides": list(dict.fromkeys(own.hides + record.hides))})
            _close(change, record)
        else:
            change.restate(record, "moved", {"branch": name, "set_aside": None, "reason": None}, **_reopened(record))


def set_aside(change: Change, held: Sequence[Record], branch_id: str) -> None:
    for record in held:
        notes = {"set_aside": branch_id, "reason": f"The branch {record.branch} is gone, with no sign of a merge"}
        change.restate(record, "set aside", notes, status="archived", valid_to=max(record.valid_from, change.at))


def _drop_records(change: Change, aside: Sequence[Record]) -> None:
    """They stay in the archive, and nobody is asked again."""
    for record in aside:
        end = record.valid_to or max(record.valid_from, change.at)
        change.restate(record, "dropped", {"set_aside": None}, status="archived", valid_to=end)


def _land_fact(change: Change, fact: Record) -> None:
    scope = fact.holds_in._replace(branch="")
    same_words = [
        other
        for other in records.with_text(change.db, (fact.project,), "fact", fact.text, change.at)
        if other.holds_in == scope and other.key in (None, fact.key) and likeness.same(other.text, fact.text)
    ]
    holder = _holder(change, fact, "")
    hidden, changed = _hidden(change, fact)
    changed = [holder] if holder and holder not in hidden else changed
    replaced = {old.id: old for old in (holder, *hidden, *changed, *same_words) if old}
    for old in replaced.values():
        change.close(old, by=fact.id)
    fields = _reopened(fact) | {"supersedes": fact.supersedes or next(iter(replaced), None)}
    notes = _OF_A_BRANCH | {"landed": True}  # for other machines, which may never have seen the branch
    landed = change.restate(fact, "landed", notes, valid_from=max(fact.valid_from, change.at), **fields)
    for other in changed:  # both sides changed it, and only the merge knows who won
        if not likeness.same(other.text, fact.text):
            conflicts.between(change, landed, other, landed.holds_in.data)


def _hand_over(workspace: Workspace, change: Change, record: Record, name: str) -> None:
    """Its open next steps and warnings join that branch's."""
    theirs = documents.read_handoff(workspace, record)
    before = documents.handoff(change.db, change.project, name, record.package)
    _close(change, record)
    if before is None:
        since = {
            field: record.data["since"].get(field, record.valid_from) for field in ("summary", "forward", "warnings")
        }
        documents.put_handoff(change, name, record.package, record.body, since=since)
        return
    ours, given = documents.read_handoff(workspace, before), {}
    for field in ("forward", "warnings"):
        if new := [item for item in getattr(theirs, field) if item not in getattr(ours, field)]:
            given[field] = new + getattr(ours, field)
    if given:
        documents.update_handoff(change, name, record.package, given)


def _holder(change: Change, fact: Record, branch: str) -> Record | None:
    under_key = records.slot(change.db, fact.project, "fact", fact.key, change.at) if fact.key else []
    scope = Scope(fact.project, branch, fact.package)
    return next(
        (one for one in under_key if one.holds_in == scope and one.valid_from <= change.at and one != fact), None
    )


def _hidden(change: Change, record: Record) -> tuple[list[Record], list[Record]]:
    """The facts that it hides, as they now are: those that say what they did, and those corrected since."""
    same: dict[str, Record] = {}
    changed: dict[str, Record] = {}
    for old in filter(None, (records.get(change.db, id) for id in record.hides)):
        if (now := records.successor(change.db, old)) and now.id != record.id:
            (same if likeness.same(now.text, old.text) else changed)[now.id] = now
    return list(same.values()), [fact for id, fact in changed.items() if id not in same]


def _close(change: Change, record: Record) -> None:
    """It was read before this changeset began, which may have closed it already."""
    if (latest := records.get(change.db, record.id)) and (latest.tier != "archive" or latest.data.get("set_aside")):
        end = max(latest.valid_from, min(latest.valid_to or change.at, change.at))
        change.restate(latest, "closed", {"set_aside": None, "reason": None}, status="active", valid_to=end)


def _reopened(record: Record) -> dict[str, Any]:
    return {"status": "active", "valid_to": None} if record.status == "archived" else {}


class BranchFacts(NamedTuple):
    """They are "set aside" once it is gone with no sign of a merge. `hidden` are those that it replaces or retires."""

    name: str
    status: Literal["unmerged", "set aside"]
    facts: list[Record]
    hidden: list[Record]

    def to_dict(self) -> dict[str, Any]:
        listed = {name: [record.to_dict() for record in getattr(self, name)] for name in ("facts", "hidden")}
        return {"name": self.name, "status": self.status, **listed}


def list_branches(workspace: Workspace) -> list[BranchFacts]:
    db, project = workspace.db, workspace.project
    groups: dict[tuple[str, bool], list[Record]] = defaultdict(list)
    for record in (*branch_records.set_aside(db, project), *branch_records.held(db, project)):
        if record.type == "fact" or record.kind == retirements.RETIREMENT:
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
    found = [records.successor(db, fact) for fact in hidden]
    if record.type == "fact" and record.key:
        under_key = records.slot(db, record.project, "fact", record.key, db.now())
        wider = record.holds_in._replace(branch="")
        found += [fact for fact in under_key if fact.holds_in == wider and fact.valid_from <= db.now()]
    return [fact for fact in found if fact and fact.id != record.id]


def keep_branch(workspace: Workspace, change: Change, name: str) -> None:
    """They land as if the branch had been merged."""
    aside = _aside(workspace, name)
    trunks = location.history(workspace).trunks if workspace.checkout.git_dir else []
    land(workspace, change, aside, next(iter(trunks), "main"))
    change.text = f"{name} was kept: {change.tally}"


def drop_branch(workspace: Workspace, change: Change, name: str) -> None:
    _drop_records(change, _aside(workspace, name))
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
