"""The real Codex in its default mode, where one daemon runs the hooks of every terminal."""

import pytest

from afterword.setup.installers.codex import INSTALLER
from rig import codex as codex_rig
from rig.codex import Codex, patch, save, shell, take_offer
from rig.machine import make_repository

pytestmark = pytest.mark.slow
FACT = "Invoice export runs on the exports queue."
OFF = "Afterword is off in this session"


@pytest.fixture
def codex(machine, memory):
    host = Codex(machine, codex_rig.fetch())
    machine.env |= {"AFTERWORD_CAPTURE_THRESHOLD": "6", "AFTERWORD_CAPTURE_MIN_GAP_SECONDS": "0"}
    memory.remember(FACT)
    host.install()
    yield host
    host.end_daemon()
    host.api.close()


def marked(codex):
    """Whether each session, in the order of their starts, is marked as opted out."""
    return [(codex.machine.home / "opted-out" / file.stem[-36:]).exists() for file in codex.transcripts()]


def test_the_variable_holds_for_its_own_terminal_though_the_daemon_lacks_it(codex, machine):
    other = make_repository(machine.folder / "other")
    with codex.config.open("a") as config:
        config.write(f'[projects."{other}"]\ntrust_level = "trusted"\n')
    with codex.terminal(trust=True, daemon=True) as ordinary:
        codex.turn(ordinary, "hello", "Hello.")
        with codex.terminal(daemon=True, AFTERWORD_DISABLE="1") as private:
            requests = codex.turn(private, "about the marzipan", patch("marzipan.py"), shell("echo marzipan"), "Done.")
            assert (len(requests), FACT in requests[-1].text, OFF in private.screen) == (3, False, True)

            codex.turn(ordinary, "/compact", "A summary.")
            assert FACT in codex.turn(ordinary, "about the nougat", "Yes.")[0].text
            with codex.terminal(daemon=True, folder=other) as elsewhere:
                codex.turn(elsewhere, "about the toffee", "Yes.")
    assert marked(codex) == [False, True, False]
    assert INSTALLER.caution(machine.project) is None
    codex.end_daemon()
    assert [word in machine.stored_bytes() for word in (b"marzipan", b"nougat", b"toffee")] == [False, True, True]


def test_a_daemon_that_was_started_with_the_variable_leaves_later_terminals_their_memory(codex, machine):
    with codex.terminal(trust=True, daemon=True, AFTERWORD_DISABLE="1") as private:
        codex.turn(private, "about the marzipan", shell("echo marzipan"), "Done.")
    with codex.terminal(daemon=True) as ordinary:
        script = [patch("export.py"), shell("cat notes.txt"), "Moved.", take_offer, save(summary="Moved it."), []]
        assert FACT in codex.turn(ordinary, "move the export", *script)[0].text
    assert [span.status for span in machine.spans()] == ["saved"]
    assert marked(codex) == [True, False]
    assert b"marzipan" not in machine.stored_bytes()
    text, remedy = INSTALLER.caution(machine.project)
    assert "daemon was started with AFTERWORD_DISABLE" in text
    assert machine.run(*remedy.split()).returncode == 0
    assert INSTALLER.caution(machine.project) is None


def test_the_variable_holds_in_a_terminal_that_rejoins_a_session(codex, machine):
    with codex.terminal(trust=True, daemon=True) as ordinary:
        codex.turn(ordinary, "hello", "Hello.")
    with codex.terminal("resume", "--last", daemon=True, AFTERWORD_DISABLE="1") as private:
        codex.turn(private, "about the marzipan", shell("echo marzipan"), "Done.")
        assert OFF in private.screen
    assert marked(codex) == [True]
    assert b"marzipan" not in machine.stored_bytes()


@pytest.mark.parametrize(
    "arguments",
    [
        ["why do codex exec and codex app-server fail with --no-daemon and AFTERWORD_DISABLE=0 on marzipan"],
        ["--no-alt-screen", "please exec the marzipan migration"],
    ],
)
def test_the_variable_holds_whatever_the_prompt_on_the_command_line_says(codex, machine, arguments):
    with codex.terminal(trust=True, daemon=True) as ordinary:
        codex.turn(ordinary, "hello", "Hello.")
        with codex.terminal(*arguments, daemon=True, AFTERWORD_DISABLE="1") as private:
            private.expect(OFF)
    assert marked(codex) == [False, True]
    codex.end_daemon()
    assert b"marzipan" not in machine.stored_bytes()
