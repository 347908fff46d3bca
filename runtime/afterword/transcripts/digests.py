"""What a session asked, changed and answered, in brief, for work that no capture has covered."""

from collections.abc import Iterable
from typing import NamedTuple

from afterword.text.redaction import redact
from afterword.transcripts import Turn


class Digest(NamedTuple):
    asked: list[str]
    files: list[str]
    answers: list[str]


def digest(turns: Iterable[Turn]) -> Digest:
    """Gather the first and latest requests, the files changed and the latest answers, at a bounded size."""
    by_author: dict[str, dict[str, None]] = {"user": {}, "assistant": {}, "edit": {}}
    for turn in turns:
        text = _one_line(turn.text, 600)
        if turn.question:
            text += f" (in answer to: {_one_line(turn.question, 200)})"
        if text in ("", "."):
            continue
        said = by_author["user" if turn.author == "program" else turn.author]
        said.pop(text, None)  # what is said again moves to the end
        said[text] = None
    asked = [text[:300] for text in by_author["user"]]
    first, later = asked[:2], asked[2:]
    return Digest(first + later[-4:], list(by_author["edit"])[-20:], list(by_author["assistant"])[-2:])


def _one_line(text: str, length: int) -> str:
    return " ".join(redact(text[:50_000]).split())[:length]
