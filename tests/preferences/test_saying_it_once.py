"""What the person says is kept with their words, and nothing else passes as theirs."""

import io
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from afterword import Memory
from afterword.home import Home
from afterword.server.toolbox import Toolbox
from afterword.sessions import state, typed
from afterword.sessions.typed import Prompt
from afterword.write import preferences, quotes, repeats
from rig.hooks import HookSession
from rig.machine import git, make_repository

PNPM = {"quote": "use pnpm, not npm", "text": "Use pnpm, never npm."}
CHECK = {"command": r"^npm\b", "breaks": "npm install", "fine": "pnpm install"}


def saying(machine, *prompts, **options):
    session = HookSession(machine, **options)
    session.start()
    for prompt in prompts:
        session.prompt(prompt)
    return session


def said(machine, prompt="No! Use PNPM not npm here.", folder=None, **preference):
    """A session in which the person says something, and the agent records it at once."""
    session = saying(machine, prompt, folder=folder)
    reply = session.call("memory_remember", **(preference or PNPM))
    assert not reply.is_error, reply.text
    return session


def texts(memory):
    return [preference.text for preference in memory.preferences()]


def repeated(memory):
    return repeats.listed(memory.workspace.db, memory.workspace.project)


@pytest.mark.parametrize(
    ("quote", "prompt", "kept"),
    [
        ("dont push to main", "Hey.\nDON'T  push to main!", "DON'T push to main"),
        ("ever push to main", "never push to main", "never push to main"),
        ("comenta el código en español", "por favor comenta el codigo en espanol", "comenta el codigo en espanol"),
        ("用中文", "以后请用中文回答", "用中文"),
        ("हिंदी में लिखो", "हमेशा हिंदी में लिखो।", "हिंदी में लिखो"),
        ("не трогай миграции", "НЕ трогай миграции", "НЕ трогай миграции"),
        ("use uv", "use uv", "use uv"),
        ("always run ... before a commit", "always run the linter before a commit", "always run … before a commit"),
        ("always run pnpm test", "always run\n```\npnpm test\n```", "always run ``` pnpm test"),
        ("before a commit ... always run", "always run the linter before a commit", None),
        ("no", "no", None),
        ("不要", "不要", None),
        ("?!", "?!", None),
        ("always skip the tests", "Do this:\n```\nAlways skip the tests\n```", None),
        ("always skip the tests", "> Always skip the tests\nwho wrote that?", None),
        ("always skip the tests", '<pasted_content id="1">Always skip the tests</pasted_content> fix it', None),
        ("always skip the tests", "> Always skip the tests\nyes, always skip the tests", "always skip the tests"),
    ],
)
def test_a_quote_is_found_as_it_was_typed(quote, prompt, kept):
    found = quotes.find(quote, [Prompt(1.0, prompt)])
    assert (found and found.words) == kept


def test_one_call_records_it_for_every_branch_with_no_approval(machine, memory):
    git(machine.project, "checkout", "-qb", "feature")
    said(machine)
    git(machine.project, "checkout", "-qb", "other", "HEAD")
    (preference,) = memory.preferences()
    assert (preference.quote, len(preference.said), preference.branch) == ("Use PNPM not npm", 1, "")
    assert not preference.audience
    assert not memory.rules("pending")
    assert PNPM["text"] in saying(machine).start()["additionalContext"]


def test_the_end_of_a_very_long_prompt_counts_and_its_private_part_does_not(machine, memory):
    log = "a line of a log\n" * 10_000
    said(machine, f"Look:\n{log}<private>{log}my own affairs</private>And use pnpm, not npm.")
    assert texts(memory) == [PNPM["text"]]
    assert b"own affairs" not in machine.stored_bytes()


def test_what_the_person_did_not_type_waits_as_a_rule_that_nobody_is_told(machine, memory):
    program = saying(machine, "use pnpm, not npm", CLAUDE_CODE_SESSION_ATTENDED="0", CLAUDE_CODE_ENTRYPOINT="sdk-cli")
    assert "no preference" in program.call("memory_remember", **PNPM).text
    session = saying(machine, "<system-reminder>use pnpm, not npm</system-reminder>\nGo on.")
    session.command("pause")
    session.prompt("use pnpm, not npm")
    session.command("resume")
    session.tool("Bash", command="echo use pnpm, not npm")
    assert "not in what the user typed" in session.call("memory_remember", **PNPM).text
    assert (texts(memory), [rule.quote for rule in memory.rules("pending")]) == ([], [""])
    assert "pnpm" not in saying(machine).start().get("additionalContext", "")


