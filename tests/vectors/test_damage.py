"""Pages of zeros or of noise, in each part of each file."""

import json
import os
import sqlite3
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import pytest

from afterword.errors import StoreError
from afterword.vectors import VectorStore, files
from rig.damage import KINDS, overwrite
from rig.machine import ROOT

ROWS = 2048
# Where each part of the block starts. The rows are of 32 dimensions.
PARTS = {"f32": 0, "codes": 128, "seqs": 160, "ids": 168, "text ends": 176, "steps": 184, "columns": 188}


def as_released(root):
    """Take out the checksums, which the first release did not write."""
    with closing(sqlite3.connect(root / "vectors.db")) as sql, sql:
        sql.execute("UPDATE rows SET filters = substr(filters, 1, length(filters) - 10)")
        for path in list(root.glob("derived/*")):
            plain = path.rename(path.with_stem(path.stem.partition("-")[0]))
            column = "file" if path.suffix == ".block" else "graph"
            sql.execute(f"UPDATE blocks SET {column} = ? WHERE {column} = ?", (plain.name, path.name))


def reopened(root):
    return VectorStore(root).open_collection("docs")


def assert_whole(docs, vectors):
    for row in range(0, ROWS, 40):
        found = docs.search(vectors[row], 1, where={"lang": "de"})
        assert (found["ids"], found["scores"]) == ([row], [pytest.approx(1)])
    assert docs.search(vectors[101], 1, where={"lang": "en"})["ids"] == [101]
    assert sorted(docs.ids()) == list(range(ROWS))
    assert np.allclose(list(docs.get(range(ROWS)).values()), vectors, atol=1e-6)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize("when", ["closed", "open", "released"])
def test_a_search_repairs_a_block(root, docs, fill, part, kind, when):
    vectors = fill(range(ROWS))
    docs.search(vectors[0])
    if when == "released":
        as_released(root)
    (block,) = root.glob("derived/*")
    overwrite(block, PARTS[part] * ROWS + 256, kind)
    view = docs if when == "open" else reopened(root)
    if when == "released" and (part, kind) in (("ids", "noise"), ("columns", "zeros")):
        view.verify()  # any numbers could be right there, so only the rows can tell
    assert_whole(view, vectors)
    assert view.verify() == 0
    assert block.exists() == ((part, kind, when != "released") == ("text ends", "zeros", True))  # zeros already


