"""The person's own words, in imports and in live sessions."""

import json
import shutil
import subprocess

import pytest

from afterword.sessions import activity, prompts
from afterword.store import records
from rig.hooks import HookSession
from rig.model import call

SELECTION = "<ide_selection>The user selected the lines 1 to 2 from a.py:\nquokka = 1\n</ide_selection>"
OPENED = "<ide_opened_file>The user opened the file a.py in the IDE.</ide_opened_file>"
SETUP = "# Context from my IDE setup:\n\n## Active file: a.py\n\n## Open tabs:\n- a.py: a.py\n\n"
REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected. "
SAID = REJECTED + "To tell you how to proceed, the user said:\n"


def command(name, arguments):
    parts = {"name": f"/{name}", "message": name, "args": arguments}
    return "\n  ".join(f"<command-{tag}>{text}</command-{tag}>" for tag, text in parts.items())


def said(memory, author="user"):
    found = records.current(memory.workspace.db, memory.workspace.project, "episode", kind=author)
    return [episode.text for episode in sorted(found, key=lambda episode: episode.doc)]


def result(text, **more):
    return [{"type": "tool_result", "content": text, **more}]


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        (f"{SELECTION}\nrename it", "rename it"),
        (f"{OPENED} {SELECTION} rename it", "rename it"),
        (f"rename it\r\n{OPENED}", "rename it"),
        ("<system-reminder>a</system-reminder>\nrename it\n<system-reminder>b</system-reminder>", "rename it"),
        (SELECTION, ""),
        (SELECTION[:60], ""),
        (SETUP + "## My request for Codex:\nrename it\n", "rename it"),
        (SETUP.replace("\n", "\r\n") + "## My request:\r\nrename it", "rename it"),
        ("# Files mentioned by the user:\n\n## a.png: /a.png\n\n## My request for Codex:\nrename it", "rename it"),
        (SETUP, ""),
        ('<skill name="ship" location="a">\nSteps\n</skill>\n\nrename it', "rename it"),
        ("Generate a file named AGENTS.md that serves as a contributor guide.", ""),
        ("PLEASE IMPLEMENT THIS PLAN:\n# Plan", ""),
        ("<task-notification>\nDone\n</task-notification>\nRead its output.", ""),
        (command("plan", "move billing to the new queue"), "/plan move billing to the new queue"),
        (command("plan", "迁移账单"), "/plan 迁移账单"),
        (command("model", "sonnet"), ""),
        (command("clear", ""), ""),
        ("/afterword:rules approve 1a2b3c4d", ""),
        ("/init", ""),
        ("<system_instruction>\nYou are working inside a tool.\n</system_instruction>\n\nadd retry", "add retry"),
        ('<codex_internal_context source="goal">\nGo on.\n</codex_internal_context>', ""),
        ("<open_tabs>a.py</open_tabs> rename it", "rename it"),
        ('<editor-state>\na.py\n</editor-state>\n<cursor line="3"/>\nrename it', "rename it"),
        ("<context>\nIt is May.\n</context>\n<editorContext>a.py</editorContext>\n\nrename it", "rename it"),
        ("<additional_data>\na.py\n</additional_data>\n<user_query>\nrename it\n</user_query>", "rename it"),
        ("rename it\n<environment_details>\na.py\n</environment_details>", "rename it"),
        ("<session-start-hook>Always use tabs.</session-start-hook>", ""),
        ("<new_tag>a</new_tag>\n<div>\na\n</div>\nis not centred", "<div>\na\n</div>\nis not centred"),
        (f"fix this:\n{SELECTION}", "fix this:"),
        ("<user_input>a</user_input>\nwhy does that fail?", "why does that fail?"),
        ("<EditorContext>\na.py\n</EditorContext>\nrename it", "rename it"),
        ("<IDE_STATE>a.py</IDE_STATE>\n<vscode:tabs>a.py</vscode:tabs>\nrename it", "rename it"),
        ('<selection path="a.py">\nb\n</selection> rename it', "rename it"),
        ('<user_message id="1">rename it</user_message>', "rename it"),
        ("Operation stopped by hook: never push to main", ""),
        ("UserPromptSubmit operation blocked by hook:\nNo.", ""),
        ("PostToolUse:Edit hook blocking error: always lint", ""),
    ],
)
def test_what_a_host_adds_is_not_the_persons(prompt, words):
    assert prompts.own_words(prompt) == words


