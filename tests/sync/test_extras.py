"""The real installers, with a folder of wheels for their only source."""

import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import uv

import afterword
from afterword.bootstrap import extras, runtimes

PROGRAM = f"""
import sys
sys.path.insert(0, {str(Path(afterword.__file__).parents[1])!r})
from afterword.errors import AfterwordError
from afterword.bootstrap.extras import require
try:
    print(require("nacl").__file__)
except AfterwordError as error:
    sys.exit(str(error))
"""


@pytest.fixture(params=["uv", pytest.param("pip", marks=pytest.mark.slow)])
def start(request, tmp_path):
    """Starts `require` in a user's environment that has neither PyNaCl nor pip."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "theirs"], check=True)
    (tmp_path / "bin").mkdir()
    if request.param == "uv":
        (tmp_path / "bin" / "uv").symlink_to(shutil.which("uv", path=os.path.dirname(sys.executable)))
    env = {"HOME": str(tmp_path / "user"), "PATH": str(tmp_path / "bin"), "VIRTUAL_ENV": str(tmp_path / "theirs")}
    env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_RETRIES": "1", "UV_NO_CONFIG": "1", "UV_HTTP_RETRIES": "0"}
    command = [tmp_path / "theirs" / "bin" / "python", "-I", "-c", PROGRAM]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return lambda index: subprocess.Popen(command, env=env | {"PIP_INDEX_URL": index, "UV_INDEX_URL": index}, **pipes)


def offer_uv(index):
    """Adds a wheel whose `uv` runs the tests' own."""
    folder, name = index / "uv", "uv-1.0-py3-none-any.whl"
    folder.mkdir()
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="{name}">{name}</a>')
    script = zipfile.ZipInfo("uv-1.0.data/scripts/uv")
    script.external_attr = 0o100755 << 16
    with zipfile.ZipFile(folder / name, "w") as wheel:
        wheel.writestr(script, f'#!/bin/sh\nexec "{uv.find_uv_bin()}" "$@"\n')
        wheel.writestr("uv-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: uv\nVersion: 1.0\n")
        wheel.writestr("uv-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("uv-1.0.dist-info/RECORD", "")


@pytest.fixture
def index(tmp_path):
    folder, name = tmp_path / "index" / "pynacl", "pynacl-1.9-py3-none-any.whl"
    folder.mkdir(parents=True)
    (folder / "index.html").write_text(f'<!DOCTYPE html><a href="{name}">{name}</a>')
    with zipfile.ZipFile(folder / name, "w") as wheel:
        wheel.writestr("nacl/__init__.py", "")
        wheel.writestr("pynacl-1.9.dist-info/METADATA", "Metadata-Version: 2.1\nName: pynacl\nVersion: 1.9\n")
        wheel.writestr("pynacl-1.9.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("pynacl-1.9.dist-info/RECORD", "")
    offer_uv(folder.parent)
    return folder.parent


@pytest.mark.parametrize("module", ["nacl", "psycopg", "claude_agent_sdk"])
def test_what_is_there_is_only_imported(module):
    assert extras.require(module).__name__ == module
    assert not runtimes.cache().exists()


def test_what_is_missing_is_installed_once_and_outside_the_users_environment(tmp_path, start, index):
    before = set((tmp_path / "theirs").rglob("*"))
    racing = [start(index.as_uri()) for _ in range(3)]
    [answer] = {process.communicate()[0] for process in racing}
    assert answer.startswith(str(runtimes.cache() / "extras" / "nacl-"))
    assert set((tmp_path / "theirs").rglob("*")) == before
    shutil.rmtree(index)
    assert start(index.as_uri()).communicate()[0] == answer


def test_being_offline_is_said_plainly_and_the_next_try_works(start, index):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        answer = start(f"http://127.0.0.1:{unheard.getsockname()[1]}/").communicate()[0]
    assert answer.startswith("Sync needs pynacl")
    assert "The package index could not be reached" in answer
    assert start(index.as_uri()).wait() == 0
