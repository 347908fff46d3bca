"""How files of notes come apart into facts and rules."""

import json

import pytest

from afterword.importers import importing, orders
from afterword.store import records
from afterword.switch import mark_opted_out


def facts(memory, status="active"):
    found = records.current(memory.workspace.db, memory.workspace.project, "fact", status=status)
    return [fact.text for fact in sorted(found, key=lambda fact: fact.doc)]


@pytest.fixture
def read(machine, memory, bring, sources):
    def read(text, name="CLAUDE.md"):
        sources.file(machine.project / name, text)
        assert bring("instructions").skipped == []
        return facts(memory), [rule.text for rule in memory.rules("pending")]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "The price service holds the prices. No other service reads that table.",
        "La API devuelve nombres, no identificadores.",
        "No hay caché en producción.",
        "Only the billing service writes invoices.",
        "Workers do not share state.",
        "Read replicas lag by a second.",
        "Use cases live in `app/`.",
        "Test data is in `fixtures/`.",
        "Create flow is in `new.py`.",
        "`get()`: never returns null.",
        "Always enabled in production.",
        "The build should take a minute.",
        'It fails with "name must be set".',
        "Run the tests with `make test`.",
        "The client is generated. Never edit it.",
        "Create order publishes an event on Kafka.",
        "Add to cart calls the inventory service.",
        "**auth.py**: validate JWT tokens and load the user",
        "Use `make test` to run the tests.",
        "The ledger has the invariants that must hold after a transfer.",
        "Use Redis or Memcached?",
        "Example: Add a button to the header",
        "Follow these guidelines.",
        "Use Zustand. The cart's store is in `cart.ts`, and it is written to local storage on each change.",
    ],
)
def test_statement_is_a_fact(text):
    assert not orders.is_order(text)


@pytest.mark.parametrize(
    "text",
    [
        "Use pnpm, not npm.",
        "⚠️ **NEVER** bypass the hooks.",
        "IMPORTANT: don’t commit secrets.",
        "When adding a route, write a test.",
        "Every migration must be reversible.",
        "Only use named exports.",
        "Run the linter before committing.",
        "Keep functions small.",
        "Keep error messages the same across services.",
        "package.json: never edit the version by hand",
        "Use transactions to avoid partial writes.",
        "Use pnpm for installs. It is faster.",
        "Never log bodies. They hold card numbers, which the auditors have asked about three times this year.",
        "Never use these: eval, exec",
        "Keep coverage above 80%.",
    ],
)
def test_statement_is_an_order(text):
    assert orders.is_order(text)


@pytest.mark.parametrize(
    "steps",
    [
        "1. Update the version.\n2. Run `make dist`.\n3. Push the tag.",
        "1) Update the version.\n\n2) Run `make dist`.\n\n3) Push the tag.",
        "1. Update the version:\n```sh\nbump\n```\n2. Push the tag.",
        "1. Prepare:\n- Update the version\n- Run the tests first\n2. Publish:\n- Push the tag",
        "1. **Prepare**\n- Update the version\n2. **Publish**\n- Push the tag",
    ],
)
def test_procedure_stays_whole_under_its_heading(read, steps):
    assert read(f"# Shop\n\n## Releasing\n\n{steps}\n") == ([f"Releasing:\n{steps}"], [])


@pytest.mark.parametrize("heading", ["Debugging sync issues", "Release notes", "Adding a lint's rules"])
@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        ("1. Stop the worker\n2. Remove the lock file", None),
        ("- Step 1: Stop the worker\n- Step 2: Remove the lock file", None),
        (
            "### Step 1: Stop the worker\nUse the script.\n#### Why\nIt locks.\n### Step 2: Remove the lock file",
            "Step 1: Stop the worker\nUse the script.\nWhy\nIt locks.\nStep 2: Remove the lock file",
        ),
    ],
)
def test_steps_stay_together_however_they_are_numbered(read, heading, steps, kept):
    found = read(f"# Shop\n\n## {heading}\n\n{steps}\n\n## Conventions\n- Use pnpm for installs.")
    assert found == ([f"{heading}:\n{kept or steps}"], ["Use pnpm for installs."])


