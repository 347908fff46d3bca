"""Erasing some of a version's words where they stand. Its id, its history and its other words stay.

What was erased is kept as positions, so that other stores can erase the same without being told the words.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from afterword.store import column_list, decisions, keywords, marks, records
from afterword.store.database import Database
from afterword.store.decisions import Decision
from afterword.store.records import Record
from afterword.text import quoting
from afterword.text.quoting import Span

Edit = Callable[[str, int], str]  # a string and its address, to the string as it should be

_NOT_WORDS = frozenset(records.details_that_are(records.WORDLESS))
_FIRST_WORDS = records.COLUMNS.index("text")


def edited(value: Any, edit: Edit, path: str = "") -> Any:
    """Edit each string in a JSON value. A name is edited too, unless it is at the top of a record's data."""
    if isinstance(value, str):
        return edit(value, zlib.crc32(f"{path} {len(value)}".encode(errors="replace")))
    if type(value) is int and value > 999:  # such as a PIN or a phone's number. It stays a number if nothing goes
        return value if (text := edited(str(value), edit, path)) == str(value) else text
    if isinstance(value, list):
        return [edited(item, edit, f"{path}/{place}") for place, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if not path:
        return {name: _edited_detail(name, item, edit) for name, item in value.items()}
    return {
        edited(name, edit, f"{path}#{place}"): edited(item, edit, f"{path}/{place}")
        for place, (name, item) in enumerate(value.items())
    }


def _edited_detail(name: str, value: Any, edit: Edit) -> Any:
    """A check that would lose any words goes whole, since what is left would not stop what was approved."""
    if name == "check" and isinstance(value, dict):
        fields = [value[field] for field in sorted(value)]
        return value if edited(fields, edit, "/check") == fields else {}
    return value if name in _NOT_WORDS else edited(value, edit, f"/{name}")


def edited_row(row: Record, edit: Edit) -> Record:
    is_anyones = row.type in ("fact", "entity") or (row.type, row.kind) == ("state", "")
    key = edited(row.key, edit, "key") if is_anyones else row.key
    kind = edited(row.kind, edit, "kind") if row.type == "entity" else row.kind
    origin = {name: edited(value, edit, "file") if name == "file" else value for name, value in row.origin.items()}
    text = edited(row.text, edit, "text")
    return row._replace(text=text, kind=kind, key=key, origin=origin).with_data(edited(row.data, edit))


def edited_version(rows: list[Record], decided: list[Decision], edit: Edit) -> tuple[list[Record], list[Decision]]:
    """Edit a version's rows and decisions. An approval carries over."""
    after = [edited_row(row, edit) for row in rows]
    approvals = {decisions.approved_content(a): decisions.approved_content(b) for a, b in zip(rows, after, strict=True)}

    def edited_decision(decision: Decision) -> Decision:
        data = dict(decision.data)
        if "notes" in data:
            data["notes"] = edited(data["notes"], edit)
        if "approves" in data:
            data["approves"] = approvals.get(data["approves"], data["approves"])
        return decision._replace(data=data)

    return after, [edited_decision(decision) for decision in decided]


def strings(row: Record) -> list[str]:
    found: list[str] = []

    def note(text: str, address: int) -> str:
        found.append(text)
        return text

    edited_row(row, note)
    return found


def find(rows: Iterable[Record], spans_in: Callable[[str], Iterable[Span]]) -> str:
    """Return the positions in one version's rows, as a tombstone keeps them, or "" if there are none."""
    found: set[tuple[int, int, int]] = set()

    def note(text: str, address: int) -> str:
        found.update((address, *span) for span in spans_in(text))
        return text

    for row in rows:
        edited_row(row, note)
    return json.dumps(sorted(found), separators=(",", ":")) if found else ""


def eraser(positions: Iterable[str]) -> Edit:
    cuts: defaultdict[int, list[Span]] = defaultdict(list)
    for some in positions:
        for address, start, end in json.loads(some):
            cuts[address].append((start, end))
    return lambda text, address: quoting.blanked(text, cuts[address]) if address in cuts else text


def apply(db: Database, version: str, edit: Edit) -> Record | None:
    """Edit a stored version. Return its last row as it now is, if anything changed."""
    before = records.select(db, "WHERE id = ? ORDER BY seq", [version])
    known = decisions.of(db, version)
    after, decided = edited_version(before, known, edit)
    if (after, decided) == (before, known):
        return None
    for decision in decided:
        decisions.reword(db, version, decision)
    decisions.mark_unresolved(db, before[-1:])
    keywords.remove(db, before[0])
    columns = records.COLUMNS[_FIRST_WORDS:]
    sql = f"""UPDATE records SET ({column_list(columns)}) = ({marks(columns)}),
              kind = ?, key = ?, digest = CASE WHEN digest IS NOT NULL THEN ? END WHERE seq = ?"""
    for row in after:
        db.execute(sql, [*records.to_row(row)[_FIRST_WORDS:], row.kind, row.key, records.digest(row.text), row.seq])
    keywords.add(db, after[0])
    return after[-1]


def rows_where(db: Database, wanted: Callable[[str], bool], after: int = 0) -> Iterator[Record]:
    """Yield every row whose words, as they are stored, pass a quick test."""
    columns = ["text", "key", "origin", "extra", *(name for name in records.DETAILS if name not in _NOT_WORDS)]
    joined = " || ' ' || ".join(f"ifnull(\"{column}\", '')" for column in columns)
    sql = f"SELECT seq, {joined} FROM records WHERE seq > ? ORDER BY seq LIMIT 500"
    done = after
    while page := db.rows(sql, [done]):
        chosen = json.dumps([seq for seq, stored in page if wanted(stored)])
        yield from records.select(db, "WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq", [chosen])
        done = page[-1][0]


def all_said_where(db: Database, wanted: Callable[[str], bool]) -> Iterator[Record]:
    """Yield those rows, and one for each such decision from another store. One that was overruled has no row."""
    yield from rows_where(db, wanted)
    sql = (
        "SELECT version, json_extract(data, '$.notes') FROM decisions WHERE verb = 'patch' AND applied_in != changeset"
    )
    for version, notes in db.rows(sql):
        if notes and wanted(notes) and (row := decisions.last_row(db, version)):
            yield row.with_data(row.data | json.loads(notes))
