"""The turn that learns from a project's past: its prompt, and what its plan may and may not do."""

import json
from contextlib import suppress
from pathlib import Path

from afterword import rendering
from afterword.capture.plan import Plan
from afterword.errors import InvalidInput
from afterword.recall.sources import Sources
from afterword.sessions import state
from afterword.sessions.state import Span
from afterword.sessions.typed import Prompt
from afterword.store import records
from afterword.text import encoding, quoting
from afterword.text.encoding import utf16_length
from afterword.workspace import Workspace
from afterword.write import preferences
from afterword.write.facts import link_to_files, missing_files
from afterword.write.inputs import Fact
from afterword.write.report import Report

_KNOWN = 80


def prompt(workspace: Workspace, span: Span, cap: int, *, preview: bool) -> str:
    task = rendering.render(workspace.home, "brief/learn.md", span=span, preview=preview)
    facts = records.current(workspace.db, workspace.project, "fact", limit=_KNOWN)
    listed = preferences.listed(workspace.db, Sources(workspace).place)
    lines = [f"- Preference [{one.short_id}]: {rendering.line(one.text)}" for one in listed]
    lines += [f"- {rendering.line(fact.text, 160)}" for fact in facts if fact.kind != preferences.KIND]
    known = "\n".join(lines)
    fitting = rendering.whole_lines(known, cap - utf16_length(task) - 400, utf16_length)
    return f"{task}\n\n{rendering.as_notes(fitting)}".strip()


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
    said = [one for one in plan.preferences if not one.text or _plain(one.text) not in loaded]
    if repeated := len([*plan.facts, *plan.rules, *plan.preferences]) - len([*facts, *rules, *said]):
        report.flags.append(f"Left out {repeated} that the host already loads from its instruction files.")
    facts = [fact for fact in facts if _has_its_files(workspace, fact, report)]
    if has_more:
        report.flags.append("More lies further back. /afterword:learn goes on from here.")
    else:
        report.flags.append("Nothing older is left to read.")
    past = [fact.model_copy(update={"valid_from": fact.valid_from or newest, "supersedes": []}) for fact in facts]
    said = [one.model_copy(update={"ends": [], "text": "" if one.again else one.text}) for one in said]
    kept = {"preferences": said, "facts": past, "rules": rules, "entities": plan.entities}
    return Plan(span=plan.span).model_copy(update=kept)


def _has_its_files(workspace: Workspace, fact: Fact, report: Report) -> bool:
    """Say whether every file that a fact describes is still there. The report names a fact that is held back."""
    checkout = workspace.checkout
    gone = missing_files(checkout, link_to_files(checkout, fact.text, fact.files).get("files", ()))
    if gone:
        report.flags.append(f"Held back, since {gone[0]} no longer exists: {fact.text}")
    return not gone


def quotable(workspace: Workspace, span: Span) -> list[Prompt]:
    """Return what the person typed in the conversations that a run was given, the latest first."""
    read = workspace.db.value("SELECT read FROM learning_runs WHERE span = ?", [span.token]) or "[]"
    from afterword.capture import learn_material  # with the importers, which no other save needs

    return learn_material.prompts_in(workspace, set(json.loads(read)))


def mark_saved(workspace: Workspace, span: Span, changeset: str | None) -> None:
    """Mark a run's material as read, in the save's transaction. The session's own work stays uncaptured."""
    db = workspace.db
    sql = "UPDATE learning_runs SET is_saved = 1, changeset = ifnull(changeset, ?) WHERE span = ?"
    db.execute(sql, [changeset, span.token])
    state.put_span(db, span._replace(status="saved", changeset=changeset or span.changeset))


def _plain(text: str) -> str:
    return f" {' '.join(quoting.words(text))} "
