"""What every host's adapter starts from."""

from collections.abc import Iterable, Mapping

from afterword import hosts
from afterword.hooks.events import Answer, Event, Host
from afterword.sessions.transcripts import Row, dig
from afterword.store.database import Database


class Adapter(Host):
    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        from afterword.hooks import dispatch  # an event that is ignored or handed to a server does not pay for this

        return dispatch.handle(db, self, event, environment)

    def named(self, name: str) -> Host:
        return hosts.adapter(name)


def tokens(counts: Iterable[Row], *fields: str) -> int:
    """Add up these fields over a host's records of token counts."""
    return sum(dig(count, field, kind=int) for count in counts for field in fields)
