import pytest

from afterword.index import models
from rig.embedding import use_model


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
