"""Markdown files that people and agents keep notes in: their headers, and their statements one by one."""

import json
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from afterword import limits
from afterword.errors import require
from afterword.text.redaction import redact

_HEADER = re.compile(r"\s*---[ \t]*\n((?:[\w-]+:.*\n(?:.*\n)*?)?)---[ \t]*(?:\n|$)")
# Cursor's `globs: *.ts` is not YAML, and neither is a description with a colon in it.
_BARE_VALUE = re.compile(r"(?m)^(globs|paths|description|name):[ \t]+([^\s\"'\[|>].*?)[ \t]*$(?!\n[ \t]+\S)")
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_CHECKBOX = re.compile(r"\A\[[ xX]\]\s+")
STEP = re.compile(r"(?i)[\W_]*(?:step|schritt|paso|passo|étape|шаг|步骤|ステップ) ?\d")
_COMMENT = re.compile(r"<!--(?:(?!<!--|-->).)*+-->", re.DOTALL)
_NEGATIVE = re.compile(
    r"(?i)\b(?:not|no|never|don['’]?ts?|avoid|forbidden|prohibited|bad|anti-?patterns?|deprecated)\b"
)
# Headings that say what kind of thing follows, and not what it is about.
_GENERAL = frozenset(
    """a about added agent agents ai an and architecture assistant background basics best claude code codebase coding
    commands common context conventions core critical decisions details development facts for gemini general gotchas
    guidance guide guidelines important index info information instructions key known knowledge learnings lessons md
    memories memory misc notes of other overview patterns practices preferences principles project quick reference
    reminders repo repository rules standards style summary technical the things tips to""".split()  # noqa: SIM905
)
# Under a heading that names these, the numbers count separate things, and give no order of steps.
_COUNTED = re.compile(
    r"(?i)\b(?:rules|conventions|principles|decisions|guidelines|gotchas|constraints|practices|standards|lessons"
    r"|don['’]?ts|never|avoid)\b"
)
_MAY_BE_COUNTED = frozenset(("notes", "reminders", "patterns", "features", "issues"))  # if it names nothing else
_NAMES_A_TASK = re.compile(r"(?i)\W*(?:how to|to|steps?|\w+ing(?= (?:an?|the|new)\b))\b")
_INCLUDE = re.compile(r"(?:^|\s)@((?:[^\s\\]|\\ )+)")
_FEW_WORDS = 3
_LONGEST_HEADING = 100
_BOLD = 7  # the level of a line that is bold from end to end, which people use as a heading


class Statement(NamedTuple):
    """`text` can be read alone. `bare` is the same without the headings that were put before it, or a checkbox."""

    line: int
    headings: tuple[str, ...]  # the nearest last. The file's title only if there is no other
    text: str
    bare: str
    is_task: bool

    @property
    def heading(self) -> str:
        return "".join(self.headings[-1:])


class Document(NamedTuple):
    header: dict[str, Any]
    body: str
    first_line: int


def load(file: Path) -> Document:
    require(file.is_file(), "it is not an ordinary file")
    require(file.stat().st_size <= limits.TEXT_BYTES, "it is over the limit of 1 MiB")
    return parse(file.read_text(encoding="utf-8-sig"))


def parse(text: str) -> Document:
    """The body is redacted whole, because a private passage or a key may span several statements."""
    require("\0" not in text, "it is not UTF-8 text. Save it again as UTF-8")
    text = "\n".join(line.rstrip() for line in text.split("\n"))
    found = _HEADER.match(text)
    if not found:
        return Document({}, redact(text), 1)
    quoted = _BARE_VALUE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", found[1])
    return Document(
        {str(name).lower(): value for name, value in _fields(quoted).items()},
        redact(text[found.end() :]),
        found[0].count("\n") + 1,
    )


def _fields(header: str, depth: int = 0) -> dict[str, Any]:
    """Agents write headers that are nearly YAML. An entry that is not costs only its structure: it is taken as text."""
    with suppress(yaml.YAMLError, RecursionError):
        if isinstance(fields := yaml.load(header, yaml.BaseLoader), dict):  # every value stays text
            return fields
    entries = re.split(r"\n(?=[\w-]+:)", header.strip("\n"))
    if len(entries) > 1:
        return {name: value for entry in entries[:100] for name, value in _fields(entry, depth).items()}
    name, _, value = entries[0].partition(":")
    inner = textwrap.dedent(value).strip()
    if value.startswith("\n") and inner.startswith("- "):
        return {name: [line.strip().removeprefix("- ") for line in inner.split("\n")]}
    return {name: _fields(inner, 1) if value.startswith("\n") and not depth else " ".join(value.split())}


def includes(body: str) -> list[str]:
    """The paths that follow an `@`, outside code and comments."""
    blocks = (token.children or () for token in MarkdownIt().parse(body)) if "@" in body else ()
    found = (
        name for block in blocks for token in block if token.type == "text" for name in _INCLUDE.findall(token.content)
    )
    return [name.partition("#")[0].replace("\\ ", " ") for name in found]


