"""Distilling the journal: one digest for each agent and week, worded by a template or by a model."""

import math
import os
from collections import defaultdict

from afterword import clock, rendering
from afterword.sessions import state
from afterword.sessions.state import Span
from afterword.sleep import queries
from afterword.sleep.steps import Step, agent_of, stable_id
from afterword.store import records
from afterword.store.records import Record
from afterword.text.redaction import redact
from afterword.transcripts import total
from afterword.workspace import Workspace

_WEEK = 7 * clock.DAY
_MONDAY = 4 * clock.DAY  # the first after the epoch. Weeks are in UTC, so that the time zone changes no digest
_MOST_SOURCES = 40
_LENGTH = 2000
_MOST_MODEL_CALLS = 8
_MODEL_SECONDS = 90


def resolve(workspace: Workspace) -> list[Step]:
    """Digest whole weeks that ended over a week ago, oldest first, until the journal is within its budget."""
    db, project = workspace.db, workspace.project
    excess = queries.undigested(db, project) - workspace.settings.sleep.journal_budget
    if excess <= 0:
        return []
    undone = queries.ever_set(db, project, "digested_in")
    last_week = _week(db.now()) - 1
    weeks: dict[tuple[float, str], list[Record]] = defaultdict(list)
    for event in sorted(records.current(db, project, "event"), key=lambda event: (event.valid_from, event.doc)):
        if event.kind != "digest" and event.id not in undone and _week(event.valid_from) < last_week:
            weeks[_week(event.valid_from), agent_of(event)].append(event)
    steps = []
    for _, events in sorted(weeks.items()):
        if excess <= 0:
            break
        if len(events) == 1:
            continue
        parts = math.ceil(len(events) / _MOST_SOURCES)
        for part in range(parts):
            sources = events[part * len(events) // parts : (part + 1) * len(events) // parts]
            id = stable_id("digest", [event.id for event in sources])
            steps.append(Step("digest", id, _text(workspace, sources), sources))
            excess -= len(sources)
    return steps


def reword(workspace: Workspace, steps: list[Step]) -> list[Step]:
    """Have a model word the newest few digests. After one failure, the rest keep the template's words."""
    import asyncio  # both take longer to load than a pass with no model takes

    from afterword import background_model

    steps = list(steps)
    for at in range(len(steps))[::-1][:_MOST_MODEL_CALLS]:
        sources = steps[at].sources
        prompt = rendering.render(workspace.home, "sleep/digest-prompt.md", entries=sources)
        asked = background_model.ask(prompt, seconds=_MODEL_SECONDS, max_turns=1, cwd=workspace.home.path)
        outcome = asyncio.run(asked)
        summary = rendering.line(redact(outcome.text), _LENGTH)
        status = "saved" if summary else "dropped"
        span = Span(os.urandom(4).hex(), "", workspace.project, "digest", status, 0, clock.now(), 0)
        state.put_span(workspace.db, span._replace(**total(outcome.usages)._asdict()))
        if not summary:
            workspace.home.log(f"No model worded the digests: {outcome.failure or 'its answer was empty'}")
            break
        steps[at] = steps[at]._replace(text=_text(workspace, sources, summary))
    return steps


def _text(workspace: Workspace, sources: list[Record], summary: str = "") -> str:
    first, last = (clock.iso(event.valid_from)[:10] for event in (sources[0], sources[-1]))
    lines = list(dict.fromkeys(map(_headline, sources)))
    values = {"first": first, "last": last, "count": len(sources), "room": min(200, _LENGTH // len(lines))}
    return rendering.render(workspace.home, "sleep/digest.md", lines=lines, summary=summary, **values)


def _headline(event: Record) -> str:
    summary = event.body.get("summary") if isinstance(event.body, dict) else None
    return summary if summary and isinstance(summary, str) else event.text


def _week(timestamp: float) -> float:
    return (timestamp - _MONDAY) // _WEEK
