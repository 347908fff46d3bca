"""The notes and instruction files of other tools, in the layouts that they write."""

import pytest

from afterword import clock, switch
from afterword.store import records
from rig.machine import make_repository

PREAMBLE = (
    "# Decision Log\n\nThis file records our choices in a list.\n2025-05-06 19:35:17 - Log of updates made.\n"
    "2025-05-07 10:00:00 - Updated.\n\n*\n\n"
)
POSTGRES, SQS = "Use Postgres\nRationale: Joins", "Use SQS\nRationale: No servers"


def held(memory, type="fact", status="active", project=None):
    project = memory.workspace.project if project is None else project
    return sorted(records.current(memory.workspace.db, project, type, status=status), key=lambda record: record.doc)


@pytest.mark.parametrize(
    ("log", "decisions"),
    [
        (
            "## Decision\n\n* Use Postgres\n\n## Rationale \n\n* Joins\n\n## Implementation Details\n\n* One\n* Two\n"
            "\n---\n\n## Decision\n\nUse SQS\n\n## Rationale\n\nNo servers",
            [f"{POSTGRES}\nImplementation Details: One\nTwo", SQS],
        ),
        ("## Decision\n* Use Postgres\n* Use SQS\n## Rationale\n* Joins\n* No servers", [POSTGRES, SQS]),
        (
            "## Decision\n* 2025-01-01 Use Postgres\n* 2025-02-02 Use SQS\n## Rationale\n* 2025-02-02 No servers",
            ["2025-01-01 Use Postgres", "2025-02-02 Use SQS\nRationale: 2025-02-02 No servers"],
        ),
        (
            "## Decision\n* Use Postgres\n## Rationale\n* Joins\n\n[2025-02-02 10:00:00] - Use SQS",
            [POSTGRES, "[2025-02-02 10:00:00] - Use SQS"],
        ),
        (
            "## Store\n### Context\nReports\n### Decision\nUse Postgres\n## Queue\n### Decision\nUse SQS",
            ["Store: Use Postgres\nContext: Reports", "Queue: Use SQS"],
        ),
        (
            "### Decision (Code)\n[2025-01-01] - Use Postgres\n\n**Rationale:**\nJoins\n\n**Details:**\n* One\n* Two",
            ["[2025-01-01] - Use Postgres\n**Rationale:**\nJoins\n**Details:**\n* One\n* Two"],
        ),
        (
            "We chose Postgres for reports.\n\n- We chose SQS for jobs.",
            ["We chose Postgres for reports.", "We chose SQS for jobs."],
        ),
        (
            "## Decision\n*\n## Rationale\n*\n\n[2025-01-01] - One\n\n[2025-01-02] - Two",
            ["[2025-01-01] - One", "[2025-01-02] - Two"],
        ),
        (
            "## Details\n### Decision\n2025-01-01 One\n\nMore.\n\n2025-01-02 Two",
            ["2025-01-01 One\nMore.", "2025-01-02 Two"],
        ),
        ("## Decision\n\n*\n\n## Rationale\n\n*\n\n## Open questions\n\n[YYYY-MM-DD HH:MM:SS] - [Summary]", []),
        ("## Decision\nUse Redis\n## Decision\n## Rationale\nJoins", ["Use Redis", "Rationale: Joins"]),
        (
            "## Store\n### Rationale\nJoins\n## Use SQS for jobs\n## Decision: Drop IE\n## Rationale\nOld",
            ["Store: Rationale: Joins", "Use SQS for jobs", "Decision: Drop IE\nRationale: Old"],
        ),
    ],
)
def test_a_decision_stays_with_its_own_parts(machine, memory, bring, sources, log, decisions):
    sources.file(machine.project / "memory-bank/decisionLog.md", PREAMBLE + log)
    bring("memory-bank")
    assert [(one.kind, one.text) for one in held(memory)] == [("decision", text) for text in decisions]


@pytest.mark.parametrize(
    ("header", "paths"),
    [
        ('applyTo: "**/*.{ts,tsx}, docs/**"', ["**/*.{ts,tsx}", "docs/**"]),
        ("applyTo: **/app/[id]", ["**/app/[id]"]),
        ("applyTo: ['a/*.py', 'b/*.py']", ["a/*.py", "b/*.py"]),
        ("applyTo: '**'", []),
    ],
)
def test_copilots_files_keep_their_paths(machine, memory, bring, sources, header, paths):
    sources.file(machine.project / ".github/copilot-instructions.md", "# Shop\n\nNever push to main.")
    sources.file(machine.project / ".github/instructions/a/b.instructions.md", f"---\n{header}\n---\nNever use any.")
    bring("instructions")
    assert [(rule.text, rule.paths, rule.loaded_by) for rule in held(memory, "rule", "pending")] == [
        ("Never push to main.", [], ["copilot"]),
        ("Never use any.", paths, ["copilot"]),
    ]


