"""A Markdown body as blocks under their headings, and as statements that can each be read alone. Pure."""

import re
import textwrap
from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.tree import SyntaxTreeNode

from afterword.importers import orders
from afterword.importers.job import Item
from afterword.importers.markdown import Document
from afterword.importers.orders import NAMES_A_TASK, NEGATIVE, STEP, is_order

Headings = dict[int, str]  # by level. The blocks of one section share the same object
# Instructions come apart into items, and notes keep their lists whole. In a log, a heading alone may be an entry.
Layout = Literal["instructions", "notes", "log"]
Kind = Literal["paragraph", "code", "bullets", "numbered", "item", "steps", "other"]

_KINDS: dict[str, Kind] = {
    "paragraph": "paragraph",
    "fence": "code",
    "code_block": "code",
    "bullet_list": "bullets",
    "ordered_list": "numbered",
}
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_COMMENT = re.compile(r"<!--(?>(?:(?!<!--|-->).)*)-->", re.DOTALL)
_TAG = re.compile(r"</?[\w-]+>")
_TAG_LINE = re.compile(r"""<(/?)([A-Za-z][\w -]{0,60}?)(?: [\w-]+=[^<>]*)?>""")
_SUMMARY = re.compile(r"(?:<details>)?<summary>(.{1,100})</summary>")
_POINTS_AHEAD = re.compile(r"(?i)\b(?:the following|these|as follows|below)\b")
_LIMITS = re.compile(r"(?i)\b(?:only|none|unless|except|appl(?:y|ies)|(?:is|are) for|if|when)\b")
# Left in the middle of a file that was made by joining rule files.
_HEADER = re.compile(r"(?m)^---\n(?>(?:(?:description|globs|paths|alwaysApply|trigger|name):.*\n(?:[ \t].*\n)*)+)---$")
_LONGEST_HEADING = 100
# The levels of a bold line, and of a label, which is for its list alone. Tags nest between Markdown's levels and these.
_BOLD, _LABEL = 20, 21


class Block(NamedTuple):
    kind: Kind
    line: int
    end: int
    text: str
    headings: Headings
    items: tuple["Block", ...] = ()
    goes_on_counting: bool = False  # a numbered list that does not start at 1


def _blocks(body: str, layout: Layout) -> tuple[list[Block], bool]:
    """Return a body's blocks, and whether it has one title. A procedure whose steps are headings is one block."""
    lines, tags = _without_markup(body)
    nodes = SyntaxTreeNode(MarkdownIt().enable("table").parse("\n".join(lines))).children
    found, headings, outside = list[Block](), Headings(), list[Headings]()
    titles = step_level = 0  # the level is that of the headings that number a procedure's steps, while inside one
    for node, following in zip_longest(nodes, nodes[1:]):
        block = _block(node, lines, headings)
        while tags and tags[-1][0] < block.line:
            _, is_closing, name = tags.pop()
            if is_closing:
                headings = dict(outside.pop())
            else:
                outside.append(headings)
                headings = _under(headings, min(6 + len(outside), _BOLD - 1), name.replace("_", " "))
            block, step_level = _block(node, lines, headings), 0
        level, words = _heading(node, following, block, lines, layout)
        if node.type == "heading" and not level:
            block = block._replace(kind="paragraph", text=words)
        is_step = bool(level and STEP.match(words))
        if level and not is_step and not 0 < step_level < level:
            headings, step_level = _under(headings, level, words), 0
            if level == 1:
                titles += 1
            elif layout == "log":
                found.append(Block("other", block.line, block.end, "", headings))
        elif not re.search(r"\w", block.text if block.kind == "code" else _TAG.sub("", block.text).strip("_ ")):
            continue
        elif not step_level and _forbids_what_follows(block, following, headings):
            nearest = max(headings, default=0)
            headings = _under(headings, nearest, f"{headings.get(nearest, '')}, {block.text}".lstrip(", "))
        elif step_level:
            found[-1] = found[-1]._replace(text=f"{found[-1].text}\n{words if level else block.text}")
        elif is_step:
            above = {over: one for over, one in headings.items() if over < level}
            found.append(block._replace(kind="steps", text=words, headings=above))
        else:
            found.append(block)
        step_level = level if is_step else step_level
        goes_on = following is not None and _KINDS.get(following.type) in ("bullets", "code")
        if _LABEL in headings and not level and not goes_on:
            headings = {over: one for over, one in headings.items() if over != _LABEL}
    # A log's heading stands as a block with no text, if nothing is under it.
    kept = (
        one
        for one, after in zip_longest(found, found[1:])
        if one.text
        or not after
        or not (after.headings is one.headings or one.headings.items() < after.headings.items())
    )
    return list(kept), titles == 1


