"""The keyword index and the vectors are derived, so nothing that happens to them may lose or leak a record."""

import gc
import shutil
import subprocess
import sys

import numpy as np
import pytest

from afterword.errors import AfterwordError
from afterword.index import embeddings, maintenance, models
from afterword.privacy import backups
from afterword.store import keywords, records
from afterword.vectors import onnx, signs
from rig.damage import KINDS, overwrite
from rig.machine import ROOT

FACT = "Invoices are rendered to PDF by a background worker."
OTHER = "Passwords are hashed with argon2."
PARAPHRASE = "what generates the billing documents"


def found(memory, query=PARAPHRASE):
    return [hit.text for hit in memory.recall(query)]


def embed_and_close(machine):
    """Leave one embedded fact on the disk, as a command that has ended would."""
    with machine.memory() as memory:
        memory.remember(FACT)
        memory.reindex()
    embeddings._opened.clear()
    gc.collect()
    assert not list(machine.home.glob("vectors/*/*-wal"))


def fill(memory, count):
    with memory.workspace.change("import").applying(durable=False) as change:
        for number in range(count):
            change.add("fact", f"Shelf {number} holds spare cables.", kind="fact")


def copy_of(model, folder):
    folder.mkdir()
    for names in (onnx.MODEL_FILES, ("tokenizer.json",)):
        file = onnx.locate(model, names, False)
        shutil.copyfile(file, folder / file.name)
    return str(folder)


def test_a_write_loads_no_model_and_is_found_by_meaning_with_no_server(model, unloaded, memory):
    memory.remember(FACT)
    memory.save({"facts": [{"text": OTHER}]})
    assert not models.if_loaded(model)
    assert maintenance.describe(memory.workspace).endswith("records await embedding")
    assert found(memory)[0] == FACT
    assert not (memory.workspace.home.path / "vectors").exists()


def test_with_no_server_a_write_stores_the_vectors_of_a_growing_backlog(model, memory):
    fill(memory, 70)
    memory.remember(FACT)
    assert maintenance.describe(memory.workspace).endswith("; 1 record awaits embedding")
    assert found(memory) == [FACT]


def test_a_record_that_awaits_embedding_is_not_ranked_down(model, memory):
    memory.remember("The staging database is wiped weekly.")
    memory.reindex()
    fact = memory.remember("The staging database listens on port 5433.")
    fill(memory, 300)
    top = memory.recall("staging database port")[0]
    assert (top.id, "assumed meaning" in top.explain) == (fact.id, True)
    assert fact.id in [hit.id for hit in memory.relevant("staging database port")]


def test_with_no_model_on_the_disk_everything_works_on_keywords_and_says_so(machine):
    offline = {"AFTERWORD_RECALL_MODEL": "", "HF_HOME": str(machine.folder / "empty"), "HF_HUB_OFFLINE": "1"}
    assert machine.afterword("remember", FACT, **offline).returncode == 0
    assert machine.afterword("reindex", **offline).returncode == 0
    assert [hit["text"] for hit in machine.json("recall", "invoices", **offline)] == [FACT]
    assert "keywords only" in machine.afterword("status", **offline).stdout


def test_a_missing_or_broken_model_is_named(model, machine, monkeypatch):
    folder = machine.folder / "model"
    monkeypatch.setenv("AFTERWORD_RECALL_MODEL", str(folder))
    with machine.memory() as memory:
        memory.remember(FACT)
        with pytest.raises(AfterwordError, match="model folder"):
            maintenance.fetch_model(memory.workspace.home)
        assert maintenance.check(memory.workspace)[0] == "no model"
        copy_of(model, folder)
        (folder / "model_quantized.onnx").write_bytes(b"torn")
        assert found(memory, "invoices") == [FACT]
        assert maintenance.check(memory.workspace)[0] == "bad model"


