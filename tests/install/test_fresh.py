"""Each way of installing, from a clean folder and with the real dependencies."""

import shutil
import zipfile

import pytest
import uv

from afterword.bootstrap import staging
from rig.claude import save, take_offer
from rig.machine import ROOT, commit, git, make_repository
from rig.terminal import wait_for

pytestmark = pytest.mark.usefixtures("online")

FACT = "Invoice export runs on the exports queue."


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The files of this work tree, committed or not, without what git ignores."""
    folder = make_repository(tmp_path_factory.mktemp("published") / "afterword")
    listed = git(ROOT, "-c", "safe.directory=*", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    commit(folder)
    return folder


def run(machine, *command, **options):
    done = machine.run(*command, timeout=1500, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build_wheel(machine, repository):
    run(machine, uv.find_uv_bin(), "build", "--out-dir", machine.folder / "dist", repository)  # by way of the sdist
    (wheel,) = (machine.folder / "dist").glob("*.whl")
    return wheel


def by_clone(machine, repository, programs):
    (programs / "uv").unlink()
    git(machine.folder, "clone", repository, "clone")
    return machine.folder / "clone" / "scripts" / "afterword"


def by_pip_from_git(machine, repository, programs):
    run(machine, "python3", "-m", "venv", machine.folder / "venv")
    run(machine, machine.folder / "venv/bin/pip", "install", f"git+{repository.as_uri()}")
    return machine.folder / "venv/bin/afterword"


def by_uv_tool(machine, repository, programs):
    run(machine, "uv", "tool", "install", "--python", programs / "python3", build_wheel(machine, repository))
    return machine.user_home / ".local/bin/afterword"


def by_pipx(machine, repository, programs):
    run(machine, "uv", "tool", "run", "pipx", "install", build_wheel(machine, repository))
    return machine.user_home / ".local/bin/afterword"


@pytest.mark.parametrize("way", [by_clone, by_pip_from_git, by_uv_tool, by_pipx])
def test_the_demo_and_install_work_and_a_session_is_remembered(machine, host, repository, programs, way):
    command = way(machine, repository, programs)
    assert FACT in run(machine, command, "demo")
    assert "Afterword is on in claude-code" in run(machine, command, "install")
    if way is by_clone:
        assert git(machine.folder / "clone", "status", "--porcelain") == ""
        shutil.rmtree(machine.folder / "clone")
        cache = machine.user_home / ".cache"
        assert not list(cache.rglob("claude_agent_sdk"))
        assert sum(file.lstat().st_size for file in cache.rglob("*")) < 350e6

    with host.terminal() as terminal:
        host.turn(terminal, "look around", host.reads(20), "Done.", take_offer, save(facts=[{"text": FACT}]), ".")
    assert FACT in run(machine, machine.user_home / ".local/bin/afterword", "brief")
    run(machine, machine.user_home / ".local/bin/afterword", "uninstall")
    assert "afterword" not in host.cli("plugin", "list").stdout


def test_the_marketplace_is_enough_by_itself(machine, host, repository):
    git(machine.folder, "clone", repository, "clone")
    for arguments in (["marketplace", "add", machine.folder / "clone"], ["install", "afterword@afterword"]):
        assert host.cli("plugin", *arguments).returncode == 0
    with host.terminal() as terminal:
        terminal.expect("Afterword is setting itself up")
    assert wait_for((machine.folder / "clone" / ".runtime").exists, 1500)

    with host.terminal() as terminal:
        host.turn(terminal, "look around", host.reads(20), "Done.", take_offer, save(facts=[{"text": FACT}]), ".")
    assert FACT in run(machine, machine.user_home / ".local/bin/afterword", "brief")
    assert git(machine.folder / "clone", "status", "--porcelain") == ""


def test_the_wheel_holds_the_whole_plugin_and_its_hooks_run_from_there(machine, repository, programs):
    with zipfile.ZipFile(build_wheel(machine, repository)) as wheel:
        wheel.extractall(machine.folder / "site")
        carried = {name.removeprefix("afterword/plugin/") for name in wheel.namelist() if "/plugin/" in name}
    assert carried == set(git(repository, "ls-files", *staging.PARTS).splitlines())
    machine.plugin = machine.folder / "site" / "afterword" / "plugin"
    assert "afterword, version" in run(machine, *machine.command, "--version")
