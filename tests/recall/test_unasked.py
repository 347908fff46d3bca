from concurrent.futures import ThreadPoolExecutor

import pytest

from afterword.hooks import runner
from afterword.recall.unasked import covers
from afterword.repo.checkout import Checkout
from afterword.sessions import deliveries
from rig.hooks import HookSession
from rig.machine import commit, git, make_repository

PORT = "The staging database listens on port 5433."
ASKED = "which port does the staging database listen on?"
LESSON = "When alembic reports multiple head revisions, repoint down_revision."
ERROR = "Exit code 255\nFAILED: Multiple head revisions are present for given argument 'head'"


def fail(session, error=ERROR, command="alembic upgrade head"):
    answer = session.send("PostToolUseFailure", tool_name="Bash", tool_input={"command": command}, error=error)
    return answer.get("additionalContext", "")


def read(session, name="billing/export.py", tool="Read"):
    return session.tool(tool, file_path=str(session.folder / name))


def test_a_prompt_gets_a_fact_once_until_a_compaction_and_it_is_recorded(session, memory):
    fact = memory.remember(PORT)
    assert PORT in session.prompt(ASKED)
    assert session.prompt(ASKED) == ""
    (given,) = [one for one in deliveries.injections(memory.workspace.db, session.id) if one.record == fact.id]
    assert (given.reason, given.tokens > 10) == ("task", True)
    assert (session.start("compact").get("additionalContext", "") + session.prompt(ASKED)).count(PORT) == 1


def test_what_the_briefing_holds_is_not_given_again(machine, memory):
    memory.remember(PORT)
    session = HookSession(machine)
    assert PORT in session.start()["additionalContext"]
    assert session.prompt(ASKED) == ""


def test_a_prompt_gets_at_most_three(either, memory):
    for name in ("eu", "us", "asia", "test", "demo"):
        memory.remember(f"The staging database for {name} listens on its own port.")
    assert len(memory.relevant(ASKED)) == 3


@pytest.mark.parametrize("prompt", ["yes, go ahead", "ok", "thanks!", "continue", "fix the typo in the database docs"])
def test_small_talk_and_one_shared_word_get_nothing(either, memory, prompt):
    for text in (PORT, LESSON, "The agent is written in Go.", "Builds run ahead of the tests."):
        memory.remember(text)
    assert memory.relevant(prompt) == []


@pytest.mark.parametrize("prompt", ["How does retry work?", "why does retry not work", "does retry work"])
def test_a_question_in_the_words_of_small_talk_gets_recall(memory, prompt):
    fact = memory.remember("A retry works by putting the job back on the queue.")
    assert [hit.id for hit in memory.relevant(prompt)] == [fact.id]


def test_only_this_projects_current_facts_are_given(either, memory, machine):
    memory.remember(PORT, key="port")
    memory.forget(memory.remember(PORT.replace("5433", "5434"), key="port").id)
    memory.record(PORT)
    memory.propose_rule(PORT)
    memory.remember(PORT.replace("5433", "6000"), valid_from="2999-01-01")
    with memory.workspace.change("sleep").applying() as change:
        change.add("fact", PORT.replace("5433", "5435"), kind="fact", status="cold")
    with machine.memory(make_repository(machine.folder / "other")) as other:
        other.remember(PORT)
        assert [hit.text for hit in other.relevant(ASKED)] == [PORT]
    assert memory.relevant(ASKED) == []


def test_a_projects_fact_hides_the_users_under_the_same_key(memory):
    mine = memory.remember(PORT, key="db", scope="user")
    assert [hit.id for hit in memory.relevant(ASKED)] == [mine.id]
    memory.remember("There is only a file here.", key="db")
    assert memory.relevant(ASKED) == []


def test_earlier_versions_do_not_make_an_identifier_common(memory):
    for value in range(8):
        latest = memory.remember(f"MAX_UPLOAD is {value} MB.", key="upload")
    assert [hit.id for hit in memory.relevant("please look into whether customers hit MAX_UPLOAD")] == [latest.id]


def test_a_failure_gets_its_lesson_and_no_other_kind(session, memory):
    memory.remember("Multiple head revisions are present in the alembic history.")
    memory.remember("The linter's exit code is 1 on warnings.", kind="lesson")
    assert fail(session) == fail(session, "Exit code 1", "false") == ""
    memory.remember(LESSON, kind="lesson")
    assert LESSON in fail(session)
    assert fail(session) == ""


