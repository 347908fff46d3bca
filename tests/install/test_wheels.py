"""What a set-up does when a package has no wheel for the Python at hand."""

import hashlib
import io
import json
import os
import platform
import sys
import tarfile

import pytest

from afterword.bootstrap import runtimes
from rig import pythons
from rig.embedding import MODEL, use_model
from rig.hooks import HookSession
from rig.terminal import wait_for

OPTIONAL = ("onnxruntime", "tokenizers", "numkong", "usearch")
ONLY_FOR_THIS_PYTHON = f"cp{pythons.THIS.replace('.', '')}-none-any"
TOOLS = ["uv", "pip"]


def script(machine, *arguments, **options):
    return machine.run("sh", machine.plugin / "scripts" / "afterword", *arguments, **options)


@pytest.fixture
def lack(index, depend_on, only_programs):
    """The plugin depends on the optional packages, and the index has only source for these. They cannot be imported."""

    def lack(*names):
        depend_on("borrowed", *(f"{name}; python_version < '3'" for name in OPTIONAL))
        for name in OPTIONAL:
            index.publish(name, needs=["numkong"] if name == "usearch" else [])
        for name in names:
            index.offer(name, f"{name}-1.0.tar.gz", b"source")
        # A runtime borrows the tests' packages, so it has to be kept from those that it was built without.
        hide = (
            "import os, sys; file = sys.prefix + '/left-out';"
            " sys.modules.update(dict.fromkeys(open(file).read().split() if os.path.exists(file) else ()))\n"
        )
        index.publish("borrowed", {"borrowed.pth": index.lent + hide})

    return lack


def left_out(machine):
    return runtimes.left_out(runtimes.named_by(machine.plugin))


@pytest.mark.parametrize("tool", TOOLS)
def test_without_onnxruntime_search_is_by_keywords_and_each_place_says_so(machine, lack, index, programs, tool):
    lack("onnxruntime")
    if tool == "pip":
        (programs / "uv").unlink()
    machine.env |= {"AFTERWORD_RECALL_MODEL": MODEL, "HF_HUB_OFFLINE": "1"}

    done = script(machine, "remember", "The port is 4000.")

    assert done.returncode == 0, done.stderr
    assert "runs without onnxruntime, for want of a wheel" in done.stderr
    assert left_out(machine) == ["onnxruntime", "tokenizers"]
    assert not [path for path in index.asked if path.endswith(".tar.gz")]
    found = script(machine, "recall", "port")
    assert ("The port is 4000." in found.stdout, "Installing" in found.stderr) == (True, False)
    assert "keywords only. onnxruntime is not installed" in script(machine, "status").stdout
    findings = {finding["id"]: finding for finding in json.loads(script(machine, "doctor", "--json").stdout)}
    assert "onnxruntime is not installed" in findings["model"]["text"]
    assert "runs without onnxruntime" in findings["packages"]["text"]
    assert "problem" not in [finding["status"] for finding in findings.values()]


def test_without_numkong_search_by_meaning_still_works(machine, lack):
    lack("numkong")
    use_model(machine)
    assert "runs without numkong" in script(machine, "remember", "The car needs new tyres.").stderr
    assert left_out(machine) == ["numkong", "usearch"]
    assert script(machine, "reindex").returncode == 0
    assert "The car needs new tyres." in script(machine, "recall", "automobile wheels").stdout
    assert "slower without numkong" in script(machine, "status").stdout


def test_a_set_up_in_the_background_tells_the_person_once(machine, lack):
    lack("onnxruntime", "numkong")
    first = HookSession(machine, in_process=False)
    first.start()
    assert wait_for((machine.plugin / ".runtime").exists)
    told = first.send("UserPromptSubmit", prompt="hello")
    assert "runs without onnxruntime and numkong" in told["systemMessage"]
    assert "systemMessage" not in HookSession(machine, in_process=False).start()


def test_a_pip_install_that_lacks_one_uses_its_own_environment(machine, lack, host):
    lack("onnxruntime")
    script(machine, "--version")
    theirs = runtimes.named_by(machine.plugin)
    next(machine.user_home.glob(".cache/afterword/python-*/last-used")).unlink()  # so it is no longer one of ours
    command = [theirs, "-I", machine.plugin / "hooks" / "run.py", "cli", "install"]
    done = machine.run(*command, AFTERWORD_RECALL_MODEL=MODEL, HF_HUB_OFFLINE="1")
    assert done.returncode == 0, done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("Search is by keywords only: onnxruntime is not installed")
    assert runtimes.named_by(machine.home / "plugin") == theirs


def test_the_doctor_completes_a_runtime_once_there_are_wheels(machine, lack):
    def fix():
        return next(
            one for one in json.loads(script(machine, "doctor", "--fix", "--json").stdout) if one["id"] == "packages"
        )

    lack("onnxruntime")
    assert "onnxruntime" in fix()["text"].partition("The repair failed")[2]
    old = runtimes.named_by(machine.plugin)
    lack()
    assert fix()["status"] == "fixed"
    assert script(machine, "--version").stderr == ""
    assert left_out(machine) == []
    assert os.path.exists(old)  # a session may still be running on it


