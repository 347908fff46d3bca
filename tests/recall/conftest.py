import subprocess

import pytest

from afterword import servers, system
from afterword.index import models
from rig.embedding import use_model
from rig.terminal import wait_for


@pytest.fixture
def model(machine, monkeypatch):
    """The default embedding model, for this process and the machine's. Ask for it before `memory`."""
    name = use_model(machine)
    monkeypatch.setenv("AFTERWORD_RECALL_MODEL", name)
    return name


@pytest.fixture(params=["keywords", "meaning"])
def either(request):
    if request.param == "meaning":
        request.getfixturevalue("model")


@pytest.fixture
def unloaded(monkeypatch):
    """As in a process that has not loaded a model yet."""
    monkeypatch.setattr(models, "_loaded", {})


@pytest.fixture
def serve(machine):
    started = []

    def start():
        pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
        started.append(subprocess.Popen([*machine.command, "mcp"], env=machine.env, cwd=machine.project, **pipes))
        assert wait_for(lambda: len(servers.listed(machine.home)) == len(started))
        return started[-1]

    yield start
    for server in started:
        server.kill()
        server.communicate()
    for entry in servers.listed(machine.home):
        system.remove_socket(entry)
