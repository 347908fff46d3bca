"""The real dependencies, for each platform and Python that is supported. The table in docs/install.md says the same."""

import shutil

import pytest
import uv

from afterword.bootstrap import packages
from afterword.bootstrap.packages import FOR_MEANING
from rig import pythons
from rig.machine import ROOT

pytestmark = pytest.mark.usefixtures("online")

# uv's name for each, the version of macOS, and the first Python that has no onnxruntime there.
PLATFORMS = {
    "linux": ("x86_64-manylinux_2_31", "", "3.15"),
    "linux-arm": ("aarch64-manylinux_2_31", "", "3.15"),
    "alpine": ("x86_64-unknown-linux-musl", "", "3.11"),
    "macos-15": ("aarch64-apple-darwin", "15.0", "3.15"),
    "macos-13": ("aarch64-apple-darwin", "13.0", "3.14"),
    "macos-intel": ("x86_64-apple-darwin", "13.0", "3.14"),
}


@pytest.mark.parametrize("platform", PLATFORMS)
def test_each_python_has_wheels(machine, platform):
    target, macos, first_without = PLATFORMS[platform]
    for version in pythons.SUPPORTED:
        needed = packages.declared(ROOT)  # what pip asks for, which is more than a plugin's runtime does
        if platform == "alpine" or (platform, version) == ("macos-13", "3.14"):  # no marker can name these
            needed = packages.without(needed, (*FOR_MEANING, packages.SDK))
        options = ["--only-binary", ":all:", "--python-platform", target, "--python-version", version]
        command = [uv.find_uv_bin(), "pip", "compile", "--python", pythons.python(pythons.THIS), *options, "-"]
        done = machine.run(*command, input="\n".join(needed), timeout=600, MACOSX_DEPLOYMENT_TARGET=macos)
        assert done.returncode == 0, f"Python {version}: {done.stderr}"
        assert ("onnxruntime==" in done.stdout) == (version < first_without)
        assert ("numkong==" in done.stdout) == (version < "3.15")


@pytest.mark.parametrize("version", [pythons.SUPPORTED[0], pythons.SUPPORTED[-1]])
def test_the_demo_runs_on_the_oldest_and_the_newest_python(machine, only_programs, version):
    (only_programs / "python3").unlink()
    (only_programs / "python3").symlink_to(pythons.python(version))
    plugin = shutil.copytree(machine.plugin, machine.folder / "clone", ignore=shutil.ignore_patterns(".runtime"))

    done = machine.run("sh", plugin / "scripts" / "afterword", "demo", timeout=1500)

    assert done.returncode == 0, done.stderr
    assert "Invoice export runs on the exports queue." in done.stdout.rpartition("── 4.")[2]
    assert f"Python {version}." in machine.run((plugin / ".runtime").read_text().strip(), "-V").stdout
