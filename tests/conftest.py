import gc
import os
import time

import jinja2
import pytest
from hypothesis import HealthCheck, settings

from afterword import clock as afterword_clock
from afterword.bootstrap.staging import stage
from afterword.store import database
from rig import forking, stores
from rig.claude import Claude
from rig.hooks import HookSession
from rig.machine import Machine, make_repository
from rig.templates import compile_once

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
jinja2.Environment.compile = compile_once
gc.set_threshold(100_000)  # as the command does

# Downloads go to the usual cache, so that each run does not fetch the model again.
os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
_AGENTS = ("AFTERWORD_", "CLAUDE", "ANTHROPIC", "CODEX", "CURSOR", "HERMES", "OPENAI", "OMPCODE", "AI_AGENT", "XDG_")
_AGENTS += ("GEMINI_", "OPENCODE", "COPILOT_")


def pytest_configure(config):
    """The usual run keeps its files in memory where it can, since flushing and deleting them takes a disk minutes."""
    if config.option.markexpr == "not slow" and os.access("/dev/shm", os.W_OK):
        memory = os.statvfs("/dev/shm")
        if memory.f_bavail * memory.f_frsize > 2**31 and not memory.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", "/dev/shm")


def pytest_collection_modifyitems(items):
    """Each test in these folders starts the real host, installs something or injects faults, and so takes seconds."""
    for item in items:
        if item.path.parent.name in ("claude_code", "install", "faults") and not item.get_closest_marker("essential"):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def scratch_environment(tmp_path, monkeypatch):
    """No test sees the real home, or that it is being run by an agent."""
    for name in os.environ:
        if name.startswith(_AGENTS):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("AFTERWORD_HOME", str(tmp_path / "memory"))
    monkeypatch.setenv("CLAUDE_CODE_MANAGED_SETTINGS_PATH", str(tmp_path / "managed"))
    monkeypatch.setenv("AFTERWORD_RECALL_MODEL", "none")


def takes_shortcuts(request):
    return not any(map(request.node.get_closest_marker, ["slow", "essential", "from_scratch"]))


@pytest.fixture(scope="session")
def copy_a_store(tmp_path_factory):
    return stores.copier(tmp_path_factory.mktemp("store"))


@pytest.fixture(autouse=True)
def copied_stores(request, copy_a_store, monkeypatch):
    if takes_shortcuts(request):
        monkeypatch.setattr(database, "_create_alone", copy_a_store)


@pytest.fixture(scope="session")
def plain_plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    stage(folder)
    return folder


@pytest.fixture(scope="session")
def forking_plugin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    stage(folder)
    with forking.stand_in(folder, tmp_path_factory.mktemp("stand-in")):
        yield folder


@pytest.fixture
def plugin(request):
    return request.getfixturevalue("forking_plugin" if takes_shortcuts(request) else "plain_plugin")


@pytest.fixture(scope="session")
def first_repository(tmp_path_factory):
    return make_repository(tmp_path_factory.mktemp("repository") / "project")


@pytest.fixture
def machine(request, tmp_path, plugin, first_repository):
    return Machine(tmp_path, plugin, first_repository if takes_shortcuts(request) else None)


@pytest.fixture
def memory(machine):
    with machine.memory() as opened:
        yield opened


@pytest.fixture
def session(machine):
    started = HookSession(machine)
    started.start()
    return started


@pytest.fixture
def claude(machine):
    host = Claude(machine)
    yield host
    host.api.close()


class Clock:
    """Starts at noon, so that a test does not cross midnight unless it means to."""

    def __init__(self):
        self.timestamp = afterword_clock.start_of_day(time.time()) + 36 * 3600

    def now(self):
        self.timestamp += 0.001
        return self.timestamp

    def advance(self, seconds=0, days=0):
        self.timestamp += seconds + days * 86400


@pytest.fixture
def clock(monkeypatch):
    fake = Clock()
    monkeypatch.setattr(afterword_clock, "now", fake.now)
    return fake