@pytest.mark.parametrize(
    ("heading", "item"),
    [
        ("Rejected alternatives", "Use MongoDB for orders"),
        ("Things we tried that failed", "Use Redis for the job queue"),
        ("Login", "[ ] Add rate limiting to the form"),
        ("Recent changes", "Remove Python 3.8 support"),
        ("Roadmap\n### Spring", "Add a billing page"),
        ("Do Not Disturb mode", "Notifications are queued until 08:00."),
    ],
)
def test_what_was_done_turned_down_or_put_off_is_no_rule(read, heading, item):
    subject = heading.replace("\n### ", ", ")
    assert read(f"# Shop\n## {heading}\n- {item}") == ([f"{subject}: {item}"], [])


def test_item_keeps_its_subject_however_deep_it_is(read):
    text = "# Shop\n## Redis\n### Production\n#### Limits\nMax memory is 2 GB in all."
    assert read(text)[0] == ["Redis, Production, Limits: Max memory is 2 GB in all."]


@pytest.mark.parametrize("whose", ["the project's", "the user's"])
def test_what_leaves_the_hosts_own_file_is_sent_to_it(machine, memory, bring, sources, whose):
    file = machine.project / "CLAUDE.md" if whose == "the project's" else machine.user_home / ".claude/CLAUDE.md"
    fact, rule = "- It listens on **7001** in staging.\n", "- Never call it from a loop.\n"

    def told():
        briefing = machine.afterword("brief", "--host", "claude-code").stdout
        assert "7001" not in briefing
        return "7002" in briefing, "from a loop" in briefing

    sources.file(file, f"# Notes\n## Billing service\n{fact}{rule}")
    bring("instructions")
    memory.approve(memory.rules("pending")[0].id)
    assert told() == (False, False)
    sources.file(file, f"# Notes\n## Billing service\n{fact.replace('7001', '7002')}")
    assert told() == (False, True)
    file.unlink()
    assert told() == (True, True)


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("Do both without asking again.", '"ship" means merge and push: Do both without asking again.'),
        ("It means a merge, then a push.", None),
    ],
)
def test_a_memory_that_points_at_its_name_keeps_the_name(memory, bring, sources, body, text):
    sources.file(sources.claude_folder() / "memory/a.md", f'---\nname: "ship" means merge and push\n---\n{body}')
    bring("claude-memory")
    assert facts(memory) == [text or body]


def test_numbered_rules_are_still_one_each(read):
    assert read("## Rules\n1. Never edit the lock file.\n2. Use pnpm for installs.")[1] == [
        "Never edit the lock file.",
        "Use pnpm for installs.",
    ]


LONG = "The importer reads each supplier's price list at night, and the shop shows the new prices from six or so"