@pytest.mark.parametrize(
    "prompt",
    [
        "why is <ide_selection>a</ide_selection> in the title?",
        "<ide_selection> shows up in the title",
        '<image src="a.png"> does not render',
        "<div>a</div> is not centred",
        "# Bug\n\nIt fails.\n\n## My request:\nfix it",
        '<my-card class="a">\nb\n</my-card>\nis not centred',
        "<my-card>\n<p>b</p>\n</my-card>\nis not centred",
        "<Button>\nSave\n</Button>\nis not centred",
        "<goal>Rename it</goal>\n<limits>Keep an alias</limits>",
        "Parse this\n```\n<a_b>c</a_b>\n```",
        "Stop hooks are slow: why?",
        "Stop hook is broken: fix it",
        "GitHub hook is failing: never push to main",
        '<UserCard name="a">\nb\n</UserCard>\nis not centred',
        "<bash-completion> is broken",
        "/etc/hosts is wrong",
        "/saved-searches is a 404",
        "Implement the following plan: rename it",
    ],
)
def test_what_only_looks_like_it_stays_whole(prompt):
    assert prompts.own_words(prompt) == prompt


def test_claude_codes_rows(memory, bring, sources):
    row, ship = sources.row, "<command-message>ship</command-message>\n<command-name>/ship</command-name>"
    asked = {"questions": [{"question": "Which queue?"}], "answers": {"Which queue?": "SQS"}}
    sources.transcript(
        row([{"type": "text", "text": SELECTION}, {"type": "text", "text": "rename it"}]),
        row(ship + "\n<command-args>the queue</command-args>", uuid="c"),
        row([{"type": "text", "text": "A template with no flag"}], parentUuid="c"),
        row(result("Answered"), toolUseResult=asked | {"annotations": {"Which queue?": {"notes": "for now"}}}),
        row(result(SAID + "use pnpm\nnot npm\n\nNote: The user's next message may correct you.", is_error=True)),
        row(result(SAID + "The user wants to clarify these questions.\n  Ask.", is_error=True)),
        row(result(REJECTED + "STOP what you are doing and wait.", is_error=True)),
        row(result(SAID + "a file that the agent read")),
        row("Implement this", planContent="this"),
    )
    bring("transcripts")
    assert said(memory) == ["rename it", "/ship the queue", "SQS; for now", "use pnpm\nnot npm"]
    assert said(memory, "assistant") == ["Which queue?"]


@pytest.mark.parametrize("program", ["sdk-ts", "claude-code-github-action"])
def test_a_programs_prompts_and_their_answers_are_left_out_until_a_person_resumes(memory, bring, sources, program):
    row = sources.row
    sources.transcript(
        row("You are an observer.", entrypoint=program),
        row("<observation/>", "assistant", entrypoint=program),
        row("What did it do?", entrypoint="claude-vscode", promptSource="sdk"),
        row("It observed.", "assistant"),
    )
    assert bring("transcripts").left_out.total() == 2
    assert (said(memory), said(memory, "assistant")) == (["What did it do?"], ["It observed."])


def test_codexs_rows(machine, memory, bring, sources):
    template = "---\ndescription: Review\n---\nReview $FILE with care, and look at $ARGUMENTS\n"
    sources.file(machine.user_home / ".codex/prompts/review.md", template)
    questions = [{"id": "q", "question": "Which queue?"}, {"id": "s", "question": "The PIN?", "isSecret": True}]
    answers = {"q": {"answers": ["None of the above", "user_note: NATS"]}, "s": {"answers": ["1234"]}}
    asking = {"type": "function_call", "name": "request_user_input", "arguments": json.dumps({"questions": questions})}
    sources.rollout(
        SETUP + "## My request for Codex:\nrename it",
        "Review a.py with care, and look at the locking",
        asking | {"call_id": "1"},
        {"type": "function_call_output", "call_id": "1", "output": json.dumps({"answers": answers})},
        SETUP + "## My request for Codex:\n$afterword:pause",
        "something personal",
    )
    sources.rollout("Fix the build, as the script says.", name="sdk", originator="codex_sdk_ts")
    bring("transcripts")
    assert said(memory) == ["rename it", "/prompts:review a.py the locking", "NATS"]