def _leads_in(block: Block, following: Block) -> bool:
    """Say whether a block introduces the next: it ends in a colon, or its last sentence forbids or limits a list."""
    if block.text.rstrip("*_").endswith((":", "：")):
        return True
    last = block.text.rpartition(". ")[2]
    limits_it = _POINTS_AHEAD.search(last) and (NEGATIVE.search(last) or _LIMITS.search(last))
    return block.kind == "paragraph" and bool(following.items and limits_it)


def _without_markup(body: str) -> tuple[list[str], list[tuple[int, bool, str]]]:
    """Return the lines, with headers and lone tags left blank, and the tags that mark sections, the last first."""
    lines = body.split("\n")
    if "<" not in body and "---" not in body:
        return lines, []
    blanked = _HEADER.sub(lambda header: "\n" * header[0].count("\n"), body).split("\n")
    tokens = MarkdownIt(options_update={"html": False}).disable("inline").parse(body)
    code = {at for one in tokens if _KINDS.get(one.type) == "code" and one.map for at in range(*one.map)}
    tags, opened = list[tuple[int, bool, str]](), dict[str, tuple[int, bool, str]]()
    for at, line in enumerate(lines):
        if at in code:
            continue
        tag, summary = _TAG_LINE.fullmatch(line.strip()), _SUMMARY.fullmatch(line.strip())
        lines[at] = "" if tag or summary else blanked[at]
        if summary:
            opened["details"] = at, False, re.sub(r"</?\w+>", "", summary[1])
        elif tag and not tag[1] and tag[2].lower() not in block_names:
            opened[tag[2]] = at, False, tag[2]
        elif tag and tag[1] and tag[2] in opened:
            tags += [opened.pop(tag[2]), (at, True, tag[2])]
    return lines, sorted(tags, reverse=True)


def _block(node: SyntaxTreeNode, lines: list[str], headings: Headings) -> Block:
    assert node.map
    source = "\n".join(lines[node.map[0] : node.map[1]]).rstrip()
    text, end = textwrap.dedent(_COMMENT.sub("", source)).strip(), node.map[0] + source.count("\n") + 1
    if node.type == "list_item":
        return Block("item", node.map[0], end, _MARKER.sub("", text + " ", count=1).strip(), headings)
    items = tuple(_block(item, lines, headings) for item in node.children) if node.type.endswith("_list") else ()
    return Block(_KINDS.get(node.type, "other"), node.map[0], end, text, headings, items, "start" in node.attrs)


def _heading(
    node: SyntaxTreeNode, following: SyntaxTreeNode | None, block: Block, lines: list[str], layout: Layout
) -> tuple[int, str]:
    """Return a heading's level and words.

    The level is 0 for what is no heading, such as a sentence after a `#` or over a line of dashes.
    """
    if node.type == "heading":
        level, words = int(node.tag[1]), node.children[0].content
        is_empty = following is None or (following.type == "heading" and following.tag <= node.tag)
        is_underlined = not node.markup.startswith("#")
        is_sentence = words.endswith((".", "!", "。")) or (is_empty and is_order(words))
        is_text = len(words) > _LONGEST_HEADING or "\n" in words or (is_sentence and (is_empty or is_underlined))
        if is_text and not STEP.match(words) and (layout != "log" or is_underlined):
            return 0, words
        return level, words
    if block.kind != "paragraph" or following is None or not following.type.endswith("_list"):
        return 0, ""
    if re.fullmatch(r"\*\*[^*\n.!:]{1,60}\*\*", block.text):
        return _BOLD, block.text
    if re.fullmatch(r"(?:[\w&/'’-]+ ){0,4}[\w&/'’-]+", block.text) and not is_order(block.text):
        return _LABEL, block.text
    is_label = layout == "instructions" and re.fullmatch(r"\**(?:[\w&/'’-]+ ){0,3}[\w&/'’-]+\**:\**", block.text)
    if not is_label or following.type != "bullet_list" or NAMES_A_TASK.match(block.text):
        return 0, ""
    has_orders = any(is_order(item.text, block.text) for item in _block(following, lines, {}).items)
    return (_LABEL, block.text) if has_orders else (0, "")


