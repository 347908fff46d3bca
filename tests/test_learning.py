"""/afterword:learn, and the offer that leads to it."""

import json
import re

import pytest

from afterword import clock
from afterword.capture import learn_material
from afterword.cli import import_export
from afterword.sessions.claude_code_folders import slug
from afterword.transcripts import Turn
from rig.hooks import HookSession
from rig.machine import commit


def converse(machine, id, day, *said):
    folder = machine.user_home / ".claude/projects" / slug(machine.project)
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for place, text in enumerate(said):
        role = ("user", "assistant")[place % 2]
        row = {"type": role, "uuid": f"{id}-{place}", "sessionId": id, "cwd": str(machine.project)}
        message = {"role": role, "content": [{"type": "text", "text": text}]}
        rows.append(row | {"timestamp": f"{day}T12:00:00Z", "origin": {"kind": "human"}, "message": message})
    (folder / f"{id}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@pytest.fixture
def past(machine):
    files = {
        "README.md": "# Shop\nA web shop.\n## Licence\nMIT\n## Running the tests\nmake check\n",
        "CLAUDE.md": "- Prices are kept in cents.\n",
        "AGENTS.md": "The warehouse API is read-only.\n",
    }
    commit(machine.project, files)
    commit(machine.project, message='Revert "Cache the basket"\n\nIt showed one customer the basket of another.')
    converse(machine, "one", "2025-03-14", "No, use the exports queue. DB_PASSWORD=vX9qLm27ZtRb", "Moved it there.")


def fetched(session, arguments=""):
    answer = session.command("learn", arguments)
    key = re.search(r"learn:(\w{8})", answer["additionalContext"])
    return answer, key[1], session.call("memory_get_state", key=key[0]).text


def test_the_first_session_says_what_was_found_once(machine, past):
    told = HookSession(machine).start()["systemMessage"]
    assert "1 Claude Code conversation" in told and "/afterword:learn" in told and "15,000 tokens" in told
    assert "systemMessage" not in HookSession(machine).start()


def test_outside_a_project_the_offer_is_of_what_the_machine_has(machine, past):
    assert "1 past conversation on this machine" in import_export.offer(machine.user_home, "claude-code")


def test_one_turn_reads_the_past_and_writes_one_changeset(machine, memory, past, session):
    newer = memory.remember("Exports run on the bulk queue.", key="exports")
    assert "would have your agent read 1 conversation, 1 commit, 2 files" in session.command("learn", "cost")["reason"]
    answer, span, given = fetched(session)
    assert "tokens in" in answer["systemMessage"] and newer.text in answer["additionalContext"]
    for wanted in ("use the exports queue", "basket of another", "make check", "warehouse API"):
        assert wanted in given
    for unwanted in ("vX9q", "MIT", "in cents"):
        assert unwanted not in given
    assert session.may("Bash") == "deny"
    facts = [
        {"text": "Exports run on the exports queue.", "key": "exports", "valid_from": "2025-03-14"},
        {"text": "Run the tests with make check.", "reach": "core", "supersedes": [newer.id]},
        {"text": "Prices are kept in cents."},
    ]
    reply = session.call("memory_save", span=span, summary="Learned.", facts=facts, retire=[newer.id]).text
    assert "Left out 1" in reply
    assert sorted(hit.text for hit in memory.list_records()) == [newer.text, "Run the tests with make check."]
    assert ([change.kind for change in memory.log()], memory.get_state("session")) == (["learn", "remember"], None)
    assert not session.stop()
    assert "nothing left" in session.command("learn")["reason"]
    memory.undo()
    assert "use the exports queue" in fetched(session)[2]


def test_a_preview_writes_nothing_and_uses_nothing_up(memory, past, session):
    _, span, given = fetched(session, "preview")
    assert "Would add" in session.call("memory_save", span=span, facts=[{"text": "It is a shop."}]).text
    session.stop()
    assert (memory.log(), fetched(session)[2]) == ([], given)


def test_each_run_is_bounded_and_the_next_goes_further_back(machine, session):
    for number in range(40):
        said = [f"Decision {number}, part {part}: " + "never do it that way " * 40 for part in range(20)]
        converse(machine, f"s{number}", clock.day(clock.now() - number * clock.DAY), *said)
    seen = []
    for _ in range(2):
        _, span, given = fetched(session)
        assert len(given) / 4 <= learn_material.MOST_TOKENS
        seen.append(set(re.findall(r"Decision (\d+)", given)))
        assert "further back" in session.call("memory_save", span=span).text
        session.stop()
    assert seen[0] and seen[1] and not seen[0] & seen[1]


def test_paused_and_disabled_conversations_are_not_read_or_imported(machine, memory, past, session):
    converse(
        machine, "paused", "2025-04-01", "Keep going on the parser now.", "Yes.", "/afterword:pause", "", "Quenchwort."
    )
    off = HookSession(machine, in_process=False, AFTERWORD_DISABLE="1")
    off.start()
    converse(machine, off.id, "2025-04-02", "The codename is Zorblatt, so never say it.", "I will not.")
    given = fetched(session)[2]
    assert "parser" in given and "Quenchwort" not in given and "Zorblatt" not in given
    assert memory.import_from("transcripts", dry_run=True).left_out["sessions that ran with Afterword off"] == 1
    memory.import_from("transcripts")
    assert b"Zorblatt" not in machine.stored_bytes() and memory.recall("parser")


def test_a_moved_checkout_keeps_its_conversations_and_a_yes_keeps_its_result(machine, session):
    converse(
        machine, "one", "2025-03-14", "Should numbers be gapless?", "A counter table. Shall I?", "yes", "Added it."
    )
    moved = machine.project.rename(machine.folder / "moved")
    (later := HookSession(machine, folder=moved)).start()
    assert "- User: yes\n- Agent: Added it." in fetched(later)[2]
    assert machine.json("import", "transcripts", "--here", cwd=moved)["added"] == {"episode": 4}


@pytest.mark.parametrize(
    ("subject", "body", "is_read"),
    [
        ("Lock the billing job", "Fixes the double charge that happened when two cron hosts ran it at once.", True),
        ("Bump the proxy timeout to 60 s", "Large exports take longer than the 30 s that it allowed before.", True),
        ("改用队列导出", "代理会在三十秒后切断请求，同步导出大文件总是失败。", True),
        ("Fix the parser", f"Fixes {', '.join(f'#{12340 + n}' for n in range(30))} and others", True),
        ("Pin urllib3 below 2 because botocore breaks with it", "", True),
        (
            "Bump urllib3 from 1.26 to 2.0",
            "Release notes and a long list of the commits between the two versions.",
            False,
        ),
        (
            "Tidy",
            "Fixes #12, #13\nCloses https://example.invalid/issues/14\nSigned-off-by: A <a@example.invalid>",
            False,
        ),
    ],
)
def test_a_commit_is_read_if_it_explains_itself(subject, body, is_read):
    assert learn_material.of_commit(subject, body) == (f"{subject}. {body}".strip() if is_read else "")


def test_how_to_run_is_found_whatever_the_heading_and_the_comments(machine, session):
    readme = "# Shop\n## Setup\n```\npip install -e .\n# then check\npytest -x tests/unit\n```\n## History\nLong ago.\n"
    commit(machine.project, {"README.md": readme + "## 运行\n```\nmake serve\n```\n## Locally\n```sh\njust up\n```\n"})
    given = fetched(session)[2]
    assert [part in given for part in ("pytest -x", "make serve", "just up", "Long ago")] == [True, True, True, False]


def test_long_instruction_files_are_read_to_their_ends_over_several_runs(machine, session):
    lines = {f"d{n}/AGENTS.md": [f"Part {n} has setting {k} turned on. " * 4 for k in range(150)] for n in range(4)}
    generated = "\n<claude-mem-context>\nRecent activity\n</claude-mem-context>"
    commit(machine.project, {name: "\n".join(said) + generated for name, said in lines.items()})
    given = []
    while "nothing left" not in session.command("learn", "cost")["reason"]:
        _, span, text = fetched(session)
        session.call("memory_save", span=span, summary="Learned.")
        session.stop()
        given.append(text)
        assert len(given) < 4 and len(text.encode()) < learn_material.MOST_TOKENS * 4
    whole = "".join(given)
    assert len(given) == 2 and "Recent activity" not in whole
    assert {whole.count(line.strip()) for said in lines.values() for line in said} == {1}


def test_what_has_been_imported_is_not_offered(machine, memory, past):
    memory.import_from("instructions")
    told = HookSession(machine).start()["systemMessage"]
    assert "import transcripts" in told and "import instructions" not in told


def test_an_import_that_finds_nothing_here_names_the_folders_that_are_gone(machine):
    converse(machine, "one", "2025-03-14", "Use the exports queue.", "Done.")
    moved = machine.project.rename(machine.folder / "moved")
    assert f"--map {machine.project}=FOLDER" in machine.afterword("import", "transcripts", "--here", cwd=moved).stdout


def test_guides_of_one_name_are_both_read_and_a_link_to_the_hosts_own_file_is_not(machine, memory):
    (machine.project / ".github").mkdir()
    for name in ("CONTRIBUTING.md", ".github/CONTRIBUTING.md", "CLAUDE.md"):
        (machine.project / name).write_text(f"This is {name}.")
    (machine.project / "AGENTS.md").symlink_to("CLAUDE.md")
    read = dict(learn_material.gather(memory.workspace, "claude-code").files)
    assert {"CONTRIBUTING.md", ".github/CONTRIBUTING.md"} <= set(read)
    assert "This is CLAUDE.md." not in read.values()


def test_a_preference_is_learned_only_from_what_the_person_typed(machine, memory, session):
    converse(machine, "one", "2025-03-14", "Stop squashing my commits.", "I will always rebase instead.")
    _, span, _ = fetched(session)
    given = [
        {"quote": "stop squashing my commits", "text": "Do not squash commits."},
        {"quote": "always rebase instead", "text": "Always rebase."},
    ]
    session.call("memory_save", span=span, preferences=given)
    (kept,) = [hit.record for hit in memory.list_records() if hit.record.kind == "preference"]
    assert (kept.text, [clock.day(at) for at in kept.said]) == ("Do not squash commits.", ["2025-03-14"])


def test_a_fact_whose_file_is_gone_is_held_back(memory, past, session):
    _, span, _ = fetched(session)
    facts = [{"text": "Baskets are cached.", "files": ["cache.py"]}, {"text": "It is a shop.", "files": ["README.md"]}]
    assert "cache.py no longer exists" in session.call("memory_save", span=span, facts=facts).text
    assert [hit.text for hit in memory.list_records()] == ["It is a shop."]


def test_in_a_long_conversation_the_persons_words_go_before_the_replies():
    turns = []
    for number in range(30):
        turns += [Turn("user", f"Shorter labels on page {number}, please."), Turn("assistant", "It is done. " * 30)]
    lines = learn_material.of_conversation(turns, 3000)
    assert sum(line.startswith("User:") for line in lines) == 30 and sum(map(len, lines)) <= 3000