@pytest.mark.parametrize("damage", ["*/vectors.db", "*/derived/*.block", "*.json", "everything"])
@pytest.mark.parametrize("size", [0, 5000])
def test_damaged_vectors_are_made_again(model, machine, damage, size):
    embed_and_close(machine)
    files = list((machine.home / "vectors").glob(damage))
    if damage == "everything":
        shutil.rmtree(machine.home / "vectors")
    else:
        assert files
    for file in files:
        file.write_bytes(file.read_bytes()[: min(size, file.stat().st_size // 2)])
    with machine.memory() as memory:
        assert found(memory, "invoices") == [FACT]
        assert found(memory) == [FACT]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("names", ["*/derived/*.block", "*.json", "*/vectors.db */derived/*.block", "*/vectors.db*"])
def test_search_by_meaning_comes_back_after_damage_to_open_files(model, memory, machine, names, kind):
    memory.remember(FACT)
    memory.reindex()
    assert found(memory) == [FACT]
    for name in names.split():
        for file in (machine.home / "vectors").glob(name):
            overwrite(file, 0, kind, file.stat().st_size)
    memory.remember(OTHER)
    assert found(memory, "invoices") == [FACT]
    assert found(memory) == [FACT]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["*/derived/*.block", "*.json", "*/vectors.db"])
def test_doctor_tells_of_damaged_vectors(model, machine, name, kind):
    embed_and_close(machine)
    (block,) = machine.home.glob("vectors/*/derived/*.block")
    (file,) = (machine.home / "vectors").glob(name)
    overwrite(file, max(0, file.read_bytes().find(block.read_bytes()[:384])), kind, 384)
    (line,) = [line for line in machine.afterword("doctor").stdout.splitlines() if " damaged" in line]
    assert "vectors" in line
    with machine.memory() as memory:
        assert found(memory) == [FACT]
        assert maintenance.check(memory.workspace)[0] in ("ok", "behind")


def test_a_count_of_embedded_records_that_is_too_high_is_put_right(model, memory, machine):
    memory.remember(OTHER)
    memory.reindex()
    (file,) = machine.home.glob("vectors/*.json")
    file.write_text(file.read_text().replace('"upto": ', '"upto": 9'))
    maintenance.upkeep(memory.workspace)
    memory.remember(FACT)
    assert found(memory) == [FACT]


@pytest.mark.slow
def test_every_acknowledged_fact_is_found_after_a_killed_writer_and_a_truncated_index(model, machine):
    script = f"""import sys; sys.path.insert(0, {str(ROOT / "runtime")!r})
from afterword import Memory
with Memory.open() as memory:
    for n in range(200):
        print(memory.remember(f"Writer holds tag_{{sys.argv[1]}}_{{n}}.").text, flush=True)"""
    options = {"env": machine.env, "cwd": machine.project, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", script, f"w{n}"], **options) for n in range(8)]
    acknowledged = [writers[0].stdout.readline().strip() for _ in range(20)]
    writers[0].kill()
    acknowledged += [line for writer in writers for line in writer.communicate()[0].splitlines()]
    assert len(acknowledged) >= 1420
    with machine.memory() as memory:
        memory.reindex()
        (block,) = machine.home.glob("vectors/*/derived/*.block")
        with block.open("r+b") as file:
            file.truncate(100)
        assert "meaning" in memory.recall("who holds a label")[0].explain
        memory.workspace.settings.recall.model = "none"
        assert [text for text in acknowledged if memory.recall(text.split()[-1], 1)[0].text != text] == []


@pytest.mark.parametrize("damage", ["DELETE FROM keywords_data WHERE id > 10", "DROP TABLE keywords"])
def test_reindex_mends_the_keyword_index(memory, damage):
    memory.remember(FACT)
    memory.workspace.db.execute(damage)
    memory.reindex()
    assert found(memory, "invoices") == [FACT]


def test_a_rebuild_keeps_a_write_and_a_purge_that_land_in_its_middle(memory, machine, monkeypatch):
    secret = memory.remember("The passphrase is quokkaberry.")
    fill(memory, 1100)
    read, steps = records.versions_after, [lambda: memory.purge(secret.id), lambda: memory.remember(FACT)]

    def interrupted(db, doc, limit):
        batch = read(db, doc, limit)
        if doc and steps:
            steps.pop(0)()
        return batch

    monkeypatch.setattr(records, "versions_after", interrupted)
    with machine.memory() as other:
        keywords.rebuild(other.workspace.db)
    assert not steps
    assert found(memory, "invoices") == [FACT]
    assert keywords.postings(memory.workspace.db, 2, ["quokkaberry"], 5) == [[]]


def test_a_purge_erases_the_vectors_of_every_model(model, memory, machine):
    fact = memory.remember(FACT)
    memory.remember(OTHER)
    vector = models.load(model).embed([FACT])[0].tobytes()[:64]
    for name in (copy_of(model, machine.folder / "model"), model):
        memory.workspace.settings.recall.model = name
        memory.reindex()
    assert len(list(machine.home.glob("vectors/*/vectors.db"))) == 2
    assert vector in machine.stored_bytes()
    memory.purge(fact.id)
    assert vector not in machine.stored_bytes()
    assert found(memory, "login credentials") == [OTHER]


def test_a_record_purged_while_it_is_being_embedded_leaves_no_vector(model, memory, machine, monkeypatch):
    fact, embedder = memory.remember(FACT), models.load(model)
    vectors = embedder.embed([FACT])

    def overtaken(texts):
        memory.purge(fact.id)
        return vectors

    embedder.vector_of_pending.cache_clear()
    monkeypatch.setattr(embedder, "embed", overtaken)
    memory.reindex()
    assert vectors[0].tobytes()[:64] not in machine.stored_bytes()


def test_a_short_query_shares_a_records_vector_and_a_long_one_is_read_only_at_its_start(model):
    embedder, start = models.load(model), f"{FACT} " * 40
    assert embedder.vector_of_query(FACT) is embedder.vector_of_pending(FACT)
    assert embedder.vector_of_query(start + OTHER).tolist() == embedder.embed_query(start, 128).tolist()


def test_a_restore_voids_the_vectors_of_numbers_that_are_used_again(model, memory):
    backup = backups.make(memory.workspace.db, 1)
    memory.remember(FACT)
    assert found(memory) == [FACT]
    backups.restore(memory.workspace.home, backup)
    memory.remember(OTHER)
    assert found(memory) == []
    assert found(memory, "login credentials") == [OTHER]


def test_memory_never_leaves_its_nearest_records_to_the_sign_bits(model, memory, monkeypatch):
    monkeypatch.setattr(signs, "LEAST_ROWS", 1)
    monkeypatch.setattr(signs.Signs, "candidates", lambda *_: np.array([], np.intp))
    memory.remember(FACT)
    memory.reindex()
    assert found(memory) == [FACT]


def test_upkeep_embeds_what_is_pending(model, memory):
    fill(memory, 300)
    assert maintenance.check(memory.workspace)[0] == "behind"
    maintenance.upkeep(memory.workspace)
    assert maintenance.check(memory.workspace)[0] == "ok"
