"""Whose turns a query asks about."""

import re
from collections.abc import Iterable

from afterword.text.languages import STOP_WORDS

_SPOKE = r"(?:said|say|asked|ask|told|tell|wrote|write|mention(?:ed)?|suggest(?:ed)?|want(?:ed)?|promised?)\b"
# These are everyday words too, so they name an author only beside a verb of speech.
_ROLES = {"user": "i|user", "human": "i|human", "assistant": "you|assistant|agent", "agent": "you|assistant|agent"}
_ROLES |= {role: role for role in ("system", "tool")}


def named(text: str, authors: Iterable[str]) -> tuple[set[str], str]:
    """The authors that a text names, and the text without their names.

    A name pulls an embedding towards the turns that greet that person, which are other people's.
    """
    found, lowered = set(), text.lower()
    for author in authors:
        if role := _ROLES.get(author.lower()):
            found |= {author} if re.search(rf"\b(?:{role}) {_SPOKE}", lowered) else set()
            continue
        for name in (author, *author.split()[:1]):
            if name.strip() and name.lower() in lowered and name.lower() not in STOP_WORDS:
                text, times = re.subn(rf"(?i)(?<!\w){re.escape(name)}(?:['’]s)?(?!\w)", "", text)
                found |= {author} if times else set()
    return found, text
