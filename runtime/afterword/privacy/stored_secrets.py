"""Secrets that are in the store, because they were not recognised when they were written."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from afterword import __version__
from afterword.errors import StoreError
from afterword.privacy import erase_words
from afterword.privacy.purge import Quoted
from afterword.store import exchange, records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.quoting import Span, joined
from afterword.text.redaction import Removal, removals

_LONG = 10  # a shorter secret, or one of letters alone, may be an ordinary word elsewhere


class Leaks(NamedTuple):
    records: list[tuple[Record, list[Removal]]]  # one for each version
    logged: list[Removal]  # in stored prompts and commands


def find(db: Database) -> Leaks:
    """Search the store for secrets. That is slow, so rows in which this release has found none are not read again."""
    found: dict[str, tuple[Record, list[Removal]]] = {}
    last = exchange.last_row(db)
    clean = db.value("SELECT secrets_row FROM store_state WHERE secrets_release = ?", [__version__]) or 0
    for row in erase_words.rows_where(db, bool, after=clean):
        secrets = removals([row.text, row.key, row.data_without(records.HASHED)])
        if row.type in ("entity", "state") and row.body is not None:
            secrets += removals(row.body, row.name)
        if secrets:
            _, earlier = found.get(row.id, (row, []))
            found[row.id] = row, list(dict.fromkeys([*earlier, *secrets]))
    if not found:
        with suppress(StoreError):
            db.execute("UPDATE store_state SET secrets_release = ?, secrets_row = ?", [__version__, last])
    logged = [secret for text in db.column("SELECT DISTINCT text FROM activity") for secret in removals(text)]
    return Leaks(list(found.values()), logged)


def where_they_stand(db: Database, leaks: Leaks) -> Quoted:
    """Locate each secret where it was found. One that is plainly no word is located anywhere at all."""
    every = {secret.text for _, some in leaks.records for secret in some} | {secret.text for secret in leaks.logged}
    plain = [text for text in every if len(text) >= _LONG and not text.isalpha()]

    def spans_in(text: str, secrets: Iterable[Removal] = ()) -> list[Span]:
        own = {secret.text for secret in (*secrets, *removals(text))}.difference(plain)
        patterns = [re.escape(one) for one in plain if one in text] + [rf"(?<!\w){re.escape(one)}(?!\w)" for one in own]
        return joined(match.span() for pattern in patterns for match in re.finditer(pattern, text))

    known = {record.id: secrets for record, secrets in leaks.records}
    quoting = erase_words.rows_where(db, lambda stored: any(text in stored for text in plain))
    positions = {}
    for id in {*known, *(row.id for row in quoting)}:
        rows = records.select(db, "WHERE id = ?", [id])
        if found := erase_words.find(rows, partial(spans_in, secrets=known.get(id, ()))):
            positions[id, rows[0].project] = found
    return Quoted(positions, spans_in)
