"""Purging: the one way that anything leaves the store, with the words wherever they are quoted."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from afterword.errors import StoreError
from afterword.privacy import backups, erase_words, leftovers, tombstones
from afterword.privacy.leftovers import Leftover
from afterword.privacy.tombstones import Tombstone
from afterword.sessions import activity, state, texts
from afterword.store import USER, column_list, decisions, keywords, projects, purge_log, records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text import quoting
from afterword.text.quoting import Finder, Span, Words, blanked

_KNOWLEDGE = ("fact", "rule", "skill", "entity")
_BEGINNING = 6  # words
_Blanked = tuple[str, float, int, list[Span]]  # an entry of the log: its session, time, length and spans


class Quoted(NamedTuple):
    """Where the words that are to be erased stand."""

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
    purged_in = {record.project for record in purged}
    slots = {_slot(record) for record in purged}
    linked = {id for record in purged for id in (record.supersedes, record.replaced_by)}
    anywhere, whole, telling = Finder(phrases), Finder(wholes), Finder(wholes | codes)
    rows = [row for row in erase_words.all_said_where(db, anywhere.may_be_in) if row.id not in going]
    near = [row for row in rows if USER in purged_in or row.project in (USER, *purged_in)]
    carried = set()  # the current versions that keep some of the words
    for row in near:
        is_relative = row.id in linked or (row.key and row.type != "episode" and _slot(row) in slots)
        if is_relative or (row.type == "fact" and quoting.words(row.text) in wholes):
            own = erase_words.strings(row)
            if not row.has_ended and anywhere.spans(row.text):
                carried.add(row.id)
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
    """Find a phrase in every project. A backup may hold it in records that the store does not have."""
    finder = quoting.Words(words)
    only_there: dict[tuple[str, str], str] = {}
    holding = []
    positions = _positions(erase_words.all_said_where(db, finder.may_be_in), finder.spans)
    for file in backups.listed(db.home):
        with suppress(StoreError), closing(Database.of_backup(db.home, file)) as backup:
            found = _positions(erase_words.all_said_where(backup, finder.may_be_in), finder.spans)
            only_there |= {version: spans for version, spans in found.items() if version not in positions}
            if found or any(map(finder.spans, backup.column("SELECT text FROM activity"))):
                holding.append(file)
    return Quoted(positions, finder.spans, in_backups=only_there, backups=holding, phrase=finder)


def same_words(db: Database, purged: Sequence[Record]) -> list[Record]:
    """Return the facts that say just the same under another key, unless that is as little as a value."""
    facts = [record for record in purged if record.type == "fact" and quoting.whole(record.text)]
    return [one for fact in facts for one in records.with_text(db, [fact.project], "fact", fact.text, -records.FOREVER)]


def _positions(rows: Iterable[Record], spans_in: Callable[[str], list[Span]]) -> dict[tuple[str, str], str]:
    versions: dict[tuple[str, str], list[Record]] = {}
    for row in rows:
        versions.setdefault((row.id, row.project), []).append(row)
    return {version: found for version, some in versions.items() if (found := erase_words.find(some, spans_in))}


def _said_in(record: Record) -> list[str]:
    """Return the strings that a record says. A document's text is left out: it is its body with our labels added."""
    data = record.data_without(records.LABELS)
    if record.type == "event" and isinstance(record.body, dict):  # the next steps in it are the handoff's
        data["body"] = record.body | {"forward": []}
    text = record.text if record.body is None else ""
    pieces = record.quote.split(" … ")  # which stand apart in the prompts
    return [*erase_words.strings(record._replace(text=text, kind="", key=None, origin={}).with_data(data)), *pieces]


def _slot(record: Record) -> tuple[str, str, str | None]:
    return record.project, record.type, record.plain_key


