"""Machines to install on. The quick tests use a package index on loopback that holds one small package."""

import io
import json
import os
import re
import shlex
import shutil
import site
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import uv

from rig.claude import BINARY, Claude

_REACHING_THE_INDEX = re.compile(r"(?i)(PIP|UV)_\w+|SSL_CERT_(FILE|DIR)|(CURL|REQUESTS)_CA_BUNDLE|(HTTPS?|NO)_PROXY")


def wheel(name, files, tag="py3-none-any", needs=()):
    info = f"{name}-1.0.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0", *(f"Requires-Dist: {one}" for one in needs)]
    files = files | {
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for path, text in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100755 << 16
            archive.writestr(entry, text)
    return data.getvalue()


class Index:
    """Answers only while `open` is set, so that a test decides how long a set-up takes."""

    def __init__(self):
        self.open, self.is_empty = threading.Event(), False
        self.refusal = 404
        self.open.set()
        self.pages, self.asked, index = {}, [], self
        # This package lends an environment the packages of the one that runs the tests.
        self.lent = "\n".join(site.getsitepackages()) + "\n"
        self.publish("borrowed", {"borrowed.pth": self.lent})
        self.publish("uv", {"uv-1.0.data/scripts/uv": f'#!/bin/sh\nexec {shlex.quote(uv.find_uv_bin())} "$@"\n'})

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                index.open.wait(120)
                body = b"" if index.is_empty else index.pages.get(self.path, b"")
                index.asked.append(self.path)
                self.send_response(200 if body else index.refusal)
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

    def publish(self, name, files=None, tag="py3-none-any", needs=()):
        self.offer(name, f"{name}-1.0-{tag}.whl", wheel(name, files or {}, tag, needs))

    def offer(self, name, file, data):
        self.pages |= {f"/{name}/": f'<!DOCTYPE html><a href="/{file}">{file}</a>'.encode(), f"/{file}": data}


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
    machine.env["UV_PYTHON_DOWNLOADS"] = "never"
    machine.env["PATH"] = f"{folder}:{machine.env['PATH']}"
    return folder


@pytest.fixture
def only_programs(machine, programs):
    """No Python can be found but those in `programs`."""
    if any(any(Path(folder).glob("python3*")) for folder in ("/opt/homebrew/bin", "/usr/local/bin")):
        pytest.skip("this machine has a Python in a place that is searched whatever the PATH")
    for name in ("sh", "cat", "sed", "head", "dirname", "mkdir", "uname", "git"):
        (programs / name).symlink_to(shutil.which(name))
    machine.env["PATH"] = str(programs)
    return programs


@pytest.fixture
def online(machine, tmp_path_factory):
    """The machine reaches the real package index, in the way that this one does."""
    machine.env |= {name: value for name, value in os.environ.items() if _REACHING_THE_INDEX.fullmatch(name)}
    machine.env |= {"UV_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "downloads" / "uv")}
    machine.env |= {"PIP_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "downloads" / "pip")}
    for name in ("UV_TOOL_DIR", "UV_TOOL_BIN_DIR", "AFTERWORD_HOME"):
        machine.env.pop(name, None)
    yield
    shutil.rmtree(machine.folder, ignore_errors=True)  # an environment takes hundreds of megabytes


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