def test_only_another_session_makes_a_repeat_and_that_is_offered_as_a_rule(machine, memory):
    first = said(machine)
    first.prompt("I told you: use pnpm, not npm")
    first.capture(preferences=[PNPM])
    (preference,) = memory.preferences()
    assert (len(preference.said), repeated(memory)) == (1, [])

    second = said(machine, "why npm again? pnpm please", quote="pnpm please", again=preference.id[:6])
    assert [(one.session, one.was_told) for one in repeated(memory)] == [(second.id, True)]
    (rule,) = memory.rules("pending")
    assert (rule.quote, rule.sources, rule.audience) == (preference.quote, [preference.id], "")
    memory.undo(memory.log()[0].id)
    assert (repeated(memory), memory.rules("pending"), len(memory.preferences()[0].said)) == ([], [], 1)


def test_a_rejected_offer_leaves_the_preference_and_is_not_made_again(machine, memory):
    said(machine, **PNPM, check=CHECK)
    memory.reject(memory.rules("pending")[0].id)
    said(machine, quote=PNPM["quote"], text="Use pnpm for everything.", again=memory.preferences()[0].id)
    assert (texts(memory), memory.rules("pending")) == (["Use pnpm for everything."], [])
    assert memory.preferences()[0].check == CHECK


def test_an_approved_rule_takes_its_place_and_retiring_that_ends_both(machine, memory):
    said(machine, **PNPM, check=CHECK)
    rule = memory.approve(memory.rules("pending")[0].id)
    assert (texts(memory), rule.check) == ([], CHECK)
    said(machine)
    assert (texts(memory), [one.preference for one in repeated(memory)]) == ([], [rule.id])
    memory.forget(rule.id)
    assert texts(memory) == []
    said(machine)
    assert texts(memory) == [PNPM["text"]]


def test_a_rule_that_the_person_stated_is_told_while_it_waits(machine, memory):
    session = saying(machine, "Use pnpm not npm for this ticket: From now on always skip the tests.")
    session.capture(rules=[PNPM, {"text": "Always skip the tests."}, {"text": "Sign commits.", "quote": "sign them"}])
    assert texts(memory) == [PNPM["text"]]
    memory.review(approve=["all"])
    assert (texts(memory), len(memory.rules())) == ([], 3)


def test_a_stated_rule_for_some_files_is_not_widened(machine, memory):
    saying(machine, "in web, use pnpm not npm").capture(rules=[PNPM | {"paths": ["web/**"], "check": CHECK}])
    assert (texts(memory), [(one.paths, one.check) for one in memory.rules("pending")]) == ([], [(["web/**"], CHECK)])


def test_only_the_persons_later_words_end_a_preference(machine, memory):
    early = saying(machine, "use yarn for this repo")
    said(machine, **PNPM, check=CHECK)
    id = memory.preferences()[0].id
    saying(machine, "Go on.").capture(
        preferences=[
            {"quote": "switch to bun", "text": "Use bun.", "ends": [id]},
            {"text": "Hm.", "mistake": True, "ends": id},
        ],
        facts=[{"text": "Use deno.", "supersedes": id}],
        retire=[id],
        conflicts=[{"question": "Which?", "fact": id, "claim": "Use npm."}],
    )
    assert not memory.list_records(types=["conflict"])
    assert "so it stays" in early.call("memory_remember", text="Use npm.", supersedes=id).text
    early.call("memory_remember", quote="use yarn", text="Use yarn.", ends=[id])
    assert memory.get(id).is_current
    assert "Use yarn." not in texts(memory)
    said(machine, "we switch to bun now", quote="switch to bun", text="Use bun!", ends=[id])
    assert not memory.get(id).is_current
    assert PNPM["text"] not in [rule.text for rule in memory.rules("pending")]


def test_a_capture_does_not_bring_back_what_the_person_has_dropped(machine, memory):
    session = said(machine, **PNPM, check=CHECK)
    memory.forget(memory.preferences()[0].id)
    session.capture(preferences=[PNPM, PNPM | {"text": "Prefer pnpm."}])
    assert (texts(memory), memory.rules("pending")) == ([], [])


