"""Sibyl's and claude-mem's databases."""

import sqlite3
from contextlib import closing

import pytest

from afterword import clock
from rig.machine import make_repository

AT, LATER = "2025-03-14T09:30:00.000Z", "2025-04-01 08:00:00"
SKILL = "---\nname: rotate\ndescription: Rotates the secret.\n---\n1. Make one.\n2. Deploy.\n"
CONFIG = {
    "priorities_state_key": "todo",
    "priorities_cap": 2,
    "dry_run_default": True,
    "additional_state_keys": ["kpi"],
}


def entity(id, name, body, **more):
    return {"id": id, "category": "project", "name": name, "body": body, "created_at": AT, "updated_at": AT} | more


def state(key, body):
    return {"document_key": key, "body": body, "updated_at": AT}


@pytest.fixture
def sibyl(sources):
    return sources.sibyl_with(
        entities=[
            entity("e1", "billing", {"owner": "Bo"}, tenant_id="signed-in", updated_at=LATER),
            entity("e2", "billing", {"owner": "Ada"}, tenant_id="before"),
            entity("e3", "search", {"password": "open sesame"}, status="paused"),
        ],
        archived_entities=[
            {"id": "a", "category": "product", "name": "pdf", "body": {}, "archived_at": AT, "archive_reason": "Gone"}
        ],
        entity_relations=[{"id": "r", "from_id": "e1", "to_id": "e3", "relation_type": "calls", "created_at": AT}],
        state_documents=[
            state("session", {"summary": "Moved export.", "forward": ["Add a test"]}),
            state("todo", {"items": [{"title": title, "rank": rank} for rank, title in enumerate("ABC", 1)]}),
            state("sibyl_save:config", CONFIG),
            state("sibyl_save:last_save", {"ts": AT}),
        ],
        journal_events=[
            {"id": "j1", "ts": AT, "acted": {"kind": "deploy", "body": {"to": "prod"}}, "extra": {"name": "billing"}},
            {"id": "j2", "ts": LATER, "acted": ["Wrote the docs"], "forward": '"Publish them"'},
        ],
        reference_documents=[
            {"doc_key": "skill/rotate", "body": SKILL, "updated_at": AT},
            {"doc_key": "spec/export", "body": "Rows stream.", "updated_at": AT},
        ],
        skill_proposals=[
            {"id": slug, "proposed_slug": slug, "proposed_title": "T", "proposed_body": "Do.", "status": status}
            for slug, status in (("rotate", "accepted"), ("../Ship It", "pending"), ("nope", "rejected"))
        ],
    )


def test_sibyls_tiers_arrive(machine, memory, bring, sibyl):
    assert bring("sibyl").skipped == []
    assert [version.body for version in memory.history("project/billing")] == [{"owner": "Ada"}, {"owner": "Bo"}]
    assert clock.iso(memory.recall_entity("project", "billing").valid_from) == "2025-04-01T08:00:00Z"
    assert memory.recall_entity("project", "search").body == {"status": "paused", "password": "[redacted]"}
    assert b"sesame" not in machine.stored_bytes()
    assert memory.recall("pdf", tiers=["archive"])[0].record.data["reason"] == "Gone"
    assert memory.recall("calls")[0].text == "project/billing calls project/search"
    assert memory.recall_entity("reference", "spec/export").body == {"value": "Rows stream."}
    assert memory.get_state("session").body["forward"] == ["Add a test"]
    assert memory.get_state("sibyl_save:last_save") is None
    assert memory.journal("deploy")[0].body == {"to": "prod"}
    assert memory.journal("event")[0].body == {"acted": ["Wrote the docs"], "forward": "Publish them"}
    assert "Moved export." in memory.briefing()
    assert bring("sibyl").changeset is None


def test_sibyls_skills_wait_for_approval(machine, memory, bring, sibyl):
    bring("sibyl")
    assert [skill.key for skill in memory.skills("pending")] == ["rotate", "ship-it"]
    assert ([skill.key for skill in memory.skills("rejected")], memory.skills()) == (["nope"], [])
    memory.approve("rotate")
    assert "2. Deploy." in (machine.project / ".claude/skills/rotate/SKILL.md").read_text()


