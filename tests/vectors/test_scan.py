"""The scan's short cuts give what a plain sort gives."""

import tracemalloc

import numpy as np
import pytest

from afterword.vectors.block import REPEATS, numkong
from afterword.vectors.scan import kth_highest

ROWS, DIM = 4301, 256


@pytest.fixture
def vectors():
    noise = np.random.default_rng(0).normal(size=(ROWS, DIM))
    return noise / np.linalg.norm(noise, axis=1, keepdims=True)


@pytest.fixture
def docs(store, vectors):
    docs = store.create_collection("docs", DIM, filter_columns=["few", "many"])
    docs.add(vectors, range(ROWS), [{"few": row % 40, "many": row % 300} for row in range(ROWS)])
    return docs


def assert_exact_each_time(docs, vectors, shown, **options):
    """Returns how many rows the last search scanned."""
    for query in vectors[: REPEATS + 2]:
        found = docs.search(query, target_recall=1.0, explain=True, **options)
        assert (
            found["ids"]
            == [row for row in np.argsort(-np.einsum("rd,d->r", vectors, query)).tolist() if shown[row]][:10]
        )
    return found["explain"]["rows_scanned"]


@pytest.mark.parametrize("k", [1, 10, 100, 2000])
@pytest.mark.parametrize("count", [2000, 2305, 20_011])
def test_the_kth_highest_is_found_in_any_order(k, count):
    noise, places = np.random.default_rng(0).normal(size=count), np.arange(count)
    for scores in (noise, places, -places, np.zeros(count), noise + 9 * (places % (16 * k + 128) == 0)):
        given = scores.astype(np.float32)
        assert kth_highest(given, k) == np.sort(given)[-k]
        assert (given == scores.astype(np.float32)).all()


@pytest.mark.parametrize(("column", "values"), [("few", 40), ("many", 300)])
def test_a_column_matches_any_number_of_values(docs, vectors, column, values):
    for wanted in ([], [-1], [3], [3, 259, 39], list(range(8)), list(range(17)), list(range(300))):
        assert_exact_each_time(docs, vectors, np.isin(np.arange(ROWS) % values, wanted), where={column: wanted})


def test_a_repeated_filter_follows_changes_to_the_mask_and_the_rows(docs, vectors):
    mask = np.arange(ROWS) % 3 == 0
    assert assert_exact_each_time(docs, vectors, mask, allow=mask) == (mask.sum() if numkong else ROWS)
    mask[:2] = False, True
    assert_exact_each_time(docs, vectors, mask, allow=mask)
    before = docs.snapshot()
    docs.delete([1, 3])
    assert_exact_each_time(docs, vectors, mask & (np.arange(ROWS) > 3), allow=mask)
    assert_exact_each_time(before, vectors, mask, allow=mask)
    assert_exact_each_time(docs, vectors, ~np.isin(np.arange(ROWS), [1, 3]))


def test_only_the_last_filters_rows_are_kept(docs, vectors):
    docs.search(vectors[0])
    tracemalloc.start()
    try:
        for mask in np.random.default_rng(0).random((30, ROWS)) < 0.4:
            for query in vectors[:REPEATS]:
                docs.search(query, allow=mask)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < ROWS * DIM