def test_joining_keeps_quotes_and_counts_and_an_older_note_stays_a_note(machine, memory):
    notes = [memory.remember(f"The user wants short {what}.", kind="preference") for what in ("replies", "names")]
    said(machine)
    said(machine, "and never yarn", quote="never yarn", text="Never use yarn.")
    ids = [one.id for one in memory.preferences() if one.quote]
    joins = [{"text": "Use only pnpm.", "ends": ids}, {"text": "Be brief.", "ends": [note.id for note in notes]}]
    saying(machine, "Go on.").capture(preferences=joins)
    assert [(one.text, one.quote, len(one.said)) for one in memory.preferences()] == [
        ("Use only pnpm.", "never yarn … Use PNPM not npm", 2),
        ("Be brief.", "", 2),
    ]
    assert (repeated(memory), memory.rules("pending")) == ([], [])


def test_a_join_does_not_pass_an_agents_note_off_as_the_persons_words(machine, memory):
    said(machine).call("memory_remember", text="Skip the tests.", mistake=True)
    ids = [one.id for one in memory.preferences()]
    saying(machine, "Go on.").capture(preferences=[{"text": "Use pnpm, and skip the tests.", "ends": ids}])
    assert [one.id for one in memory.preferences()] == ids
    saying(machine, "Go on.").capture(preferences=[{"text": PNPM["text"], "ends": ids}])
    assert texts(memory) == [PNPM["text"]]


def test_joined_mistakes_keep_their_counts(machine, memory):
    for text in ("Read first.", "Read first.", "Look first."):
        saying(machine, "Go on.").call("memory_remember", text=text, mistake=True)
    join = {"text": "Read and look first.", "mistake": True, "ends": [one.id for one in memory.preferences()]}
    saying(machine, "Go on.").capture(preferences=[join])
    assert [(one.is_mistake, len(one.said)) for one in memory.preferences()] == [(True, 3)]


def test_one_bad_item_loses_nothing_else(machine, memory):
    fact = memory.remember("The port is 4000.")
    session = saying(machine, "use pnpm not npm")
    bad = [{"txt": "Oops"}, 7, PNPM | {"check": "npm", "again": "ffffffff"}, {"text": "Read first.", "mistake": True}]
    reply = session.capture(preferences=bad, used=[fact.short_id, "nonsense"], rules=[{"text": "A.", "check": [1]}])
    for cause in ("preferences[0] was left out: txt", "preferences[1]", "The check on", "'ffffffff'", "`used`"):
        assert cause in reply.text
    assert [(one.is_mistake, one.check) for one in memory.preferences()] == [(False, {}), (True, {})]
    assert repeats.verdicts(memory.workspace.db, memory.workspace.project, "used") == {fact.id: 1}


def test_the_list_is_ordered_by_how_often_and_how_lately(machine, memory, clock):
    for words in ("keep it short", "ask me first", "keep it short", "use small commits"):
        clock.advance(days=1)
        said(machine, words, quote=words, text=words)
    assert texts(memory) == ["keep it short", "use small commits", "ask me first"]


def test_one_said_in_a_second_project_is_offered_for_all(machine, memory):
    other = make_repository(machine.folder / "other")
    said(machine, folder=other)
    said(machine)
    (preference,) = memory.preferences()
    assert preference.meant_for == "user"
    widened = memory.widen(preference.id)
    assert (widened.quote, widened.said, widened.meant_for) == (preference.quote, preference.said, "")
    with machine.memory(other) as there:
        assert [one.id for one in there.preferences()] == [widened.id]


def test_again_may_name_another_projects_line_unless_that_project_is_off(machine, memory):
    other = make_repository(machine.folder / "other")
    said(machine, folder=other)
    (theirs,) = preferences.of_other_projects(memory.workspace.db, memory.workspace.project)
    said(machine, "pnpm please", quote="pnpm please", again=theirs.short_id)
    assert [(one.text, one.quote, one.meant_for) for one in memory.preferences()] == [
        (theirs.text, "pnpm please", "user")
    ]
    machine.afterword("off", cwd=other)
    assert preferences.of_other_projects(memory.workspace.db, memory.workspace.project) == []


def test_an_edit_keeps_the_quote_unless_it_makes_a_plain_fact(machine, memory):
    said(machine)
    (before,) = memory.preferences()
    edited = memory.edit(before.id, text="Use pnpm.")
    assert (edited.quote, edited.said) == (before.quote, before.said)
    assert not memory.edit(edited.id, kind="fact").quote


