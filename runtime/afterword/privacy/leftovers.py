"""The names and numbers of purged records that still stand elsewhere, for the person to erase as well."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from afterword.privacy import erase_words
from afterword.sessions import activity
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.languages import STOP_WORDS
from afterword.text.quoting import Words

_NUMBER_OR_ADDRESS = re.compile(r"[\w.+-]{1,64}@[\w.-]+\w|\d[\d .()-]{1,20}\d")
_MOST_PHRASES = 12
_MOST_PLACES = 200  # what stands in more is the project's own vocabulary


class Leftover(NamedTuple):
    words: str
    records: list[Record]  # of any project
    logged: list[str]  # the stored prompts and commands, each from just before the words


def find(db: Database, purged: Sequence[str]) -> list[Leftover]:
    """Look for the names and numbers in these texts, once they are gone. The rarest come first."""
    phrases = list(dict.fromkeys(phrase for text in purged for phrase in _names_and_numbers(text[:2000])))
    finders = {phrase: Words(phrase) for phrase in phrases[:_MOST_PHRASES]}
    found = {phrase: Leftover(phrase, [], []) for phrase in finders}
    for row in erase_words.rows_where(db, lambda stored: any(one.may_be_in(stored) for one in finders.values())):
        for phrase, finder in list(finders.items()):
            if row.seq == row.doc and any(map(finder.spans, erase_words.strings(row))):
                found[phrase].records.append(row)
            if len(found[phrase].records) > _MOST_PLACES:
                del finders[phrase], found[phrase]
    for text in db.column("SELECT text FROM activity WHERE kind != ?", [activity.SENT]):
        for phrase, finder in finders.items():
            if spans := finder.spans(text):
                start = max(spans[0][0] - 40, 0)
                found[phrase].logged.append(("…" if start else "") + text[start : start + 400])
    standing = [one for one in found.values() if one.logged or one.records]
    return sorted(filter(_is_a_name, standing), key=lambda one: len(one.records) + len(one.logged))


def _names_and_numbers(text: str) -> list[str]:
    words = [word for word in re.findall(r"[^\W\d_]{3,}", text) if word.casefold() not in STOP_WORDS]
    numbers = [found for found in _NUMBER_OR_ADDRESS.findall(text) if sum(map(str.isalnum, found)) >= 3]
    return numbers + [word for word in words if word != word.lower()]


def _is_a_name(leftover: Leftover) -> bool:
    """Tell a name from a word that only began a sentence, which other facts have in lower case."""
    lower = re.compile(rf"(?<!\S){re.escape(leftover.words.lower())}\b(?![@.-]\w)")
    facts = (record.text for record in leftover.records if record.type == "fact")
    return not (leftover.words.istitle() and any(map(lower.search, facts)))
