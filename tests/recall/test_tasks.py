"""What a task is told: reach, the briefing's room, the packs and their budget."""

import json

import pytest

from afterword.sessions import deliveries
from afterword.text.encoding import estimate_tokens
from rig.hooks import HookSession
from rig.machine import commit

CORE = "The app is a checkout for a mountain cottage's bar."
TASK = "The invoice export to the accounting system times out, please look into it"
QUOTED = '"ERR_OSSL_EVP_UNSUPPORTED: digital envelope routines" means that webpack needs the legacy provider.'


def export_facts(memory, count=12):
    details = "retries batches encodes signs pages locks zips names rounds sorts caches logs".split()  # noqa: SIM905
    return [memory.remember(f"The invoice export for accounting {verb} in its own way.") for verb in details[:count]]


def test_a_core_fact_comes_first_however_much_else_there_is(memory):
    memory.remember(CORE, reach="core", valid_from="2020-01-01")
    junk = [{"text": f"The user liked shade number {n} of the button.", "kind": "preference"} for n in range(150)]
    long = [f"{word} " * 40 for word in ("alpha", "beta", "gamma", "delta") * 3]
    priorities = [{"title": f"{n} {text}"} for n, text in enumerate(long)]
    memory.save({"summary": long[0] * 3, "forward": long, "warnings": long, "priorities": priorities, "facts": junk})
    briefing = memory.briefing()
    assert briefing.partition("## Facts")[2].splitlines()[1].endswith(CORE)
    assert estimate_tokens(briefing) <= memory.workspace.settings.briefing.tokens


def test_room_alone_lets_no_one_off_stale_or_trivial_fact_in(machine, memory, session):
    commit(machine.project, {"a.py": "one\n"})
    once = memory.remember("The footer overlapped on Safari because of a margin.", reach="once")
    memory.remember("OK, done.")
    memory.remember("This module sends the mail.", files=["a.py"])
    memory.remember("Mocks in this module leak between tests.", kind="lesson", files=["a.py"])
    commit(machine.project, {"a.py": "two\n"})
    assert [line.split("] ")[1][:13] for line in memory.briefing().splitlines() if "] " in line] == ["Mocks in this"]
    assert once.text in session.prompt("why did the footer overlap on Safari?")


@pytest.mark.parametrize(
    ("kind", "text", "reach"),
    [
        ("preference", "The user wants short answers.", "core"),
        ("fact", "Tests run with pytest.", "topic"),
        ("decision", "Exports use a queue.", "topic"),
        ("lesson", "The page was blank for want of a key; adding one fixed it.", "topic"),
    ],
)
def test_a_fact_with_no_reach_gets_a_default(memory, kind, text, reach):
    assert memory.remember(text, kind=kind).to_dict()["reach"] == reach


def test_reach_is_set_carried_over_and_promoted(machine, memory, session):
    (first,) = machine.json("remember", "The port is 3000.", "--key", "port", "--reach", "CORE")
    assert (first["reach"], memory.remember("The port is 4000.", key="port").reach) == ("core", "core")
    by_id, by_words = (memory.remember(text, reach="once") for text in ("CI runs on tags.", "Lint with ruff."))
    facts = [{"text": by_words.text, "reach": "core"}, {"text": "The port is 4000.", "reach": "once"}]
    session.capture(reach={by_id.short_id: "core"}, facts=facts)
    assert [memory.get(id).reach for id in (by_id.id, by_words.id, "port")] == ["core"] * 3


@pytest.mark.parametrize("how", ["its error comes again", "another session records it"])
def test_a_mistake_that_recurs_is_no_one_off(memory, session, how):
    lesson = memory.remember(QUOTED, kind="lesson", reach="once")
    if how == "its error comes again":
        error = "Error: ERR_OSSL_EVP_UNSUPPORTED: digital envelope routines::unsupported"
        session.send("PostToolUseFailure", tool_name="Bash", tool_input={"command": "npm start"}, error=error)
        session.capture(summary="Started it.")
    else:
        session.capture(facts=[{"text": QUOTED, "kind": "lesson", "reach": "once"}])
    assert memory.get(lesson.id).reach == "topic"


def test_the_first_real_prompt_gets_a_pack_and_later_ones_a_few(either, session, memory):
    export_facts(memory)
    for idle in ("hi", "continue", "thanks, that worked", "what is a good name for a cat?"):
        assert session.prompt(idle) == ""
    assert session.prompt(TASK).count("\n- [") == 8
    for n in range(8):
        memory.remember(f"The signup form validates field {n} on blur.")
    assert session.prompt("change how the signup form validates a field").count("\n- [") == 3
    assert len(memory.relevant("the invoice export for accounting")) == 3


def test_a_compaction_brings_the_tasks_facts_back(session, memory):
    old = memory.remember("The invoice export to accounting is cut off by the proxy.", valid_from="2020-01-01")
    memory.save({"facts": [{"text": f"Screen {n} of the signup wizard has a layout of its own."} for n in range(99)]})
    assert old.text not in memory.briefing() and old.text in session.prompt(TASK)
    assert old.text in session.start("compact")["additionalContext"]


def test_a_conversation_stays_within_its_budget(machine, memory):
    memory.configure({"recall.tokens": 500})
    subjects = ("invoice export", "signup form", "payment webhook", "search index", "image upload", "email digest")
    memory.save({"facts": [{"text": f"The {one} has a quirk in its part {n}."} for one in subjects for n in range(12)]})
    session = HookSession(machine)
    told = [session.start()["additionalContext"].partition("\n\nTime now")[0]]
    told += [session.prompt(f"fix the quirk in the {one}") for one in subjects]
    assert told[1] and not told[-1] and estimate_tokens("".join(told)) <= 500
    assert sum(one.tokens for one in deliveries.injections(memory.workspace.db, session.id)) <= 500