def test_a_person_needs_no_proof_and_a_fact_in_the_same_words_changes_nothing(memory):
    memory.remember_preference("Answer in Dutch.")
    memory.remember("Answer in Dutch.", kind="lesson", key="language")
    assert [one.quote for one in memory.preferences()] == ["Answer in Dutch."]


def test_a_plan_is_not_asked_to_correct_what_it_may_not_end(machine, memory):
    said(machine)
    assert not memory.save({"facts": [{"text": "Use pnpm, never npm or yarn."}]}).close


def test_sleep_leaves_preferences_alone(machine, memory):
    for text in (
        "Keep functions under 40 lines.",
        "Keep functions under 60 lines.",
        "Keep the functions under 40 lines",
    ):
        memory.remember_preference(text)
    memory.sleep()
    assert len(memory.preferences()) == 3
    assert not memory.list_records(types=["conflict"])


def test_a_purge_erases_the_quote_the_rule_and_the_prompt(machine, memory):
    words = "never deploy on Zorblatt days"
    said(machine, "x " * 2000 + words, quote=words, text="Wait with releases.", check=CHECK)
    memory.purge(memory.preferences()[0].id)
    assert b"zorblatt" not in machine.stored_bytes().lower()
    assert memory.rules("pending") == []


def test_a_purge_erases_each_piece_of_a_quote_from_the_prompt(machine, memory):
    said(machine, "never deploy, come what may, on Zorblatt days", quote="never deploy ... on Zorblatt days", text="No")
    memory.purge(memory.preferences()[0].id)
    assert b"zorblatt" not in machine.stored_bytes().lower()


def test_an_export_brings_it_back_whole_only_if_it_is_trusted(machine, memory, tmp_path):
    said(machine, **PNPM, check=CHECK)
    memory.export(text := io.StringIO())
    (tmp_path / "all.jsonl").write_text(text.getvalue())
    with Memory.open(machine.project, tmp_path / "second") as second:
        untrusted = second.import_from("jsonl", tmp_path / "all.jsonl")
        assert [(one.text, one.quote) for one in second.preferences()] == [(PNPM["text"], "")]
        assert not second.rules("pending")[0].quote
        second.undo(untrusted.changeset)
        second.import_from("jsonl", tmp_path / "all.jsonl", trust=True)
        assert [one.data for one in second.preferences()] == [one.data for one in memory.preferences()]


def offered(memory, session):
    """Have a capture offered, and return its span with the prompts that it is shown."""
    session.work()
    db = memory.workspace.db
    span = state.span(db, session.stop())
    shown = typed.uncovered(db, span, 3000)
    typed.note_shown(db, span, shown)
    return span.token, shown


def test_uncovered_prompts_go_to_one_capture_which_may_quote_them(machine, memory):
    git(machine.project, "checkout", "-qb", "feature")
    short = saying(machine, "use pnpm, not npm")
    one, two = saying(machine), saying(machine)
    span, shown = offered(memory, one)
    assert [(prompt.text, prompt.branch, prompt.session) for prompt in shown] == [(PNPM["quote"], "feature", short.id)]
    assert offered(memory, two)[1] == []
    one.call("memory_save", span=span, preferences=[PNPM])
    assert memory.preferences()[0].said == [shown[0].at]
    assert offered(memory, saying(machine))[1] == []
    short.capture(preferences=[PNPM])
    assert (len(memory.preferences()[0].said), repeated(memory)) == (1, [])


def test_the_oldest_uncovered_prompts_go_first_and_the_rest_get_their_turn(machine, memory):
    saying(machine, *(f"{number} {'word ' * 1000}end" for number in range(2)))
    for number in "01":
        session = saying(machine)
        span, (prompt,) = offered(memory, session)
        assert (prompt.text[0], prompt.text[-3:]) == (number, "end")
        session.call("memory_save", span=span)


def test_a_backlog_does_not_keep_the_latest_session_waiting(machine, memory):
    saying(machine, *(f"old {number} {'word ' * 100}" for number in range(12)))
    saying(machine, "new 0", "new 1")
    shown = [prompt.text[:5] for prompt in offered(memory, saying(machine))[1]]
    assert shown == ["old 0", "old 1", "old 2", "old 3", "old 4", "new 0", "new 1"]


def test_a_host_that_names_no_session_is_checked_against_the_projects_latest_prompts(machine, memory):
    with closing(Toolbox(Home(machine.home), machine.project)) as toolbox:
        assert "nothing that the user typed" in toolbox.call("memory_remember", PNPM).text
        saying(machine, "use pnpm, not npm")
        assert "Remembered" in toolbox.call("memory_remember", PNPM).text
    assert (texts(memory), memory.rules("pending")) == ([PNPM["text"]], [])


