"""Machines to install on. The quick tests use a package index on loopback that holds one small package."""

import io
import json
import os
import re
import shutil
import site
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import uv

from rig.claude import BINARY, Claude

WHEEL = "borrowed-1.0-py3-none-any.whl"


def borrowed_wheel():
    """A package that lends an environment the packages of the one that runs the tests."""
    info = "borrowed-1.0.dist-info"
    files = {
        "borrowed.pth": "\n".join(site.getsitepackages()) + "\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: borrowed\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(data := io.BytesIO(), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return data.getvalue()


class Index:
    """Answers only while `open` is set, so that a test decides how long a set-up takes."""

    def __init__(self):
        self.open, self.is_empty = threading.Event(), False
        self.open.set()
        index, pages = self, {"/borrowed/": f'<a href="/{WHEEL}">{WHEEL}</a>'.encode(), f"/{WHEEL}": borrowed_wheel()}

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                index.open.wait(120)
                body = b"" if index.is_empty else pages.get(self.path, b"")
                self.send_response(200 if body else 404)
                self.send_header("Content-Type", "application/zip" if self.path.endswith(".whl") else "text/html")
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body if self.command == "GET" else b"")

            do_HEAD = do_GET

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()


@pytest.fixture
def index(machine):
    started = Index()
    waiting = {"UV_HTTP_TIMEOUT": "120", "PIP_DEFAULT_TIMEOUT": "120", "PIP_CONFIG_FILE": os.devnull}
    machine.env |= {"PIP_INDEX_URL": started.url, "UV_DEFAULT_INDEX": started.url, **waiting}
    yield started
    started.open.set()
    started.server.shutdown()


@pytest.fixture
def programs(machine):
    """A folder at the front of the machine's PATH, with Python, uv and Claude Code in it."""
    folder = machine.folder / "programs"
    folder.mkdir()
    for name, program in (("python3", os.path.realpath(sys.executable)), ("uv", uv.find_uv_bin()), ("claude", BINARY)):
        (folder / name).symlink_to(program)
    machine.env["PATH"] = f"{folder}:{machine.env['PATH']}"
    return folder


@pytest.fixture
def host(machine, programs):
    """Claude Code, with no plugin."""
    claude = Claude(machine, load_plugin=False)
    yield claude
    claude.api.close()


@pytest.fixture
def bare(machine, programs, index):
    """Gives the machine a plugin as a marketplace delivers it: with no runtime. Its one dependency is in `index`."""
    folder = machine.folder / "Zoë's plugin"
    shutil.copytree(machine.plugin, folder, ignore=shutil.ignore_patterns(".runtime"))
    machine.plugin = folder
    need(folder, "borrowed")
    # Borrowed packages suit only this Python, so it takes the name that is looked for first.
    (programs / "python3.13").symlink_to(os.path.realpath(sys.executable))
    return folder


def need(plugin, *packages):
    file = plugin / "pyproject.toml"
    file.write_text(
        re.sub(r"(?ms)^dependencies = \[.*?\]$", f"dependencies = {json.dumps(packages)}", file.read_text())
    )


@pytest.fixture
def depend_on(bare):
    return lambda *packages: need(bare, *packages)
