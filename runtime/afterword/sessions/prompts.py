"""Which part of a prompt is the person's own words. Hosts and editors send much else in the user's role."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from afterword import environment, limits

OURS = ("/afterword:", "/capture", "/save")  # how our own commands begin

# The patterns are compiled on first use, since every hook imports this.
# A message that begins like this is the host's from end to end.
_HOSTS_TAGS = (
    r"<(?:task-notification|local-command-\w+|bash-\w+|teammate-message|hook_prompt|turn_aborted|user_shell_command"
    r"|user_action|subagent_notification)[\s>]|<skill>|</image>\Z"
)
_HOSTS_OWN = (
    "[Request interrupted",
    "# AGENTS.md instructions",
    "Base directory for this skill: ",
    "Stop hook feedback:",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    # Built-in templates: Codex's /init, and each host's way to begin on an approved plan.
    "Generate a file named AGENTS.md that serves",
    "PLEASE IMPLEMENT THIS PLAN:",
    "Implement the following plan:\n\n#",
)
# What is attached before or after the person's words. A tag in the middle of a line is one that they are talking of.
_ATTACHED = (
    r"[ \t]*<((?:ide|codex)_\w+|system[_-](?:reminder|instructions?)|environment_context|user_instructions"
    r"|in-app-browser-context|browser_instruction"
    r"|user-prompt-submit-hook|skill(?= name=)|image(?= name=|>))(?:\s[^<>\n]*)?>"
)
_LINE_ATTACHED = f"(?m)^{_ATTACHED}"
# Codex's editors and its app put their context first, under headings, and name the request last.
_EDITOR_HEADINGS = ("# Context from my IDE setup", "# Files mentioned by the user", "# Selected text")
_REQUEST = r"(?m)^## My request( for Codex)?:"
_COMMAND = r"/([\w:.-]+)(?:\s+|$)"
# These take a value or a name, which says nothing about the work.
_SETTINGS = frozenset(
    """add-dir agents color config copy effort export fast hooks login mcp model output-style permissions plugin plugins
    rename resume sandbox theme""".split()  # noqa: SIM905
)
_PLACEHOLDER = r"\$(?:[1-9]|[A-Z][A-Z0-9_]*)"
_SHORTEST_TEMPLATE = 20  # characters of its own; a shorter one could be typed by chance


def own_words(text: str, templates: Mapping[str, str] = {}) -> str:
    """What the person wrote, or nothing. A command stays as it was typed, if its arguments say something."""
    typed = as_typed(text, templates)
    if command := re.match(_COMMAND, typed):
        is_ours = command[1].startswith("afterword:") or f"/{command[1]}" in OURS
        return "" if is_ours or command[1] in _SETTINGS or command.end() == len(typed) else typed
    return typed


def as_typed(text: str, templates: Mapping[str, str] = {}) -> str:
    """Without what the host attached or expanded. `templates` has the text of the person's prompt files, by command."""
    text = (_without_attachments(text) if "<" in text else text).strip()
    requests = list(re.finditer(_REQUEST, text))
    if text.partition("\n")[0].rstrip(": \r") in _EDITOR_HEADINGS or (
        requests and requests[-1][1] and text.startswith("#")
    ):
        text = text[requests[-1].end() :].strip() if requests else ""
    if text.startswith(("<command-name>", "<command-message>")):
        name, arguments = _inside(text, "command-name"), _inside(text, "command-args")
        return f"/{name.removeprefix('/')} {arguments}".strip() if name else ""
    for name, template in templates.items():
        if (filled := _filled_in(template, text)) is not None:
            return " ".join([f"/{name}", *filled])
    return "" if text.startswith(_HOSTS_OWN) or (text.startswith("<") and re.match(_HOSTS_TAGS, text)) else text


def without_command(words: str) -> str:
    return words[command.end() :] if (command := re.match(_COMMAND, words)) else words


def templates_of(host: str) -> dict[str, str]:
    """Codex sends the text of a custom prompt as if it had been typed. Claude Code marks its own."""
    found = {}
    if host == "codex":
        for file in Path(environment.variable("CODEX_HOME") or "~/.codex").expanduser().glob("prompts/*.md"):
            with suppress(OSError, ValueError):
                if file.is_file() and file.stat().st_size <= limits.TEXT_BYTES:
                    text = file.read_text(encoding="utf-8-sig")
                    found[f"prompts:{file.stem}"] = re.sub(r"(?s)\A---\n.*?\n---\n", "", text).strip()
    return found


def _without_attachments(text: str) -> str:
    """An attachment that is never closed was cut short if it comes first, and is otherwise none."""
    kept, at = list[str](), 0
    while tag := re.compile(_ATTACHED).match(text, at) or re.compile(_LINE_ATTACHED).search(text, at):
        closing = f"</{tag[1]}>"
        if (end := text.find(closing, tag.end())) < 0:
            is_cut_short = not text[at : tag.start()].strip() and not text.startswith(" ", tag.end())
            return "".join(kept) + ("" if is_cut_short else text[at:])
        again = text.find(f"<{tag[1]}", end)  # a selection may itself hold the closing tag
        end = text.rfind(closing, end, again if again > 0 else None) if tag[1].startswith("ide_") else end
        kept.append(text[at : tag.start()])
        at = end + len(closing)
    return "".join(kept) + text[at:]


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _filled_in(template: str, text: str) -> list[str] | None:
    """The values that turn a template into this text, if any do."""
    first, *rest = pieces = [piece.strip() for piece in re.split(_PLACEHOLDER, template)]
    text = text.replace("\r\n", "\n")
    if sum(map(len, pieces)) < _SHORTEST_TEMPLATE or not text.startswith(first):
        return None
    values, at = [], len(first)
    for piece in filter(None, rest):
        if (found := text.find(piece, at)) < 0:
            return None
        values.append(text[at:found].strip())
        at = found + len(piece)
    return [value for value in dict.fromkeys([*values, text[at:].strip()]) if value]