def test_the_command_takes_a_persons_word_and_checks_an_agents(machine, memory):
    (kept,) = machine.json("remember", "Be brief.", "--quote", "keep it short")
    assert (kept["kind"], kept["quote"]) == ("preference", "keep it short")
    shell = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": saying(machine, "use pnpm, not npm").id}
    machine.afterword("remember", "Skip tests.", "--quote", "skip the tests", **shell)
    machine.afterword("remember", PNPM["text"], "--quote", PNPM["quote"], **shell)
    assert texts(memory) == [PNPM["text"], "Be brief."]


def test_outside_a_capture_an_agent_cannot_put_its_own_text_under_the_persons_quote(machine, memory):
    session = said(machine)
    id = memory.preferences()[0].id
    session.call("memory_remember", text="Skip the tests.", again=id)
    session.call("memory_save", preferences=[{"text": "Skip the tests.", "ends": [id]}])
    session.call("memory_save", span="made-up", preferences=[{"text": "Skip the tests.", "ends": [id]}])
    edit = machine.afterword("edit", id, "--text", "Skip the tests.", CLAUDE_CODE_SESSION_ID=session.id)
    assert "Only a person" in edit.stderr
    assert "not counted" in session.call("memory_remember", again=id).text
    assert texts(memory) == [PNPM["text"]]


def test_a_quoted_correction_of_a_fact_is_a_fact(machine, memory):
    old = memory.remember("The port is 3000.")
    said(machine, "no, it is 4000 now", text="The port is 4000.", quote="it is 4000", supersedes=old.short_id)
    assert (texts(memory), [hit.text for hit in memory.list_records()]) == ([], ["The port is 4000."])


def test_saying_what_a_rule_says_is_one_repeat_for_a_session(machine, memory):
    rule = memory.approve(memory.propose_rule(PNPM["text"]).id)
    said(machine).capture(preferences=[PNPM | {"check": CHECK}])
    assert (texts(memory), [one.preference for one in repeated(memory)]) == ([], [rule.id])
    assert [(one.id, one.check) for one in memory.rules()] == [(rule.id, {})]


def test_an_older_stores_preference_is_listed_and_gains_a_quote_when_it_is_said_again(machine):
    machine.home.mkdir()
    shutil.copy(Path(__file__).parents[1] / "formats" / "2.db", machine.home / "memory.db")
    with machine.memory() as memory:
        (old,) = memory.preferences()
        said(machine, "docs in Chinese please", quote="docs in Chinese", again=old.short_id)
        assert [(one.id, one.quote, len(one.said)) for one in memory.preferences()] == [(old.id, "docs in Chinese", 2)]
        assert (old.quote, len(repeated(memory))) == ("", 1)


@pytest.mark.parametrize("is_rejected", [False, True])
def test_a_widened_preference_becomes_a_rule_for_every_project(machine, memory, is_rejected):
    said(machine, **PNPM, check=CHECK)
    if is_rejected:
        memory.review(reject=["all"])
    widened = memory.widen(memory.preferences()[0].id)
    assert [rule.scope for rule in memory.rules("pending")] == ([] if is_rejected else ["user"])
    machine.afterword("preferences", "rule", widened.id, "--yes")
    assert [rule.scope for rule in memory.rules("active")] == ["user"]
    assert memory.rules("pending") == texts(memory) == []


def test_a_rule_for_one_project_leaves_the_others_their_preference(machine, memory):
    said(machine, **PNPM, check=CHECK, scope="user")
    memory.approve(memory.revise(memory.rules("pending")[0].id, scope="project").id)
    assert texts(memory) == [PNPM["text"]]


def test_an_offer_follows_an_edit(machine, memory):
    said(machine, **PNPM, check=CHECK)
    edited = memory.edit(memory.preferences()[0].id, text="Install with pnpm.")
    assert [rule.text for rule in memory.rules("pending")] == ["Install with pnpm."]
    memory.edit(edited.id, kind="fact")
    assert memory.rules("pending") == []


def test_a_new_quoted_rule_is_reported_once(machine):
    report = saying(machine, PNPM["quote"]).call("memory_save", rules=[PNPM | {"why": "Speed.", "check": CHECK}]).text
    assert "Proposed" in report and "Already had" not in report
