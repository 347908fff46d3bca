import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import afterword
from afterword.errors import NotFound, StoreError
from afterword.vectors import CallableEmbedder, EmbeddingProvider, NgramEmbedder, OnnxEmbedder, VectorStore
from rig.machine import ROOT

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["The API listens on port 4000.", "Invoices are exported by a worker.", "Use pnpm for web packages."]


def letter_counts(texts):
    return [[1] + [text.lower().count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"] for text in texts]


@pytest.fixture(scope="module")
def minilm():
    return OnnxEmbedder(MODEL)


@pytest.fixture(params=["callable", "ngram", "onnx"])
def embedder(request):
    if request.param == "onnx":
        return request.getfixturevalue("minilm")
    return NgramEmbedder() if request.param == "ngram" else CallableEmbedder(letter_counts, dim=27, space="letters")


@pytest.fixture
def folder(tmp_path):
    for name in ("tokenizer.json", "onnx/model_quantized.onnx"):
        shutil.copy(hf_hub_download(MODEL, name), tmp_path / Path(name).name)
    return tmp_path


def test_any_text_gives_a_unit_vector(embedder):
    texts = [*TEXTS, "", " ", "?!", "数据库 🙂", "half \ud800 a pair", "long " * 20_000]
    vectors = embedder.embed(texts)
    assert isinstance(embedder, EmbeddingProvider)
    assert (vectors.shape, vectors.dtype) == ((len(texts), embedder.dim), np.float32)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(1, abs=1e-5)
    assert embedder.embed([]).shape == (0, embedder.dim)
    assert embedder.embed_query("port").shape == (embedder.dim,)


def test_a_vector_depends_on_neither_batch_nor_thread(embedder):
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda text: embedder.embed([text])[0], TEXTS))
    assert np.allclose(embedder.embed([*TEXTS, "other words " * 50])[:3], alone, atol=1e-6)


@pytest.mark.parametrize("texts", ["one string", [1], None])
def test_only_a_list_of_strings_is_embedded(embedder, texts):
    with pytest.raises(ValueError, match="must be a"):
        embedder.embed(texts)


def test_texts_are_found_after_reopening(embedder, tmp_path):
    with VectorStore(tmp_path) as store:
        store.create_collection("notes", embedder=embedder).add_texts(TEXTS, ids=["api", "export", "pnpm"])
    with VectorStore(tmp_path) as store:
        notes = store.open_collection("notes", embedder=embedder)
        assert notes.search_text("the worker that exported invoices", 1)["ids"] == ["export"]
        assert notes.stats()["space"] == embedder.space
        with pytest.raises(ValueError, match="cannot be mixed"):
            store.open_collection("notes", embedder=CallableEmbedder(letter_counts, dim=embedder.dim, space="other"))


def test_only_an_empty_collection_takes_on_a_space(tmp_path):
    with VectorStore(tmp_path) as store:
        store.create_collection("empty", dim=384)
        full = store.create_collection("full", dim=384)
        full.add(np.ones((1, 384)), ids=[1])
        assert store.open_collection("empty", embedder=NgramEmbedder()).space == NgramEmbedder().space
        with pytest.raises(ValueError, match="cannot be mixed"):
            store.open_collection("full", embedder=NgramEmbedder())
        with pytest.raises(ValueError, match="No embedder"):
            full.search_text("port")


def test_a_function_that_skips_a_text_is_caught():
    with pytest.raises(ValueError, match="1 vectors for 3 texts"):
        CallableEmbedder(lambda texts: [[1, 2]], dim=2, space="s").embed(TEXTS)


def test_the_model_matches_meaning(minilm):
    assert (minilm.embed(TEXTS) @ minilm.embed_query("background job producing billing documents")).argmax() == 1


def test_a_copy_in_a_folder_is_the_same_space(minilm, folder):
    local = OnnxEmbedder(folder, download=False, threads=2)
    assert local.space == minilm.space == OnnxEmbedder(MODEL, download=False).space
    assert np.allclose(local.embed(TEXTS), minilm.embed(TEXTS), atol=1e-4)


def test_long_texts_are_cut():
    short = OnnxEmbedder(MODEL, max_tokens=16)
    assert np.array_equal(*short.embed(["word " * 20 + "cats", "word " * 20 + "databases"]))


def test_an_e5_name_brings_prefixes_and_another_space(minilm, folder):
    (folder / "e5-small").symlink_to(folder)
    prefixed = OnnxEmbedder(folder / "e5-small")
    assert np.allclose(prefixed.embed_query("port"), minilm.embed_query("query: port"))
    assert np.allclose(prefixed.embed(["port"]), minilm.embed(["passage: port"]))
    assert prefixed.space != minilm.space


def test_a_broken_or_absent_model_is_named(folder):
    os.truncate(folder / "model_quantized.onnx", 1000)
    with pytest.raises(StoreError, match="Cannot load the model"):
        OnnxEmbedder(folder)
    with pytest.raises(NotFound, match="nowhere"):
        OnnxEmbedder(folder / "nowhere")


def test_the_hub_is_asked_only_when_download_is_allowed(tmp_path):
    asked = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_HEAD

    def load(download):
        script = f"from afterword.vectors import OnnxEmbedder; OnnxEmbedder('some/model', download={download})"
        return subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True).stderr

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        env = {
            "HOME": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "PYTHONPATH": str(Path(afterword.__file__).parents[1]),
        }
        try:
            assert "NotFound: The model some/model has not been downloaded" in load(False)
            assert asked == []
            assert "NotFound: Cannot download" in load(True)
            assert any("some/model" in path for path in asked)
        finally:
            hub.shutdown()


def test_a_model_loads_in_a_process_that_has_used_a_graph(root, docs, fill, minilm):
    fill(range(600))
    docs.build_index(min_rows=100, target_recall=0.9)
    program = f"""import sys; sys.path.insert(0, {str(ROOT / "runtime")!r})
from afterword.vectors import OnnxEmbedder, VectorStore
docs = VectorStore(sys.argv[1]).open_collection("docs")
print(docs.search([1] * 32, explain=True)["explain"]["plan"], len(OnnxEmbedder(download=False).embed_query("port")))"""
    assert subprocess.check_output([sys.executable, "-c", program, root], text=True) == "graph 384\n"
