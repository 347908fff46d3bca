"""A Markdown body as blocks under their headings. Pure."""

import re
import textwrap
from itertools import zip_longest
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.tree import SyntaxTreeNode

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


def blocks(body: str, layout: Layout) -> tuple[list[Block], bool]:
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


def leads_in(block: Block, following: Block) -> bool:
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
