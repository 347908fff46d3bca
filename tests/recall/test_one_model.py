"""One model serves every process of a home, and gives its memory back when nobody uses it."""

import signal
import sys
import weakref
from pathlib import Path

import pytest

from afterword import model_files, servers
from afterword.home import Home
from afterword.hosts import adapter
from afterword.index import meaning, models
from afterword.server import hook_socket
from rig.embedding import is_embedded
from rig.hooks import HookSession
from rig.terminal import wait_for

FACT = "Invoices are rendered to PDF by a background worker."
PARAPHRASE = "what generates the billing documents?"


def found(memory, query=PARAPHRASE):
    return [hit.text for hit in memory.recall(query)]


def has_loaded(process, library):
    return library in Path(f"/proc/{process.pid}/maps").read_text()


@pytest.mark.slow
def test_the_oldest_server_holds_the_model_and_the_next_takes_over(model, unloaded, machine, memory, serve):
    memory.remember(FACT)
    first, second, third = serve(), serve(), serve()
    assert wait_for(lambda: is_embedded(machine))
    memory.remember("Passwords are hashed with argon2.")
    assert found(memory, "login credentials") == ["Passwords are hashed with argon2."]
    if sys.platform == "linux":
        assert [has_loaded(server, "numpy") for server in (first, second, third)] == [True, False, False]
    first.send_signal(signal.SIGSTOP)
    assert found(memory) == [FACT]
    first.kill()
    second.kill()
    memory.remember("The logo is drawn in Figma.")
    assert wait_for(lambda: is_embedded(machine))
    assert found(memory) == [FACT]
    assert not models.if_loaded(model)


def test_a_server_leaves_another_release_and_another_folders_model_to_the_asker(
    model, unloaded, machine, memory, serve, monkeypatch
):
    memory.remember(FACT)
    serve()
    with monkeypatch.context() as patch:
        patch.setattr(meaning, "__version__", "0.0.1")
        assert found(memory) == [FACT]
        assert models.if_loaded(model)
    (folder := machine.folder / "elsewhere" / "mine").mkdir(parents=True)
    for names in (model_files.MODEL_FILES, ("tokenizer.json",)):
        file = model_files.locate(model, names, False)
        (folder / file.name).symlink_to(file)
    (machine.project / "mine").mkdir()  # which is what the server would take the name for
    monkeypatch.chdir(folder.parent)
    memory.workspace.settings.recall.model = "mine"
    assert found(memory) == [FACT]


def test_an_idle_model_is_freed_and_the_next_prompt_is_still_answered_by_meaning(model, unloaded, machine, memory):
    memory.remember(FACT)
    memory.configure({"recall.rest_seconds": 1})
    with hook_socket.serving(Home(machine.home), adapter):
        assert wait_for(lambda: servers.listed(machine.home) and is_embedded(machine))
        held = weakref.ref(models.load(model))
        hooks = HookSession(machine, in_process=False)
        hooks.start()
        memory.remember("Passwords are hashed with argon2.")  # too late for the briefing
        assert wait_for(lambda: is_embedded(machine) and held() is None and not models.if_loaded(model))
        assert "argon2" in wait_for(lambda: hooks.prompt("how do we store login credentials?"))


def test_a_model_that_is_slow_to_load_is_kept(model, unloaded):
    models.load(model).load_seconds = 5.0
    models.free_idle(0)
    assert models.if_loaded(model)
