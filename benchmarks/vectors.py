"""Speed, recall, memory and disk of afterword.vectors, beside faiss on the same rows in the same run.

python benchmarks/vectors.py [--no-model] [--only speed|shapes] [--embeddings FILE]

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
from itertools import cycle
from pathlib import Path
from typing import Any

import measure  # noqa: F401  (it puts the project on the path)
import numpy as np
from numpy.typing import NDArray

from afterword.vectors import Collection, OnnxEmbedder, VectorStore
from vector_data import SHAPES, Floats, embedded, shaped

DIM = 384
ROWS = 100_000
QUERIES = 300
REAL_ROWS = (30_000, ROWS + QUERIES)  # with the queries, and as far as the docstrings go
HEADER = "\n| Query | p50 ms | p95 ms | faiss p50 ms | Times faster | Target | Recall@10 |\n" + "|---" * 7 + "|"
FILTER_TARGETS = {50: 2, 10: 1}
Search = Callable[[Floats], Any]
Filter = tuple[NDArray[np.intp], dict[str, Any]]  # the ids that pass, and the options of `search`


def timed(
    searches: Sequence[Search], queries: Floats, clock: Callable[[], float] = time.process_time
) -> NDArray[np.float64]:
    """p50 and p95 in ms of CPU time for each. They take turns in runs of 30, so a busy spell slows them alike."""
    times: list[list[float]] = [[] for _ in searches]
    for run in np.array_split(queries, len(queries) // 30):
        for search, spent in zip(searches, times, strict=True):
            search(run[0])
            for query in run:
                began = clock()
                search(query)
                spent.append((clock() - began) * 1000)
    return np.percentile(times, [50, 95], axis=1).T


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def recall(found: Sequence[Sequence[int]], scores: Floats) -> float:
    """Compared by score, so that one of two equal rows counts as well as the other."""
    tenths = np.partition(scores, -10, axis=1)[:, -10] - 1e-6
    return float(
        np.mean([np.sum(row[ids] >= tenth) for ids, row, tenth in zip(found, scores, tenths, strict=True)]) / 10
    )


class Comparison:
    def __init__(self, vectors: Floats, queries: Floats, missed: list[str]) -> None:
        self.vectors = vectors
        self.queries = queries
        self.missed = missed

    def row(self, label: str, docs: Collection, ids: NDArray[np.intp], target: float | None, **options: Any) -> None:
        self.filters_row(label, docs, [(ids, options)], target)

    def filters_row(self, label: str, docs: Collection, filters: list[Filter], target: float | None) -> None:
        """Each query takes the next filter. For each, faiss gets an index that holds only the rows that pass it."""
        import faiss

        peers = [faiss.IndexFlatIP(DIM) for _ in filters]
        for peer, (ids, _) in zip(peers, filters, strict=True):
            peer.add(self.vectors[ids])
        self._beside(peers, label, docs, filters, target)

    def fast_scan_row(self, label: str, docs: Collection, target: float | None) -> None:
        """FastScan refines the fewest candidates that bring its recall to 0.98. Its training is not timed."""
        import faiss

        index = faiss.index_factory(DIM, f"PQ{DIM // 2}x4fs,RFlat", faiss.METRIC_INNER_PRODUCT)
        index.train(self.vectors[:10_000])
        index.add(self.vectors)
        scores = self.queries @ self.vectors.T
        for factor in (1, 2, 3, 4, 6, 8, 12, 16, 32, 64):
            index.k_factor = factor
            if (reached := recall(index.search(self.queries, 10)[1], scores)) >= 0.98:
                break
        label = f"{label}, beside FastScan at {reached:.3f}"
        self._beside([index], label, docs, [(np.arange(index.ntotal), {})], target)

    def _beside(
        self, peers: list[Any], label: str, docs: Collection, filters: list[Filter], target: float | None
    ) -> None:
        asked, peer = cycle([options for _, options in filters]), cycle(peers)
        searches: list[Search] = [lambda q: docs.search(q, **next(asked)), lambda q: next(peer).search(q[None], 10)]
        ours, theirs = timed(searches, self.queries)
        turns = zip(self.queries, cycle(filters))
        found = [ids.searchsorted(docs.search(query, **options)["ids"]).tolist() for query, (ids, options) in turns]
        step = len(filters)
        recalls = [
            recall(found[i::step], self.queries[i::step] @ self.vectors[ids].T) for i, (ids, _) in enumerate(filters)
        ]
        reached, ratio = np.mean(recalls), theirs[0] / ours[0]
        print(
            f"| {label} | {ours[0]:.2f} | {ours[1]:.2f} | {theirs[0]:.2f} | {ratio:.2f} | {target or ''} "
            f"| {reached:.3f} |",
            flush=True,
        )
        if reached < filters[0][1].get("target_recall", 0.98) or ratio < (target or 0):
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
    queries = shaped("clustered", QUERIES, 2)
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


def shapes(root: Path, embeddings: Path | None, missed: list[str]) -> None:
    """Other data than clusters. No query is a stored row."""
    print(HEADER)
    sizes = [("MiniLM", rows) for rows in REAL_ROWS if embeddings] + [(shape, ROWS) for shape in SHAPES[1:]]
    for shape, rows in sizes:
        if embeddings and shape == "MiniLM":
            queries, vectors = np.split(embedded(max(REAL_ROWS), embeddings)[:rows], [QUERIES])
        else:
            queries, vectors = shaped(shape, QUERIES // 2, 2), shaped(shape, rows, 1)
        compare, every = Comparison(vectors, queries, missed), np.arange(len(vectors))
        label = f"{shape[0].upper()}{shape[1:]}, {len(vectors):,}"
        with tempfile.TemporaryDirectory(dir=root) as folder, VectorStore(folder) as store:
            docs = filled(store, "docs", vectors, ROWS)
            compare.row(label, docs, every, None)
            if shape == "MiniLM":
                compare.fast_scan_row(label, docs, 0.5 if rows >= ROWS else None)
            if shape == "MiniLM" and rows >= ROWS:
                compare.filters_row(f"{label}, a column keeps 50%", docs, by_column(every, 50, 1), None)
                compare.filters_row(f"{label}, a column keeps 10%, changing", docs, by_column(every, 10, 10), None)
            if shape in ("MiniLM", "uniform") and rows >= ROWS:
                compare.row(f"{label}, `target_recall=1.0`", docs, every, None, target_recall=1.0)


def by_column(ids: NDArray[np.intp], share: int, count: int) -> list[Filter]:
    buckets = [list(range(i * share, (i + 1) * share)) for i in range(count)]
    return [(ids[np.isin(ids % 100, wanted)], {"where": {"bucket": wanted}}) for wanted in buckets]


def by_mask(ids: NDArray[np.intp], share: int, count: int) -> list[Filter]:
    return [(ids[mask], {"allow": mask}) for mask in np.random.default_rng(3).random((count, len(ids))) < share / 100]


def speed(root: Path, model: bool, missed: list[str]) -> None:
    vectors, queries = shaped("clustered", ROWS, 1), shaped("clustered", QUERIES, 2)
    compare = Comparison(vectors, queries, missed)
    every = np.arange(ROWS)
    first = {"tenant": 0}
    print(HEADER)
    with VectorStore(root / "others") as others, VectorStore(root / "big") as store:
        solo = filled(others, "solo", vectors[:1000], ROWS)
        compare.row("1,000 rows", solo, every[:1000], None, where=first)
        compare.row("10,000 rows", filled(others, "medium", vectors[:10_000], ROWS), every[:10_000], 1.2, where=first)
        notes = [f"Add {ROWS:,} rows in one call | {seconds(lambda: filled(store, 'big', vectors, ROWS)):.1f} s"]
        big = store.open_collection("big")
        compare.row("100,000 rows", big, every, 5, where=first)
        compare.fast_scan_row("100,000", big, 0.5)
        compare.row("100,000, `target_recall=1.0`", big, every, None, where=first, target_recall=1.0)
        for kind, made, shares in (("column", by_column, (50, 10, 1)), ("mask", by_mask, (99, 50, 10, 1))):
            for share in shares:
                label, target = f"100,000, a {kind} keeps {share}%", FILTER_TARGETS.get(share)
                compare.filters_row(label, big, made(every, share, 1), target)
                if share < 50:
                    compare.filters_row(f"{label}, changing", big, made(every, share, 10), target)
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
        notes.append(f"`verify` | {seconds(big.verify):.1f} s")
        notes += in_new_process(root / "big", model)
        (upsert,) = timed([lambda q: big.upsert(q[None], ids=[ROWS], metadata=[first])], queries, time.perf_counter)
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-model", action="store_true", help="skip the ONNX model, which needs a download")
    parser.add_argument("--only", choices=["speed", "shapes"], help="run one half")
    kept = Path(tempfile.gettempdir()) / "afterword-docstring-embeddings.npy"
    parser.add_argument(
        "--embeddings", type=Path, default=kept, help="a file of real embeddings, made if it is missing"
    )
    options = parser.parse_args()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    missed: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        if options.only != "shapes":
            speed(Path(folder), not options.no_model, missed)
        if options.only != "speed":
            shapes(Path(folder), None if options.no_model else options.embeddings, missed)
    if missed:
        raise SystemExit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
