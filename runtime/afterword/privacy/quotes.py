"""Which words go with a purged record, and where else they stand."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from afterword.errors import StoreError
from afterword.privacy import backups, erase_words
from afterword.sessions import activity
from afterword.store import records
from afterword.store.database import Database
from afterword.store.records import USER, Record
from afterword.text import quoting
from afterword.text.quoting import Finder, Span

_KNOWLEDGE = ("fact", "rule", "skill", "entity")


class Quoted(NamedTuple):
    positions: dict[tuple[str, str], str]  # by version and project
    spans_in: Callable[[str], list[Span]]  # for any other text
    elsewhere: Sequence[Record] = ()  # that still hold it: other projects' records, and facts in their own right
    in_backups: Mapping[tuple[str, str], str] = {}  # the positions in versions that only a backup has
    backups: Sequence[Path] = ()
    phrase: quoting.Words | None = None  # that the person named


def of_versions(db: Database, purged: Sequence[Record], going: Collection[str], *, spare_knowledge: bool) -> Quoted:
    """Find the quotes of purged versions outside the ids that are `going`.

    Words that a remaining fact or version has for a reason of its own are no quotes. With `spare_knowledge`, no fact,
    rule, skill or entity loses any, so that a teammate cannot blank one by writing part of it and purging that.
    """
    wholes = {phrase for record in purged for phrase in quoting.whole(record.text)}
    said = [text for record in purged for text in _said_in(record)]
    codes = {phrase for text in said for phrase in quoting.codes(text)}
    # A document is quoted by its sentences, however short, and not by its text, which has our labels in it.
    sentences = [text for text in said if " " in text or not text.isascii()]
    sentences += [record.text for record in purged if record.body is None]
    phrases = codes.union(*map(quoting.runs, said), *map(quoting.whole, sentences))
    if not phrases:
        return Quoted({}, Finder(()).spans)
    projects, slots = {record.project for record in purged}, {_slot(record) for record in purged}
    linked = {id for record in purged for id in (record.supersedes, record.data.get("replaced_by"))}
    anywhere, whole, telling = Finder(phrases), Finder(wholes), Finder(wholes | codes)
    rows = [row for row in erase_words.rows_where(db, anywhere.may_be_in) if row.id not in going]
    near = [row for row in rows if USER in projects or row.project in (USER, *projects)]
    carried = set()
    for row in near:
        is_relative = row.id in linked or (row.key and row.type != "episode" and _slot(row) in slots)
        if is_relative or (row.type == "fact" and quoting.words(row.text) in wholes):
            own = erase_words.strings(row)
            carried |= {row.id} if row.tier != "archive" and anywhere.spans(row.text) else set()
        elif row.type in _KNOWLEDGE:
            own = [quoting.blanked(text, whole.spans(text)) for text in erase_words.strings(row)]
        else:
            continue
        phrases -= {phrase for text in own for phrase, _ in anywhere.found_in(text)}
    spans_in = Finder(phrases, activity.EXCERPT).spans
    positions = _positions((row for row in near if not (spare_knowledge and row.type in _KNOWLEDGE)), spans_in)
    left = (
        row for row in rows if row.id in carried or ((row.id, row.project) not in positions and telling.spans(row.text))
    )
    return Quoted(positions, spans_in, list({row.id: row for row in left}.values())[:20])


def of_words(db: Database, words: str) -> Quoted:
    """In every project. A backup may hold them in records that the store does not have."""
    finder, only_there, holding = quoting.Words(words), dict[tuple[str, str], str](), []
    positions = _positions(erase_words.rows_where(db, finder.may_be_in), finder.spans)
    for file in backups.listed(db.home):
        with suppress(StoreError), closing(Database.of_backup(db.home, file)) as backup:
            found = _positions(erase_words.rows_where(backup, finder.may_be_in), finder.spans)
            only_there |= {version: spans for version, spans in found.items() if version not in positions}
            if found or any(map(finder.spans, backup.column("SELECT text FROM activity"))):
                holding.append(file)
    return Quoted(positions, finder.spans, in_backups=only_there, backups=holding, phrase=finder)


def same_words(db: Database, purged: Sequence[Record]) -> list[Record]:
    """The facts that say just the same under another key, unless that is as little as a value."""
    facts = [record for record in purged if record.type == "fact" and quoting.whole(record.text)]
    return [one for fact in facts for one in records.with_text(db, [fact.project], "fact", fact.text, -records.FOREVER)]


def _positions(rows: Iterable[Record], spans_in: Callable[[str], list[Span]]) -> dict[tuple[str, str], str]:
    versions: dict[tuple[str, str], list[Record]] = {}
    for row in rows:
        versions.setdefault((row.id, row.project), []).append(row)
    return {version: found for version, some in versions.items() if (found := erase_words.find(some, spans_in))}


def _said_in(record: Record) -> list[str]:
    """A document's text is made from its body, with our own labels in between."""
    data = {
        name: value
        for name, value in record.data.items()
        if name not in ("files", "paths", "cues", "code", "code_on_branches", "shared")
    }
    if record.type == "event" and isinstance(record.body, dict):  # the next steps in it are the handoff's
        data["body"] = record.body | {"forward": []}
    text = record.text if record.body is None else ""
    return erase_words.strings(record._replace(text=text, kind="", key=None, data=data, origin={}))


def _slot(record: Record) -> tuple[str, str, str | None]:
    return record.project, record.type, record.key
