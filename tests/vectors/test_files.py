import os
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from afterword.errors import NotFound, StoreError
from afterword.vectors import VectorStore
from afterword.vectors.block import quantize


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def zero(path):
    path.write_bytes(bytes(path.stat().st_size))


@pytest.mark.parametrize(
    "damage", [os.unlink, zero, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 5000)]
)
def test_a_damaged_block_is_rebuilt(root, docs, fill, damage):
    vectors = fill(range(600))
    docs.delete([0])
    damage(*root.glob("derived/*"))
    reopened = VectorStore(root).open_collection("docs")
    assert sorted(reopened.ids()) == list(range(1, 600))
    assert reopened.search(vectors[599], 1)["ids"] == [599]


def test_a_block_cut_under_a_reader_is_rebuilt(root, docs, fill):
    vectors = fill(range(600))
    snapshot = docs.snapshot()
    os.truncate(*root.glob("derived/*"), 10)
    assert docs.search(vectors[599], 1)["ids"] == [599]
    with pytest.raises(StoreError, match="new snapshot"):
        snapshot.search(vectors[599])


def test_small_writes_keep_the_tail_small_and_the_big_block_untouched(root, docs, fill):
    fill(range(10_000))
    (big,) = root.glob("derived/*")
    for start in range(10_000, 12_000, 20):
        fill(range(start, start + 20))
        (partition,) = docs.stats()["partitions"]
        assert partition["tail"] < 256
        assert len(list(root.glob("derived/*"))) == partition["blocks"] <= 3
    docs.save()
    assert big.exists()
    assert docs.stats()["partitions"][0]["tail"] == 0
    docs.compact()
    assert docs.stats()["partitions"] == [
        {"key": "acme", "ids": 12_000, "deleted": 0, "blocks": 1, "tail": 0, "graph": None}
    ]


@pytest.mark.parametrize("erase", ["compact", "drop"])
def test_erased_rows_are_in_no_file(root, store, docs, fill, erase):
    fill(range(600))
    docs.build_index(min_rows=500)
    docs.add([np.arange(32)], ids=["secret-id"], metadata=[{"tenant": "secret-tenant", "lang": "secret-lang"}])
    fill([600])
    with VectorStore(root) as other:
        stored = np.array(list(other.open_collection("docs").get([5, 6, 600, "secret-id"]).values()))
        traces = [b"secret-", *map(bytes, stored), *map(bytes, quantize(stored[:2])[0])]
        (root / "derived" / "left-by-a-killed-writer.block").write_bytes(stored.tobytes())
        assert all(any(trace in data for data in contents(root).values()) for trace in traces)
        if erase == "drop":
            store.drop_collection("docs")
        else:
            docs.delete([5, 600, "secret-id"])
            fill([6])
            docs.compact()
        assert not any(trace in data for data in contents(root).values() for trace in traces)


def test_a_dropped_collection_is_gone_for_those_who_hold_it(store, docs, fill):
    fill(range(300))
    snapshot = docs.snapshot()
    store.drop_collection("docs")
    store.drop_collection("docs", missing_ok=True)
    assert store.list_collections() == []
    assert len(store.create_collection("docs", dim=4)) == 0
    for use in (docs.ids, lambda: fill([1]), lambda: store.drop_collection("other")):
        with pytest.raises(NotFound):
            use()
    assert len(snapshot.search(np.ones(32))["ids"]) == 10


def test_everything_is_private(root, docs, fill):
    fill(range(300))
    docs.build_index(min_rows=100)
    assert {path.suffix for path in root.rglob("*")} >= {".db", ".db-wal", ".block", ".graph"}
    assert [path for path in (root, *root.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_a_newer_format_is_refused_untouched(root, store, fill):
    fill(range(300))
    store.close()
    with closing(sqlite3.connect(root / "vectors.db")) as sql:
        sql.execute("PRAGMA user_version = 2")
    before = contents(root)
    with pytest.raises(StoreError, match="Upgrade"):
        VectorStore(root)
    assert contents(root) == before


def test_a_ruined_database_is_a_store_error(root):
    root.mkdir()
    (root / "vectors.db").write_bytes(b"not SQLite" * 100)
    with pytest.raises(StoreError, match="not a database"):
        VectorStore(root)
