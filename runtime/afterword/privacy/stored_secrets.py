"""Secrets that are in the store, because they were not recognised when they were written."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from afterword import __version__
from afterword.errors import StoreError
from afterword.privacy import erase_words
from afterword.privacy.purge import Quoted
from afterword.store import exchange, notes, records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.quoting import Span, joined
from afterword.text.redaction import Removal, removals

_CLEAN = "secrets:none upto"
_LONG = 10  # a shorter secret, or one of letters alone, may be an ordinary word elsewhere


class Leaks(NamedTuple):
    records: list[tuple[Record, list[Removal]]]  # one for each version
    logged: list[Removal]  # in stored prompts and commands


def find(db: Database) -> Leaks:
    """It is slow, so rows in which this version has found none are not read again."""
    found: dict[str, tuple[Record, list[Removal]]] = {}
    last, (version, clean) = exchange.last_row(db), notes.get(db, _CLEAN, ("", 0))
    for row in erase_words.rows_where(db, bool, after=clean if version == __version__ else 0):
        said = {name: value for name, value in row.data.items() if name not in ("code", "code_on_branches")}
        secrets = removals([row.text, row.key, said])
        if row.type in ("entity", "state") and row.body is not None:
            secrets += removals(row.body, str(row.data.get("name", "")))
        if secrets:
            found[row.id] = row, list(dict.fromkeys([*found.get(row.id, (row, []))[1], *secrets]))
    if not found:
        with suppress(StoreError):
            notes.put(db, _CLEAN, (__version__, last))
    logged = [secret for text in db.column("SELECT DISTINCT text FROM activity") for secret in removals(text)]
    return Leaks(list(found.values()), logged)


def where_they_stand(db: Database, leaks: Leaks) -> Quoted:
    """Where each was found, and anywhere at all for one that is plainly no word."""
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
        if found := erase_words.find(rows, lambda text, id=id: spans_in(text, known.get(id, ()))):  # type: ignore[misc]
            positions[id, rows[0].project] = found
    return Quoted(positions, spans_in)