@dataclass
class Erased:
    """What a purge did, or would do."""

    versions: Sequence[Record] = ()  # as they were
    blanked: Sequence[Record] = ()  # those that quoted its words, as they now are
    unchecked: Sequence[Record] = ()  # those of them whose check held the words, and is gone
    logged: int = 0  # the stored prompts and commands that did
    docs: list[int] = field(default_factory=list)  # whose vectors must go
    backups: list[Path] = field(default_factory=list)  # which still hold it
    mentions: list[Record] = field(default_factory=list)  # that still say the same, and are the person's to purge
    leftovers: Sequence[Leftover] = ()  # its names and numbers that stand elsewhere
    is_in_a_name: bool = False  # a phrase stays where it names something, such as a branch or a folder
    spans_in: Callable[[str], list[Span]] | None = None  # finds its words in any other text
    notices: Sequence[str] = ()

    @property
    def ids(self) -> list[str]:
        return [record.id for record in self.versions]


def versions_of(db: Database, start: Record, *, alone: bool = False) -> list[Record]:
    """Return the versions that go with a record. A branch's fact never replaced the trunk's, which therefore stays."""
    found = [start] if alone else records.versions(db, start)
    found = [one for one in found if one.type != "fact" or start.branch in ("", one.branch)]
    found += [] if alone else _sharing_a_quote(db, found)
    found += same_words(db, found) + _copies_in_enclosed_projects(db, found)
    if not start.suits_a_team:  # so a teammate's fact under the same key is not part of its history
        found = [one for one in found if one.id == start.id or "author" not in one.origin]
    # A branch's retirement of one of them has a reason, which may repeat its words.
    clause = """WHERE project = ? AND type = 'state' AND kind = 'retirement' AND seq = doc AND EXISTS (
                    SELECT 1 FROM json_each(r.hides) WHERE value IN (SELECT value FROM json_each(?)))"""
    return found + records.select(db, clause, [start.project, json.dumps([record.id for record in found])])


def _sharing_a_quote(db: Database, versions: list[Record]) -> list[Record]:
    """Return the preferences that these were made of, and the rules that were made of any of them."""
    quoted = [record for record in versions if record.quote]
    if not quoted:
        return []
    ids = json.dumps([id for record in quoted for id in (record.id, *record.sources)])
    clause = """WHERE retracted_at IS NULL AND quote != '' AND (id IN (SELECT value FROM json_each(?1)) OR type = 'rule'
                AND EXISTS (SELECT 1 FROM json_each(r.sources) WHERE value IN (SELECT value FROM json_each(?1))))"""
    known = {record.id for record in versions}
    return [record for record in records.select(db, clause, [ids]) if record.id not in known]


def _copies_in_enclosed_projects(db: Database, versions: list[Record]) -> list[Record]:
    facts = [record for record in versions if record.type == "fact"]
    ids = [records.copy_id(fact.id, project.id) for project in projects.every(db) for fact in facts]
    return [copy for id in ids for copy in records.select(db, "WHERE id = ? ORDER BY seq DESC LIMIT 1", [id])]