def test_serenas_global_memories_are_the_users(machine, memory, bring, sources):
    sources.serena(["The API is in Go."])
    sources.file(machine.user_home / ".serena/memories/global/shell.md", "My shell is fish.")
    bring("serena")
    assert [one.text for one in held(memory) + held(memory, project="")] == ["The API is in Go.", "My shell is fish."]


def test_only_a_templates_own_lines_are_left_out(machine, memory, bring, sources):
    said = ["This file contains no secrets.", "It is optional, the cache.", "Dates are YYYY-MM-DD HH:MM:SS in UTC."]
    preamble = "# Patterns\n\nThis file documents patterns.\nIt is optional, but useful.\n\n## Notes\n\n"
    sources.file(machine.project / "memory-bank/systemPatterns.md", preamble + "\n\n".join(said))
    bring("memory-bank")
    assert [one.text for one in held(memory)] == said


def test_a_link_out_of_a_named_project_is_not_followed(machine, memory, bring, sources):
    (sources.serena(["The API is in Go."]) / "a.md").symlink_to(sources.file(machine.folder / "diary.md", "I am ill."))
    assert "links out" in bring("serena", machine.project).skipped[0].cause
    assert [one.text for one in held(memory)] == ["The API is in Go."]


def test_a_group_with_one_task_from_where_memory_is_off_stays_out(machine, memory, bring, sources):
    secret = make_repository(machine.folder / "secret")
    switch.turn(memory.workspace.home, secret, off=True)
    file = sources.codex_memory(["The client is Acme."]) / "MEMORY.md"
    task = f"## Task 1: Work\n- a.md (cwd={secret}, updated_at=2025-03-14T09:30:00+00:00, thread_id=a)\n"
    file.write_text(file.read_text() + task)
    assert bring("codex-memory").left_out == {"written while memory was paused or off": 1}


def test_codexs_groups_go_to_their_projects_unless_a_session_was_paused(machine, memory, bring, sources, session):
    def group(folder, thread, lesson):
        task = f"## Task 1: Work\n\n### rollout_summary_files\n\n- a.md (cwd={folder}, thread_id={thread})\n\n"
        lessons = f"## Failures and how to do differently\n\n- {lesson} [Task 1]\n\n"
        return f"# Task Group: Work\nscope: All.\napplies_to: cwd={folder}; reuse_rule=any\n\n{task}{lessons}"

    session.command("pause")
    other = make_repository(machine.folder / "other one")
    text = (
        group(other, "a", "Theirs.") + group(machine.project, "b", "Ours.") + group(machine.project, session.id, "No.")
    )
    sources.file(machine.user_home / ".codex/memories/MEMORY.md", text)
    assert bring("codex-memory", only_here=True).projects == {"project": 1}
    assert [(one.kind, one.text) for one in held(memory)] == [("lesson", "Ours.")]
    assert bring("codex-memory").projects == {"other one": 1}


@pytest.mark.parametrize(("column", "files"), [("a.py", ["a.py"]), ("[id].tsx", ["[id].tsx"]), ("null", [])])
def test_claude_mems_bare_path_is_one_file(memory, bring, sources, column, files):
    sources.claude_mem_with(observations=[{"project": "project", "title": "Fixed it", "files_modified": column}])
    bring("claude-mem")
    assert [one.files for one in held(memory, status="cold")] == [files]


@pytest.mark.parametrize("source", ["transcripts", "mcp-memory"])
def test_a_file_of_another_kind_gets_one_message(machine, bring, sources, source):
    file = sources.file(machine.folder / "notes.jsonl", "A line of prose.\n" * 50)
    assert [one.place for one in bring(source, file).skipped] == [str(file)]


def test_an_editors_settings_may_have_comments(machine, bring, sources):
    sources.mcp_memory(["It sells tea."])
    settings = machine.project / ".mcp.json"
    sources.file(machine.project / ".vscode/mcp.json", f"// Servers\n{settings.read_text()[:-1]},}}")
    settings.unlink()
    assert bring("mcp-memory").added == {"fact": 1}


def test_pasted_spaces_and_colours_change_nothing(machine, memory, bring, sources):
    sources.file(machine.project / "CLAUDE.md", "-\xa0Never\xa0push.\n\x1b[32m- The cache is Redis.\x1b[0m\n")
    bring("instructions")
    found = held(memory, "rule", "pending") + held(memory)
    assert [one.text for one in found] == [
        "Never push.",
        "The cache is Redis.",
    ]


def test_a_decision_has_its_own_date_if_there_is_such_a_day(machine, memory, bring, sources):
    sources.file(machine.project / "memory-bank/decisionLog.md", "[2025-02-31] - One\n\n[2025-02-02 10:00:00] - Two")
    bring("memory-bank")
    assert [clock.day(one.valid_from) for one in held(memory)] == [clock.day(clock.now()), "2025-02-02"]


def test_a_task_that_is_done_is_cold(machine, memory, bring, sources):
    sources.file(machine.project / "CLAUDE.md", "- [x] Scaffold the Project\n- [ ] The changelog has a line\n")
    bring("instructions")
    assert [one.text for one in held(memory, status="cold")] == ["[x] Scaffold the Project"]