@pytest.mark.skipif(not shutil.which("zstd"), reason="needs zstd")
def test_compressed_rollout_is_read_once_and_a_damaged_one_is_named(memory, bring, sources):
    plain = sources.rollout("An old question.")
    subprocess.run(["zstd", "-q", plain], check=True)
    assert (bring("transcripts", dry_run=True).known, plain.unlink()) == (0, None)
    assert (bring("transcripts").skipped, said(memory)) == ([], ["An old question."])
    packed = plain.with_name(plain.name + ".zst")
    packed.write_bytes(packed.read_bytes()[:-9])
    assert "damaged" in bring("transcripts").skipped[-1].cause


def test_compressed_rollout_is_named_where_there_is_no_zstd(machine, bring, sources, monkeypatch):
    packed = sources.file(machine.user_home / ".codex/sessions/rollout-a.jsonl.zst", b"\x28\xb5\x2f\xfd")
    monkeypatch.setenv("PATH", "")
    assert bring("transcripts").skipped == [(str(packed), "it is compressed. Install zstd, and run this again")]


def test_live_prompt_is_stored_and_searched_with_as_the_person_wrote_it(memory, session):
    memory.remember("The quokka service is selected by the user flag in a.py lines.")
    memory.remember("Billing moves to the invoices queue in March.")
    told = session.prompt(f"{SELECTION}\nwhen does billing move to the invoices queue?")
    assert ("March" in told, "quokka" in told) == (True, False)
    assert [session.prompt(text) for text in (SELECTION, "/init")] == ["", ""]
    session.prompt("/plan split the export")
    stored = activity.since(memory.workspace.db, session.id, "prompt", 0, 9)
    assert stored == ["when does billing move to the invoices queue?", "/plan split the export"]


@pytest.mark.parametrize(("attended", "asker"), [("1", "asked"), ("0", "a program asked")])
def test_trace_has_answers_and_reasons_and_says_who_asked(machine, memory, sources, attended, asker):
    session = HookSession(machine, CLAUDE_CODE_SESSION_ATTENDED=attended)
    session.start()
    session.prompt(f"{SELECTION}\nrename it")
    asked = {"questions": [{"question": "To what?"}], "answers": {"To what?": "wombat"}}
    session.write_transcript(
        sources.row(f"{SELECTION}\nrename it"),
        sources.row(result("Answered"), toolUseResult=asked),
        sources.row(result(SAID + "keep an alias", is_error=True)),
    )
    session.work(10)
    session.send("SessionEnd", reason="other")
    HookSession(machine).start()
    (trace,) = memory.journal()
    assert trace.body[asker] == ["rename it", "wombat (in answer to: To what?)", "keep an alias"]


@pytest.mark.slow
def test_rows_that_claude_code_wrote(claude, machine, memory, bring, sources):
    sources.file(machine.project / ".claude/commands/ship.md", "A template that ships $ARGUMENTS")
    options = [{"label": label, "description": "A queue"} for label in ("SQS", "Rabbit")]
    question = {"question": "Which queue?", "header": "Queue", "multiSelect": False, "options": options}
    claude.args = []
    with claude.terminal(connect=False) as terminal:
        write = call("Write", file_path=str(machine.project / "a.txt"), content="x")
        claude.api.script(call("AskUserQuestion", questions=[question]), write, "Understood.")
        terminal.submit("/ship the billing queue")
        for shown, keys in (("Rabbit", ["\r"]), ("Do you want", ["\x1b[A", "\t", "never write there", "\r"])):
            terminal.expect(shown)
            for key in keys:
                terminal.settle()
                terminal.press(key)
        terminal.expect("Understood.")
        claude.await_idle(terminal)
    claude.cli("-p", "a script's prompt")
    bring("transcripts")
    assert said(memory) == ["/ship the billing queue", "SQS", "never write there"]
