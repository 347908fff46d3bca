"""The first pass over sign bits, which large blocks get."""

import zlib

import numpy as np
import pytest

from afterword.vectors import VectorStore, signs
from rig.damage import KINDS, overwrite

ROWS = 8001


@pytest.fixture(autouse=True)
def left(monkeypatch):
    """Makes small blocks count as large, and lists how many rows each pass left."""
    counts, candidates = [], signs.Signs.candidates

    def counted(*arguments):
        found = candidates(*arguments)
        counts.append(ROWS if found is None else len(found))
        return found

    monkeypatch.setattr(signs, "LEAST_ROWS", 8000)
    monkeypatch.setattr(signs.Signs, "candidates", counted)
    return counts


def units(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def shaped(shape, dim):
    """60 queries, and then the rows."""
    random = np.random.default_rng(0)
    noise = random.normal(size=(ROWS + 60, dim))
    centres = random.normal(size=(40, dim))[random.integers(40, size=len(noise))]
    vectors = {
        "clustered": lambda: centres + noise * 0.7,
        "near duplicates": lambda: centres + noise * 0.05,
        "uniform": lambda: noise,
        "anisotropic": lambda: 0.5 + (centres + noise) / np.sqrt(np.arange(1, dim + 1)),
        "three axes": lambda: noise * (np.arange(dim) < 3),
        "low rank": lambda: noise[:, :8] @ random.normal(size=(8, dim)),
        "sparse": lambda: noise**4 * (random.random(noise.shape) < 0.03) + 1e-6,
    }[shape]()
    return np.split(units(vectors), [60])


def recall(docs, vectors, queries, top_k=10, allow=None, **options):
    shares = []
    for query, every in zip(queries, np.einsum("qd,rd->qr", queries, vectors), strict=True):
        scores = np.where(True if allow is None else allow, every, -2)
        found = docs.search(query, top_k, allow=allow, **options)["ids"]
        assert len(set(found)) == top_k
        shares.append(np.mean(scores[found] >= np.partition(scores, -top_k)[-top_k] - 1e-6))
    return np.mean(shares)


def filled(store, vectors):
    docs = store.create_collection("docs", vectors.shape[1])
    docs.add(vectors, range(len(vectors)))
    return docs


@pytest.mark.parametrize(
    ("shape", "dim", "narrows"),
    [
        ("clustered", 129, True),
        ("clustered", 16, False),
        ("near duplicates", 128, True),
        ("uniform", 128, False),
        ("anisotropic", 256, False),
        ("three axes", 128, True),
        ("low rank", 128, True),
        ("sparse", 160, True),
    ],
)
@pytest.mark.slow
def test_the_target_is_met_on_any_data_and_under_filters(store, left, monkeypatch, shape, dim, narrows):
    monkeypatch.setattr(signs, "PATIENCE", 10**6)  # or a plain scan would answer the hard ones
    queries, vectors = shaped(shape, dim)
    docs = filled(store, vectors)
    assert recall(docs, vectors, queries, target_recall=1.0) == 1
    assert left == []
    assert recall(docs, vectors, queries) >= 0.98
    assert not narrows or np.median(left) < ROWS / 6
    assert recall(docs, vectors, queries, top_k=1) >= 0.98
    assert recall(docs, vectors, queries, top_k=100) >= 0.98
    assert recall(docs, vectors, queries, target_recall=0.8) >= 0.8
    assert recall(docs, vectors, -queries) >= 0.98
    for allow in (np.arange(ROWS) % 2 == 0, vectors @ queries[0] < np.median(vectors @ queries[0])):
        assert recall(docs, vectors, queries, allow=allow) >= 0.98


@pytest.mark.parametrize(("dim", "used"), [(128, 31), (128, 64), (384, 31), (384, 63), (384, 192), (1024, 63)])
@pytest.mark.parametrize("cosine", [-0.3, 0.2, 0.6, 0.9, 0.98])
def test_a_row_just_at_the_cut_is_seldom_missed(dim, used, cosine):
    """The worst case, on vectors that are far from random: each has two coordinates."""
    random, pairs = np.random.default_rng(0), np.arange(2000)
    axes = random.permuted(np.tile(np.arange(dim), (2000, 1)), axis=1)
    queries, rows = np.zeros((2, 2000, dim), np.float32)
    queries[pairs, axes[:, 0]], rows[pairs, axes[:, 0]], rows[pairs, axes[:, 1]] = 1, cosine, (1 - cosine**2) ** 0.5
    queries, rows = signs.rotated(queries), signs.rotated(rows)
    counts = np.take_along_axis((queries > 0) == (rows > 0), np.abs(queries).argsort()[:, -used:], 1).sum(axis=1)
    for target in (0.8, 0.98):
        assert np.mean(counts >= signs._least_count(dim, used, cosine, target)) >= target


@pytest.mark.parametrize("used", [1, 2, 3, 4, 5, 31, 63, 64, 66, 192, 255])
def test_bits_are_added_up_and_compared_rightly(used):
    random = np.random.default_rng(used)
    bits, query = random.random((300, 640)) < 0.5, random.normal(size=300)
    chosen, shown = random.permutation(300)[:used], random.random(640) < 0.7
    expected = (bits[chosen] == (query[chosen, None] > 0)).sum(axis=0)
    counts = signs._agreements(np.packbits(bits, axis=1, bitorder="little").view(np.uint64), query, chosen)
    for least in range(-1, used + 1):
        kept = signs._positions(signs._at_least(counts, signs._packed(shown, 10), least))
        assert kept.tolist() == np.flatnonzero(shown & (expected >= least)).tolist()
    highest = signs._positions(signs._highest(counts, signs._packed(shown, 10), 5))
    assert len(highest) >= 5
    assert highest.tolist() == np.flatnonzero(shown & (expected >= expected[highest].min())).tolist()


def test_the_rotation_is_the_one_that_stored_blocks_were_made_with():
    rotated = signs.rotated(np.arange(384, dtype=np.float32))
    assert np.linalg.norm(rotated) == pytest.approx(np.linalg.norm(np.arange(384)))
    assert zlib.crc32(np.packbits(rotated > 0)) == 1466319061


@pytest.mark.parametrize("dim", [129, 384, 514])
def test_a_query_is_rotated_as_the_rows_were(dim):
    unit = units(np.random.default_rng(0).normal(size=dim))
    assert np.allclose(signs._rotated_query(unit), signs.rotated(unit[None])[0], atol=1e-6)


def test_a_pass_that_saves_nothing_is_seldom_made_until_it_does(store, monkeypatch):
    queries, vectors = shaped("uniform", 128)
    vectors[:20] = units(vectors[0] + vectors[20:40] * 0.2)
    docs, passes, rotate = filled(store, vectors), [], signs._rotated_query
    monkeypatch.setattr(signs, "_rotated_query", lambda unit: passes.append(1) or rotate(unit))

    def made(asked):
        passes.clear()
        assert recall(docs, vectors, asked) >= 0.98
        return len(passes)

    assert made(queries) == 9
    assert made(vectors[:20]) == 17
    assert made(np.stack([*queries[:3], vectors[0]] * 5)) == 20


def test_text_ids_and_deletions_sit_beside_the_signs(store, left):
    _, vectors = shaped("clustered", 128)
    ids = [row if row % 2 else f"row {row}" for row in range(ROWS)]
    docs = store.create_collection("docs", 128)
    docs.add(vectors, ids)
    docs.delete([1])
    assert docs.ids() == ids[:1] + ids[2:]
    assert [docs.search(vectors[row], 1)["ids"] for row in (0, 3, 8000)] == [["row 0"], [3], ["row 8000"]]
    assert 1 not in docs.search(vectors[1])["ids"]
    assert list(docs.get(["row 0"])) == ["row 0"]
    assert max(left) < ROWS / 6


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_signs_are_made_again(root, store, kind):
    queries, vectors = shaped("clustered", 128)
    docs = filled(store, vectors)
    for view in (docs, VectorStore(root).open_collection("docs")):
        assert len(docs) == ROWS
        block = max(root.glob("derived/*"), key=lambda path: path.stat().st_mtime_ns)
        overwrite(block, block.stat().st_size - 100_000, kind, 90_000)
        assert recall(view, vectors, queries) >= 0.98
        assert docs.verify() == 0
        assert not block.exists()
