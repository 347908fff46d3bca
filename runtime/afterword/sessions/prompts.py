"""Which part of a prompt is the person's own words. Hosts and editors send much else in the user's role."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from afterword import environment, limits
from afterword.text import encoding

# The patterns are compiled on first use, since every hook imports this.
# A message that begins like this is the host's from end to end.
_HOSTS_MESSAGE = (
    r"<(?:task-notification|local-command-\w+|bash-(?:input|std\w+)|teammate-message|hook_prompt|turn_aborted|user_shell_command"
    r"|user_action|subagent_notification)[\s>]|<skill>|(?:<image(?: name=[^<>]*)?>\s*|</image>)+\Z"
    r"|(?:(?:\w+ )?[Oo]peration|(?:Agent e|E)xecution) (?:stopped|blocked) by hook(?::|\Z)"
    r"|(?:[A-Z][a-z]+)+(?::\S+)? hook (?:feedback|success|additional context|stopped continuation"
    r"|(?:returned )?(?:(?:non-)?blocking )?error(?: from command)?):"
)
# Each host's way to begin on an approved plan.
_PLANS = ("PLEASE IMPLEMENT THIS PLAN:", "Implement the following plan:\n\n#")
_HOSTS_OWN = (
    "[Request interrupted",
    "# AGENTS.md instructions",
    "Base directory for this skill: ",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous conversation",
    "Generate a file named AGENTS.md that serves",  # Codex's /init
    *_PLANS,
)
_COMMAND_TAGS = ("<command-name>", "<command-message>")
# A tag in the middle of a line is one that the person is talking of.
_OPENING = r"\s*<([A-Za-z][\w:.-]*)((?:\s[^<>]{0,1000}?)?)(/?)>"
_NO_MARKUP = r"[A-Za-z]+_|system-|[a-z-]+-(?:hook|context)\b"  # names that no custom element of HTML has
_THEIR_WORDS = r"user[_-]?(?:[Qq]uery|[Rr]equest|[Mm]essage|[Pp]rompt|[Ii]nput)"  # a tag that holds the prompt itself
_HTML_ATTRIBUTE = r"\s(?:class|className|style|slot|href|onclick|data-[\w-]+|aria-\w+|[:@][\w.-]+|v-[\w:-]+)="
_ELEMENTS = frozenset(
    """a abbr address article aside audio b blockquote body button canvas caption circle code colgroup dd defs del
    details dialog div dl dt em fieldset figcaption figure footer form g h1 h2 h3 h4 h5 h6 head header hr html i iframe
    img input ins kbd label legend li link main mark math menu meta nav noscript object ol optgroup option p path
    picture pre progress q rect s script section select slot small source span strong style sub summary sup svg table
    tbody td template textarea tfoot th thead time title tr u ul video""".split()  # noqa: SIM905
)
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
_MOST_BLOCKS = 100
_SHORTEST_TEMPLATE = 20  # characters of its own; a shorter one could be typed by chance


def own_words(text: str, templates: Mapping[str, str] = {}) -> str:
    """Return what the person wrote, or nothing. A command stays as it was typed, if its arguments say something."""
    typed = as_typed(text, templates)
    command = typed.startswith("/") and re.match(_COMMAND, typed)
    if not command:
        return typed
    return "" if is_ours(typed) or command[1] in _SETTINGS or command.end() == len(typed) else typed


def is_ours(typed: str) -> bool:
    """Say whether a prompt is one of our commands. `/save-draft` and `/saved_models/a.pt` are not."""
    return typed.startswith("/afterword:") or typed.split(maxsplit=1)[:1] in (["/capture"], ["/save"])


def approved_plan(text: str) -> str:
    """Return the plan that a host sends to begin on it, or nothing. It names the task, though not in their words."""
    return text.strip().partition("\n")[2].strip() if text.lstrip().startswith(_PLANS) else ""


def as_typed(text: str, templates: Mapping[str, str] = {}) -> str:
    """Remove what the host attached or expanded. `templates` has the text of the person's prompt files, by command."""
    if "<" in text:
        text = _without_attachments(text.strip())
    text = _without_editor_context(text.strip())
    if text.startswith(_COMMAND_TAGS):
        name, arguments = _inside(text, "command-name"), _inside(text, "command-args")
        return f"/{name.removeprefix('/')} {arguments}".strip() if name else ""
    for name, template in templates.items():
        if (filled := _filled_in(template, text)) is not None:
            return " ".join([f"/{name}", *filled])
    if text.startswith(_HOSTS_OWN) or (("<" in text or " hook" in text) and re.match(_HOSTS_MESSAGE, text)):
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
    """Remove the blocks that an editor or a hook put before or after the person's words, whatever their tags.

    A program names its tags in several words. A tag of one word may also be the person's way to lay out a prompt, so
    it counts only before words of theirs.
    """
    at = certain = 0
    for _ in range(_MOST_BLOCKS):
        is_hosts = text.startswith(_COMMAND_TAGS, at) or re.compile(_HOSTS_MESSAGE).match(text, at)
        if is_hosts or not (block := _block_at(text, at)):
            break
        tag, end = block
        if re.fullmatch(_THEIR_WORDS, tag[1]) and text[end:].lstrip()[:1] in ("", "<"):
            return text[tag.end() : end].rpartition("</")[0].strip()
        is_certain = certain == at and (not re.fullmatch("[a-z]+|[A-Z]+", tag[1]) or bool(tag[2]))
        at = len(text) - len(text[end:].lstrip())
        certain = at if is_certain else certain
    text = text[at:] or text[certain:]
    kept, at = list[str](), 0
    for line in islice(re.finditer(rf"\n(?=[ \t]*<(?:{_NO_MARKUP}))", text), _MOST_BLOCKS):
        before = text[at : line.start()]
        is_in_code = before.count("```") % 2
        if line.start() >= at and not is_in_code and (block := _block_at(text, line.end(), may_be_cut=False)):
            kept.append(before)
            at = block[1]
    return "".join(kept) + text[at:]


def _block_at(text: str, at: int, *, may_be_cut: bool = True) -> tuple[re.Match[str], int] | None:
    """Return the opening tag and the end of a block that starts here, unless it is HTML or part of a sentence."""
    tag = re.compile(_OPENING).match(text, at)
    if not tag or tag[1] in _ELEMENTS:
        return None
    name, end, is_no_markup = tag[1], tag.end(), re.match(_NO_MARKUP, tag[1])
    if not tag[3]:
        closing = f"</{name}>"
        if (end := text.find(closing, end)) < 0:
            is_cut_short = may_be_cut and is_no_markup and not text.startswith(" ", tag.end())
            return (tag, len(text)) if is_cut_short else None
        next_opening = text.find(f"<{name}", end)  # a selection may itself hold the closing tag
        end = text.rfind(closing, end, next_opening if next_opening > 0 else None) + len(closing)
    child = re.compile(_OPENING).match(text, tag.end())
    is_html = re.search(_HTML_ATTRIBUTE, tag[2]) or ("-" in name and child and child[1] in _ELEMENTS)
    is_component = name[0].isupper() and not name.isupper() and (tag[2] or tag[3] or name.istitle())  # of React's
    is_in_a_sentence = "\n" not in text[tag.start(1) : end] and re.compile(r"[ \t]*[^\s<]").match(text, end)
    return (tag, end) if is_no_markup or not (is_html or is_component or is_in_a_sentence) else None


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
