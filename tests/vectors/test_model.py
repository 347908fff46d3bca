"""Random sequences of operations, held against a plain numpy model."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from afterword.vectors import VectorStore, block, collection

DIM = 12
POOL = [*range(-2, 30), *map(str, range(8)), "é\0\n"]
TENANTS = ["a", "b", 1]
LANGS = ["en", "de", None]
batches = st.lists(st.sampled_from(POOL), min_size=1, max_size=20, unique=True)


@pytest.fixture(autouse=True)
def tiny_blocks(monkeypatch):
    """So that a few dozen rows are enough to seal, merge, map and pack."""
    monkeypatch.setattr(collection, "TAIL_ROWS", 3)
    monkeypatch.setattr(block, "MAPPED_ROWS", 4)
    monkeypatch.setattr(block, "PACKED_BYTES", range(6 * DIM, 12 * DIM))


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.random = np.random.default_rng(0)
        self.store = VectorStore(self.folder.name)
        self.writer = self.store.create_collection("c", dim=DIM, partition_by="tenant", filter_columns=["lang"])
        self.reader = VectorStore(self.folder.name).open_collection("c")
        self.model = {}
        self.snapshots = []

    def teardown(self):
        self.reader.close()
        self.store.close()
        self.folder.cleanup()

    def pick(self, values):
        return values[self.random.integers(len(values))]

    def put(self, method, ids):
        vectors = self.random.normal(size=(len(ids), DIM))
        rows = [{"tenant": self.pick(TENANTS), "lang": self.pick(LANGS)} for _ in ids]
        method(vectors, ids=ids, metadata=rows)
        for row_id, vector, row in zip(ids, vectors, rows, strict=True):
            self.model[row_id] = (vector / np.linalg.norm(vector), row)

    @rule(ids=batches)
    def add(self, ids):
        if self.model.keys() & ids:
            with pytest.raises(ValueError, match="already exists"):
                self.put(self.writer.add, ids)
        self.put(self.writer.add, [row_id for row_id in ids if row_id not in self.model])

    @rule(ids=batches)
    def upsert(self, ids):
        self.put(self.writer.upsert, ids)

    @rule(ids=batches)
    def delete(self, ids):
        assert self.writer.delete(ids) == sum(self.model.pop(row_id, None) is not None for row_id in ids)

    @rule()
    def snapshot(self):
        self.snapshots = [*self.snapshots[-1:], (self.writer.snapshot(), dict(self.model))]

    @rule()
    def save(self):
        self.writer.save()

    @rule()
    def compact(self):
        self.writer.compact()

    @rule()
    def build_index(self):
        self.writer.build_index(min_rows=10)

    @rule()
    def reopen(self):
        self.store.close()
        self.store = VectorStore(self.folder.name)
        self.writer = self.store.open_collection("c")

    @rule()
    def lose_a_derived_file(self):
        if files := sorted(Path(self.folder.name).glob("derived/*"), key=lambda file: file.stat().st_size):
            self.pick(files).unlink()

    @invariant()
    def every_view_matches_its_model(self):
        self.check(self.writer, self.model)
        if self.random.random() < 0.4:  # so that it has to catch up on several commits at once
            self.check(self.reader, self.model)
        for snapshot, model in self.snapshots:
            self.check(snapshot, model)

    def check(self, view, model):
        query = self.random.normal(size=DIM)
        tenants, langs = self.pick([None, ["a"], [1, "b"], ["nobody"]]), self.pick([None, ["en"], ["de", None]])
        where = {column: values for column, values in (("tenant", tenants), ("lang", langs)) if values}
        mask = self.random.random(20) < 0.7
        some = [row_id for row_id in POOL if self.random.random() < 0.6]
        allow, allowed = self.pick([(None, POOL), (some, some), (mask, np.flatnonzero(mask).tolist())])
        scores = {
            row_id: vector @ query / np.linalg.norm(query)
            for row_id, (vector, row) in model.items()
            if row_id in allowed and all(row[column] in values for column, values in where.items())
        }
        top_k = self.pick([1, 3, 100])
        best = sorted(scores, key=scores.get, reverse=True)[:top_k]

        found = view.search(query, top_k, where=where, allow=allow, target_recall=1.0)

        assert found["ids"] == best
        assert found["scores"] == pytest.approx([scores[row_id] for row_id in best], abs=1e-5)
        assert sorted(view.ids(), key=repr) == sorted(model, key=repr)
        assert len(view) == len(model)
        stored = view.get(some)
        assert list(stored) == [row_id for row_id in some if row_id in model]
        assert all(np.allclose(vector, model[row_id][0], atol=1e-6) for row_id, vector in stored.items())


TestAgainstModel = pytest.mark.slow(Machine.TestCase)
TestAgainstModel.settings = settings(
    max_examples=30, stateful_step_count=40, derandomize=True, deadline=None, database=None
)
