"""Where numkong has no wheel, neither it nor usearch is installed."""

import json
import subprocess
import sys

import numpy as np
import pytest

from rig.machine import ROOT

PROGRAM = f"""
import json, sys
sys.path.insert(0, {str(ROOT / "runtime")!r})
sys.modules.update(numkong=None, usearch=None)
import numpy as np
from afterword.vectors import VectorStore
docs = VectorStore(sys.argv[1]).open_collection("docs")
def search():
    return [docs.search(np.ones(docs.dim), where=where)["ids"] for where in (None, dict(lang="de"))]
before = search()
docs.build_index(min_rows=100)
docs.compact()
print(json.dumps([before, search()]))
"""


def searched(root):
    done = subprocess.run([sys.executable, "-I", "-c", PROGRAM, root], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(("rows", "has_graph"), [(40_000, False), (1000, True)])
def test_numpy_finds_the_true_nearest_rows(root, docs, fill, rows, has_graph):
    scores = fill(range(rows)) @ np.ones(32)
    if has_graph:
        docs.build_index(min_rows=100)
    best = np.argsort(-scores).tolist()
    expected = [best[:10], [row for row in best if row % 10 == 0][:10]]
    assert searched(root) == [expected, expected]


def test_sign_bits_need_only_numpy(root, store):
    vectors = np.random.default_rng(0).normal(size=(24_000, 128))
    vectors[:10] += np.linspace(10, 1, 10)[:, None] + 2
    store.create_collection("docs", 128, filter_columns=["lang"]).add(vectors, range(24_000), [{"lang": "de"}] * 24_000)
    assert [set(ids) for both in searched(root) for ids in both] == [set(range(10))] * 4
