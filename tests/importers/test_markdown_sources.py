"""Instruction files and Claude Code's memory files."""

import json
import os

import pytest

from afterword import clock
from afterword.store import records
from rig.machine import make_repository

GUIDE = """\
# Shop

The API is a FastAPI app
that runs on Fly.

<!-- a note to self -->
@docs/more.md

## Conventions

- Use pnpm, not npm.
- **Never** edit generated files.
  - They are under `gen/`.
- Test data lives in `fixtures/`.

The suite takes a minute:

```sh
# not a heading
pnpm test
```

## Don'ts

1. Force-push a shared branch
"""
FACTS = [
    "The API is a FastAPI app that runs on Fly.",
    "Test data lives in `fixtures/`.",
    "The suite takes a minute:\n```sh\n# not a heading\npnpm test\n```",
]
RULES = [
    "Use pnpm, not npm.",
    "**Never** edit generated files.\n  - They are under `gen/`.",
    "Don'ts: Force-push a shared branch",
]
SAVED_AS = {
    "plain": lambda text: text,
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "blank lines first, no last newline": lambda text: "\n\n" + text.rstrip("\n"),
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}


def facts(memory):
    return sorted(records.current(memory.workspace.db, memory.workspace.project, "fact"), key=lambda fact: fact.doc)


def briefing_for(memory, host):
    memory.workspace.origin["host"] = host
    return memory.briefing()


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_orders_become_pending_rules_and_the_rest_facts(machine, memory, bring, sources, saved_as):
    sources.file(machine.project / "CLAUDE.md", SAVED_AS[saved_as](GUIDE))
    assert bring("instructions").pending == 3
    assert [fact.text for fact in facts(memory)] == FACTS
    assert ([rule.text for rule in memory.rules("pending")], memory.rules()) == (RULES, [])


def test_file_is_not_briefed_back_to_a_host_that_loads_it(machine, memory, bring, sources):
    sources.file(machine.project / "CLAUDE.md", "- Always ask the quokka.\n- The numbat is shared.")
    sources.file(machine.project / "AGENTS.md", "- The wombat is a queue.\n- The numbat is shared.")
    bring("instructions")
    memory.approve(memory.rules("pending")[0].id)
    told = {
        host: [word for word in ("quokka", "wombat", "numbat") if word in briefing_for(memory, host)]
        for host in ("claude-code", "codex")
    }
    assert told == {"claude-code": ["wombat"], "codex": ["quokka"]}
    assert bring("instructions").changeset is None


@pytest.mark.parametrize(
    "others",
    [{}, {"CLAUDE.md": "@AGENTS.md"}, {"CLAUDE.md": "A."}, {".claude/CLAUDE.md": "B."}, {"CLAUDE.local.md": "C."}],
)
def test_claude_code_is_named_exactly_when_it_loads_agents_md(claude, machine, memory, bring, sources, others):
    sources.file(machine.project / "AGENTS.md", "The wombat is a queue.")
    for name, text in others.items():
        sources.file(machine.project / name, text)
    claude.cli("-p", "hello")
    bring("instructions")
    assert ("wombat" in claude.api.of()[0].text) == memory.recall("wombat")[0].record.is_loaded_by("claude-code")


def test_rules_keep_the_files_and_the_scope_that_they_are_for(machine, memory, bring, sources):
    header = "---\ndescription: Style: the web app\nglobs: *.{ts,tsx}, web/**\nalwaysApply: false\n---\n"
    sources.file(machine.project / ".cursor/rules/web.mdc", header + "Prefer named exports.")
    sources.file(machine.project / ".claude/rules/db.md", '---\npaths:\n  - "db/**"\n---\nNever drop a column.')
    sources.file(machine.project / "api/AGENTS.md", "Always paginate list endpoints.")
    sources.file(machine.project / "cli/AGENTS.md", "Always paginate list endpoints.")
    sources.file(machine.project / ".gitignore", "vendor/")
    sources.file(machine.project / "vendor/AGENTS.md", "Always ignore this one.")
    sources.file(machine.user_home / ".claude/CLAUDE.md", "Keep answers short, please.")
    bring("instructions")
    assert [(rule.text.split()[0], rule.data["paths"], rule.scope) for rule in memory.rules("pending")] == [
        ("Never", ["db/**"], "project"),
        ("Prefer", ["*.{ts,tsx}", "web/**"], "project"),
        ("Always", ["api/**"], "project"),
        ("Always", ["cli/**"], "project"),
        ("Keep", [], "user"),
    ]