def _forbids_what_follows(block: Block, following: SyntaxTreeNode | None, headings: Headings) -> bool:
    """Say whether a block is like "Never do any of these:" before subheadings.

    Their items would say the opposite without it.
    """
    if following is None or following.type != "heading" or int(following.tag[1]) <= max(headings, default=0):
        return False
    is_open = block.text.endswith(":") or _POINTS_AHEAD.search(block.text)
    return bool(is_open and len(block.text) <= _LONGEST_HEADING and NEGATIVE.search(block.text))


def _under(headings: Headings, level: int, words: str) -> Headings:
    name = re.sub(r"^\d+[.)] ", "", " ".join(words.split()).strip(" :*").rstrip("."))
    return {above: one for above, one in headings.items() if above < level} | {level: name}


_CHECKBOX = re.compile(r"\A\[[ xX]\]\s+")
_TICKED = re.compile(r"(?m)(?:^|: )(?:[-*+] )?\[[xX]\] ")
_GOES_ON = re.compile(
    r"""(?ix) [\W_]*(?: exceptions?[*_]*: | except\b | otherwise\b | however, | instead, | that\ (?:is|way),
    | (?:the\ )?(?:only\ |one\ )?exception\ (?:is|to)\b | if\ (?:it|so|not|that|they)\b | in\ that\ case\b
    | (?:why|reason|rationale)[*_]*: | this\ (?:pattern|approach|rule|way|means|ensures|keeps|avoids|prevents)\b )"""
)
# Headings that say what kind of thing follows, and not what it is about.
_GENERAL = frozenset(
    """a about added agent agents ai an and architecture assistant background basics best claude code codebase coding
    commands common context conventions core critical decision decisions details development facts for gemini general
    gotchas guidance guide guidelines important index info information instructions key known knowledge learnings
    lessons md memories memory misc notes of other overview patterns practices preferences principles project quick
    reference reminders repo repository rules standards style summary technical the things tips to""".split()  # noqa: SIM905
)
# Under a heading that names these, the numbers count separate things, and give no order of steps.
_COUNTED = re.compile(
    r"(?i)\b(?:rules|conventions|principles|decisions|guidelines|gotchas|constraints|practices|standards|lessons"
    r"|don['’]?ts|never|avoid)\b"
)
_MAY_BE_COUNTED = frozenset(("notes", "reminders", "patterns", "features", "issues"))  # if it names nothing else
_FEW_WORDS = 3
# An include, /init's first sentence, a template's gap, a date, a table of contents or a diagram.
_SAYS_NOTHING = re.compile(
    r"""(?isx) (?>(?:@(?:\\\ |[^\s\\])+\s*)+) | This\ file\ provides\ guidance\ to\ [^\n]{0,80}\ in\ this\ repository\.
    | \[(?:to\ be\ |describe\ |add\ |list\ |todo|tbd)[^\]\n]{0,80}\] | \W{0,2}(?:tbd|todo|n/a)\W{0,2}
    | \W{0,3}last\ (?:updated|modified)\b[^\n]{0,40} | \W{0,3}YYYY-MM-DD\ HH:MM:SS\]?\ -\ [^\n]*
    | (?>(?:[\W\d]{0,8}?\[[^\]\n]{1,100}\]\(\#[^)\n]{0,100}\)\s*)+) | ```mermaid.*"""
)


class Statement(NamedTuple):
    """`text` can be read alone. `bare` is the same without the headings that were put before it, or a checkbox."""

    line: int
    headings: tuple[str, ...]  # the nearest last. The file's title only if there is no other
    text: str
    bare: str
    is_task: bool
    is_item: bool
    section: int  # the same for those that no heading parts

    @property
    def heading(self) -> str:
        return self.headings[-1] if self.headings else ""

    def as_fact(self, file: Item) -> Item:
        """Return the statement as one of a file's facts. Version 0.1 stored it with one heading or none."""
        cues, also = [self.heading] if self.heading else [], (self.bare, f"{self.heading}: {self.bare}")
        if _TICKED.search(self.text):  # a task that is done, or a list of such, is found only by a search
            file = file._replace(status="cold")
        return file._replace(place=f"{file.place}, line {self.line}", text=self.text, also=also, data={"cues": cues})

    @property
    def is_order(self) -> bool:
        return not self.is_task and orders.is_order(self.bare, *self.headings, is_item=self.is_item)


