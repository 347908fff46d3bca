"""The reach of a fact that was given none, guessed from its kind and from plain signs in English."""

import re
from functools import lru_cache

_CORE = (
    r"^(?:th(?:e|is) )?(?:app|application|project|repo|repository|product|library)(?: \S+)? (?:is an?|lets|helps)\b"
    r"|\b(?:tests|test suite|app|dev server|project) (?:is |are )?(?:runs?|starts?|started|built) (?:with|by|via)\b"
    r"|^(?:run|start|build) the (?:tests|test suite|app|dev server|project) with\b"
)
_FINISHED = r"\b(?:fixed it|was fixed|were fixed|is now fixed|resolved it|fixed by)\b"
_RECURRING = r"\b(?:again|keeps?|always|never|every time|whenever|twice|repeatedly|several times)\b"


@lru_cache(maxsize=2048)
def guess(kind: str, text: str) -> str:
    """The patterns are tried only where a word suggests it, since a briefing asks this of hundreds of facts."""
    said = text[:600].lower()
    may_be_core = kind == "fact" and any(
        word in said for word in (" is a", " lets ", " helps ", " with ", " by ", " via ")
    )
    if kind == "preference" or (may_be_core and re.search(_CORE, said[:300])):
        return "core"
    is_finished = kind == "lesson" and ("fixed" in said or "resolved" in said) and re.search(_FINISHED, said)
    return "once" if is_finished and not re.search(_RECURRING, said) else "topic"
