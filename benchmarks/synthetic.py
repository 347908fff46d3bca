"""A seeded store of any size. Words follow Zipf's law, so that queries meet both common and rare terms."""

import itertools
import json
import random

from afterword.store import keywords, new_id, records
from afterword.text.terms import terms

_COMMON = """the a to of in is for on with and api service invoice queue worker database cache test deploy config user
request error timeout retry migration index token session build release schema client server job payment
webhook""".split()  # noqa: SIM905
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_KINDS = ("fact", "fact", "decision", "lesson", "preference")


class Writer:
    def __init__(self, seed=0):
        self.random = random.Random(seed)
        invented = random.Random(0)
        self.words = _COMMON + ["".join(invented.choices(_SYLLABLES, k=invented.randint(2, 4))) for _ in range(30_000)]
        self._weights = list(itertools.accumulate(1 / rank for rank in range(1, len(self.words) + 1)))

    def sentence(self, words=16):
        return " ".join(self.random.choices(self.words, cum_weights=self._weights, k=words)).capitalize() + "."


def fill(memory, count, seed=0):
    """Add `count` facts to the project, in changesets of 1,000. A tenth describe files."""
    writer = Writer(seed)
    for start in range(0, count, 1000):
        with memory.workspace.change("import").applying(durable=False) as change:
            for number in range(start, min(count, start + 1000)):
                change.add("fact", writer.sentence(), kind=writer.random.choice(_KINDS), data=_data(number))


def fill_quickly(memory, count, seed=0):
    """The same facts as `fill`, for stores of millions. One goes the usual way, and the rest are copies of its row."""
    db, writer = memory.workspace.db, Writer(seed)
    db.execute("PRAGMA cache_size = -500000")
    with memory.workspace.change("import").applying(durable=False) as change:
        first = change.add("fact", writer.sentence(), kind=writer.random.choice(_KINDS), data=_data(0))
    partition = keywords.partition_of(db, first.project, "fact")
    names = "project, type, status, valid_from, valid_to, recorded_at, changeset, origin"
    shared = db.rows(f"SELECT {names} FROM records WHERE seq = ?", [first.seq])[0]
    insert = f"INSERT INTO records (seq, doc, id, kind, digest, text, files, {names}) VALUES ({', '.join('?' * 15)})"
    for start in range(1, count, 50_000):
        rows, entries, files, characters = [], [], [], 0
        for number in range(start, min(count, start + 50_000)):
            doc, text, kind, data = first.doc + number, writer.sentence(), writer.random.choice(_KINDS), _data(number)
            searchable = "\n".join([text, *data.get("files", ())])
            listed = json.dumps(data["files"]) if data else None
            rows.append((doc, doc, new_id(), kind, records.digest(text), text, listed, *shared))
            entries.append((partition << keywords._DOC_BITS | doc, " ".join(terms(searchable))))
            files += [(first.project, path, doc) for path in data.get("files", ())]
            characters += len(searchable)
        db.execute_many(insert, rows)
        db.execute_many("INSERT INTO record_files VALUES (?, ?, ?)", files)
        for at in range(0, len(entries), 1000):  # each commit leaves a segment in the index, as those of `fill` do
            db.execute_many("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", entries[at : at + 1000])
        keywords._count(db, partition, len(rows), characters)
    db.execute("PRAGMA cache_size = -2000")


def _data(number):
    return {"files": [f"src/module{number % 700}.py"]} if number % 10 == 0 else {}