@pytest.mark.parametrize("tool", TOOLS)
def test_a_failure_names_the_package_that_cannot_be_done_without(machine, lack, depend_on, index, programs, tool):
    lack("onnxruntime")
    depend_on("onnxruntime", "borrowed", "vital")
    too_new = '<a href="/vital-2.0-py3-none-any.whl" data-requires-python="&gt;=4">vital-2.0-py3-none-any.whl</a>'
    index.offer("vital", "vital-1.0.tar.gz", b"source")
    index.pages["/vital/"] += too_new.encode()
    if tool == "pip":
        (programs / "uv").unlink()
    error = script(machine, "--version").stderr.splitlines()[-1]
    assert f"as wheels for Python {platform.python_version()}" in error
    assert ("vital" in error, "onnxruntime" in error, "Ignored" in error) == (True, False, False)
    assert not list(machine.user_home.glob(".cache/afterword/python-*"))


@pytest.fixture
def newest(machine, lack, index, programs):
    """The machine's first Python is another, and only the tests' own has a wheel of onnxruntime."""
    other = next(version for version in reversed(pythons.SUPPORTED) if version != pythons.THIS)
    lack()
    index.publish("onnxruntime", tag=ONLY_FOR_THIS_PYTHON)
    (programs / "python3.13").unlink()
    (programs / "python3.13").symlink_to(pythons.python(other))


@pytest.mark.parametrize("tool", ["uv", "pip"])
def test_the_next_python_is_tried_before_anything_is_left_out(machine, newest, programs, tool):
    if tool == "pip":
        (programs / "uv").unlink()
    done = script(machine, "--version")
    assert done.returncode == 0, done.stderr
    assert f"Trying Python {platform.python_version()}" in done.stderr
    assert left_out(machine) == []


@pytest.fixture
def downloadable(machine, index, programs):
    """The machine no longer has the tests' Python, and uv can download a script that runs it, listed as 3.13."""
    (programs / "python3").unlink()
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        text = f'#!/bin/sh\nexec {os.path.realpath(sys.executable)} "$@"\n'.encode()
        settings = b"# system configuration generated and used by the sysconfig module\nbuild_time_vars = {}\n"
        for name, body in (("bin/python3.13", text), ("lib/python3.13/_sysconfigdata_.py", settings)):
            entry = tarfile.TarInfo(f"python/{name}")
            entry.size, entry.mode = len(body), 0o755
            archive.addfile(entry, io.BytesIO(body))
    index.pages["/python.tar.gz"] = data.getvalue()
    system, libc = ("darwin", "none") if sys.platform == "darwin" else ("linux", "gnu")
    family = platform.machine().replace("arm64", "aarch64")
    build = {"name": "cpython", "arch": {"family": family, "variant": None}, "os": system, "libc": libc}
    build |= {"major": 3, "minor": 13, "patch": 0, "prerelease": "", "variant": None}
    build |= {"url": f"{index.url}python.tar.gz", "sha256": hashlib.sha256(data.getvalue()).hexdigest()}
    (listing := machine.folder / "downloads.json").write_text(json.dumps({"only": build}))
    machine.env |= {"UV_PYTHON_DOWNLOADS": "automatic", "UV_PYTHON_DOWNLOADS_JSON_URL": str(listing)}


def test_uv_fetches_a_python_when_none_here_has_the_wheels(machine, newest, downloadable, index):
    done = script(machine, "--version")
    assert done.returncode == 0, done.stderr
    assert "/python.tar.gz" in index.asked
    assert left_out(machine) == []


def test_uv_is_asked_for_a_python_when_there_is_none(machine, bare, only_programs, downloadable, index):
    (only_programs / "python3.13").unlink()
    done = script(machine, "--version")
    assert "/python.tar.gz" in index.asked
    assert done.returncode == 0, done.stderr


def test_a_python_whose_sqlite_will_not_do_is_named(machine, bare, only_programs):
    """Some are built with none at all. The one that stands in here has a site folder that hides it."""
    other = machine.folder / "other"
    assert machine.run(sys.executable, "-m", "venv", "--without-pip", other).returncode == 0
    (next(other.glob("lib/*/site-packages")) / "hide.pth").write_text("import sys; sys.modules['sqlite3'] = None\n")
    for name in ("python3", "python3.13"):
        (only_programs / name).unlink()
    done = script(machine, "--version", PATH=f"{other}/bin:{only_programs}")
    assert done.returncode == 1
    assert "lacks SQLite 3.31 or later, with FTS5 and JSON" in done.stderr


def test_the_stemmer_in_pure_python_gives_the_same_stems(machine):
    words = "running ponies caresses generalization migrated relational ёлками серверами настроенные очередях"
    program = "from afterword.text import terms; print([(terms.stem(w), terms.russian(w)) for w in sys.argv[1:]])"
    compiled, pure = (
        machine.run(
            sys.executable,
            "-c",
            f"import sys; {hide}; {program}",
            *words.split(),
            PYTHONPATH=str(machine.plugin / "runtime"),
        ).stdout
        for hide in ("pass", "sys.modules['Stemmer'] = None")
    )
    assert pure == compiled
    assert "'poni'" in pure and "'сервер'" in pure