@pytest.mark.parametrize(
    ("text", "found", "rules"),
    [
        (
            "Never use `any`.\n\nException: generated code.\n\nThe API is REST.",
            ["The API is REST."],
            ["Never use `any`.\nException: generated code."],
        ),
        (
            "- The cache is warmed at start.\n- If it is empty, the page is slow.",
            ["The cache is warmed at start.\nIf it is empty, the page is slow."],
            [],
        ),
        (
            "## Rules\n1. Never edit these by hand:\n- `a.lock`\n- `b.lock`\n2. Use pnpm for installs.",
            [],
            ["Never edit these by hand:\n- `a.lock`\n- `b.lock`", "Use pnpm for installs."],
        ),
        ("The queue is SQS.\n---\nThe cache is Redis.", ["The queue is SQS.", "The cache is Redis."], []),
        (f"# {LONG}\nThe cache is Redis.", [LONG, "The cache is Redis."], []),
        ("# Never commit the lock file\n# The queue is SQS.", ["The queue is SQS."], ["Never commit the lock file"]),
        (
            "The queue is SQS.\n\n---\ndescription: More\nglobs: *.ts\n---\nThe cache is Redis.",
            ["The queue is SQS.", "The cache is Redis."],
            [],
        ),
        (
            "<mail service>\n- Listens on port 4000\n- Never call it twice\n</mail service>\nThe cache is Redis.",
            ["mail service: Listens on port 4000", "The cache is Redis."],
            ["mail service: Never call it twice"],
        ),
        ("<bad_example>\nUse a global lock.\n</bad_example>", ["bad example: Use a global lock."], []),
        (
            "<details>\n- The queue is SQS.\n</details>\n<br>\nIt has one region.",
            ["The queue is SQS.", "It has one region."],
            [],
        ),
        (
            "The layout is this:\n```html\n<Page>\n</Page>\n```",
            ["The layout is this:\n```html\n<Page>\n</Page>\n```"],
            [],
        ),
        (
            "## Avoid\nThe old client is slow on big carts.\n\n- Global state in handlers",
            ["Avoid: The old client is slow on big carts."],
            ["Avoid: Global state in handlers"],
        ),
        (
            "Error handling:\n- Use early returns in handlers\n- Sentry gets every 500",
            ["Error handling: Sentry gets every 500"],
            ["Error handling: Use early returns in handlers"],
        ),
        ("Stack:\n- React\n- Node", ["Stack:\n- React\n- Node"], []),
    ],
)
def test_loosely_written_file_comes_apart_where_a_reader_would_part_it(read, text, found, rules):
    assert read(text) == (found, rules)


def test_wholly_generated_file_says_what_was_left_out(machine, sources):
    sources.file(machine.project / "CLAUDE.md", "<claude-mem-context>\n- Fixed a bug\n</claude-mem-context>")
    assert machine.afterword("import", "instructions").stdout.splitlines() == [
        "Imported nothing from instructions.",
        "Left out (1): blocks that a tool generated (claude-mem-context)",
    ]


def test_item_keeps_its_subject(read):
    text = """# Shop
## Architecture
### Price service
- Listens on port 4000 in staging
- The price service caches for an hour
#### Notes
- Never call it from a loop

### Mailer
**Retries**
- Three times, an hour apart
## 决策
- 数据库使用分区表
"""
    assert read(text) == (
        [
            "Price service: Listens on port 4000 in staging",
            "The price service caches for an hour",
            "Mailer, Retries: Three times, an hour apart",
            "决策: 数据库使用分区表",
        ],
        ["Price service: Never call it from a loop"],
    )


def test_what_was_forgotten_without_its_heading_stays_forgotten(memory, read):
    memory.forget(memory.remember("Listens on port 4000 in staging").id)
    assert read("# Shop\n## Price service\n- Listens on port 4000 in staging") == ([], [])


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("<claude-mem-context>", "</claude-mem-context>"),
        ("<!-- BEGIN:framework-agent-rules -->", "<!-- END:framework-agent-rules -->"),
        ("<cursor-tools Integration>", "</cursor-tools Integration>"),
        ("<!-- TOOL:START -->", "<!-- TOOL:END -->"),
        ("<!-- BEGIN TRACKER INTEGRATION v:1 hash:ab12 -->", "<!-- END TRACKER INTEGRATION -->"),
        ("<!-- nx configuration start-->", "<!-- nx configuration end-->"),
        ("<!-- GSD:project-start source:PROJECT.md -->", "<!-- GSD:project-end -->"),
        ("<!-- AUTO-MANAGED: architecture -->", "<!-- END AUTO-MANAGED -->"),
        ("<!-- afterword:rules:begin -->", "<!-- afterword:rules:end -->"),
    ],
)
def test_generated_block_is_skipped_and_a_manual_one_is_not(read, opening, closing):
    manual = "<!-- MANUAL ADDITIONS START -->\nThe cache is Redis.\n<!-- MANUAL ADDITIONS END -->"
    manual += "\n\n<!-- BEGIN team conventions -->\nThe queue is SQS.\n<!-- END team conventions -->"
    text = f"{opening}\n# Recent\n\n- Fixed a bug\n\nAlways read the docs.\n{closing}\n\n{manual}\n"
    assert read(text.replace("\n", "\r\n")) == (["The cache is Redis.", "The queue is SQS."], [])


