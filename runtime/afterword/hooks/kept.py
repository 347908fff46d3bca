"""The one line that says what a capture kept."""

from collections import Counter

from afterword.hooks.context import HookContext
from afterword.sessions.state import Span
from afterword.store import changes
from afterword.store.records import Record


def line(hook: HookContext, span: Span) -> str:
    """Count what a span's save wrote. It quotes nothing, because a host may show the line to the model."""
    written = changes.written(hook.db, span.changeset) if span.changeset else []
    counts = Counter(noun for record in written if (noun := _noun(record)))
    has_handoff = any(record.type == "state" for record in written)
    return hook.say("notices/captured.md", span=span, counts=sorted(counts.items()), has_handoff=has_handoff)


def _noun(record: Record) -> str:
    if record.has_ended or record.type in ("event", "state"):
        return ""
    if record.status == "pending":
        return f"proposed {record.type}"
    if record.type == "fact" and record.kind == "preference":
        return "preference"
    return "note" if record.type == "entity" else record.type