def erase(
    db: Database,
    versions: Sequence[Record] = (),
    clock: float = 0.0,
    *,
    words: Callable[[], Quoted] | None = None,
    with_heirs: bool = False,
    dry_run: bool = False,
) -> Erased:
    """Erase these versions and their quotes, or else `words`, and whatever tombstones from elsewhere newly cover.

    `with_heirs` takes all that is made of a preference among them, also what this store has yet to hear of.
    """
    with db.transaction(durable=True, commit=not dry_run):
        erased_upto, was_unfinished = db.rows("SELECT erased_tombstone, is_purge_unfinished FROM store_state")[0]
        tombstones.put(db, [Tombstone.of(record, clock) for record in versions])
        tombstones.put(db, [Tombstone.of_heirs(one) for one in versions if with_heirs and one.kind == "preference"])
        going = {record.id: record for record in versions} | _covered(db, erased_upto)
        quoted = words() if words else _quotes_of(db, going, versions)
        tombstones.put(db, [Tombstone(*version, clock=clock, spans=at) for version, at in quoted.positions.items()])
        new = [tombstone for _, tombstone in tombstones.after(db, erased_upto)]
        if not (new or going or words or was_unfinished):
            return Erased()

        db.execute("UPDATE store_state SET erased_tombstone = ?", [tombstones.last(db)])
        _delete(db, list(going.values()))
        partial = sorted({one.version for one in new if one.spans})
        before = [row for id in partial if (row := decisions.last_row(db, id))]
        checked = {row.id for row in before if row.check and row.is_current}
        changed = [row for id in partial if (row := erase_words.apply(db, id, tombstones.eraser(db, id)))]
        told = [*going.values(), *(row for row in before if (row.id, row.project) not in quoted.positions)]
        logged, sent = _blank_bookkeeping(db, quoted, told) if going or changed or words else ([], [])
        is_in_a_name = bool(quoted.phrase and _stands_anywhere(db, quoted.phrase))
        left = leftovers.find(db, [text for record in versions for text in _said_in(record)]) if versions else []
        drop_vectors_later(db, [record.doc for record in (*going.values(), *changed)])
        docs = db.column("SELECT doc FROM vectors_to_drop")
        has_erased = bool(docs or words)
        if not dry_run:
            only_in_backups = [Tombstone(*version, spans=at) for version, at in quoted.in_backups.items()]
            purge_log.add(db.home, "tombstone", new + only_in_backups)
            purge_log.add(db.home, "activity", logged + sent)
            if has_erased:
                db.execute("UPDATE store_state SET is_purge_unfinished = 1")
                purge_log.add(db.home, "pruned", [db.value("SELECT min(at) FROM activity") or db.now()])
                state.pass_over_transcripts(db)
    if not dry_run and (has_erased or was_unfinished):
        _leave_no_trace(db, quoted.spans_in)
    ids = [*going, *(record.id for record in changed)]
    held_in = backups.holding(db.home, ids, logged + sent) if docs or logged or sent else []
    return Erased(
        versions=list(going.values()),
        blanked=changed,
        unchecked=[record for record in changed if record.id in checked and not record.check],
        logged=len(logged if logged or ids else sent),
        docs=docs,
        backups=list(dict.fromkeys([*held_in, *quoted.backups])),
        mentions=list(quoted.elsewhere),
        leftovers=left,
        is_in_a_name=is_in_a_name,
        spans_in=quoted.spans_in,
    )


def _quotes_of(db: Database, going: Mapping[str, Record], asked_for: Sequence[Record]) -> Quoted:
    # A conflict goes because it is about a purged fact. Its other side is not what was asked for.
    sources = [one for one in going.values() if one.type != "conflict" or one in asked_for]
    is_a_teammates = not asked_for and any("author" in one.origin for one in sources)
    return of_versions(db, sources, going, spare_knowledge=is_a_teammates)


def drop_vectors_later(db: Database, docs: Sequence[int]) -> None:
    if docs:
        db.execute_many("INSERT OR IGNORE INTO vectors_to_drop VALUES (?)", [[doc] for doc in docs])
        db.execute("UPDATE store_state SET is_purge_unfinished = 1")


def mark_finished(db: Database) -> None:
    """Note that the vectors have gone too. Until then, each `erase` does again what a kill may have cut short."""
    with db.transaction():
        db.execute("DELETE FROM vectors_to_drop")
        db.execute("UPDATE store_state SET is_purge_unfinished = 0")


def after_a_restore(db: Database) -> Erased:
    """Erase again all that was ever purged here."""
    with db.transaction(durable=True):
        known = {USER, *(project.id for project in projects.every(db))}
        noted = (Tombstone(*fields) for fields in purge_log.read(db.home, "tombstone"))
        tombstones.put(db, [tombstone for tombstone in noted if tombstone.project in known and not tombstone.withdrawn])
        # No purge saw the prompts and commands that had been pruned by then.
        db.execute("DELETE FROM activity WHERE at < ?", [max(purge_log.read(db.home, "pruned"), default=0)])
        for session, at, size, spans in purge_log.read(db.home, "activity"):
            for row, text in db.rows("SELECT rowid, text FROM activity WHERE session = ? AND at = ?", [session, at]):
                if len(text) == size:
                    db.execute("UPDATE activity SET text = ? WHERE rowid = ?", [blanked(text, map(tuple, spans)), row])
        if db.home.purge_log.exists():
            texts.erase(db, lambda _: None)  # it may quote words that nobody knows any more
    erased = erase(db)
    if not erased.docs and db.home.purge_log.exists():
        _leave_no_trace(db, lambda text: [])
    return erased


