"""Moving a branch's records: to the trunk when it lands, to another branch, or aside."""

from collections.abc import Sequence
from typing import Any

from afterword import rendering
from afterword.store import lineage, records
from afterword.store.changes import Change
from afterword.store.places import Scope
from afterword.store.records import Record
from afterword.text import likeness
from afterword.workspace import Workspace
from afterword.write import conflicts, documents, handoffs, retirements

_OF_A_BRANCH = dict.fromkeys(("branch", "hides", "uncommitted", "set_aside", "reason"))


def land(workspace: Workspace, change: Change, held: Sequence[Record], trunk: str) -> None:
    """The records hold for the project from now, and close what they shadowed."""
    for record in held:
        if record.kind == "handoff":
            _hand_over(workspace, change, record, trunk)
        elif record.kind == retirements.KIND:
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


def drop(change: Change, aside: Sequence[Record]) -> None:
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
    theirs = handoffs.read(workspace, record)
    before = documents.handoff(change.db, change.project, name, record.package)
    _close(change, record)
    if before is None:
        since = {
            field: record.data["since"].get(field, record.valid_from) for field in ("summary", "forward", "warnings")
        }
        documents.put_handoff(change, name, record.package, record.body, since=since)
        return
    ours, given = handoffs.read(workspace, before), {}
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
        if (now := lineage.successor(change.db, old)) and now.id != record.id:
            (same if likeness.same(now.text, old.text) else changed)[now.id] = now
    return list(same.values()), [fact for id, fact in changed.items() if id not in same]


def _close(change: Change, record: Record) -> None:
    """It was read before this changeset began, which may have closed it already."""
    if (latest := records.get(change.db, record.id)) and (latest.tier != "archive" or latest.data.get("set_aside")):
        end = max(latest.valid_from, min(latest.valid_to or change.at, change.at))
        change.restate(latest, "closed", {"set_aside": None, "reason": None}, status="active", valid_to=end)


def _reopened(record: Record) -> dict[str, Any]:
    return {"status": "active", "valid_to": None} if record.status == "archived" else {}
