"""A year of daily use on a fake clock, in two homes: one distills every night, and the other never does."""

import random

import pytest

from afterword import Memory
from afterword.recall import briefing as delivery
from afterword.sessions.state import Session
from afterword.sleep import cycle
from afterword.store import records
from afterword.text.encoding import estimate_tokens

SERVICES = ["billing", "search", "gateway", "mailer", "ledger", "importer", "scheduler", "catalog", "checkout", "audit"]
PARTS = ["queue", "cache", "client", "parser", "index", "worker", "schema", "webhook", "pool", "router", "cron", "lock"]
TRAITS = {
    "is owned by the {} team": "who owns",
    "writes its logs to the {} bucket": "where are the logs of",
    "must be restarted after a {} release": "when to restart",
    "is guarded by the {} flag": "which flag guards",
}
NAMES = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron", "indigo", "juniper"]
WARM_BUDGET, JOURNAL_BUDGET = 150, 60


def days():
    """Each day's plan, and a sharp and a vague question that its new fact answers."""
    chance, told = random.Random(6), []
    subjects = [(service, part, trait) for service in SERVICES for part in PARTS for trait in TRAITS]
    for day, (service, part, trait) in enumerate(chance.sample(subjects, 365)):
        claim = f"{service} {part} {trait.format(chance.choice(NAMES))}"
        facts = [{"text": f"The {claim}.", "kind": chance.choice(["fact", "decision"])}]
        if day % 4 == 3:
            facts.append({"text": f"Note that {chance.choice(told)}."})
        if day % 30 == 0:
            facts.append({"text": f"The current release is 2.{day // 30}.", "key": "release"})
        told.append(claim)
        plan = {"summary": f"Worked on the {service} {part}.", "forward": [f"Test the {part}"], "facts": facts}
        asked = [f"{TRAITS[trait]} the {service} {part}", f"what do we know of the {service} {part}"]
        yield plan, [(question, claim.replace(" the ", " ")) for question in asked]


def quality(memory, questions):
    """The share of questions answered in the top 10, and the mean reciprocal rank."""
    ranks = []
    for question, claim in questions:
        texts = [hit.text.replace(" the ", " ") for hit in memory.recall(question)]
        ranks.append(next((1 / rank for rank, text in enumerate(texts, 1) if claim in text), 0))
    return sum(map(bool, ranks)) / len(ranks), sum(ranks) / len(ranks)


@pytest.mark.slow
def test_year_keeps_the_briefing_in_budget_every_source_reachable_and_recall_no_worse(machine, memory, settings, clock):
    settings(warm_budget=WARM_BUDGET, journal_budget=JOURNAL_BUDGET)
    workspace, questions, steps = memory.workspace, [], []
    rule = memory.approve(memory.propose_rule("Use pnpm, not npm.").id)
    with Memory.open(machine.project, machine.folder / "control") as control:
        for day, (plan, asked) in enumerate(days()):
            session = Session(f"day-{day}", "claude-code", workspace.project, "", clock.now(), clock.now())
            briefing = delivery.deliver(workspace, session)
            assert rule.text in briefing
            assert estimate_tokens(briefing) <= workspace.settings.briefing.tokens
            memory.save(plan)
            control.save(plan)
            questions += asked
            done = cycle.run(workspace)
            assert done.problems == []
            steps += done.steps
            clock.advance(days=1)
        distilled, untouched = quality(memory, questions), quality(control, questions)

    print(f"recall@10 and MRR: {distilled} distilled, {untouched} untouched; {len(steps)} steps")
    assert distilled[0] >= untouched[0] > 0.9
    assert distilled[1] >= untouched[1]
    assert {step.action for step in steps} == {"merge", "cool", "digest"}
    assert records.count(workspace.db, workspace.project, "fact") < 250
    assert len(memory.journal("session_save", limit=999)) <= JOURNAL_BUDGET
    linked = {id for digest in memory.journal("digest", limit=999) for id in digest.data["sources"]}
    assert len(linked) + len(memory.journal("session_save", limit=999)) == 365
    sources = [source for step in steps for source in step.sources]
    assert [memory.get(source.id).text for source in sources] == [source.text for source in sources]
    for source in sources[::10]:
        found = memory.recall(source.text, tiers=["warm", "cold", "archive"], until=source.valid_from + 1)
        assert source.id in [hit.id for hit in found]