def test_includes_are_followed_as_far_as_claude_code_follows_them(claude, machine, memory, bring, sources):
    files = {f"docs/hop{n}.md": f"The hop{n}word is here.\n\n@hop{n + 1}.md\n\n@../CLAUDE.md" for n in range(1, 8)}
    files |= {
        f"{name}.md": f"The {name.split()[0]}word is here."
        for name in ("inline", "span", "fence", "comment", "a b", "part")
    }
    files["CLAUDE.md"] = (
        "@docs/hop1.md\n\n- Ask @alice, and see @inline.md for more\n\nNot `@span.md` here.\n\n```\n@fence.md\n```\n\n"
        "<!-- @comment.md -->\n\n@a\\ b.md\n\n@./part.md#usage\n"
    )
    for name, text in files.items():
        sources.file(machine.project / name, text)
    claude.cli("-p", "hello")
    bring("instructions")
    loaded = sorted(
        text.split("\n")[0]
        for text in files.values()
        if "word is" in text and text.split("\n")[0] in claude.api.of()[0].text
    )
    assert sorted(text for text in facts(memory) if "word is" in text) == loaded
    assert memory.recall("hop2word")[0].record.is_loaded_by("claude-code")


def test_include_of_data_or_from_outside_is_named_and_not_read(machine, memory, bring, sources):
    for path in (machine.project / ".env", machine.project / "package.json", machine.user_home / "diary.md"):
        sources.file(path, "Not a note.")
    sources.file(machine.project / "CLAUDE.md", "@.env @package.json @~/diary.md")
    result = bring("instructions")
    assert (facts(memory), result.left_out.total(), "outside the project" in result.skipped[0].cause) == ([], 2, True)
    sources.file(machine.user_home / ".claude/CLAUDE.md", "@../diary.md")
    bring("instructions")
    assert memory.recall("note")[0].record.scope == "user"


def test_gemini_md_is_read_with_its_includes(machine, memory, read, sources):
    sources.file(machine.project / "docs/db.md", "# Ledger database\n\nIt is Postgres 16, on one host.")
    sources.file(machine.user_home / ".gemini/GEMINI.md", "## Gemini Added Memories\n- My editor is Helix, mostly.")
    assert read("@./docs/db.md", "GEMINI.md")[0] == ["Ledger database: It is Postgres 16, on one host."]
    assert [(hit.text, hit.record.scope) for hit in memory.recall("helix")] == [("My editor is Helix, mostly.", "user")]


@pytest.mark.parametrize(
    "line",
    ['name: "ship" means merge and push', "name: 'it's: odd", "name: [unclosed", "title: @a: `b`", "name: a\n\tb: c"],
)
def test_body_and_type_arrive_whatever_else_the_header_has(memory, bring, sources, line):
    header = f"---\n{line}\ndescription: >\n  A word\n  for releasing\nmetadata:\n  note: a: b\n  type: feedback\n---\n"
    sources.file(sources.claude_folder() / "memory/a.md", header + "Merge, then push.")
    assert bring("claude-memory").skipped == []
    assert [(hit.text, hit.record.kind) for hit in memory.recall("releasing")] == [("Merge, then push.", "lesson")]


