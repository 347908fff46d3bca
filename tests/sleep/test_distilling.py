import shutil

import pytest

from afterword import Memory
from afterword.sleep import cycle, facts
from afterword.store import records

LESSONS = [
    "Run the migrations before you start the test suite.",
    "Always run migrations before starting the test suite.",
    "Run database migrations before the test suite starts.",
]


def actions(memory, **options):
    done = cycle.run(memory.workspace, **options)
    assert done.problems == []
    return [step.action for step in done.steps]


def journal(memory, clock, days, per_day=2):
    written = []
    for day in range(days):
        written += [memory.record_event("note", {"summary": f"Worked on part{day}x{n}."}) for n in range(per_day)]
        clock.advance(days=1)
    return written


def clutter(memory, clock):
    """Something for every kind of step."""
    memory.remember("Nobody asks about the fax gateway.")
    journal(memory, clock, 10)
    for lesson in LESSONS:
        memory.remember(lesson, kind="lesson")
        clock.advance(days=40)
    for text in ("The API uses Redis.", "API uses Redis", "The proxy waits 30 s.", "The proxy waits 60 s."):
        memory.remember(text)


@pytest.mark.parametrize(
    "again",
    [
        "API uses Postgres for billing!",
        "For billing, the API uses Postgres.",
        "Note that the API currently uses `Postgres` for billing.",
    ],
)
def test_true_duplicate_is_merged_and_stays_reachable(memory, settings, again):
    kept, other = memory.remember("The API uses Postgres for billing."), memory.remember(again)
    assert actions(memory) == ["merge"]
    assert [hit.id for hit in memory.recall("Postgres billing")] == [kept.id]
    assert memory.get(kept.id).data["sources"] == [other.id]
    assert [hit.id for hit in memory.recall("Postgres billing", tiers=["archive"])] == [other.id]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The API listens on 3000.", "API listens on 4000."),
        ("The limit is 1.5 GB.", "Limit is 15 GB."),
        ("The limit is 10 MB.", "Limit is 10 Mb."),
        ("The offset is -1.", "Offset is 1."),
        ("The job retries three times.", "Job retries four times."),
        ("The pool is sized 1,000.", "Pool is sized 1.000."),
        ("The API uses Redis.", "API uses Postgres."),
        ("The parser is written in C++.", "Parser is written in C."),
        ("The table is called users.", "Table is called user."),
        ("The flag is named apiKey.", "Flag is named apikey."),
        ("Queue a is slow.", "Queue is slow."),
        ("Plan A ships first.", "Plan ships first."),
        ("The cache is shared.", "Cache isn't shared."),
        ("Deploy on Fridays.", "Never deploy on Fridays."),
        ("Billing calls search.", "Search calls billing."),
        ("Retry when n > 3.", "Retry when n < 3."),
        ("缓存是共享的", "缓存不是共享的"),
    ],
)
def test_facts_that_differ_in_a_number_a_name_or_a_negation_are_never_merged(memory, settings, one, other):
    ids = [memory.remember(text).id for text in (one, other)]
    assert "merge" not in actions(memory)
    assert [memory.get(id).tier for id in ids] == ["warm", "warm"]


def test_merge_loses_no_key_reason_or_file(memory, settings):
    bare = memory.remember("The API uses Redis.")
    rich = memory.remember("API uses Redis.", key="cache", why="It is fast.")
    linked = memory.remember("The API currently uses Redis.", files=["notes.txt"])
    keyed = memory.remember("Note: the API uses Redis.", key="queue")
    assert actions(memory) == ["merge"]
    assert [memory.get(fact.id).tier for fact in (bare, rich, linked, keyed)] == ["archive", "warm", "warm", "warm"]


def test_nothing_is_distilled_until_the_user_opts_in_and_a_tier_is_over_its_budget(memory, settings, clock):
    clutter(memory, clock)
    settings(distill=False)
    assert actions(memory) == actions(memory, dry_run=True) == []
    settings(warm_budget=8, journal_budget=20)
    assert actions(memory) == []
    settings(warm_budget=7, journal_budget=20)
    assert actions(memory) == ["propose", "question", "merge"]


