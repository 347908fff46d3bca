import json
import os
import shutil

import pytest
from click.testing import CliRunner

from afterword.bootstrap import staging
from afterword.cli import main
from afterword.home import Home
from afterword.privacy import backups
from rig.hooks import HookSession


@pytest.fixture
def doctor(machine, monkeypatch):
    """Returns the findings by name, having checked that the exit status agrees with them."""
    monkeypatch.setenv("PATH", machine.env["PATH"])

    def run(*arguments):
        done = CliRunner().invoke(main, ["--project", str(machine.project), "doctor", "--json", *arguments])
        findings = {finding["id"]: finding for finding in json.loads(done.stdout)}
        assert done.exit_code == bool(problems(findings))
        return findings

    return run


@pytest.fixture
def stored(machine):
    with machine.memory() as memory:
        memory.remember("The API listens on port 4000.")
    return machine.home / "memory.db"


def problems(findings):
    return [name for name, finding in findings.items() if finding["status"] == "problem"]


def is_recalled(machine):
    with machine.memory() as memory:
        return [hit.text for hit in memory.recall("port")] == ["The API listens on port 4000."]


def test_a_new_machine_has_no_problems_and_is_left_as_it_was(doctor, machine):
    findings = doctor()
    assert not problems(findings)
    assert findings["hooks"]["status"] == "ok"
    assert not machine.home.exists()


def test_broken_settings_are_named_and_never_rewritten(machine, stored):
    (machine.home / "config.toml").write_text("[capture\nthreshold = 5\n")
    done = machine.afterword("doctor", "--fix")
    assert done.returncode == 1
    assert "config.toml is not valid TOML" in done.stdout
    assert "Fix: Correct it" in done.stdout
    assert done.stdout.endswith("\n1 problem.\n")
    assert (machine.home / "config.toml").read_text() == "[capture\nthreshold = 5\n"


@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"not a database" * 99, lambda data: data[:8192] + b"\xff" * (len(data) - 8192), lambda data: b""],
    ids=["overwritten", "pages", "emptied"],
)
def test_a_damaged_store_is_left_for_the_person_to_restore(doctor, machine, stored, spoil):
    with machine.memory() as memory:
        backups.make(memory.workspace.db, 1)
    stored.write_bytes(damaged := spoil(stored.read_bytes()))
    findings = doctor("--fix")
    assert problems(findings) == ["store"]
    assert "afterword restore" in findings["store"]["fix"]
    assert stored.read_bytes() == damaged
    backups.restore(Home())
    assert is_recalled(machine)


def test_with_no_backup_no_restore_is_promised(doctor, stored):
    stored.write_bytes(b"not a database" * 99)
    assert doctor()["store"]["fix"].startswith("There is no backup.")


def test_a_store_from_a_newer_version_asks_for_an_upgrade(doctor, memory):
    memory.workspace.db.execute("PRAGMA user_version = 99")
    assert "Upgrade Afterword" in doctor("--fix")["store"]["text"]


@pytest.mark.parametrize(
    ("name", "mode", "cause"), [("", 0o755, "not private"), ("", 0o500, "read-only"), ("memory.db", 0o400, "read-only")]
)
def test_wrong_permissions_are_named_and_fixed(doctor, machine, stored, name, mode, cause):
    (machine.home / name).chmod(mode)
    assert cause in doctor()["home"]["text"]
    findings = doctor("--fix")
    assert (findings["home"]["status"], problems(findings)) == ("fixed", [])
    assert (machine.home.stat().st_mode & 0o777, stored.stat().st_mode & 0o777) == (0o700, 0o600)


def test_a_file_in_the_homes_place_is_named_and_kept(doctor, machine):
    machine.home.write_text("Mine.")
    findings = doctor("--fix")
    assert problems(findings) == ["home"]
    assert "is not a folder" in findings["home"]["text"]
    assert machine.home.read_text() == "Mine."


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO keywords (keywords) VALUES ('delete-all')",
        "DROP TABLE keywords",
        "DELETE FROM shelves",
        "UPDATE keywords_data SET block = x'ffffffff' WHERE id > 10",
    ],
)
def test_a_spoilt_keyword_index_is_rebuilt(doctor, machine, stored, sql):
    with machine.memory() as memory:
        memory.workspace.db.execute(sql)
    assert problems(doctor()) == ["keywords"]
    assert doctor("--fix")["keywords"]["status"] == "fixed"
    assert is_recalled(machine)


def test_a_model_folder_that_cannot_be_used_is_a_problem(doctor, machine, monkeypatch):
    folder = machine.folder / "model"
    monkeypatch.setenv("AFTERWORD_RECALL_MODEL", str(folder))
    assert problems(doctor()) == ["model"]
    folder.mkdir()
    for name in ("model.onnx", "tokenizer.json"):
        (folder / name).write_text("rubbish")
    assert "recall.model" in doctor()["model"]["fix"]


@pytest.mark.slow
def test_the_model_is_fetched_and_lost_vectors_are_made_again(machine, stored):
    env = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_", "REQUESTS_"))}

    def statuses(*arguments):
        done = machine.afterword("doctor", "--json", *arguments, **env, AFTERWORD_RECALL_MODEL="")
        return {finding["id"]: finding["status"] for finding in json.loads(done.stdout)}

    assert statuses("--fix")["vectors"] == "fixed"
    next(machine.home.glob("vectors/*/vectors.db")).write_bytes(b"not a database" * 99)
    assert statuses()["vectors"] == "problem"
    assert statuses("--fix")["vectors"] == "fixed"


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".runtime", "/gone/python\n", "/gone/python, is missing"),
        ("runtime/afterword/hooks/dispatch.py", "import lost_package\n", "No module named 'lost_package'"),
        ("hooks/hook.sh", "", "gave no briefing"),
    ],
)
@pytest.mark.slow
def test_hooks_that_cannot_run_are_explained_and_restored(doctor, machine, stored, name, text, cause):
    plugin = shutil.copytree(machine.plugin, staging.location(Home()))
    (plugin / name).write_text(text)
    findings = doctor()
    assert problems(findings) == ["plugin", "hooks"]
    assert cause in findings["hooks"]["text"]
    assert not (machine.user_home / ".cache").exists()
    assert not problems(doctor("--fix"))
    assert is_recalled(machine)


def test_a_hooks_failure_is_reported_until_it_is_dealt_with(doctor, machine, stored):
    (machine.home / "config.toml").write_text("[capture")
    HookSession(machine).start()
    assert problems(doctor("--fix")) == ["settings", "failures"]
    (machine.home / "config.toml").unlink()
    assert "The start hook failed" in doctor()["failures"]["text"]
    HookSession(machine).start()
    assert doctor()["failures"]["status"] == "note"
    assert doctor("--fix")["failures"]["status"] == "fixed"


def test_a_host_without_afterword_gets_the_command_that_turns_it_on(doctor, machine):
    (machine.user_home / ".cursor").mkdir()
    findings = doctor("--fix")
    assert (findings["cursor"]["status"], findings["cursor"]["fix"]) == ("note", "afterword install cursor")
    assert not list((machine.user_home / ".cursor").iterdir())