def test_memory_bank_keeps_its_lists_whole_and_the_days_work_cold(machine, memory, bring, sources):
    bank = machine.project / "memory-bank"
    sources.file(bank / "systemPatterns.md", "# System Patterns\n\n## Checkout\n- Uses a saga\n- Always retry twice\n")
    sources.file(bank / "progress.md", "# Progress\n\n## Left to build\n- [x] Login\n- [ ] Refunds\n")
    sources.file(machine.project / "README.md", "Documentation.")
    assert bring("memory-bank", machine.project).pending == 0
    assert facts(memory) == ["Checkout:\n- Uses a saga\n- Always retry twice"]
    assert facts(memory, "cold") == ["Left to build:\n- [x] Login\n- [ ] Refunds"]


@pytest.mark.parametrize("form", ["lines", "lines from Windows", "one object", "indented"])
def test_mcp_graph_gives_a_fact_for_each_observation_and_relation(machine, memory, bring, sources, form):
    entities = [{"name": "Ada", "entityType": "person", "observations": ["Owns billing", "Is in Lisbon"]}]
    relations = [{"from": "Ada", "to": "Acme", "relationType": "works_at"}]
    text = f"{json.dumps(entities[0] | {'type': 'entity'})}\n{json.dumps(relations[0] | {'type': 'relation'})}"
    if form == "lines from Windows":
        text = "\ufeff" + text.replace("\n", "\r\n\r\n")
    elif form != "lines":
        text = json.dumps({"entities": entities, "relations": relations}, indent=2 if form == "indented" else None)
    assert bring("mcp-memory", sources.file(machine.folder / "memory.json", text)).skipped == []
    assert facts(memory) == ["Ada (person): Owns billing", "Ada (person): Is in Lisbon", "Ada works at Acme"]


def test_sibyls_own_key_for_the_session_is_the_handoff(memory, bring, sources):
    bodies = {
        "session": {"note": "Another program's"},
        "where_we_are": {"summary": "Moved export.", "forward": ["Add a test"]},
        "sibyl_save:config": {"session_state_key": "where_we_are"},
    }
    sources.sibyl_with(state_documents=[{"document_key": key, "body": body} for key, body in bodies.items()])
    bring("sibyl")
    assert ("Add a test" in memory.briefing(), memory.get_state("session").body) == (True, bodies["where_we_are"])
    assert memory.get_state("sibyl:session").body == bodies["session"]


@pytest.mark.parametrize("source", importing.SOURCES[:-1])
def test_source_with_nothing_recognised_says_so(machine, sources, source):
    path = getattr(sources, source.replace("-", "_"))([])
    if source in ("transcripts", "mcp-memory"):
        path.write_text('{"role": "user", "text": "Of another tool"}\n')
    elif source == "claude-memory":
        sources.file(path / "MEMORY.md", "# Memory\n")
    assert machine.afterword("import", source, path).stdout == f"Recognised nothing to import as {source} in {path}.\n"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Forbidden\n- Use eval\n\nThe cache is Redis.", ["Forbidden: Use eval", "The cache is Redis."]),
        ("Forbidden\n1. Use eval\n2. Use exec", ["Forbidden:\n1. Use eval\n2. Use exec"]),
        ("NEVER:\n- Force push\n* Skip hooks", ["NEVER: Force push", "NEVER: Skip hooks"]),
        ("We use the following conventions.\n- Never use var", ["We use the following conventions.", "Never use var"]),
        ("Claude must not:\n- Use eval\n\nThe cache is Redis.", ["Claude must not: Use eval", "The cache is Redis."]),
        ("**NEVER:**\n- Force push\n\nThe cache is Redis.", ["NEVER: Force push", "The cache is Redis."]),
        ("You may not do the following.\n\n- Drop tables", ["You may not do the following.\n- Drop tables"]),
        ("**Never** do these things!\n- Drop tables", ["**Never** do these things!\n- Drop tables"]),
        ("The following is for staging.\n- Use --force", ["The following is for staging.\n- Use --force"]),
        (
            "# Shop\n## Git\nNever do any of these:\n### Pushing\n- Use --force\n## Cache\n- It is on one host",
            ["Git, Never do any of these, Pushing: Use --force", "Cache: It is on one host"],
        ),
        (
            "<details>\n<summary>Deprecated</summary>\n\nDeploy with cap.\n</details>\n\nThe cache is Redis.",
            ["Deprecated: Deploy with cap.", "The cache is Redis."],
        ),
        ("A page is this:\n\n    <Layout>\n    </Layout>", ["A page is this:\n<Layout>\n</Layout>"]),
        ("It is:\n````\n```\n<A>\n</A>\n```\n````", ["It is:\n````\n```\n<A>\n</A>\n```\n````"]),
        (
            "<!-- Generated by hand -->\nIt is Redis.\n<!-- generated:start -->\nx\n<!-- generated:end -->",
            ["It is Redis."],
        ),
    ],
)
def test_what_forbids_or_limits_a_list_stays_with_it_and_goes_no_further(read, text, said):
    found, rules = read(text)
    assert sorted(found + rules) == sorted(said)


