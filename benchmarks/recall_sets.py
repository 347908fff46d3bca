"""The labelled sets that recall is measured on, read into one shape."""

import json
import re
from datetime import datetime
from typing import NamedTuple


class Item(NamedTuple):
    """A fact, or a turn if it has a session."""

    id: str
    text: str
    kind: str
    cues: tuple = ()
    session: str = ""
    at: datetime | None = None


class Question(NamedTuple):
    text: str
    relevant: frozenset
    type: str


class Case(NamedTuple):
    """One store, and what is asked of it."""

    items: list
    questions: list


def coding(path):
    data = json.loads(path.read_bytes())
    facts = [Item(fact["id"], fact["text"], fact["kind"], tuple(fact.get("cues", ()))) for fact in data["facts"]]
    return [Case(facts, [Question(one["text"], frozenset(one["relevant"]), one["type"]) for one in data["prompts"]])]


def locomo(path):
    """The questions of categories 1 to 4 that have valid evidence ids."""
    cases = []
    for sample in json.loads(path.read_bytes()):
        talk, turns = sample["conversation"], []
        for session in (name for name in talk if re.fullmatch(r"session_\d+", name)):
            at = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y")
            for turn in talk[session]:
                text = f"{turn['text']} {turn.get('blip_caption', '')}".strip()
                turns.append(Item(turn["dia_id"], text, turn["speaker"], (), session, at))
        ids = {turn.id for turn in turns}
        asked = [
            Question(one["question"], frozenset(ids.intersection(one["evidence"])), f"category {one['category']}")
            for one in sample["qa"]
            if one["category"] <= 4
        ]
        cases.append(Case(turns, [question for question in asked if question.relevant]))
    return cases
