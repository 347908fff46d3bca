import os

import numpy as np
import pytest

from afterword.vectors import VectorStore, scope_key


def recall(view, vectors, queries, allowed=None, **options):
    shares = []
    for query in queries:
        scores = vectors @ query if allowed is None else np.where(allowed, vectors @ query, -np.inf)
        shares.append(len(set(np.argsort(-scores)[:10]) & set(view.search(query, **options)["ids"])) / 10)
    return np.mean(shares)


def plan(view, query, **options):
    return view.search(query, explain=True, **options)["explain"]["plan"]


def test_a_partition_query_scans_that_partition_alone(docs, fill):
    query = fill(range(300))[0]
    fill(range(300, 1000), "globex")
    one = docs.search(query, where={"tenant": "acme"}, explain=True)["explain"]
    assert (one["plan"], one["partitions"], one["rows_scanned"]) == ("partition_scan", ["acme"], 300)
    german = docs.search(query, where={"lang": "de"}, explain=True)["explain"]
    assert (german["plan"], german["partitions"], german["rows_scanned"]) == ("scatter_gather", ["acme", "globex"], 100)


def test_filters_apply_before_the_cut(docs, fill):
    vectors = fill(range(12_000))
    german = np.arange(12_000) % 10 == 0
    assert recall(docs, vectors, vectors[:5], german, where={"lang": "de"}) == 1
    assert recall(docs, vectors, vectors[:5], german, allow=german) == 1
    assert docs.search(vectors[0], allow=iter([]))["ids"] == []
    assert sorted(docs.search(vectors[0], allow=np.array([7, 11_999, 50_000]))["ids"]) == [7, 11_999]
    assert sorted(docs.search(vectors[9], allow=np.ones(3, bool))["ids"]) == [0, 1, 2]


def test_a_search_returns_what_there_is(docs, fill):
    assert docs.search(np.ones(32)) == {"ids": [], "scores": []}
    query = fill(range(3))[0]
    assert len(docs.search(query, top_k=10**12)["ids"]) == 3
    assert docs.search(query, top_k=0)["ids"] == []
    for where in ({"tenant": "nobody"}, {"tenant": []}, {"lang": "fr"}):
        assert docs.search(query, where=where)["ids"] == []


@pytest.mark.parametrize("target", [0.98, 1.0])
def test_rows_closer_than_their_codes_can_tell_are_ranked_truly(store, target):
    random = np.random.default_rng(1)
    vectors = random.normal(size=384) + random.normal(size=(3021, 384)) * 0.1
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    duplicates = store.create_collection("duplicates", dim=384)
    duplicates.add(vectors[20:], ids=range(3001))
    assert recall(duplicates, vectors[20:], vectors[:20], target_recall=target) >= target


def test_rounding_errors_that_add_up_lose_no_rows(store):
    """The nearer rows have 192 coordinates that all round down, and the others have 165 that all round up."""
    random = np.random.default_rng(1)
    kinds = [np.where(np.arange(384) < count, level, 0) for count, level in ((192, 3.45), (165, 3.55))]
    vectors = random.permuted(np.tile(kinds, (150, 1)), axis=1)
    vectors[:, 0] = 127
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    docs = store.create_collection("levels", dim=384)
    docs.add(vectors, ids=range(300))
    assert recall(docs, vectors, 1 + random.normal(size=(30, 384)) * 0.3) >= 0.98


def test_scope_keys_keep_their_parts_apart():
    parts = [("a", "b"), ("a,b",), ('a","b',), ("a", "b", ""), (1,), ("1",), (True,), (None,), ("null",)]
    assert len({scope_key(*each) for each in parts}) == len(parts)
    assert scope_key("a", np.int64(1)) == scope_key("a", 1)


class TestGraph:
    @pytest.fixture
    def vectors(self, docs, fill):
        vectors = fill(range(1500))
        fill(range(5000, 5300), "small")
        docs.build_index(min_rows=1000, target_recall=0.95)
        return vectors

    def test_it_serves_big_partitions_at_the_target_after_reopening(self, root, vectors):
        docs = VectorStore(root).open_collection("docs")
        queries = np.random.default_rng(2).normal(size=(50, 32))
        acme = {"tenant": "acme"}
        assert (docs.stats()["min_rows"], docs.stats()["target_recall"]) == (1000, 0.95)
        assert plan(docs, queries[0], where=acme) == "graph"
        assert recall(docs, vectors, queries, where=acme) >= 0.95
        for options in (
            {"where": {"tenant": "small"}},
            {"where": acme, "target_recall": 1.0},
            {"where": acme, "target_recall": 0.9999},
            {"where": acme, "top_k": 500},
            {"where": {**acme, "lang": "de"}},
        ):
            assert plan(docs, queries[0], **options) == "partition_scan"

    def test_it_follows_later_writes(self, docs, fill, vectors):
        newer = fill(range(1400, 2000))
        docs.delete([3])
        for _ in range(2):
            assert plan(docs, newer[0]) == "graph"
            assert docs.search(newer[-1], 1)["ids"] == [1999]
            assert 3 not in docs.search(vectors[3])["ids"]
            assert docs.search(vectors[1400])["scores"][0] < 0.9
            docs.compact()

    def test_a_filter_that_hides_the_neighbourhood_falls_back_to_the_scan(self, docs, vectors):
        far = vectors @ vectors[0] < 0.1
        assert plan(docs, vectors[0], allow=far) != "graph"
        assert recall(docs, vectors, vectors[:1], far, allow=far) == 1

    @pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 100)], ids=["lost", "cut"])
    def test_a_damaged_one_costs_no_rows_and_is_rebuilt(self, root, docs, vectors, damage):
        assert plan(docs, vectors[0]) == "graph"
        damage(*root.glob("derived/*.graph"))
        for view in (docs, VectorStore(root).open_collection("docs")):
            assert view.search(vectors[5], 1)["ids"] == [5]
        docs.build_index(min_rows=1000, target_recall=0.95)
        assert plan(VectorStore(root).open_collection("docs"), vectors[0]) == "graph"