@pytest.mark.parametrize(
    ("heading", "item", "is_order"),
    [
        ("Todo App", "Never commit secrets.", True),
        ("TODO before release", "Add a login page.", False),
        ("Common mistakes", "Use floats for money", False),
        ("Common mistakes", "Never use floats for money", True),
    ],
)
def test_a_heading_may_take_the_force_from_an_order(heading, item, is_order):
    assert orders.is_order(item, heading) == is_order


@pytest.mark.parametrize(
    ("files", "is_sent"),
    [
        ({"GEMINI.md": "- Never edit by hand: migrations"}, True),
        ({"AGENTS.md": "- Never edit by hand: migrations"}, True),
        ({"AGENTS.md": "- Never edit by hand: migrations", "CLAUDE.md": "@AGENTS.md"}, False),
        ({"CLAUDE.md": "The migrations run at start."}, True),
    ],
)
def test_a_moved_rule_is_sent_unless_this_host_reads_it_there(machine, memory, read, sources, files, is_sent):
    read("- Never edit by hand: migrations")
    memory.approve(memory.rules("pending")[0].id)
    assert "sent only the time" in machine.afterword("brief", "--host", "claude-code").stderr
    for name, text in ({"CLAUDE.md": "Hello."} | files).items():
        sources.file(machine.project / name, text)
    assert ("Never edit" in machine.afterword("brief", "--host", "claude-code").stdout) == is_sent


def test_a_memory_file_of_an_opted_out_session_stays_out_and_no_other_does(machine, memory, bring, sources):
    folder = sources.claude_folder()
    mark_opted_out(memory.workspace.home, "gone", still_off=True)
    mark_opted_out(memory.workspace.home, "off", still_off=True)
    sources.file(folder / "memory/plan.md", "---\noriginSessionId: gone\n---\nA private plan.")
    sources.file(folder / "memory/mongodb.md", "Another private plan.")
    sources.file(folder / "memory/db.md", "The database is Postgres.")
    call = {"type": "tool_use", "name": "Write", "input": {"file_path": str(folder / "memory/mongodb.md")}}
    sources.file(folder / "off.jsonl", json.dumps({"type": "assistant", "message": {"content": [call]}}) + "\n")
    bring("claude-memory")
    assert facts(memory) == ["The database is Postgres."]


@pytest.mark.parametrize(("source", "name"), [("instructions", "AGENTS.md"), ("memory-bank", "memory-bank/tech.md")])
def test_an_emptied_files_facts_end_at_an_import_and_return_with_its_words(
    machine, memory, bring, sources, source, name
):
    file = sources.file(machine.project / name, "The queue is SQS.")
    bring(source)
    file.write_text("\n")
    assert "SQS" in machine.afterword("brief", "--host", "codex").stdout  # a start leaves it alone
    assert (bring(source, file).ended, facts(memory)) == (1, [])
    file.write_text("The queue is SQS.")
    if source == "instructions":
        machine.afterword("brief")
    else:
        bring(source)
    assert facts(memory) == ["The queue is SQS."]
