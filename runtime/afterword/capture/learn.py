"""The turn that learns from a project's past: its prompt, and what its plan may and may not do."""

import json
from contextlib import suppress
from pathlib import Path

from afterword import rendering
from afterword.capture.plan import Plan
from afterword.errors import InvalidInput
from afterword.sessions import state
from afterword.sessions.state import Span
from afterword.store import records
from afterword.text import encoding, quoting
from afterword.workspace import Workspace
from afterword.write.report import Report

_KNOWN = 80


def prompt(workspace: Workspace, span: Span, cap: int, *, preview: bool) -> str:
    task = rendering.render(workspace.home, "brief/learn.md", span=span, preview=preview)
    facts = records.current(workspace.db, workspace.project, "fact", limit=_KNOWN)
    known = "\n".join(f"- {rendering.line(fact.text, 160)}" for fact in facts)
    fitting = rendering.whole_lines(known, cap - rendering.utf16_length(task) - 400, rendering.utf16_length)
    return f"{task}\n\n{rendering.render(workspace.home, 'notes.md', notes=fitting)}".strip()


def restricted(workspace: Workspace, span: Span, plan: Plan, report: Report) -> Plan:
    """Cut a plan down so that the past overrules nothing: its facts are dated then, and the handoff is left alone."""
    rows = workspace.db.rows("SELECT loaded, newest, has_more FROM learning_runs WHERE span = ?", [span.token])
    if not rows:
        raise InvalidInput(f"Nothing was written. First call memory_get_state with the key learn:{span.token}.")
    hosts_files, newest, has_more = rows[0]
    loaded = ""
    for file in json.loads(hosts_files):
        with suppress(OSError):
            loaded += _plain(encoding.read_text(Path(file)))
    facts = [fact for fact in plan.facts if _plain(fact.text) not in loaded]
    rules = [rule for rule in plan.rules if _plain(rule.text) not in loaded]
    if repeated := len(plan.facts) + len(plan.rules) - len(facts) - len(rules):
        report.flags.append(f"Left out {repeated} that the host already loads from its instruction files.")
    if has_more:
        report.flags.append("More lies further back. /afterword:learn goes on from here.")
    else:
        report.flags.append("Nothing older is left to read.")
    past = [fact.model_copy(update={"valid_from": fact.valid_from or newest, "supersedes": []}) for fact in facts]
    return Plan(span=plan.span).model_copy(update={"facts": past, "rules": rules, "entities": plan.entities})


def mark_saved(workspace: Workspace, span: Span, changeset: str | None) -> None:
    """Mark a run's material as read, in the save's transaction. The session's own work stays uncaptured."""
    db = workspace.db
    sql = "UPDATE learning_runs SET is_saved = 1, changeset = ifnull(changeset, ?) WHERE span = ?"
    db.execute(sql, [changeset, span.token])
    state.put_span(db, span._replace(status="saved", changeset=changeset or span.changeset))


def _plain(text: str) -> str:
    return f" {' '.join(quoting.words(text))} "