def _delete(db: Database, versions: list[Record]) -> None:
    ids = [record.id for record in versions]
    for record in versions:
        keywords.remove(db, record)
    decisions.mark_unresolved(db, versions)
    for sql in (
        "DELETE FROM decisions WHERE version IN",
        "DELETE FROM records WHERE id IN",
        "UPDATE injections SET record = '' WHERE record IN",
    ):
        db.execute(f"{sql} (SELECT value FROM json_each(?))", [json.dumps(ids)])


def _blank_bookkeeping(db: Database, quoted: Quoted, told: Sequence[Record]) -> tuple[list[_Blanked], list[_Blanked]]:
    """Blank session text and the logs. Return the prompts and commands that changed, and the texts that were sent."""
    spans_in = quoted.spans_in
    texts.erase(db, lambda note: erase_words.edited(note, lambda text, _: blanked(text, spans_in(text)), "/"))
    for reason in db.column(
        "SELECT DISTINCT reason FROM injections WHERE reason GLOB 'file *' OR reason GLOB 'project *'"
    ):
        if spans := spans_in(reason):
            db.execute("UPDATE injections SET reason = ? WHERE reason = ?", [blanked(reason, spans), reason])
    for name in filter(spans_in, db.column("SELECT name FROM instruction_files")):
        db.execute("DELETE FROM instruction_files WHERE name = ?", [name])
    for renames in filter(spans_in, db.column("SELECT renames FROM comparisons")):
        db.execute("UPDATE comparisons SET renames = '{}' WHERE renames = ?", [renames])
    logged: list[_Blanked] = []
    sent: list[_Blanked] = []
    # A model is told a record on a line of its own, which may hold only its beginning, or its id beside its files.
    marks = [text for record in told for text in (record.text, record.short_id, record.id[:6], *_said_in(record))]
    beginnings = Finder(quoting.words(text[:200])[:_BEGINNING] for text in marks)
    for row, session, at, kind, text in db.rows("SELECT rowid, session, at, kind, text FROM activity"):
        spans = spans_in(text) + (_lines_with(beginnings, text) if kind == activity.SENT else [])
        if spans:
            db.execute("UPDATE activity SET text = ? WHERE rowid = ?", [blanked(text, spans), row])
            (sent if kind == activity.SENT else logged).append((session, at, len(text), spans))
    return logged, sent


def _lines_with(finder: Finder, text: str) -> list[Span]:
    return [line.span() for line in re.finditer(".+", text) if finder.spans(line[0].replace("&lt;", "<"))]


def _stands_anywhere(db: Database, phrase: Words) -> bool:
    """Search every table but the keyword index, so that a purge never says that words are gone while they stay."""
    for table in db.column("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'keywords*'"):
        columns = db.column("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'", [table])
        if columns and db.any_text(f"SELECT {column_list(columns)} FROM {table}", phrase.spans):
            return True
    return False


def _leave_no_trace(db: Database, spans_in: Callable[[str], list[Span]]) -> None:
    home = db.home
    for file in (*home.path.glob(f"{home.log_file.name}*"), *home.path.glob(f"{home.problem_file.name}*")):
        with suppress(FileNotFoundError):
            lines = file.read_text(encoding="utf-8", errors="replace").splitlines(keepends=True)
            if (kept := [blanked(line, spans_in(line)) for line in lines]) != lines:
                file.write_text("".join(kept), encoding="utf-8")
    db.execute("INSERT INTO keywords (keywords) VALUES ('optimize')")  # a deleted term lingers until a merge
    db.execute("VACUUM")
    if db.value("PRAGMA wal_checkpoint(TRUNCATE)"):
        raise StoreError("It is erased, but a long read keeps old pages in the WAL. They go when that process ends.")


def _covered(db: Database, done: int) -> dict[str, Record]:
    """Return the versions that the tombstones after this one cover.

    Each gets a tombstone of its own, which may cover more: a duplicate's conflicts.
    """
    found: dict[str, Record] = {}
    while new := tombstones.after(db, done):
        done = new[-1][0]
        held = tombstones.still_held(db, [tombstone for _, tombstone in new if not tombstone.spans])
        found |= {record.id: record for record in held}
        for record in held:
            tombstones.put_covered(db, record)
    return found
