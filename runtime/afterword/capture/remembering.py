"""One fact, given by a person or a program."""

import os
from typing import Any

from afterword import clock
from afterword.branches import marking
from afterword.recall.search import Searcher
from afterword.workspace import Workspace
from afterword.write import conflicts, facts, inputs, links


def remember(workspace: Workspace, given: dict[str, Any], *, compare: bool = False) -> facts.Written:
    """`compare` also searches for the facts that it may have made wrong, which a bulk load has no use for."""
    files, when = given.get("files") or (), given.get("valid_from")
    paths = [files] if isinstance(files, str | os.PathLike) else files
    more = {"files": [os.fspath(path) for path in paths], "valid_from": None if when is None else clock.parse(when)}
    cleaned = inputs.clean(given | more, "The fact", inputs.Fact)
    on_branch = marking.before_a_write(workspace)
    fact = inputs.parse(inputs.Fact, cleaned, lambda type, reference: facts.find(workspace, type, reference).id)
    linked = links.take(workspace.checkout, fact.text, fact.files)
    near = Searcher(workspace).near(fact.text, fact.cues) if compare else ()
    writer = facts.FactWriter(workspace, workspace.change("remember"), "person", on_branch, is_plan=False)
    with writer.change.applying() as change:
        written = writer.write(fact, linked, near)
        if written.replaced:
            conflicts.follow_facts(change)
    remarks = [*inputs.removed(given | more, cleaned), *written.remarks]
    if written.is_new and not written.record.branch:
        if fact.scope == "branch":
            remarks.append("No unmerged branch is checked out, so it holds for the whole project.")
        elif on_branch and not fact.scope and any(not old.branch for old in written.replaced):
            remarks.append("That holds on every branch. For this branch alone, undo it and give it the scope `branch`.")
    return written._replace(remarks=remarks)
