"""Speed, recall, memory and disk of afterword.vectors, beside faiss IndexFlatIP on the same rows in the same run.

python benchmarks/vectors.py [--no-model]

Prints Markdown, and exits 1 if a target is missed. The memory figures need Linux.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import argparse
import multiprocessing
import platform
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import measure  # noqa: F401  (it puts the project on the path)
import numpy as np
from numpy.typing import NDArray

from afterword.vectors import Collection, OnnxEmbedder, VectorStore

DIM = 384
ROWS = 100_000
QUERIES = 300
Floats = NDArray[np.float32]
Search = Callable[[Floats], Any]


def clustered(rows: int, seed: int) -> Floats:
    """Unit vectors around 200 fixed centres. Two of one cluster have a cosine near 0.5."""
    centres = np.random.default_rng(0).standard_normal((200, DIM), np.float32)
    random = np.random.default_rng(seed)
    vectors = centres[random.integers(200, size=rows)] + random.standard_normal((rows, DIM), np.float32)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def timed(searches: Sequence[Search], queries: Floats) -> NDArray[np.float64]:
    """p50 and p95 in ms for each search. They take turns in runs of 30, so a busy spell slows them alike."""
    times: list[list[float]] = [[] for _ in searches]
    for run in np.array_split(queries, len(queries) // 30):
        for search, spent in zip(searches, times, strict=True):
            search(run[0])
            for query in run:
                began = time.perf_counter()
                search(query)
                spent.append((time.perf_counter() - began) * 1000)
    return np.percentile(times, [50, 95], axis=1).T


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


class Comparison:
    def __init__(self, vectors: Floats, queries: Floats) -> None:
        self.vectors = vectors
        self.queries = queries
        self.missed: list[str] = []

    def row(self, label: str, docs: Collection, ids: NDArray[np.intp], target: float | None, **options: Any) -> None:
        """One table row. faiss gets an index that holds only the rows that pass the filter."""
        import faiss

        flat = faiss.IndexFlatIP(DIM)
        flat.add(self.vectors[ids])
        ours, theirs = timed([lambda q: docs.search(q, **options), lambda q: flat.search(q[None], 10)], self.queries)
        found = [docs.search(query, explain=True, **options) for query in self.queries]
        truths = ids[flat.search(self.queries, 10)[1]].tolist()
        recall = np.mean([len(set(got["ids"]) & set(truth)) / 10 for got, truth in zip(found, truths, strict=True)])
        plans = ", ".join(sorted({got["explain"]["plan"] for got in found}))
        ratio = theirs[0] / ours[0]
        print(
            f"| {label} | {plans} | {ours[0]:.2f} | {ours[1]:.2f} | {theirs[0]:.2f} | {ratio:.2f} | {target or ''} "
            f"| {recall:.3f} |",
            flush=True,
        )
        if recall < 0.98 or ratio < (target or 0):
            self.missed.append(label)


def filled(store: VectorStore, name: str, vectors: Floats, partition_rows: int) -> Collection:
    docs = store.create_collection(name, dim=DIM, partition_by="tenant", filter_columns=["bucket"])
    metadata = [{"tenant": i // partition_rows, "bucket": i % 100} for i in range(len(vectors))]
    docs.add(vectors, ids=range(len(vectors)), metadata=metadata)
    docs.save()
    return docs


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def footprint(root: Path, model: bool) -> list[str]:
    """Runs in a new process."""
    queries = clustered(QUERIES, 2)
    lines = [f"Resident after the imports | {resident_mb():.0f} MB"]
    began = time.perf_counter()
    docs = VectorStore(root).open_collection("big")
    rows = len(docs)
    lines.append(f"Open and count {rows:,} rows | {(time.perf_counter() - began) * 1000:.1f} ms")
    lines.append(f"Resident once open | {resident_mb():.0f} MB")
    for query in queries:
        docs.search(query)
    lines.append(f"Resident after {QUERIES} searches | {resident_mb():.0f} MB")
    if model:
        embedder = OnnxEmbedder()
        texts = [f"Invoice export number {i} runs on the exports queue." for i in range(200)]
        lines.append(f"MiniLM, short texts a second | {len(texts) / seconds(lambda: embedder.embed(texts)):.0f}")
        embedder.embed(["a long text " * 500])
        lines.append(f"Resident with MiniLM as well | {resident_mb():.0f} MB")
    return lines


def in_new_process(root: Path, model: bool) -> list[str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(footprint, root, model).result()


def disk_mb(root: Path, pattern: str) -> str:
    return f"{sum(path.stat().st_size for path in root.glob(pattern)) / 1e6:.0f} MB"


def run(root: Path, model: bool) -> list[str]:
    vectors, queries = clustered(ROWS, 1), clustered(QUERIES, 2)
    compare = Comparison(vectors, queries)
    every = np.arange(ROWS)
    first = {"tenant": 0}
    print("| Query | Plan | p50 ms | p95 ms | faiss p50 ms | Times faster | Target | Recall@10 |\n" + "|---" * 8 + "|")
    with VectorStore(root / "others") as others, VectorStore(root / "big") as store:
        solo = filled(others, "solo", vectors[:1000], ROWS)
        compare.row("1,000 rows", solo, every[:1000], None, where=first)
        compare.row("10,000 rows", filled(others, "medium", vectors[:10_000], ROWS), every[:10_000], 1.2, where=first)
        notes = [f"Add {ROWS:,} rows in one call | {seconds(lambda: filled(store, 'big', vectors, ROWS)):.1f} s"]
        big = store.open_collection("big")
        compare.row("100,000 rows", big, every, 2, where=first)
        compare.row("100,000, `target_recall=1.0`", big, every, None, where=first, target_recall=1.0)
        for share in (50, 10, 1):
            where = {"bucket": list(range(share))}
            compare.row(f"100,000, a column keeps {share}%", big, every[every % 100 < share], None, where=where)
        for share in (99, 50, 10, 1):
            mask = np.random.default_rng(3).random(ROWS) < share / 100
            compare.row(f"100,000, a mask keeps {share}%", big, every[mask], None, allow=mask)
        many = filled(others, "many", vectors, 1000)
        compare.row("100 partitions of 1,000, all", many, every, None)
        alone, among = timed([lambda q: solo.search(q, where=first), lambda q: many.search(q, where=first)], queries)
        notes.append(f"A 1,000-row partition among 100, over its solo time (target 1.5) | {among[0] / alone[0]:.2f}")
        if among[0] > alone[0] * 1.5:
            compare.missed.append("one partition among 100")

        nothing, some = np.zeros(ROWS, np.bool_), every[::333].tolist()
        masked, got = timed([lambda q: big.search(q, allow=nothing), lambda _: big.get(some)], queries)
        notes.append(f"Apply a mask to {ROWS:,} rows | {masked[0]:.2f} ms")
        notes.append(f"`get` {len(some)} ids | {got[0]:.2f} ms")
        notes.append(f"`ids()` | {seconds(big.ids) * 1000:.1f} ms")
        notes += in_new_process(root / "big", model)
        (upsert,) = timed([lambda q: big.upsert(q[None], ids=[ROWS], metadata=[first])], queries)
        notes.append(f"Upsert one row, p50 and p95 | {upsert[0]:.2f} and {upsert[1]:.2f} ms")
        big.delete([ROWS])
        big.upsert(vectors[:1], ids=[0], metadata=[first])
        notes.append(f"`compact`, without a graph | {seconds(big.compact):.1f} s")

        notes.append(f"`build_index`, on {os.cpu_count()} cores | {seconds(big.build_index):.0f} s")
        compare.row("100,000 with the graph", big, every, 6, where=first)
        notes.append("With the graph: " + in_new_process(root / "big", False)[-1].lower().replace("mb", "MB"))
    for what, pattern in (("SQLite", "vectors.db"), ("blocks", "derived/*.block"), ("graph", "derived/*.graph")):
        notes.append(f"Disk: {what} | {disk_mb(root / 'big', pattern)}")
    print("\n| Measure | Result |\n|---|---|", *(f"| {note} |" for note in notes), sep="\n")
    return compare.missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-model", action="store_true", help="skip the ONNX model, which needs a download")
    model = not parser.parse_args().no_model
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    with tempfile.TemporaryDirectory() as folder:
        missed = run(Path(folder), model)
    if missed:
        raise SystemExit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
