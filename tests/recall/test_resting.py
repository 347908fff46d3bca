"""A model that nobody uses gives its memory back, and nobody is told less for it."""

import shutil
import time

import pytest

from afterword.errors import StoreError
from afterword.home import Home
from afterword.hosts import adapter
from afterword.index import models
from afterword.server import embedder, hook_socket
from afterword.sleep import cycle
from afterword.vectors import OnnxEmbedder, onnx
from rig.embedding import is_embedded, is_warm
from rig.hooks import HookSession
from rig.terminal import wait_for

FACT = "Invoices are rendered to PDF by a background worker."
PARAPHRASE = "what generates the billing documents?"


@pytest.fixture
def served(model, unloaded, machine, memory):
    """The model of a server in this process, which rests it after a second."""
    memory.remember(FACT)
    memory.configure({"recall.rest_seconds": 1})
    with hook_socket.serving(Home(machine.home), adapter):
        assert wait_for(lambda: is_embedded(machine) and is_warm(machine))
        yield models.if_loaded(model)


@pytest.fixture
def copy(model, tmp_path):
    for names in (onnx.MODEL_FILES, ("tokenizer.json",)):
        file = onnx.locate(model, names, False)
        shutil.copy(file, tmp_path / file.name)
    return tmp_path


def test_the_first_prompt_after_a_rest_is_answered_by_meaning(served, machine):
    hooks = HookSession(machine, in_process=False)
    hooks.start()
    machine.afterword("remember", "Passwords are hashed with argon2.")  # too late for the briefing
    assert wait_for(lambda: is_embedded(machine) and served.is_resting)
    assert "argon2" in hooks.prompt("how do we store login credentials?")
    assert wait_for(lambda: served.is_resting)


def test_a_sleep_pass_and_other_work_with_nothing_to_embed_leave_it_resting(served, machine, memory):
    assert wait_for(lambda: served.is_resting)
    used_at = served.used_at
    assert cycle.run(memory.workspace).problems == []
    hooks = HookSession(machine, in_process=False)
    hooks.start()
    hooks.tool("Read", file_path="notes.txt")
    hooks.stop()
    time.sleep(1.2)  # two of the server's looks
    assert (served.is_resting, served.used_at) == (True, used_at)


def test_it_wakes_for_a_new_record_only_if_no_other_process_embeds_it(served, model, machine, monkeypatch):
    assert wait_for(lambda: served.is_resting)
    used_at = served.used_at
    with monkeypatch.context() as patch:
        patch.setattr(embedder, "_DEFER_SECONDS", 600)
        machine.afterword("remember", "Passwords are hashed with argon2.")
        machine.afterword("reindex")
        assert (is_embedded(machine), served.used_at) == (True, used_at)
    machine.afterword("remember", "The logo is drawn in Figma.")
    assert wait_for(lambda: is_embedded(machine))
    assert served.used_at > used_at


def test_the_server_that_answers_hooks_keeps_a_model_that_is_slow_to_load(served, machine):
    served.embed_query(PARAPHRASE)
    served.load_seconds = 5.0
    time.sleep(2)
    assert not served.is_resting
    with hook_socket.serving(Home(machine.home), adapter):  # a later one takes the hooks over
        assert wait_for(lambda: served.is_resting)
    assert wait_for(lambda: not served.is_resting)


def test_zero_keeps_the_model_loaded(served, memory):
    memory.configure({"recall.rest_seconds": 0})
    time.sleep(1.2)
    served.embed_query(PARAPHRASE)
    time.sleep(2)
    assert not served.is_resting


def test_a_model_wakes_with_the_same_vectors_or_not_at_all(copy):
    model = OnnxEmbedder(copy)
    before = model.embed_query(FACT).tolist()
    model.rest()
    assert model.embed_query(FACT).tolist() == before
    model.rest()
    with (copy / "tokenizer.json").open("a") as file:
        file.write("\n")
    with pytest.raises(StoreError, match="have changed"):
        model.embed_query(FACT)


def test_a_search_goes_by_keywords_if_the_files_went_during_a_rest(copy, unloaded, machine, monkeypatch):
    monkeypatch.setenv("AFTERWORD_RECALL_MODEL", str(copy))
    with machine.memory() as memory:
        memory.remember(FACT)
        assert [hit.text for hit in memory.recall(PARAPHRASE)] == [FACT]
        models.rest_idle(0, slowest=600)
        (copy / "tokenizer.json").unlink()
        assert [hit.text for hit in memory.recall("invoices")] == [FACT]