def test_a_file_gets_its_lessons_decisions_and_approved_rules_once(session, memory, machine):
    commit(machine.project, {"billing/export.py": "QUEUE = 'exports'\n"})
    for kind in ("lesson", "decision", "fact"):
        memory.remember(f"A {kind} about it.", kind=kind, files=["billing/export.py"])
    memory.forget(memory.remember("A forgotten lesson.", kind="lesson", files=["billing/export.py"]).id)
    memory.approve(memory.propose_rule("Use cents.", paths=["billing/**"]).id)
    memory.propose_rule("Use floats.", paths=["billing/**"])
    assert read(session, "notes.txt") == ""
    told = read(session)
    wanted = ["A lesson", "A decision", "Use cents."]
    assert [text for text in (*wanted, "A fact", "forgotten", "floats") if text in told] == wanted
    assert read(session, tool="Edit") == ""


@pytest.mark.parametrize("is_committed", [False, True])
def test_a_renamed_file_keeps_its_lessons(session, memory, machine, is_committed):
    commit(machine.project, {"old.py": "QUEUE = 'exports'\n"})
    memory.remember(LESSON, kind="lesson", files=["old.py"])
    assert read(session, "notes.txt") == ""
    git(machine.project, "mv", "old.py", "new.py")
    if is_committed:
        git(machine.project, "commit", "-m", "Rename it")
    assert read(session, "notes.txt") == ""
    assert LESSON in read(session, "new.py")


def test_a_rename_is_found_after_git_has_failed_once_and_no_name_is_kept(session, memory, machine, monkeypatch):
    commit(machine.project, {"dismissal.md": "Who is to go.\n"})
    memory.remember(LESSON, kind="lesson", files=["dismissal.md"])
    git(machine.project, "mv", "dismissal.md", "leavers.md")
    with monkeypatch.context() as failing:
        failing.setattr(Checkout, "git", lambda *arguments, **options: None)
        assert read(session, "notes.txt") == ""
    assert LESSON in read(session, "leavers.md")
    (kept,) = memory.workspace.db.column("SELECT value FROM session_texts WHERE kind = 'renamed'")
    assert ".md" not in kept


def test_reading_another_file_runs_no_git(session, memory, machine, monkeypatch):
    git(machine.project, "mv", "notes.txt", "renamed.txt")
    memory.remember(LESSON, kind="lesson", files=["billing/export.py"])
    assert read(session, "notes.txt") == ""
    asked = []
    monkeypatch.setattr(Checkout, "git", lambda _, *arguments, **options: asked.append(arguments))
    assert LESSON in read(session)
    assert asked == []


def test_parallel_handlers_give_an_item_once(session, memory, monkeypatch):
    monkeypatch.setattr(runner, "_HELD_SECONDS", 5)  # or a stall of this process would pass for a held lock
    memory.remember(LESSON, kind="lesson", files=["notes.txt"])
    with ThreadPoolExecutor(6) as threads:
        told = threads.map(lambda n: read(session, "notes.txt") if n % 2 else fail(session), range(6))
    assert "".join(told).count(LESSON) == 1


@pytest.mark.parametrize("off", ["prompt", "file", "failure"])
def test_each_trigger_can_be_switched_off(session, memory, off):
    memory.remember(PORT)
    memory.remember(LESSON, kind="lesson")
    memory.remember("Keep it short.", kind="decision", files=["notes.txt"])
    memory.configure({f"recall.on_{off}": False})
    told = {"prompt": session.prompt(ASKED), "file": read(session, "notes.txt"), "failure": fail(session)}
    assert [trigger for trigger, text in told.items() if not text] == [off]


def test_a_rules_paths_are_globs_or_folders():
    for glob in ("web", "web/", "./web/**", "web/**/*.ts", "**/*.{ts,tsx}", "*.ts", "web/a.ts"):
        assert covers(glob, "web/a.ts")
    assert covers("app/[id].ts", "app/[id].ts") and covers("app/[id]/**", "app/[id]/page.tsx")
    assert not covers("src/*.py", "src/a/b.py")
    for glob in ("we", "api/**", "**/*.{js,jsx}"):
        assert not covers(glob, "web/a.ts")