@pytest.mark.parametrize("lines", [20, 3000])
def test_a_log_that_holds_a_lessons_error_brings_the_lesson(either, session, memory, lines):
    memory.remember('"no space left in the ring buffer" comes from a slow reader.', kind="lesson", reach="once")
    lesson = memory.remember('When it says "could not obtain lock on row 7", retry it.', kind="lesson", reach="once")
    for n in range(30):
        memory.remember(f"The build worker logs step {n} with a warning about the cache.")
    noise = [f"[worker] build step {n} finished with a cache warning" for n in range(lines)]
    log = "\n".join(["it broke", *noise, "FATAL could not obtain lock on row 4121", *noise, "Error: build failed"])
    assert memory.relevant(log)[0].id == lesson.id
    assert lesson.text in (told := session.prompt(log)) and "ring buffer" not in told


def test_a_conversation_that_fits_is_pointed_to_once_when_no_fact_does(either, session, memory):
    memory.remember("Releases are cut on Tuesdays.")
    memory.record("We picked Frankfurt for the backup region because of data residency.", session="old")
    asked = "why is the backup region Frankfurt?"
    told = session.prompt(asked)
    assert "call memory_search" in told and "\n" not in told and session.prompt(asked) == ""
    query = told.split('"')[1]
    assert "data residency" in session.call("memory_search", query=query, tiers="journal").text
    assert session.prompt("what is a good region to visit in spring?") == ""


def test_a_search_is_not_padded_and_says_nothing_twice(memory, session):
    for text in (
        "Shall we move the backups to Frankfurt?",
        "OK",
        "Approved.",
        "Shall we move the backups to Frankfurt?",
    ):
        memory.record(text, session="old")
    assert {hit.text for hit in memory.recall("move the backups")} == {"Shall we move the backups to Frankfurt?"}
    assert [hit.text for hit in memory.recall("approved")][:1] == ["Approved."]
    reply = session.call("memory_search", query="move the backups").text
    assert (json.loads(reply)["count"], reply.count("to Frankfurt")) == (1, 1)


def test_a_common_word_is_held_only_as_a_whole_word(memory):
    with memory.workspace.change("import").applying(durable=False) as change:
        for text in ["Zorblax runs in CI with an API key", "Zorblax packets cache makes a map"]:
            change.add("fact", text, kind="fact")
        for n in range(650):
            change.add("fact", f"Job {n} in CI needs an API key.", kind="fact")
    assert memory.recall("zorblax CI API key")[0].text == "Zorblax runs in CI with an API key"


@pytest.mark.parametrize(
    ("lesson", "line", "is_brought"),
    [
        ("'database is locked' means that a test left a cursor open.", "sqlite3: database is locked", True),
        ('"Segmentation fault" at exit comes from the plotting library.', "Segmentation fault (core dumped)", True),
        ("`npm run build` wipes the generated sitemap.", "npm ERR! command failed: npm run build", False),
        ('The page titled "Account settings" loads slowly.', "I opened Account settings first", False),
    ],
)
def test_only_an_error_counts_as_a_lessons_quote(memory, lesson, line, is_brought):
    memory.remember(lesson, kind="lesson", reach="once")
    noise = [f"worker {n} handled a batch of jobs" for n in range(60)]
    found = memory.relevant("\n".join(["please have a look", *noise, line, *noise]))
    assert any(hit.explain["shown for"] == "its error" for hit in found) == is_brought


def test_a_vague_prompt_neither_brings_junk_nor_uses_up_the_pack(model, session, memory):
    export_facts(memory)
    for text in ("Fixed the favicon.", "Tracking is polled for carriers without push.", "Done."):
        memory.remember(text, reach="once" if "Fixed" in text else None)
    assert [session.prompt(vague) for vague in ("fix it", "looks good, push it", "run it")] == [""] * 3
    assert session.prompt(TASK).count("\n- [") == 8


def test_a_models_correction_never_narrows_a_reach(memory, session):
    lesson = memory.remember("Lint the whole project.", kind="lesson", key="lint", reach="core")
    session.capture(facts=[{"text": "Lint the whole repository.", "supersedes": lesson.id, "reach": "topic"}])
    assert memory.get("lint").reach == "core"


def test_the_pack_after_a_compaction_keeps_within_the_hosts_cap(session, memory):
    memory.configure({"briefing.tokens": 2400, "recall.tokens": 20_000})
    memory.save({"facts": [{"text": f"The invoice export has quirk {n}. " + "So it goes. " * 25} for n in range(99)]})
    session.prompt(TASK)
    assert 8000 < len(session.start("compact")["additionalContext"]) <= 10_000


def test_a_users_own_template_for_facts_is_packed_by_whole_items(machine, memory):
    (template := machine.home / "templates/briefing/90-facts.md").parent.mkdir(parents=True)
    template.write_text("{% for hit in memory.facts %}\n- {{ hit.text }}\n  kind: {{ hit.record.kind }}\n{% endfor %}")
    memory.save({"facts": [{"text": f"Screen {n} of the wizard has a layout. " * 3} for n in range(99)]})
    assert memory.briefing().count("\n- ") == memory.briefing().count("kind: ") > 10
    template.write_text("## Mine\n{% if %}")
    assert "90-facts.md, line 2" in "".join(machine.afterword("doctor").stdout.split("\n")).replace("  ", "")
