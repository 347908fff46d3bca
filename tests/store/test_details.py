"""A record's details: typed fields in the program, columns in the store, and one mapping on the wire."""

import pytest

from afterword.store import records

SAMPLES = {str: "x", bool: True, float: 1.5, list: ["x"], dict: {"x": "y"}}


def added(memory, **details):
    with memory.workspace.change("remember").applying() as change:
        record = change.add("event", "Something happened.", **details)
    assert records.get(memory.workspace.db, record.id) == record
    return record


def test_every_detail_has_a_column_and_comes_back_as_it_was(memory):
    given = {name: SAMPLES.get(detail.kind, [1]) for name, detail in records.DETAILS.items()}
    record = added(memory, **given)
    assert (record.data, record.extra) == (given, {})


def test_an_empty_detail_differs_from_one_that_was_left_out(memory):
    record = added(memory, paths=[], why="", cues=None)
    assert (record.data, record.paths, record.cues) == ({"paths": [], "why": ""}, [], [])
    assert record.changed(paths=None, why="Because.").data == {"why": "Because."}


def test_another_stores_names_are_carried_and_cannot_pass_for_fields(memory):
    foreign = {"colour": "red", "status": "archived"}
    record = added(memory, data=foreign)
    with memory.workspace.change("forget").applying() as change:
        later = change.restate(record, "updated", reason="Moved.")
    assert (later.data, later.status) == (foreign | {"reason": "Moved."}, "active")


def test_a_misspelt_detail_is_refused(memory):
    with pytest.raises(TypeError, match="no detail named cue"):
        added(memory, cue=["x"])
