"""The reach of a fact that was given none, guessed from its kind and from plain signs in English."""

import re

_CORE = (
    r"(?i)^(?:th(?:e|is) )?(?:app|application|project|repo|repository|product|library)(?: \S+)? (?:is an?|lets|helps)\b"
    r"|\b(?:tests|test suite|app|dev server|project) (?:is |are )?(?:runs?|starts?|started|built) (?:with|by|via)\b"
    r"|^(?:run|start|build) the (?:tests|test suite|app|dev server|project) with\b"
)
_FINISHED = r"(?i)\b(?:fixed it|was fixed|were fixed|is now fixed|resolved it|fixed by)\b"
_RECURRING = r"(?i)\b(?:again|keeps?|always|never|every time|whenever|twice|repeatedly|several times)\b"


def guess(kind: str, text: str) -> str:
    if kind == "preference" or (kind == "fact" and re.search(_CORE, text[:300])):
        return "core"
    return (
        "once"
        if kind == "lesson" and re.search(_FINISHED, text[:600]) and not re.search(_RECURRING, text[:600])
        else "topic"
    )
