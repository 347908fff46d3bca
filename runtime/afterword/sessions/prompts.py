"""Which part of a prompt is the person's own words. Hosts and editors send much else in the user's role."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from afterword import environment, limits
from afterword.text import encoding

OURS = ("/afterword:", "/capture", "/save")  # how our own commands begin

# The patterns are compiled on first use, since every hook imports this.
# A message that begins like this is the host's from end to end.
_HOSTS_TAGS = (
    r"<(?:task-notification|local-command-\w+|bash-\w+|teammate-message|hook_prompt|turn_aborted|user_shell_command"
    r"|user_action|subagent_notification)[\s>]|<skill>|</image>\Z"
)
# Each host's way to begin on an approved plan.
_PLANS = ("PLEASE IMPLEMENT THIS PLAN:", "Implement the following plan:\n\n#")
_HOSTS_OWN = (
    "[Request interrupted",
    "# AGENTS.md instructions",
    "Base directory for this skill: ",
    "Stop hook feedback:",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "Generate a file named AGENTS.md that serves",  # Codex's /init
    *_PLANS,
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
_REQUEST = r"(?m)^## My request(?P<for_codex> for Codex)?:"
_COMMAND = r"/([\w:.-]+)(?:\s+|$)"
# These take a value or a name, which says nothing about the work.
_SETTINGS = frozenset(
    """add-dir agents color config copy effort export fast hooks login mcp model output-style permissions plugin plugins
    rename resume sandbox theme""".split()  # noqa: SIM905
)
_PLACEHOLDER = r"\$(?:[1-9]|[A-Z][A-Z0-9_]*)"
_SHORTEST_TEMPLATE = 20  # characters of its own; a shorter one could be typed by chance


def own_words(text: str, templates: Mapping[str, str] = {}) -> str:
    """Return what the person wrote, or nothing. A command stays as it was typed, if its arguments say something."""
    typed = as_typed(text, templates)
    command = re.match(_COMMAND, typed)
    if not command:
        return typed
    name, has_arguments = command[1], command.end() < len(typed)
    is_ours = name.startswith("afterword:") or f"/{name}" in OURS
    if is_ours or name in _SETTINGS or not has_arguments:
        return ""
    return typed


def approved_plan(text: str) -> str:
    """Return the plan that a host sends to begin on it, or nothing. It names the task, though not in their words."""
    return text.strip().partition("\n")[2].strip() if text.lstrip().startswith(_PLANS) else ""


def as_typed(text: str, templates: Mapping[str, str] = {}) -> str:
    """Remove what the host attached or expanded. `templates` has the text of the person's prompt files, by command."""
    if "<" in text:
        text = _without_attachments(text)
    text = _without_editor_context(text.strip())
    if text.startswith(("<command-name>", "<command-message>")):
        name, arguments = _inside(text, "command-name"), _inside(text, "command-args")
        return f"/{name.removeprefix('/')} {arguments}".strip() if name else ""
    for name, template in templates.items():
        if (filled := _filled_in(template, text)) is not None:
            return " ".join([f"/{name}", *filled])
    if text.startswith(_HOSTS_OWN) or (text.startswith("<") and re.match(_HOSTS_TAGS, text)):
        return ""
    return text


def _without_editor_context(text: str) -> str:
    if not text.startswith("#"):
        return text
    has_known_heading = text.partition("\n")[0].rstrip(": \r") in _EDITOR_HEADINGS
    requests = list(re.finditer(_REQUEST, text))
    if not requests:
        return "" if has_known_heading else text
    request = requests[-1]
    if has_known_heading or request["for_codex"]:
        return text[request.end() :].strip()
    return text


def templates_of(host: str) -> dict[str, str]:
    """Read the person's custom prompts, by command. Codex sends the text of one as if it had been typed."""
    if host != "codex":
        return {}
    from afterword.text import frontmatter

    found = {}
    for file in Path(environment.variable("CODEX_HOME") or "~/.codex").expanduser().glob("prompts/*.md"):
        with suppress(OSError, ValueError):
            if file.is_file() and file.stat().st_size <= limits.TEXT_BYTES:
                found[f"prompts:{file.stem}"] = frontmatter.body(encoding.read_text(file))
    return found


def _without_attachments(text: str) -> str:
    """Remove attachments. One that is never closed was cut short if it comes first, and is otherwise none."""
    kept, at = list[str](), 0
    while tag := re.compile(_ATTACHED).match(text, at) or re.compile(_LINE_ATTACHED).search(text, at):
        closing = f"</{tag[1]}>"
        if (end := text.find(closing, tag.end())) < 0:
            is_cut_short = not text[at : tag.start()].strip() and not text.startswith(" ", tag.end())
            return "".join(kept) + ("" if is_cut_short else text[at:])
        if tag[1].startswith("ide_"):  # a selection may itself hold the closing tag
            next_opening = text.find(f"<{tag[1]}", end)
            end = text.rfind(closing, end, next_opening if next_opening > 0 else None)
        kept.append(text[at : tag.start()])
        at = end + len(closing)
    return "".join(kept) + text[at:]


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _filled_in(template: str, text: str) -> list[str] | None:
    """Return the values that turn a template into this text, if any do."""
    pieces = [piece.strip() for piece in re.split(_PLACEHOLDER, template)]
    first, *rest = pieces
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
