"""The installed copy, and the command that leads to it."""

import json
import shutil
import tomllib

import pytest
import yaml

from afterword import __version__
from afterword.bootstrap import staging
from afterword.home import Home
from afterword.setup import doctor
from rig.machine import ROOT


@pytest.fixture
def home():
    staging.refresh(Home(), dry_run=False)
    return Home()


def test_every_manifest_has_the_package_version():
    manifests = [*ROOT.glob("*.json"), *ROOT.glob(".*-plugin/*.json"), *ROOT.glob("hooks/*/package.json")]
    documents = {file: json.loads(file.read_text()) for file in manifests}
    entries = [(file, entry) for file, found in documents.items() for entry in [found, *found.get("plugins", [])]]
    versions = {str(file.relative_to(ROOT)): entry["version"] for file, entry in entries if "version" in entry}
    for file in ROOT.glob("hooks/*/plugin.yaml"):
        versions[str(file)] = yaml.safe_load(file.read_text()).get("version", __version__)
    assert versions.keys() >= {"plugin.json", ".claude-plugin/plugin.json"}
    assert set(versions.values()) == {__version__}
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dynamic"] == ["version"]


def test_the_wheel_carries_every_part_that_is_staged():
    wheel = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert wheel["force-include"] == {part: f"afterword/plugin/{part}" for part in staging.PARTS}


def test_an_update_leaves_a_running_server_its_own_files(home):
    plugin = staging.location(home)
    running_from = staging.lasting_copy(plugin)
    for copy in (plugin, running_from):
        (copy / "runtime/afterword/only_in_the_old_version.py").touch()

    assert staging.refresh(home, dry_run=False) == [f"update the plugin in {plugin}"]

    assert not (plugin / "runtime/afterword/only_in_the_old_version.py").exists()
    assert (running_from / "runtime/afterword/only_in_the_old_version.py").exists()
    assert staging.lasting_copy(plugin) not in (plugin, running_from)


@pytest.mark.parametrize("server", ["mcp", "bridge"])
def test_a_server_runs_from_the_lasting_copy(machine, home, server):
    plugin = staging.location(home)
    (staging.lasting_copy(plugin) / "hooks" / "run.py").write_text("print('the lasting copy')")
    assert machine.run("sh", plugin / "scripts" / "afterword", server).stdout == "the lasting copy\n"


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (lambda plugin: shutil.rmtree(plugin / "hooks"), "lacks hooks"),
        (lambda plugin: (plugin / "runtime/afterword/__init__.py").write_text("__version__ = '0.0.1'"), "differs"),
        (lambda plugin: (plugin / ".runtime").write_text(f"{plugin}/gone\n"), "is gone"),
    ],
)
def test_damage_is_reported_and_installing_again_repairs_it(home, harm, said):
    assert doctor.plugin_problem(home) == ""
    harm(staging.location(home))
    assert said in doctor.plugin_problem(home)
    assert staging.refresh(home, dry_run=False)
    assert doctor.plugin_problem(home) == ""


def test_a_command_of_someone_else_is_neither_replaced_nor_removed(plugin):
    staging.launcher_path().parent.mkdir(parents=True)
    staging.launcher_path().write_text("theirs")
    assert staging.add_launcher(plugin, dry_run=False) == staging.remove_launcher(dry_run=False) == []
    assert staging.launcher_path().read_text() == "theirs"


@pytest.mark.parametrize("in_a_virtual_environment", [True, False])
def test_a_launcher_is_written_only_if_no_command_will_last(tmp_path, plugin, monkeypatch, in_a_virtual_environment):
    command = tmp_path / "prefix" / "bin" / "afterword"
    command.parent.mkdir(parents=True)
    command.touch(mode=0o755)
    if in_a_virtual_environment:
        (tmp_path / "prefix" / "pyvenv.cfg").touch()
    monkeypatch.setenv("PATH", str(command.parent))
    staging.add_launcher(plugin, dry_run=False)
    assert staging.launcher_path().exists() == in_a_virtual_environment


def test_a_launcher_whose_plugin_is_gone_says_so(machine):
    staging.add_launcher(machine.folder / "it's $(gone)", dry_run=False)
    done = machine.run(staging.launcher_path(), "log")
    assert done.returncode == 1
    assert done.stderr.startswith(f"Afterword is no longer at {machine.folder}/it's $(gone)/")
