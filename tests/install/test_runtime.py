"""The runtime sets itself up, repairs itself, and says why when it cannot."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

from afterword import __version__
from afterword.server import tools
from rig.hooks import HookSession
from rig.terminal import wait_for

VERSION = f"afterword, version {__version__}\n"


def script(machine, *arguments, **options):
    return machine.run("sh", machine.plugin / "scripts" / "afterword", *arguments, **options)


def environments(machine):
    return sorted(machine.user_home.glob(".cache/afterword/python-*"))


def python_of(plugin):
    pointer = plugin / ".runtime"
    return Path(pointer.read_text().strip()) if pointer.exists() else None


def server_of(machine):
    arguments = [str(machine.plugin / "scripts" / "afterword"), "mcp"]
    return StdioServerParameters(command="/bin/sh", args=arguments, env=machine.env, cwd=machine.project)


@pytest.mark.parametrize("tool", ["uv", "pip"])
def test_the_first_run_sets_up_with_another_environment_active(machine, bare, programs, index, tool):
    other = machine.folder / "other"
    assert machine.run(sys.executable, "-m", "venv", "--without-pip", other).returncode == 0
    before = sorted(other.rglob("*"))
    if tool == "pip":
        (programs / "uv").unlink()
    (machine.project / "click.py").write_text("raise SystemExit('the project was imported')")
    (machine.project / "uv.toml").write_text("no-index = true")
    active = {
        "VIRTUAL_ENV": str(other),
        "PATH": f"{other}/bin:{machine.env['PATH']}",
        "PYTHONPATH": ".",
        "PIP_USER": "1",
    }

    done = script(machine, "--version", **active)

    assert (done.returncode, done.stdout) == (0, VERSION), done.stderr
    assert ("/uv/" in index.asked) == (tool == "pip")
    assert sorted(other.rglob("*")) == before
    shutil.rmtree(other)
    again = script(machine, "--version")
    assert (again.stdout, again.stderr) == (VERSION, "")


def test_a_uv_that_pip_fetched_follows_pips_settings_and_is_not_kept(machine, bare, programs, index):
    (programs / "uv").unlink()
    for name in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX"):
        del machine.env[name]
    (machine.folder / "pip.conf").write_text(f"[install]\nindex-url = {index.url}\n")

    done = script(machine, "--version", PIP_CONFIG_FILE=str(machine.folder / "pip.conf"))

    assert done.stdout == VERSION, done.stderr
    assert "/borrowed/" in index.asked
    assert len(environments(machine)) == 1
    assert not list(machine.user_home.rglob("uv"))


def test_set_ups_that_start_together_build_one_environment(machine, bare):
    command = ["sh", bare / "scripts" / "afterword", "--version"]
    running = [
        subprocess.Popen(command, env=machine.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        for _ in range(3)
    ]
    said = [each.communicate(timeout=120)[0] for each in running]
    assert all(text.endswith(VERSION) for text in said), said
    assert "".join(said).count("Installing") == len(environments(machine)) == 1


def test_new_dependencies_get_a_new_environment_and_one_long_unused_goes(machine, bare, depend_on):
    script(machine, "--version")
    first = python_of(bare)
    depend_on("borrowed>=0.5")
    assert script(machine, "--version").stdout == VERSION
    assert python_of(bare) != first
    assert first.exists()  # a session of the older version may still be running

    long_ago = time.time() - 31 * 86400
    os.utime(first.parent.parent / "last-used", (long_ago, long_ago))
    depend_on("borrowed>=0.6")
    script(machine, "--version")
    assert not first.exists()
    assert len(environments(machine)) == 2


def test_the_environment_of_the_tests_also_serves_the_plugin(machine, bare):
    project = bare / "pyproject.toml"
    project.write_text(re.sub(r"(?ms)^dev = \[.*?\]$", 'dev = ["borrowed>=0.5"]', project.read_text()))
    (bare / ".runtime").write_text(machine.run("sh", bare / "scripts" / "test", "--python").stdout)
    done = script(machine, "--version")
    assert (done.stdout, done.stderr) == (VERSION, "")
    assert len(environments(machine)) == 1


def test_a_failed_set_up_says_why_in_one_line_and_leaves_nothing(machine, bare, index):
    index.is_empty = True
    done = script(machine, "--version")
    assert done.returncode == 1
    (error,) = [line for line in done.stderr.splitlines() if not line.endswith("...")]
    assert error.startswith("Error: The dependencies could not be installed as wheels for Python 3.")
    assert "borrowed" in error
    assert "borrowed" in Path(error.rpartition("See ")[2]).read_text()
    assert environments(machine) == []


@pytest.mark.parametrize("tool", ["uv", "pip"])
@pytest.mark.parametrize(("status", "cause"), [(401, "refused access"), (403, "refused access"), (503, "failing")])
def test_an_index_that_refuses_is_not_said_to_lack_a_package(machine, bare, programs, index, tool, status, cause):
    index.is_empty, index.refusal = True, status
    if tool == "pip":
        (programs / "uv").unlink()
    assert cause in script(machine, "--version", UV_HTTP_RETRIES="0", PIP_RETRIES="0").stderr


def test_an_index_that_is_down_is_named_as_the_cause(machine, bare, index):
    index.server.shutdown()
    index.server.server_close()
    assert "The package index could not be reached." in script(machine, "--version", UV_HTTP_RETRIES="0").stderr


def test_pip_behind_a_socks_proxy_is_told_to_use_uv(machine, bare, programs, index):
    (programs / "uv").unlink()
    said = script(machine, "--version", ALL_PROXY=index.url.replace("http", "socks5")).stderr
    assert "pip cannot use a SOCKS proxy. Install uv" in said


def test_a_cache_that_cannot_be_made_is_named(machine, bare):
    (machine.user_home / ".cache").write_text("a file")
    assert script(machine, "--version").stderr.startswith(f"Error: Cannot write to {machine.user_home}/.cache")
    assert "Cannot write to" in HookSession(machine, in_process=False).start()["systemMessage"]


def test_the_script_works_through_a_link(machine, programs):
    (programs / "aw").symlink_to(os.path.relpath(machine.plugin / "scripts" / "afterword", programs))
    assert machine.run("aw", "--version").stdout == VERSION


def test_a_session_starts_the_set_up_and_does_not_wait_for_it(machine, bare, index):
    index.open.clear()
    session = HookSession(machine, in_process=False)
    (line,) = session.start()["systemMessage"].splitlines()
    assert "setting itself up" in line
    assert session.send("UserPromptSubmit", prompt="hello") == {}
    index.open.set()
    assert wait_for(lambda: python_of(bare))

    assert machine.run(machine.user_home / ".local/bin/afterword", "remember", "The port is 4000.").returncode == 0
    later = HookSession(machine, in_process=False).start()
    assert "The port is 4000." in later["additionalContext"]
    assert "systemMessage" not in later


def test_a_failure_in_the_background_is_told_once_and_tried_again(machine, bare, index):
    index.is_empty = True
    session = HookSession(machine, in_process=False)
    session.start()
    told = wait_for(lambda: session.send("UserPromptSubmit", prompt="hello"))
    assert "could not set itself up" in told["systemMessage"]
    assert "could not be installed" in told["systemMessage"]
    assert session.send("UserPromptSubmit", prompt="hello") == {}

    index.is_empty = False
    assert "could not be installed" in HookSession(machine, in_process=False).start()["systemMessage"]
    assert wait_for(lambda: python_of(bare))
    assert "systemMessage" not in HookSession(machine, in_process=False).start()


@pytest.mark.parametrize("harm", ["vanished", "will not start", "lost its packages"])
def test_a_broken_interpreter_is_repaired(machine, bare, harm):
    script(machine, "remember", "The port is 4000.")
    python = python_of(bare)
    if harm == "lost its packages":
        shutil.rmtree(python.parent.parent / "lib")
    elif harm == "vanished":
        python.unlink()
        python.symlink_to(machine.folder / "Cellar" / "python3")
    else:
        python.unlink()
        python.write_text("#!/bin/sh\nexit 134\n")
        python.chmod(0o755)

    (line,) = HookSession(machine, in_process=False).start()["systemMessage"].splitlines()
    assert ("No module named" if harm == "lost its packages" else "setting itself up") in line
    command = ["sh", bare / "scripts" / "afterword", "mcp"]
    with subprocess.Popen(command, env=machine.env, stdin=subprocess.PIPE):  # the session's server
        assert wait_for(lambda: python_of(bare) not in (None, python))
    assert "The port is 4000." in HookSession(machine, in_process=False).start()["additionalContext"]
    assert len(environments(machine)) == 1


@pytest.mark.parametrize("pointer_in_cache", [True, False])
def test_an_updated_plugin_with_the_same_dependencies_works_at_once(machine, bare, pointer_in_cache):
    script(machine, "remember", "The port is 4000.")
    (bare / ".runtime").unlink()
    if not pointer_in_cache:
        (machine.user_home / ".cache/afterword/runtime").unlink()
    started = HookSession(machine, in_process=False).start()
    assert "The port is 4000." in started["additionalContext"]
    assert "systemMessage" not in started


@pytest.mark.parametrize("in_place", [True, False])
def test_an_update_with_new_dependencies_is_set_up_in_the_background(machine, bare, depend_on, index, in_place):
    script(machine, "--version")
    old = python_of(bare)
    if in_place:
        os.utime(bare / ".runtime", (0, 0))
    else:
        (bare / ".runtime").unlink()
    depend_on("borrowed>=0.5")
    index.open.clear()
    session = HookSession(machine, in_process=False)
    assert "setting itself up" in session.start()["systemMessage"]
    session.work()
    assert not session.stop()
    index.open.set()
    assert wait_for(lambda: python_of(bare) not in (None, old))
    assert session.stop()


@pytest.mark.parametrize("missing", ["hooks/hook.sh", "hooks/run.py", "runtime", "the interpreter"])
def test_stops_never_continue_the_turn_when_a_part_is_missing(machine, bare, missing):
    (bare / ".runtime").write_text(f"{machine.folder / 'gone' if missing == 'the interpreter' else sys.executable}\n")
    if missing != "the interpreter":
        (bare / missing).rename(machine.folder / "removed")
    session = HookSession(machine, in_process=False)  # it asserts exit 0 and an empty stderr
    session.work()
    assert [session.send("Stop", stop_hook_active=False) for _ in range(20)] == [{}] * 20
    if missing in ("hooks/run.py", "runtime"):
        assert session.start()["systemMessage"].startswith("Afterword is not working: ")


def test_the_placeholder_answers_at_once_and_then_hands_over(machine, bare, index):
    index.open.clear()

    async def talk():
        changed = anyio.Event()

        async def listen(message):
            if isinstance(message, types.ToolListChangedNotification):
                changed.set()

        with anyio.fail_after(120):
            async with Client(server_of(machine), message_handler=listen) as client:
                assert client.instructions == tools.words()["instructions"]
                assert (await client.list_tools()).tools == []
                index.open.set()
                await changed.wait()
                assert "memory_save" in [tool.name for tool in (await client.list_tools()).tools]
                return await client.call_tool("memory_save", {"facts": [{"text": "Порт — 4000 🚀"}]})

    assert not anyio.run(talk).is_error
    assert [hit["text"] for hit in machine.json("recall", "4000")] == ["Порт — 4000 🚀"]


def test_the_placeholder_survives_bad_input_and_the_set_up_outlives_it(machine, bare, index):
    index.open.clear()
    command = ["sh", bare / "scripts" / "afterword", "mcp"]
    with subprocess.Popen(command, env=machine.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        assert wait_for(lambda: environments(machine))
        said, _ = server.communicate(b'nonsense\n[1]\n\n{"id": 7, "method": "tools/call"}\n', timeout=60)
    assert server.returncode == 0
    replies = [json.loads(line) for line in said.splitlines()]
    assert [reply["id"] for reply in replies] == [None, None, 7]
    assert "still setting itself up" in replies[2]["error"]["message"]
    index.open.set()
    assert wait_for(lambda: python_of(bare))


@pytest.fixture
def no_python(bare, only_programs):
    programs = only_programs
    for name in ("python3", "python3.13", "uv"):
        (programs / name).unlink()
    (programs / "python3").write_text("#!/bin/sh\nexit 1\n")  # as one that is too old answers
    (programs / "python3").chmod(0o755)


def test_with_no_suitable_python_every_way_in_says_how_to_get_one(machine, no_python):
    for done in (script(machine, "install"), machine.run("sh", machine.plugin / "scripts" / "test")):
        assert done.returncode == 1
        (line,) = done.stderr.splitlines()
        assert "Python 3.11 or later is needed. Get it with" in line
    assert "Python 3.11 or later" in HookSession(machine, in_process=False).start()["systemMessage"]


@pytest.mark.parametrize("system", ["MINGW64_NT-10.0-26100", "MSYS_NT-10.0-19045", "CYGWIN_NT-10.0"])
def test_native_windows_is_told_that_it_needs_wsl2(machine, bare, programs, system):
    (programs / "uname").write_text(f"#!/bin/sh\necho {system}\n")
    (programs / "uname").chmod(0o755)
    done = script(machine, "install")
    assert done.returncode == 1
    for said in (done.stderr, HookSession(machine, in_process=False).start()["systemMessage"]):
        (line,) = said.splitlines()
        assert "WSL2 is needed" in line
    assert environments(machine) == []


def test_a_pip_install_on_native_windows_says_the_same(machine):
    windows = "import sys, click; sys.platform = 'win32'; sys.modules['fcntl'] = None; import afterword.cli"
    done = machine.run(sys.executable, "-c", windows, PYTHONPATH=str(machine.plugin / "runtime"))
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "WSL2 is needed" in line) == (1, True)