def statements(document: Document, *, title_is_subject: bool = False, whole_lists: bool = False) -> Iterator[Statement]:
    """Paragraphs, list items and whole procedures. Each keeps its lead-in, its code, and the headings that it is about.

    A file's title mostly names the project, which is no news, unless `title_is_subject`.
    """
    lines = document.body.split("\n")
    nodes = SyntaxTreeNode(MarkdownIt().enable("table").parse(document.body)).children
    has_title = not title_is_subject and sum(node.type == "heading" and node.tag == "h1" for node in nodes) == 1
    headings, found = dict[int, str](), list[tuple[SyntaxTreeNode, dict[int, str], list[str]]]()
    is_lead_in = takes_code = in_steps = False
    step_level = 0  # of the headings that number a procedure's steps, while inside one

    def source(node: SyntaxTreeNode) -> str:
        assert node.map
        return textwrap.dedent(_COMMENT.sub("", "\n".join(lines[node.map[0] : node.map[1]]))).strip()

    for node in nodes:
        text = source(node)
        is_bold = node.type == "paragraph" and _is_a_bold_heading(text, node.next_sibling)
        is_code, is_numbered = node.type in ("fence", "code_block"), node.type == "ordered_list"
        if node.type == "heading" or is_bold:
            level, words = (_BOLD, text) if is_bold else (int(node.tag[1]), node.children[0].content)
            if (is_step := bool(STEP.match(words))) or 0 < step_level < level:
                if not step_level:
                    found.append((node, {above: one for above, one in headings.items() if above < level}, []))
                found[-1][2].append(words)
                step_level = level if is_step else step_level
                continue
            step_level = 0
            headings = {above: one for above, one in headings.items() if above < level}
            headings[level] = re.sub(r"^\d+[.)] ", "", " ".join(words.split()).strip(" :*").rstrip("."))[
                :_LONGEST_HEADING
            ]
            is_lead_in = takes_code = in_steps = False
            continue
        if node.type == "hr" or not re.search(r"\w", re.sub(r"</?[\w-]+>", "", text)):
            continue
        nearest = headings[max(headings)] if headings else ""
        is_steps = (is_numbered and not _counts(nearest)) or (node.type.endswith("_list") and bool(STEP.match(text)))
        if (
            step_level
            or is_lead_in
            or (takes_code and is_code)
            or (in_steps and is_numbered and node.attrs.get("start", 1) != 1)
        ):
            found[-1][2].append(text)
        elif node.type.endswith("_list") and not is_steps and not whole_lists:
            found += [
                (item, headings, [_MARKER.sub("", source(item) + " ", count=1).strip()]) for item in node.children
            ]
        else:
            found.append((node, headings, [" ".join(text.split()) if node.type == "paragraph" else text]))
        in_steps = is_steps or (in_steps and is_code)
        takes_code = node.type == "paragraph" or in_steps
        is_lead_in = node.type == "paragraph" and text.rstrip("*_").endswith((":", "："))

    for node, headings, parts in found:
        assert node.map
        if said := "\n".join(parts):
            subject, bare = _subject(node, headings, said, has_title), _CHECKBOX.sub("", said)
            joint = "\n" if node.type.endswith(("_list", "heading")) else " "
            text = f"{subject}:{joint}{said}" if subject else said
            over = tuple(one for level, one in headings.items() if not has_title or level > 1 or len(headings) == 1)
            yield Statement(document.first_line + node.map[0], over, text, bare, is_task=bare != said)


def _counts(heading: str) -> bool:
    """In doubt it does not, so that a procedure stays whole."""
    words = set(re.findall(r"\w+", heading.casefold()))
    is_plain_list = bool(words & _MAY_BE_COUNTED) and words <= _GENERAL | _MAY_BE_COUNTED
    return is_plain_list or bool(_COUNTED.search(heading) and not _NAMES_A_TASK.match(heading))


def _is_a_bold_heading(text: str, following: SyntaxTreeNode | None) -> bool:
    is_before_a_list = following is not None and following.type == "bullet_list"
    return is_before_a_list and bool(re.fullmatch(r"\*\*[^*\n.!:]{1,60}\*\*", text))


def _subject(node: SyntaxTreeNode, headings: dict[int, str], bare: str, has_title: bool) -> str:
    """The headings that say what a statement is about, where it does not say so itself."""
    if not headings:
        return ""
    said, last = set(re.findall(r"\w+", bare.casefold())), max(headings)
    is_terse = len(bare.split()) <= _FEW_WORDS and bare.isascii() and not bare.startswith(("@", "["))
    needs_last = (
        is_terse or bare.startswith(("```", "1.", "1)")) or STEP.match(bare) or _NEGATIVE.search(headings[last])
    )
    chosen = []
    for level, heading in headings.items():
        is_title = has_title and level == 1 and (level != last or node.type != "list_item")
        is_telling = not is_title and not set(re.findall(r"\w+", heading.casefold())) <= _GENERAL | said
        if heading and (is_telling or (level == last and needs_last)):
            chosen.append(heading)
    return ", ".join(chosen)


def says_nothing(words: str) -> bool:
    """An include, /init's first sentence, a template's gap, a date stamp, a table of contents or a diagram."""
    return bool(re.fullmatch(_SAYS_NOTHING, words))


_SAYS_NOTHING = r"""(?isx)
    (?:@(?:\\\ |[^\s\\])+\s*)++ | This\ file\ provides\ guidance\ to\ [^\n]{0,80}\ in\ this\ repository\.
    | \[(?:to\ be\ |describe\ |add\ |list\ |todo|tbd)[^\]\n]{0,80}\] | \W{0,2}(?:tbd|todo|n/a)\W{0,2}
    | \W{0,3}last\ (?:updated|modified)\b[^\n]{0,40}
    | (?:[\W\d]{0,8}?\[[^\]\n]{1,100}\]\(\#[^)\n]{0,100}\)\s*)++ | ```mermaid.*
"""
