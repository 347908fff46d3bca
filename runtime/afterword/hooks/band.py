"""The line above the prompt, on which the person answers one question with one key.

A band is a `line` and its `buttons`. A button's `press` comes back unchanged when the person presses it.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from afterword.browse import asking
from afterword.errors import AfterwordError
from afterword.hooks.context import HookContext
from afterword.store import records

Orders = dict[str, Any]
Button = tuple[str, str, dict[str, str]]  # a key, a label, and what pressing it does
# A bare digit at an empty prompt presses a button. These are the ones that an agent's list of options seldom reaches.
_ANSWER_KEYS, _NEXT_KEY, _BACK_KEY = "789", "9", "0"


def question(hook: HookContext, skipped: Sequence[str], reply: str) -> Orders:
    """Offer the next thing that waits for the person. `reply` is the agent's latest."""
    asked = asking.next_question(hook.workspace, skipped)
    if asked is None:
        return {"band": None}
    buttons: list[Button] = [
        (key, label, {"mark": asked.mark, "choice": choice})
        for key, (choice, label) in zip(_ANSWER_KEYS, asked.choices.items(), strict=False)
    ]
    buttons.append((_BACK_KEY, "later", {"skip": asked.mark}))
    return {"band": _band(asked.line, asked.mark, buttons, reply)}


def press(hook: HookContext, pressed: Mapping[str, str], skipped: Sequence[str], reply: str) -> Orders:
    """Carry out a button. The next question needs a key of its own, so a key that bounces answers nothing more."""
    try:
        if "undo" in pressed:
            return {"line": asking.undo(hook.workspace, pressed["undo"]).text, **question(hook, skipped, reply)}
        if "choice" not in pressed:
            skip = pressed.get("skip", "")
            return {"skip": skip, **question(hook, [*skipped, skip], reply)}
        outcome = asking.answer(hook.workspace, pressed["mark"], pressed["choice"])
    except AfterwordError as error:
        return {"line": str(error), "band": None}
    if outcome.changeset is None:  # it shows a check, which the person must see before they approve it
        return {"line": outcome.text, **question(hook, skipped, reply)}
    buttons: list[Button] = [(_BACK_KEY, "undo", {"undo": outcome.changeset})]
    if asking.next_question(hook.workspace, skipped):
        buttons.append((_NEXT_KEY, "next question", {}))
    line = hook.say("notices/answered.md", text=outcome.text, changeset=outcome.changeset[: records.SHORT_ID])
    return {"line": line, "band": _band("Afterword has your answer.", "", buttons, reply)}


def _band(line: str, mark: str, buttons: Sequence[Button], reply: str) -> dict[str, Any]:
    has_keys = not _may_invite_a_digit(reply, [key for key, _, _ in buttons])
    drawn = [{"key": key if has_keys else None, "label": label, "press": press} for key, label, press in buttons]
    return {"line": line, "mark": mark, "buttons": drawn, "hint": "" if has_keys else "(click, or ctrl+x tab)"}


def _may_invite_a_digit(reply: str, keys: Sequence[str]) -> bool:
    """Say whether a digit might be meant for the agent: its reply asks anything, or has one of these as a number."""
    return any(mark in reply for mark in "?？؟") or not set(keys).isdisjoint(re.findall(r"\d+", reply))