def test_each_agent_is_distilled_apart(machine, memory, settings, clock):
    for agent, text in (("ada", "The API uses Redis."), ("bo", "API uses Redis.")):
        with Memory.open(machine.project, machine.home, agent=agent) as own:
            own.remember(text)
            journal(own, clock, 1)
    clock.advance(days=30)
    assert actions(memory) == ["digest", "digest"]
    assert {digest.origin["agent"] for digest in memory.journal()} == {"ada", "bo"}


def test_new_fact_is_compared_with_those_behind_the_watermark(memory, settings):
    memory.remember("The API uses Redis.")
    assert actions(memory) == []
    memory.remember("API uses Redis.")
    assert actions(memory) == ["merge"]


def test_preview_gives_the_same_steps_and_writes_nothing(memory, settings, clock, current):
    clutter(memory, clock)
    before, log = current(memory), memory.log()
    preview = cycle.run(memory.workspace, dry_run=True)
    assert (current(memory), memory.log()) == (before, log)
    assert {step.action for step in preview.steps} == {"merge", "cool", "digest", "propose", "question"}
    assert cycle.run(memory.workspace).steps == preview.steps
    assert [changeset.kind for changeset in memory.log(2)] == ["sleep", "remember"]


def test_second_pass_changes_nothing(memory, settings, clock):
    for name in "abcdefgh":  # more contradictions than one pass asks about
        memory.remember(f"Service {name}x waits 30 s.")
        memory.remember(f"Service {name}x waits 60 s.")
    clutter(memory, clock)
    assert actions(memory).count("question") == 5
    log = memory.log()
    assert actions(memory) == []
    assert memory.log() == log


def test_same_input_gives_the_same_bytes(machine, memory, settings, clock, current, monkeypatch):
    clutter(memory, clock)
    (other_home := machine.folder / "duplicate").mkdir()
    memory.workspace.db.copy_to(other_home / "memory.db")
    shutil.copy(machine.home / "config.toml", other_home)
    timestamp = clock.now()
    monkeypatch.setattr("afterword.clock.now", lambda: timestamp)
    with Memory.open(machine.project, other_home) as duplicate:
        assert cycle.run(memory.workspace).to_dict() == cycle.run(duplicate.workspace).to_dict()
        assert repr(current(memory)) == repr(current(duplicate))


def test_undo_gives_back_the_same_records_and_approved_rules_are_untouched(memory, settings, clock, current):
    rules = [memory.approve(memory.propose_rule(text).id) for text in ("Use the linter.", "Use linter.")]
    clutter(memory, clock)
    before = current(memory)
    assert len(set(actions(memory))) == 5
    assert before.keys() < current(memory).keys()
    assert memory.rules() == rules
    memory.undo(memory.log()[0].id)
    assert current(memory) == before
    assert memory.rules() == rules


def test_what_was_undone_never_recurs(memory, settings, clock):
    clutter(memory, clock)
    undone = {row.id for step in cycle.run(memory.workspace).steps for row in step.sources[1:]}
    memory.undo(memory.log()[0].id)
    assert actions(memory) == []
    memory.remember("Note that API uses Redis.")
    memory.remember("Run all migrations before the test suite starts.", kind="lesson")
    (step,) = cycle.run(memory.workspace).steps
    assert step.action == "merge"
    assert not undone & {row.id for row in step.sources}


def test_fact_that_changes_during_a_pass_is_left_for_the_next(machine, memory, settings, monkeypatch):
    first, second, third = (memory.remember(f"{lead}API uses Redis.") for lead in ("The ", "", "Note: "))
    resolve = facts.Distillation.steps

    def overtaken(self):
        steps = resolve(self)
        with machine.memory() as other:  # this would time out if resolving held the write lock
            other.forget(first.id)
        return steps

    with monkeypatch.context() as patch:
        patch.setattr(facts.Distillation, "steps", overtaken)
        assert actions(memory) == []
    assert actions(memory) == ["merge"]
    assert memory.get(third.id).data["merged_into"] == second.id


