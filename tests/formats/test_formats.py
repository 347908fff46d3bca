"""What was stored with any format opens whole. `make.py` wrote these files."""

import json
import shutil
from pathlib import Path

import pytest

from afterword.store import records, schema
from rig.machine import git

HERE = Path(__file__).parent
FORMATS = range(1, len(schema.MIGRATIONS) + 1)


@pytest.fixture(autouse=True)
def clone(machine):
    git(machine.project, "remote", "add", "origin", "git@git.example.invalid:team/billing")


def assert_remembers(memory):
    assert [hit.text for hit in memory.recall("port", as_of="2025-02-01")] == ["The port is 3000."]
    assert [(hit.text, hit.stale) for hit in memory.recall("port", types=["fact"])] == [("The port is 8123.", False)]
    assert [hit.record.scope for hit in memory.recall("用户")] == ["user"]
    assert memory.recall_entity("project", "billing").body == {"status": "active"}
    assert "Use pnpm, not npm." in memory.briefing() and "flag of its own" not in memory.briefing()


@pytest.mark.parametrize("format", FORMATS)
def test_a_store_opens_whole_and_can_be_written(machine, format):
    machine.home.mkdir()
    shutil.copy(HERE / f"{format}.db", machine.home / "memory.db")
    expected = [json.loads(line) for line in (HERE / f"{format}.rows.jsonl").read_text().splitlines()]
    with machine.memory() as memory:
        found = records.select(memory.workspace.db, "ORDER BY seq")
        assert [{name: getattr(record, name) for name in expected[0]} for record in found] == expected
        assert_remembers(memory)
        assert memory.remember("The port is 9000.", key="port").supersedes
        memory.undo()
        memory.undo(memory.rules()[0].changeset)
        assert memory.rules() == []
    assert [span.status for span in machine.spans()] == ["saved"]


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_imports_whole(memory, format):
    assert memory.import_from("jsonl", HERE / f"{format}.export.jsonl", trust=True).skipped == []
    assert_remembers(memory)
