"""Storing a single fact or preference at the moment, with no plan."""

import os
from typing import Any

from afterword import clock, rendering
from afterword.branches import marking
from afterword.capture import elsewhere
from afterword.recall.search import Searcher
from afterword.scope import neighbours
from afterword.sessions import typed
from afterword.workspace import Workspace
from afterword.write import (
    conflicts,
    facts,
    inputs,
)
from afterword.write.fact_writer import FactWriter
from afterword.write.facts import Written
from afterword.write.inputs import Preference
from afterword.write.preference_writer import PreferenceWriter
from afterword.write.quotes import Said
from afterword.write.report import Report, redaction_notices


def remember(workspace: Workspace, given: dict[str, Any], *, compare: bool = False) -> Written:
    """Store one fact. `compare` also searches for those that it may have made wrong, which a bulk load can skip."""
    files, when = given.get("files") or (), given.get("valid_from")
    paths = [files] if isinstance(files, str | os.PathLike) else files
    more = {"files": [os.fspath(path) for path in paths], "valid_from": None if when is None else clock.parse(when)}
    cleaned = inputs.clean(given | more, "The fact", inputs.Fact)
    router, whole = elsewhere.Router(workspace), workspace.change("remember")
    there, fact = router.place(inputs.parse(inputs.Fact, cleaned, router.resolve))
    on_branch = marking.note_branch(there, fact.files, fact.text)
    linked = facts.link_to_files(there.checkout, fact.text, fact.files)
    near = Searcher(there).near(fact.text, fact.cues) if compare else ()
    change = whole if there is workspace else there.change("remember")
    writer = FactWriter(there, change, "person", on_branch, is_plan=False)
    with whole.applying():
        elsewhere.join(change, whole)
        written = writer.write(fact, linked, near)
        if written.replaced:
            conflicts.follow_facts(change)
    remarks = [*redaction_notices(given | more, cleaned), *written.remarks]
    if there is not workspace:
        remarks.append(f"It is stored in the project {neighbours.name(there)}.")
    if written.is_new and not written.record.branch:
        if fact.scope == "branch":
            remarks.append("No unmerged branch is checked out, so it holds for the whole project.")
        elif on_branch and not fact.scope and any(not old.branch for old in written.replaced):
            remarks.append("That holds on every branch. For this branch alone, undo it and give it the scope `branch`.")
    return written._replace(remarks=remarks)


def remember_preference(workspace: Workspace, given: dict[str, Any]) -> Report:
    """Store one preference as it is said. An agent must quote the person. Their own words need no proof."""
    cleaned = inputs.clean(given, "The preference", Preference)
    preference = inputs.parse(Preference, cleaned)
    report = Report(removed=redaction_notices(given, cleaned))
    writer = FactWriter(workspace, workspace.change("remember"), "person", {}, is_plan=False)
    prompts = typed.quotable(workspace.db, workspace.project, workspace.origin.get("session", ""))
    with writer.change.applying() as change:
        words = preference.quote or preference.text
        said = Said(words, typed.Prompt(change.at, words)) if workspace.asker == "person" and words else None
        PreferenceWriter(writer, report, [] if said else prompts, is_capture=False).write(preference, said)
        conflicts.follow_facts(change)
    report.changeset = change.id if change.counts else None
    report.text = rendering.render(workspace.home, "preferred.md", report=report)
    return report
