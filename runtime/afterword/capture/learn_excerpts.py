"""The parts of a conversation or a commit that may hold something lasting. Pure."""

import re
from collections.abc import Iterable

from afterword.sessions.transcripts import Turn
from afterword.text.languages import is_small_talk

_SAID, _ANSWER = 600, 400  # characters
_CORRECTS_OR_DECIDES = re.compile(
    r"(?i)^\W*(?:no|nope|wrong|stop|wait)\b|\b(?:don'?t|do not|never|always|instead|actually|rather|because|prefer"
    r"|remember|decided|go with|from now on|no longer|revert|must|should)\b"
)
_TRAILER = re.compile(
    r"(?im)^[\w-]+-(?:by|id|to|on): .*$|^(?:fix|fixes|closes|resolves|refs?):?(?>(?:,? [^\s\d]*+\d\S*+)+)$"
    r"|^.*Generated with \[.*$"
)
_NEW_VERSION = re.compile(r"(?i)\w+\(deps|update dependency|bump (?:\S+ from \S+ to |the \S+ group)")
_GIVES_A_REASON = re.compile(r"(?i)\b(?:because|since|so that|to avoid|to prevent|otherwise)\b|因为|ため")


def of_conversation(turns: Iterable[Turn], room: int) -> list[str]:
    """Each thing that the person said, with the agent's last word before the next, in order.

    Where they do not all fit, corrections and answers go first, with what they were about. Then the start and the end.
    """
    exchanges: list[tuple[Turn, str]] = []
    is_persons = False
    for turn in turns:
        if turn.author in ("user", "program"):
            is_persons = turn.author == "user" and not turn.text.lstrip().startswith(("/afterword:", "$afterword:"))
            exchanges += [(turn._replace(text=_cut(turn.text, _SAID)), "")] if is_persons else []
        elif turn.author == "assistant" and is_persons:
            exchanges[-1] = exchanges[-1][0], _cut(turn.text, _ANSWER)
    matters = [bool(said.question or _CORRECTS_OR_DECIDES.search(said.text)) for said, _ in exchanges] + [False]
    last = len(exchanges) - 1
    kept = {}
    for place in sorted(range(last + 1), key=lambda n: (not matters[n], not matters[n + 1], n not in (0, last), -n)):
        said, answer = exchanges[place]
        lines = [f"Asked: {_cut(said.question, _ANSWER)}"] * bool(said.question)
        lines += [f"User: {said.text}"] + [f"Agent: {answer}"] * bool(answer)
        is_an_answer = said.question or (place and exchanges[place - 1][1].endswith(("?", "？")))
        is_empty = is_small_talk(said.text) and len(answer) < 40 and not is_an_answer
        if not is_empty and (size := sum(map(len, lines))) <= room:
            kept[place], room = lines, room - size
    return [line for place in sorted(kept) for line in kept[place]]


def of_commit(subject: str, body: str) -> str:
    """Nothing, unless it is a revert or explains itself."""
    reasons = " ".join(_TRAILER.sub("", body).split())
    if _NEW_VERSION.match(subject):
        return ""
    is_long = (
        len(reasons.encode(errors="replace")) >= 50
    )  # in bytes, since Chinese says as much in a third of the signs
    is_telling = is_long or subject.lower().startswith("revert") or _GIVES_A_REASON.search(f"{subject} {reasons}")
    return _cut(f"{subject}. {reasons}", _SAID) if is_telling else ""


def _cut(text: str, most: int) -> str:
    """A long message has its point at the start or at the end."""
    flat = " ".join(text.split())
    return flat if len(flat) <= most else f"{flat[: most * 2 // 3]} … {flat[-most // 3 :]}"
