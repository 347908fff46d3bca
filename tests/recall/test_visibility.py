"""`visibility` and its SQL twin give the same answer, whatever the store holds."""

import random
from typing import get_args

import pytest

from afterword.scope.visibility import Hidden, Place, told_in, visibility, visible
from afterword.store import USER, records

BRANCHES = ("", "", "one", "two")
PACKAGES = ("", "", "web", "web/ui", "webhooks", "api")
DAY = 86_400


def add_random_record(change, chance, earlier):
    type = chance.choice(["fact"] * 8 + ["conflict", "rule", "entity", "event"])
    fields = {"branch": chance.choice(BRANCHES), "package": chance.choice(PACKAGES)}
    if fields["branch"] and earlier and chance.random() < 0.3:
        fields["hides"] = [chance.choice(earlier).id]
    if chance.random() < 0.1:
        fields["from_enclosing"] = "outer"
    record = change.add(
        type,
        f"Record {len(earlier)}.",
        kind="fact",
        key=chance.choice([None, *"abcdefgh"]) if type == "fact" else None,
        project=chance.choice([change.project] * 4 + [USER]),
        status="pending" if type == "rule" and chance.random() < 0.5 else "active",
        valid_from=change.at + chance.choice([-DAY] * 9 + [DAY]),
        origin={"clone": chance.choice(["first", "second"])},
        **fields,
    )
    fate = chance.random()
    if fate < 0.1:
        change.close(record)
    elif fate < 0.15:
        change.archive(record, "Obsolete.")
    elif fate < 0.2 and type == "fact":
        change.restate(record, "rested", status="cold")
    elif fate < 0.25:
        change.retract(record, "undone")
    return record


def random_place(project, chance, added, ended):
    branch = chance.choice(BRANCHES)
    inherited = tuple(record.doc for record in added if branch and record.branch and chance.random() < 0.3)
    project = chance.choice([project] * 3 + ["another"])
    place = Place(project, branch, chance.choice(PACKAGES), inherited, chance.choice(["", "first"]))
    if chance.random() < 0.5:
        return place
    taken_back = tuple(record.doc for record in added if chance.random() < 0.2)
    return place._replace(taken_back=taken_back, restored=tuple(doc for doc in ended if chance.random() < 0.5))


@pytest.mark.parametrize("seed", range(3))
def test_the_sql_twin_agrees_with_visibility(memory, seed):
    chance, workspace, added = random.Random(seed), memory.workspace, []
    db = workspace.db
    with workspace.change("import").applying() as change:
        for _ in range(120):
            added.append(add_random_record(change, chance, added))
    rows, reasons = records.select(db, ""), set()
    ended = [row.doc for row in rows if row.type == "fact" and row.project != USER and row.has_ended]
    for _ in range(15):
        place = random_place(workspace.project, chance, added, ended)
        answers = {row.seq: visibility(db, row, place) for row in rows}
        by_sql = visible(db, told_in(place), {row.doc for row in rows})
        assert {row.seq for row in by_sql} == {seq for seq, answer in answers.items() if answer.is_told}, place
        reasons |= {answer.hidden for answer in answers.values()}
    assert reasons == {None, *get_args(Hidden)}
