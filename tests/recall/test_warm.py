import signal
import sys
from pathlib import Path

import pytest

from afterword import servers, system
from afterword.home import Home
from afterword.hosts import adapter
from afterword.server import hook_socket
from afterword.vectors import onnx
from rig.embedding import is_embedded, is_warm
from rig.hooks import HookSession
from rig.machine import ROOT
from rig.terminal import wait_for

FACT = "Invoices are rendered to PDF by a background worker."
PARAPHRASE = "what generates the billing documents?"
SAME_WORDS = "how are invoices rendered to PDF?"


@pytest.fixture
def hooks(machine):
    """In processes of their own, where no model is loaded."""
    session = HookSession(machine, in_process=False)
    session.start()
    return session


def sockets(machine):
    return [Path(entry) for entry in servers.listed(machine.home)]


def test_the_server_embeds_anothers_write_and_answers_a_paraphrase_once(model, machine, hooks, memory, serve):
    memory.remember(FACT)
    assert hooks.prompt(PARAPHRASE) == ""
    serve()
    assert wait_for(lambda: is_embedded(machine) and is_warm(machine))
    assert FACT in wait_for(lambda: hooks.prompt(PARAPHRASE))
    assert hooks.prompt(SAME_WORDS) == ""
    memory.remember("Passwords are hashed with argon2.")
    assert wait_for(lambda: is_embedded(machine))
    assert "argon2" in wait_for(lambda: hooks.prompt("how do we store login credentials?"))


def test_the_capture_brief_is_fed_by_meaning(model, machine, hooks, memory, serve):
    memory.remember(FACT)
    for number in range(15):
        memory.remember(f"Shelf {number} holds spare cables.")
    memory.configure({"recall.on_prompt": False})
    serve()
    assert wait_for(lambda: is_embedded(machine) and is_warm(machine))
    hooks.prompt(PARAPHRASE)
    assert FACT in wait_for(lambda: hooks.command("capture").get("additionalContext", ""))


def test_changing_the_model_embeds_again_in_the_background(model, machine, memory, serve):
    memory.remember(FACT)
    del machine.env["AFTERWORD_RECALL_MODEL"]
    serve()
    other = machine.folder / "e5-copy"
    other.mkdir()
    for names in (onnx.MODEL_FILES, ("tokenizer.json",)):
        file = onnx.locate(model, names, False)
        (other / file.name).symlink_to(file)
    for name in (model, str(other)):
        memory.configure({"recall.model": name})
        machine.env["AFTERWORD_RECALL_MODEL"] = name
        assert wait_for(lambda: is_embedded(machine))


def test_a_suspended_or_dead_server_leaves_the_hook_its_keywords(machine, hooks, memory, serve):
    memory.remember(FACT)
    server = serve()
    server.send_signal(signal.SIGSTOP)
    assert FACT in hooks.prompt(SAME_WORDS)
    server.send_signal(signal.SIGCONT)
    assert hooks.prompt(SAME_WORDS) == ""
    server.kill()
    server.wait()
    memory.remember("Passwords are hashed with argon2.")
    assert "argon2" in hooks.prompt("how are passwords hashed?")
    assert sockets(machine) == []


def test_of_several_servers_a_live_one_answers(machine, serve):
    first, second = serve(), serve()
    first.kill()
    first.wait()
    assert wait_for(lambda: is_warm(machine))
    assert second.communicate()[1] == b""
    assert sockets(machine) == []


def test_a_server_ends_cleanly_in_the_middle_of_a_backlog(model, machine, memory, serve):
    with memory.workspace.change("import").applying(durable=False) as change:
        for number in range(3000):
            change.add("fact", f"Shelf {number} holds spare cables. " * 20, kind="fact")
    server = serve()
    assert wait_for(lambda: list(machine.home.glob("vectors/*.json")))
    assert (server.communicate()[1], server.returncode) == (b"", 0)
    assert not is_embedded(machine)


def test_a_home_too_deep_for_a_socket_is_served_and_leaves_nothing(machine):
    machine.home = machine.folder / ("Zoë's files " * 12)
    with hook_socket.serving(Home(machine.home), adapter):
        assert wait_for(lambda: is_warm(machine))
        folder = Path(system.link_target(sockets(machine)[0])).parent
        assert folder.stat().st_mode & 0o777 == 0o700
    assert wait_for(lambda: not folder.exists())


def test_a_server_starts_even_if_it_cannot_have_a_socket(machine):
    home = Home(machine.home)
    (home.folder() / "run").write_text("in the way")
    with hook_socket.serving(home, adapter):
        assert wait_for(lambda: home.log_file.exists() and "cannot answer hooks" in home.log_file.read_text())
        assert not is_warm(machine)


def test_a_hook_loads_no_numpy_even_with_a_model_chosen(model, machine, session, memory):
    memory.remember(FACT)
    memory.reindex()
    script = f"""import sys; sys.path.insert(0, {str(ROOT / "runtime")!r})
from afterword.home import Home
from afterword import system
from afterword.hosts import claude_code
from afterword.hooks import runner
print(runner.respond(Home(), claude_code.HOST, {session.payload("UserPromptSubmit", prompt=SAME_WORDS)!r}, {{}}))
print({{"numpy", "onnxruntime", "huggingface_hub"}} & set(sys.modules))"""
    answer, heavy = machine.run(sys.executable, "-c", script).stdout.splitlines()
    assert (FACT in answer, heavy) == (True, "set()")
