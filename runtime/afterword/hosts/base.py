"""What every host's adapter starts from."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from afterword import clock, hosts
from afterword.errors import StoreError
from afterword.hooks import dispatch
from afterword.hooks.events import Answer, Event, Host
from afterword.limits import Row, dig
from afterword.sessions import state
from afterword.store.database import Database
from afterword.text.encoding import estimate_tokens


class Adapter(Host):
    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        with state.noting() as noted:
            answer = dispatch.handle(db, self, event, environment)
        with suppress(StoreError):  # the answer matters more than the record of it
            _note_delivery(db, event, answer, noted)
        return answer

    def named(self, name: str) -> Host:
        return hosts.adapter(name)


def _note_delivery(db: Database, event: Event, answer: Answer, noted: list[float]) -> None:
    """Record what an answer tells the model, if anything. Every host's answers pass through here."""
    text, occasion = answer.reminder or answer.context, event.name if event.kind == "start" else event.kind
    tool, subagent, span = event.tool, event.subagent, ""
    if answer.verdict == "deny":
        text, occasion = answer.reason, "denied"
    elif answer.arguments and tool.task:
        text = answer.arguments[tool.task].removeprefix(tool.arguments[tool.task]).strip()
        occasion, subagent = "task", tool.call
    session = state.get(db, event.session) if text else None
    if session is None:
        return
    from afterword.sessions import deliveries  # most answers tell nothing
    from afterword.text.redaction import redact

    if event.kind == "command":  # whose prompt may quote files and transcripts, which nothing has redacted yet
        occasion, span, text = "typed" if event.typed else "skill", session.span, redact(text)
    delivery = deliveries.Delivery(session.id, clock.now(), occasion, subagent, span, estimate_tokens(text), noted)
    deliveries.note(db, session, delivery, text)


def tokens(counts: Iterable[Row], *fields: str) -> int:
    """Add up these fields over a host's records of token counts."""
    return sum(dig(count, field, kind=int) for count in counts for field in fields)
