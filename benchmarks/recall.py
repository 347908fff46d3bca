"""How well recall finds the right record, beside plain BM25 and chromadb.

python benchmarks/recall.py [--coding FILE]... [--locomo FILE] [--model NAME]...
"""

import argparse
import os
import re
import sqlite3
import statistics
import sys
import tempfile
import uuid
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from measure import ROOT, hardware

import recall_sets
from afterword import Memory, config
from afterword.recall.search import Searcher
from afterword.recall.unasked import FIRST_PACK
from afterword.text.languages import STOP_WORDS
from afterword.vectors import OnnxEmbedder

MODEL = config.Settings().recall.model
SHIPPED = sorted((ROOT / "benchmarks" / "data").glob("*.json"))


@contextmanager
def afterword(items, model=MODEL, cues=False, first_prompt=False):
    os.environ["AFTERWORD_RECALL_MODEL"] = model
    with tempfile.TemporaryDirectory() as folder, Memory.open(folder, Path(folder) / "home") as memory:
        ids = {}
        for item in items:
            if item.session:
                record = memory.record(item.text, session=item.session, author=item.kind, at=item.at)
            else:
                record = memory.remember(item.text, kind=item.kind, cues=item.cues if cues else ())
            ids[record.id] = item.id
        memory.reindex()
        pack = Searcher(memory.workspace).for_task
        yield (
            lambda text, limit: [ids[hit.id] for hit in memory.recall(text, limit)],
            lambda text: [ids[hit.id] for hit in (pack(text, FIRST_PACK) if first_prompt else memory.relevant(text))],
        )


def passage(item):
    return f"{item.kind}: {item.text}" if item.session else item.text


@contextmanager
def bm25(items):
    """FTS5's own ranking, with the Porter stemmer, and any of the query's words but the stop words."""
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE notes USING fts5(id UNINDEXED, text, tokenize='porter unicode61')")
    db.executemany("INSERT INTO notes VALUES (?, ?)", [(item.id, passage(item)) for item in items])

    def search(text, limit):
        words = " OR ".join(f'"{word}"' for word in sorted(set(re.findall(r"\w+", text.lower())) - STOP_WORDS))
        sql = "SELECT id FROM notes WHERE notes MATCH ? ORDER BY rank LIMIT ?"
        return [id for (id,) in db.execute(sql, [words or '""', limit])]

    yield search, None
    db.close()


@contextmanager
def chroma(items):
    """With the same model's vectors."""
    import chromadb

    client = chromadb.EphemeralClient(chromadb.Settings(anonymized_telemetry=False))
    notes = client.create_collection(uuid.uuid4().hex, embedding_function=None, metadata={"hnsw:space": "cosine"})
    notes.add(ids=[item.id for item in items], embeddings=embedder().embed([passage(item) for item in items]))
    yield lambda text, limit: notes.query(query_embeddings=embedder().embed([text]), n_results=limit)["ids"][0], None


@cache
def embedder():
    return OnnxEmbedder(MODEL)


def baselines():
    try:
        import chromadb  # noqa: F401
    except ImportError:
        print("chromadb is left out. `pip install -e '.[bench]'` adds it.", file=sys.stderr)
        return {"Plain BM25": bm25}
    return {"Plain BM25": bm25, "chromadb": chroma}


def score(system, cases, limit):
    """Recall, hit rate and silence. The last two are None where nothing is injected or every question has an answer."""
    found, hits, silences = [], [], []
    has_none = any(not question.relevant for case in cases for question in case.questions)
    for case in cases:
        with system(case.items) as (search, relevant):
            for text, wanted, _ in case.questions:
                if wanted:
                    found.append(len(wanted.intersection(search(text, limit))) / len(wanted))
                if relevant and has_none:
                    given = relevant(text)
                    (hits if wanted else silences).append(not wanted.isdisjoint(given) if wanted else not given)
    return [statistics.fmean(samples) if samples else None for samples in (found, hits, silences)]


def report(path, cases, limit, systems):
    items, questions = (sum(len(part) for part in parts) for parts in zip(*cases, strict=True))
    print(f"\n{path.name}: {items} records, {questions} questions\n")
    print(f"| System | Recall@{limit} | Hit rate | Silence |\n|---|---|---|---|")
    if any(item.cues for case in cases for item in case.items):
        with_cues = partial(afterword, cues=True)
        systems = systems | {"Afterword, with cues": with_cues, "... and no model": partial(with_cues, model="none")}
    if any(not question.relevant for case in cases for question in case.questions):
        systems = systems | {"A first prompt's pack, with any cues": partial(afterword, cues=True, first_prompt=True)}
    for name, system in systems.items():
        figures = ["" if figure is None else f"{figure:.3f}" for figure in score(system, cases, limit)]
        print(f"| {name} | {' | '.join(figures)} |", flush=True)


def report_languages(models):
    """What a session's first prompt is given, and what a search finds."""
    print("\nEach language's set: recall@3, hit rate, silence\n")
    print(f"| Language | {' | '.join(models)} |\n|---|{'---|' * len(models)}")
    for path in sorted((ROOT / "benchmarks/data/languages").glob("*.json")):
        systems = (partial(afterword, model=model, cues=True, first_prompt=True) for model in models)
        cells = (", ".join(f"{one:.2f}" for one in score(system, recall_sets.coding(path), 3)) for system in systems)
        print(f"| {path.stem} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coding", type=Path, action="append", default=[], help="a set shaped like those in data/")
    parser.add_argument("--locomo", type=Path, help="LoCoMo's JSON file, or some of its conversations")
    parser.add_argument("--model", action="append", default=[], help="another model to try on the languages")
    arguments = parser.parse_args()
    embedder()  # fails here if the model cannot be had; otherwise keyword figures would be printed under its name
    systems = baselines() | {"Afterword": afterword, "Afterword, no model": partial(afterword, model="none")}
    print(hardware())
    for path in (*SHIPPED, *arguments.coding):
        report(path, recall_sets.coding(path), 3, systems)
    report_languages([MODEL, *arguments.model])
    if arguments.locomo:
        report(arguments.locomo, recall_sets.locomo(arguments.locomo), 10, systems)


if __name__ == "__main__":
    main()
