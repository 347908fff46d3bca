import numpy as np
import pytest

from afterword.errors import InvalidInput, NotFound, StoreError

ONES = [1.0] * 32
ROW = {"tenant": "acme"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"vectors": np.ones((2, 31))}, "dimension 32"),
        ({"vectors": [ONES, [1.0]]}, "same dimension"),
        ({"vectors": [ONES, [np.nan] * 32]}, "Vector 1 holds a NaN"),
        ({"vectors": [ONES, [-np.inf, *ONES[1:]]]}, "infinity"),
        ({"vectors": [ONES, [0] * 32]}, "Vector 1 is a zero vector"),
        ({"vectors": [["1"] * 32] * 2}, "real numbers"),
        ({"vectors": [ONES]}, "1 vectors for 2 ids"),
        ({"metadata": [ROW]}, "1 metadata rows for 2 ids"),
        ({"metadata": [ROW, {**ROW, "colour": "red"}]}, "Unknown filter column 'colour'"),
        ({"metadata": [ROW, {**ROW, "lang": ["en"]}]}, "metadata value"),
        ({"metadata": None}, "partition key 'tenant'"),
        ({"ids": [0, 0]}, "more than once"),
        ({"ids": "ab"}, "must be a list"),
        *[({"ids": [0, bad]}, "An id must") for bad in (1.5, True, None, 2**63, "", "\ud800")],
    ],
)
def test_a_bad_batch_writes_nothing(docs, fill, change, message):
    (before,) = fill([0])
    with pytest.raises(InvalidInput, match=message):
        docs.upsert(**{"vectors": [ONES, ONES], "ids": [0, 1], "metadata": [ROW, ROW], **change})
    assert docs.ids() == [0]
    assert np.allclose(docs.get([0])[0], before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"query": np.ones(3, np.float32)}, "dimension 32"),
        ({"query": np.zeros(32, np.float32)}, "zero vector"),
        ({"query": np.full(32, np.nan, np.float32)}, "NaN"),
        ({"query": [ONES, ONES]}, "one vector"),
        ({"top_k": -1}, "top_k"),
        ({"where": {"colour": "red"}}, "Unknown filter column"),
        ({"target_recall": 0}, "target_recall"),
        ({"allow": "id"}, "must be a list"),
        ({"allow": [True, False]}, "An id must"),
        ({"allow": np.ones((2, 2), bool)}, "one dimension"),
    ],
)
def test_a_bad_search_says_why(docs, change, message):
    with pytest.raises(InvalidInput, match=message):
        docs.search(**{"query": ONES, **change})


@pytest.mark.parametrize("scale", [1e-300, np.float32(1e-40), np.float32(1e38), 1e300])
def test_only_a_vectors_direction_matters(docs, scale):
    docs.add(np.full((1, 32), scale), ids=[1], metadata=[ROW])
    assert docs.search(np.full(32, scale))["scores"] == pytest.approx([1])


@pytest.mark.parametrize("text", ["../../out", "x'); DROP TABLE rows; --", "a\0b\n", "Ü" * 500])
def test_names_and_keys_stay_text(store, root, text):
    odd = store.create_collection(text, dim=32, partition_by=text, filter_columns=[text * 2])
    odd.add([ONES], ids=[text], metadata=[{text: text, text * 2: text}])
    odd.save()
    assert store.open_collection(text).search(ONES, where={text: text, text * 2: text})["ids"] == [text]
    assert store.list_collections() == [text]
    assert list(root.parent.iterdir()) == [root]


def test_a_collection_is_created_once(store, docs):
    same = {"dim": 32, "partition_by": "tenant", "filter_columns": ["lang"]}
    with pytest.raises(InvalidInput, match="already exists"):
        store.create_collection("docs", **same)
    with pytest.raises(InvalidInput, match="exists with"):
        store.create_collection("docs", dim=8, exist_ok=True)
    assert store.create_collection("docs", **same, exist_ok=True).dim == 32
    with pytest.raises(NotFound):
        store.open_collection("Docs")


def test_what_is_closed_says_so(store, docs):
    with docs.snapshot() as snapshot:
        store.close()
    for view in (docs, snapshot):
        with pytest.raises(StoreError, match="closed"):
            view.search(ONES)