def statements(
    document: Document, layout: Layout = "instructions", *, title_is_subject: bool = False
) -> Iterator[Statement]:
    """Yield paragraphs, list items and whole procedures, each with its lead-in, code and the headings it is about.

    A file's title mostly names the project, which is no news, unless `title_is_subject`.
    """
    found, has_title = _blocks(document.body, layout)
    has_title = has_title and not title_is_subject
    for first, *rest in _grouped(found, whole_lists=layout == "notes"):
        said, headings = "\n".join(block.text for block in (first, *rest)), first.headings
        subject, bare = _subject(first, said, has_title), _CHECKBOX.sub("", said)
        if (said or first.kind == "other") and not _SAYS_NOTHING.fullmatch(bare):
            joint = "\n" if first.items or first.kind == "steps" else " "
            over = tuple(one for level, one in headings.items() if not has_title or level > 1 or len(headings) == 1)
            text = f"{subject}:{joint}{said}" if subject else said
            line = document.first_line + first.line
            yield Statement(line, over, text, bare, bare != said, first.kind == "item", id(headings))


def _grouped(found: list[Block], whole_lists: bool) -> list[list[Block]]:
    """Group blocks so that each group is one statement."""
    groups: list[list[Block]] = []
    in_steps = False
    for at, block in enumerate(found):
        before = found[at - 1] if at and found[at - 1].headings is block.headings else None
        in_steps = in_steps and before is not None
        is_steps = (block.kind == "numbered" and not _counts(block.headings)) or bool(
            block.items and orders.STEP.match(block.text)
        )
        if before and _belongs_to(before, block, found[at + 1 : at + 2], in_steps):
            groups[-1].append(block)
            in_steps = in_steps or is_steps
            continue
        in_steps = is_steps
        if block.items and not is_steps and not whole_lists:
            for index, item in enumerate(block.items):
                if index and _GOES_ON.match(item.text):
                    groups[-1].append(item)
                else:
                    groups.append([item])
        else:
            groups.append([block._replace(text=" ".join(block.text.split())) if block.kind == "paragraph" else block])
    return groups


def _belongs_to(before: Block, block: Block, after: list[Block], in_steps: bool) -> bool:
    """Say whether a block goes on from the one before it, which is under the same headings."""
    if _leads_in(before, block) and (before.kind == "paragraph" or block.kind != "paragraph"):
        return not block.goes_on_counting or in_steps or before.kind == "paragraph"
    if block.kind == "code":
        return before.kind == "paragraph" or in_steps
    if block.kind == "bullets" and before.kind == "numbered":  # a numbered item's own bullets, left unindented
        return before.end == block.line or before.goes_on_counting or any(one.goes_on_counting for one in after)
    return (in_steps and block.goes_on_counting) or bool(_GOES_ON.match(block.text))


def _counts(headings: Headings) -> bool:
    """Say whether a numbered list here only counts its items. In doubt it does not, so that a procedure stays whole."""
    heading = headings[max(headings)] if headings else ""
    words = set(re.findall(r"\w+", heading.casefold()))
    is_plain_list = bool(words & _MAY_BE_COUNTED) and words <= _GENERAL | _MAY_BE_COUNTED
    return is_plain_list or bool(_COUNTED.search(heading) and not orders.NAMES_A_TASK.match(heading))


def _subject(block: Block, bare: str, has_title: bool) -> str:
    """Return the headings that say what a statement is about, where it does not say so itself."""
    headings = block.headings
    if not headings:
        return ""
    said, last = set(re.findall(r"\w+", bare.casefold())), max(headings)
    is_terse = len(bare.split()) <= _FEW_WORDS and bare.isascii() and not bare.startswith(("@", "["))
    needs_last = (
        is_terse
        or bare.startswith(("```", "1.", "1)"))
        or orders.STEP.match(bare)
        or orders.NEGATIVE.search(headings[last])
    )
    chosen = []
    for level, heading in headings.items():
        is_title = has_title and level == 1 and (level != last or block.kind != "item")
        is_telling = not is_title and not set(re.findall(r"\w+", heading.casefold())) <= _GENERAL | said
        if heading and (is_telling or (level == last and needs_last)):
            chosen.append(heading)
    return ", ".join(chosen)