@pytest.mark.parametrize("part", PARTS)
def test_verify_finds_one_changed_bit_that_left_the_files_time_alone(root, docs, fill, part):
    vectors = fill(range(ROWS))
    docs.search(vectors[0])
    (block,) = root.glob("derived/*")
    before, data = block.stat(), bytearray(block.read_bytes())
    data[PARTS[part] * ROWS + 256] ^= 1
    block.write_bytes(data)
    os.utime(block, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert [docs.verify(), docs.verify()] == [1, 0]
    assert_whole(docs, vectors)


def test_a_snapshot_minds_damage_and_not_a_touch(root, docs, fill):
    vectors = fill(range(ROWS))
    snapshot, (block,) = docs.snapshot(), root.glob("derived/*")
    block.touch()
    assert_whole(snapshot, vectors)
    os.utime(block, (1, 1))
    assert_whole(snapshot, vectors)
    overwrite(block, PARTS["codes"] * ROWS, "zeros")
    with pytest.raises(StoreError, match="new snapshot"):
        snapshot.search(vectors[0])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("place", [0, 0.1, 0.6])
def test_a_damaged_graph_is_never_followed(root, docs, fill, kind, place):
    vectors = fill(range(600))
    docs.build_index(min_rows=100, target_recall=0.9)
    assert docs.search(vectors[0], explain=True)["explain"]["plan"] == "graph"
    (graph,) = root.glob("derived/*.graph")
    overwrite(graph, int(graph.stat().st_size * place), kind)
    for view in (docs, reopened(root)):
        found = view.search(vectors[5], 1, explain=True)
        assert (found["ids"], found["explain"]["plan"]) == ([5], "partition_scan")
    if place:
        assert docs.verify() == 1
    docs.compact()
    assert docs.search(vectors[0], explain=True)["explain"]["plan"] == "graph"


def test_a_snapshot_uses_a_graph_whose_name_is_gone(docs, fill):
    vectors = fill(range(600))
    docs.build_index(min_rows=100, target_recall=0.9)
    snapshot = docs.snapshot()
    docs.build_index(min_rows=10_000)
    assert snapshot.search(vectors[0], explain=True)["explain"]["plan"] == "graph"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("released", [False, True])
def test_no_block_is_made_from_a_damaged_row(root, store, docs, fill, kind, released):
    fill(range(ROWS))
    stored = docs.get([700])[700].tobytes()
    store.close()
    if released:
        as_released(root)
    database = root / "vectors.db"
    overwrite(database, database.read_bytes().index(stored) + 16, kind, 64)
    with closing(sqlite3.connect(database)) as sql:
        assert sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    docs = reopened(root)
    with pytest.raises(StoreError, match="damaged"):
        docs.verify()
    os.unlink(*root.glob("derived/*"))
    with pytest.raises(StoreError, match="damaged"):
        docs.search(np.ones(32))
    assert list(root.glob("derived/*")) == []
    docs.delete([700])
    assert len(docs) == ROWS - 1


def test_no_block_is_made_when_rows_have_vanished(root, docs, fill):
    fill(range(ROWS))
    with closing(sqlite3.connect(root / "vectors.db")) as sql, sql:
        sql.execute("DELETE FROM rows WHERE id = 7")
    os.unlink(*root.glob("derived/*"))
    with pytest.raises(StoreError, match="rows are missing"):
        docs.ids()


@pytest.mark.parametrize("kind", KINDS)
def test_each_half_page_of_the_database_is_harmless_or_an_error(root, store, docs, fill, kind):
    vectors = np.concatenate([fill(range(256)), fill(range(256, 300))])
    docs.delete([0])
    store.close()
    database, errors = root / "vectors.db", 0
    whole = database.read_bytes()
    for at in range(0, len(whole), 4096):
        database.write_bytes(whole)
        overwrite(database, at, kind)
        try:
            with VectorStore(root) as again:
                docs = again.open_collection("docs")
                docs.verify()
                found = docs.get(range(300))
        except (StoreError, LookupError) as error:
            assert type(error).__module__ == "afterword.errors"
            errors += 1
        else:
            assert list(found) == list(range(1, 300))
            assert np.allclose(list(found.values()), vectors[1:], atol=1e-6)
    assert errors > 20


def test_what_has_no_checksums_is_read_as_it_is_until_verify(root, docs, fill):
    vectors = fill(range(ROWS))
    docs.build_index(min_rows=100, target_recall=0.9)
    as_released(root)
    before, docs = set(root.glob("derived/*")), reopened(root)
    assert_whole(docs, vectors)
    assert docs.search(vectors[0], explain=True)["explain"]["plan"] == "graph"
    assert set(root.glob("derived/*")) == before
    assert docs.verify() == 0
    assert [len(files.checksums_of(path.name)) for path in root.glob("derived/*")] == [3]


def test_opening_reads_no_vectors_and_checking_keeps_none(root, store):
    docs = store.create_collection("docs", dim=384)
    docs.add(np.random.default_rng(0).normal(size=(10_000, 384)), ids=range(10_000))
    program = f"""import sys; sys.path.insert(0, {str(ROOT / "runtime")!r})
import os
from afterword.vectors import VectorStore
sizes, pread = [], os.pread
os.pread = lambda fd, size, at: sizes.append(size) or pread(fd, size, at)
print([len(VectorStore(sys.argv[1]).open_collection("docs")), sum(sizes)])"""
    rows, read = json.loads(subprocess.check_output([sys.executable, "-c", program, root]))
    assert (rows, read < 10_000 * 32) == (10_000, True)
    tracemalloc.start()
    try:
        docs.verify()
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (kept < 500_000, peak < 10_000_000) == (True, True)