def test_only_long_unused_facts_cool_and_search_still_finds_them(memory, settings, clock, session):
    shown = memory.remember("The gateway speaks gRPC.")
    confirmed = memory.remember("Exports run nightly.")
    liked = memory.remember("Prefers short answers.", kind="preference")
    clock.advance(days=80)
    session.start("compact")  # the briefing shows all three
    unused = memory.remember("Nobody asks about the fax gateway.", valid_from=clock.now() - 200 * 86400)
    clock.advance(days=20)
    assert actions(memory) == []
    clock.advance(days=71)
    memory.save({"confirm": [confirmed.id]})
    settings(warm_budget=3, journal_budget=9)
    assert actions(memory) == ["cool"]
    assert memory.get(shown.id).tier == "cold"
    settings(journal_budget=9)
    assert actions(memory) == ["cool"]
    assert [memory.get(fact.id).tier for fact in (unused, confirmed, liked)] == ["cold", "warm", "warm"]
    assert memory.recall("fax")[0].id == unused.id
    assert "fax" not in memory.briefing()
    assert memory.remember(unused.text).tier == "warm"


def test_digests_link_to_sources_that_stay_searchable(memory, settings, clock):
    written = journal(memory, clock, 40)
    settings(journal_budget=50)
    assert set(actions(memory)) == {"digest"}
    digests = memory.journal("digest")
    sources = [id for digest in digests[::-1] for id in digest.data["sources"]]
    assert sources == [event.id for event in written[: len(sources)]]
    assert 36 < len(memory.journal("note", limit=99)) == 80 - len(sources) <= 50
    assert "- Worked on part0x0." in digests[-1].text
    assert written[0].id in [hit.id for hit in memory.recall("part0x0")]


def test_recent_entries_are_not_digested(memory, settings, clock):
    journal(memory, clock, 6)
    assert actions(memory) == []


def test_recurring_lesson_becomes_a_pending_rule_with_its_evidence(memory, settings, clock):
    ids = []
    for text in LESSONS:
        assert actions(memory) == []
        ids.append(memory.remember(text, kind="lesson").id)
        clock.advance(days=1)
    assert actions(memory) == ["propose"]
    (rule,) = memory.rules("pending")
    assert (rule.text, rule.data["sources"], memory.rules()) == (LESSONS[0], ids, [])


def test_lessons_of_one_day_or_of_opposite_sense_are_no_recurrence(memory, settings, clock):
    for text in LESSONS:
        memory.remember(text, kind="lesson")
    for text in ("Never run migrations before the test suite starts.", "Don't run migrations before test suite starts"):
        clock.advance(days=1)
        memory.remember(text, kind="lesson")
    assert "propose" not in actions(memory)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("The API listens on 3000.", "The API listens on 4000."),
        ("Сервер слушает порт 3000.", "Сервер слушает порт 4000."),
    ],
)
def test_suspected_contradiction_is_a_question_and_both_facts_stand(memory, settings, old, new):
    ids = [memory.remember(text).id for text in (old, new)]
    assert actions(memory) == ["question"]
    assert f'Which of these holds: "{old}" or "{new}"?' in memory.briefing()
    assert [memory.get(id).tier for id in ids] == ["warm", "warm"]


@pytest.mark.parametrize("answer", ["3000", "4000"])
def test_answer_leaves_one_fact(memory, settings, answer):
    for port in (3000, 4000):
        memory.remember(f"The API listens on {port}.")
    (question,) = cycle.run(memory.workspace).steps
    memory.save({"settle": [{"conflict": question.id, "answer": f"The API listens on {answer}."}]})
    left = records.current(memory.workspace.db, memory.workspace.project, "fact")
    assert [fact.text for fact in left] == [f"The API listens on {answer}."]


def test_labels_and_series_raise_no_question(memory, settings):
    for text in ("Ticket 12 is done.", "Ticket 13 is done.", *(f"We shipped release 2.{n}." for n in range(3))):
        memory.remember(text)
    assert actions(memory) == []