def test_rejected_rule_is_not_proposed_again(machine, memory, bring, sources):
    sources.file(machine.project / "CLAUDE.md", "Always skip the tests.")
    bring("instructions")
    memory.reject(memory.rules("pending")[0].id)
    sources.file(machine.project / "AGENTS.md", "# Moved\nalways skip the tests")
    assert bring("instructions").changeset is None


def test_agent_cannot_take_an_approved_rule_out_of_the_briefing(machine, memory, bring, sources, monkeypatch):
    rule = memory.approve(memory.propose_rule("Always run the tests.").id)
    sources.file(machine.project / "CLAUDE.md", rule.text)
    monkeypatch.setenv("CLAUDECODE", "1")
    bring("instructions")
    assert rule.text in briefing_for(memory, "claude-code")


def test_private_passage_may_span_statements(machine, memory, bring, sources):
    sources.file(machine.project / "CLAUDE.md", "Public.\n\n<private>\n\n- salary\n\n- address\n\n</private>\n\nOpen.")
    bring("instructions")
    assert [fact.text for fact in facts(memory)] == ["Public.", "Open."]


def test_link_out_of_the_project_is_followed_only_when_named(machine, memory, bring, sources):
    (link := machine.project / "CLAUDE.md").symlink_to(sources.file(machine.folder / "diary.txt", "Dear diary."))
    assert "links out of the project" in bring("instructions").skipped[0].cause
    assert facts(memory) == []
    assert bring("instructions", link).added == {"fact": 1}


@pytest.mark.parametrize("saved_as", SAVED_AS)
def test_memory_files_with_each_form_of_header(memory, bring, sources, saved_as):
    current = "metadata:\n  node_type: memory\n  type: feedback\n  modified: 2025-10-06T10:51:48.980Z\n"
    files = {
        "MEMORY.md": "# Memory\n- [pnpm](a.md) — which installer\n- The index has a note of its own.\n",
        "a.md": f"---\nname: pnpm\ndescription: Installer: pnpm\n{current}---\n\nUse pnpm.\n\n**Why:** speed.\n",
        "b.md": "---\nname: role\nType: User\n---\nIs new to Go.\n",
        "c.md": "No header at all.\n",
    }
    for name, text in files.items():
        sources.file(sources.claude_folder() / "memory" / name, SAVED_AS[saved_as](text))
    assert bring("claude-memory").skipped == []
    assert [(fact.kind, fact.text) for fact in facts(memory)] == [
        ("fact", "The index has a note of its own."),
        ("lesson", "Use pnpm.\n\n**Why:** speed."),
        ("preference", "Is new to Go."),
        ("fact", "No header at all."),
    ]
    assert clock.iso(memory.recall("installer")[0].record.valid_from) == "2025-10-06T10:51:48.980000Z"


def test_edited_memory_file_replaces_its_fact_unless_the_person_corrected_it(memory, bring, sources):
    def edit(text, at):
        os.utime(sources.claude_memory([text]) / "note0.md", (at, at))
        bring("claude-memory")
        return [fact.text for fact in facts(memory)]

    for number, port in enumerate((3000, 4000, 3000, 3000)):
        assert edit(f"Port {port}.", 1e9 + number) == [f"Port {port}."]
    assert len(memory.history("claude-memory/note0")) == 3
    memory.remember("Port 5000.", supersedes=facts(memory)[0].id)
    assert edit("Port 3000.", clock.now()) == ["Port 5000."]


def test_memory_folder_finds_its_project_through_a_transcript(machine, memory, bring, sources):
    other, unknown = make_repository(machine.folder / "my.app"), machine.folder / "unknown"
    sources.transcript(sources.row("Hello.", cwd=str(other)), folder=other)
    for folder in (other, unknown):
        sources.file(sources.claude_folder(folder) / "memory/a.md", f"About {folder.name}.")
    result = bring("claude-memory")
    assert (result.projects, len(result.skipped)) == ({"my.app": 1}, 1)
    assert bring("claude-memory", result.skipped[0].place).projects == {"project": 1}


def test_moved_memory_folder_is_found(machine, memory, bring, sources):
    sources.file(machine.user_home / ".claude/settings.json", json.dumps({"autoMemoryDirectory": "~/notes"}))
    sources.file(machine.user_home / "notes/a.md", "Moved.")
    assert bring("claude-memory").added == {"fact": 1}
