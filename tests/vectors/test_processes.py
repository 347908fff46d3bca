import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import afterword
from afterword.vectors import VectorStore

OPEN = """
import itertools, sys
import numpy as np
from afterword.vectors import VectorStore
docs = VectorStore(sys.argv[1]).create_collection("c", dim=16, partition_by="p", exist_ok=True)
def write(ids, part=0):
    docs.upsert([np.cos(np.arange(1, 17) * i) for i in ids], ids=ids, metadata=[{"p": part}] * len(ids))
"""


@pytest.fixture
def start(root):
    children = []

    def start(script, *arguments):
        command = [sys.executable, "-u", "-c", OPEN + script, root, *map(str, arguments)]
        env = {**os.environ, "PYTHONPATH": str(Path(afterword.__file__).parents[1])}
        children.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True))
        return children[-1]

    yield start
    for child in children:
        child.kill()
        child.wait()
        child.stdout.close()


def test_writers_in_many_processes_lose_nothing_and_never_show_an_id_twice(root, start):
    script = """
base = int(sys.argv[2])
for step in range(15):
    write([*range(50), *range(base + step * 100, base + step * 100 + 100)], part=step % 2)
    if step % 5 == 4:
        docs.compact()
"""
    writers = [start(script, base) for base in (10_000, 20_000, 30_000)]
    docs = VectorStore(root).create_collection("c", dim=16, partition_by="p", exist_ok=True)
    while any(writer.poll() is None for writer in writers):
        ids = docs.search(np.ones(16), top_k=10_000)["ids"]
        assert len(ids) == len(set(ids))
        assert not ids or len(ids) % 100 == 50
    assert [writer.returncode for writer in writers] == [0, 0, 0]
    assert len(docs) == 50 + 3 * 1500


@pytest.mark.parametrize("delay", [0, 0.004, 0.011, 0.03, 0.07])
def test_a_killed_writer_loses_nothing_it_acknowledged(root, start, delay):
    writer = start("""
for step in itertools.count():
    write(range(step * 300, step * 300 + 300))
    print(step * 300 + 300)
    if step % 2:
        docs.compact()
""")
    lines = [writer.stdout.readline() for _ in range(3)]
    time.sleep(delay)
    writer.kill()
    writer.wait()
    acknowledged = int([*lines, *writer.stdout][-1])
    docs = VectorStore(root).open_collection("c")
    assert sorted(docs.ids()) in (list(range(acknowledged)), list(range(acknowledged + 300)))
    assert docs.search(np.cos(np.arange(1, 17) * (acknowledged - 1)))["scores"][0] == pytest.approx(1)
    docs.compact()
    assert len(list(root.glob("derived/*"))) == 1


def test_threads_share_a_collection(docs, fill):
    fill(range(600))
    docs.build_index(min_rows=500, target_recall=0.9)

    def work(base):
        random = np.random.default_rng(base)
        for first in range(base, base + 400, 20):
            vectors = random.normal(size=(20, 32))
            docs.add(vectors, ids=range(first, first + 20), metadata=[{"tenant": "acme"}] * 20)
            assert docs.search(vectors[0], 1)["ids"] == [first]
            assert docs.delete([first]) == 1
            assert first not in docs.search(vectors[0])["ids"]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, (1000, 2000, 3000, 4000)))
    assert len(docs) == 600 + 4 * 380


def test_many_partitions_outgrow_a_low_descriptor_limit(start):
    child = start("""
import resource
resource.setrlimit(resource.RLIMIT_NOFILE, (32, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
for part in range(20):
    write(range(part * 256, part * 256 + 256), part)
print(len(docs))
""")
    assert child.stdout.read() == "5120\n"


def test_heavy_libraries_load_only_when_needed(start):
    child = start("""
write(range(300))
docs.search(np.ones(16))
print({"usearch", "onnxruntime", "tokenizers", "huggingface_hub"} & sys.modules.keys())
""")
    assert child.stdout.read() == "set()\n"
