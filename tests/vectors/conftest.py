import numpy as np
import pytest

from afterword.vectors import VectorStore


@pytest.fixture
def root(tmp_path):
    return tmp_path / "vectors"


@pytest.fixture
def store(root):
    with VectorStore(root) as opened:
        yield opened


@pytest.fixture
def docs(store):
    return store.create_collection("docs", dim=32, partition_by="tenant", filter_columns=["lang"])


@pytest.fixture
def fill(docs):
    """Upserts random rows with these integer ids, one in ten of them German, and returns their unit vectors."""
    random = np.random.default_rng(0)

    def fill(ids, tenant="acme"):
        vectors = random.normal(size=(len(ids), 32))
        docs.upsert(vectors, ids=ids, metadata=[{"tenant": tenant, "lang": "en" if i % 10 else "de"} for i in ids])
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    return fill