def test_sibyls_settings_fill_in_what_the_person_has_not_chosen(machine, memory, bring, sibyl):
    memory.configure({"save.dry_run_default": False})
    expected = {"save.priorities_key": "todo", "save.priorities_cap": 2, "save.extra_captures": ["kpi"]}
    assert bring("sibyl", dry_run=True).settings == expected
    assert "todo" not in (machine.home / "config.toml").read_text()
    assert bring("sibyl").settings == expected
    assert [item["title"] for item in memory.get_state("todo").body["items"]] == ["A", "B"]
    assert memory.get_state("backlog") is not None


def test_agent_cannot_change_settings_through_an_import(machine, bring, sibyl, monkeypatch):
    monkeypatch.setenv("CLAUDECODE", "1")
    assert bring("sibyl").settings == {}
    assert not (machine.home / "config.toml").exists()


def test_newer_value_here_stays_current(memory, bring, sibyl):
    memory.remember_entity("project", "billing", {"owner": "Cy"})
    bring("sibyl")
    assert [version.tier for version in memory.history("project/billing")] == ["archive", "archive", "warm"]
    assert memory.recall_entity("project", "billing").body == {"owner": "Cy"}


def test_rows_still_in_a_running_tools_log_are_read(memory, bring, sources):
    with closing(sqlite3.connect(sources.claude_mem([]))) as running:
        running.execute("INSERT INTO observations (project, title) VALUES ('project', 'Fresh')")
        running.commit()
        assert bring("claude-mem").added == {"fact": 1}


def test_observations_are_cold_facts_and_summaries_journal_entries(memory, bring, sources):
    place = {"project": "old-name", "merged_into_project": "project", "created_at_epoch": 1741944600000}
    fix = {"type": "bugfix", "title": "Fixed the retry", "narrative": "It looped.", "facts": ["Three tries"]}
    sources.claude_mem_with(
        observations=[
            place | fix | {"concepts": ["backoff"], "files_modified": ["job.py"]},
            place | {"type": "sensitive", "title": "Salaries"},
        ],
        session_summaries=[place | {"request": "Fix retries", "learned": "Jitter helps"}],
    )
    assert bring("claude-mem").left_out.total() == 1
    fact = memory.recall("backoff")[0].record
    assert fact.text == "Fixed the retry\nIt looped.\n- Three tries"
    assert (fact.kind, fact.tier, fact.files) == ("lesson", "cold", ["job.py"])
    assert clock.iso(fact.valid_from) == "2025-03-14T09:30:00Z"
    assert memory.journal()[0].body == {"request": "Fix retries", "learned": "Jitter helps"}
    assert memory.recall("salaries") == []
    assert bring("claude-mem", sensitive=True).added == {"fact": 1}


def test_old_claude_mem_file_is_read(memory, bring, sources):
    schema = "CREATE TABLE observations (id INTEGER PRIMARY KEY, sdk_session_id, project, text, type, created_at);"
    sources.claude_mem_with(schema, observations=[{"project": "project", "text": "Legacy words", "created_at": AT}])
    bring("claude-mem")
    assert memory.recall("legacy")[0].text == "Legacy words"


def test_unknown_project_name_waits_for_a_mapping_which_an_undo_can_correct(machine, memory, bring, sources):
    sources.claude_mem_with(observations=[{"project": "shop", "title": "A quokka"}])
    assert "--map shop=FOLDER" in str(bring("claude-mem").left_out)
    assert bring("claude-mem", mapping={"shop": make_repository(machine.folder / "wrong")}).projects == {"wrong": 1}
    memory.undo()
    bring("claude-mem", mapping={"shop": machine.project})
    assert memory.recall("quokka")[0].text == "A quokka"
    assert bring("claude-mem", mapping={"shop": machine.project}).changeset is None


def test_observations_of_a_paused_session_are_left_out(bring, sources, session):
    session.command("pause")
    observed = {"project": "project", "memory_session_id": "m", "title": "T", "created_at_epoch": clock.now() * 1000}
    sources.claude_mem_with(
        sdk_sessions=[{"content_session_id": session.id, "memory_session_id": "m"}], observations=[observed]
    )
    assert bring("claude-mem").left_out == {"from paused sessions": 1}
