"""A Markdown body as blocks under their headings, and whether a statement in one is an order."""

import re
import textwrap
from itertools import zip_longest
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.tree import SyntaxTreeNode

STEP = re.compile(r"(?i)[\W_]*(?:step|schritt|paso|passo|étape|шаг|步骤|ステップ) ?\d")
NAMES_A_TASK = re.compile(r"(?i)\W*(?:how to|to|steps?|\w+ing(?= (?:an?|the|new)\b))\b")
NEGATIVE = re.compile(r"(?i)\b(?:not|no|never|don['’]?ts?|avoid|forbidden|prohibited|bad|anti-?patterns?|deprecated)\b")
_LONGEST_RULE = 2000
# Each of these is also a noun or an adjective that a sentence may begin with: "Read replicas lag", "Test data".
_ALSO_NOUNS = (
    "call|check|commit|document|format|handle|import|log|make|mock|name|place|push|read|return|set|start|stop|test"
    "|update|write"
)
_VERBS = "add|ask|avoid|be|create|ensure|follow|include|keep|leave|prefer|put|remove|treat|use|validate|wrap"
_OBJECT = r"(?:the|a|an|all|every|each|any|with|your|to|it|them|only|sure|before|after|early|often|in)\b|`"
_FINITE = r"(?:is|are|was|were|has|have|lives?|goes|go|comes?|means?|\w+ed (?:in|by|at))\b"
_OPENING = re.compile(
    rf"""(?ix)
      (?:please|do\ not|don['’]t|you\ (?:must|should|may\ not|never|always|need\ to))\b
    | (?:always|never)\ (?!\w*(?:[^su\W]s|[^e\W]ed)\b(?<!embed)|on\b|null\b|true\b|false\b|empty\b|an?\b|the\b)
    | only\ (?:{_VERBS}|{_ALSO_NOUNS}|run|edit|change)\ (?!(?:\w+\ )?{_FINITE})
    | (?:{_VERBS})\ (?!of\b|cases?\b|(?:\w+\ ){{0,2}}{_FINITE}(?<!\ to\ have))
    | (?:{_ALSO_NOUNS})\ (?:{_OBJECT})
    | (?:run|write)\ .*\b(?:before|after|first|every|whenever)\b
    """
)
# The first two words are the subject of a verb that follows: "Log in uses OAuth", "Add to cart calls the API".
_NAMES_A_THING = re.compile(
    rf"""(?ix) (?!use\ |prefer|avoid)(?:{_VERBS}|{_ALSO_NOUNS})\ (?!the\b|an?\b|all\b|to\b)
    (?: \w+\ (?:use|return|need|require|take|close|open|expire|fail|send|call|work|happen|run|last)s\ \w
      | \w+s\ (?:use|return|need|require|take|expire|fail|last|arrive|belong)\ \w )
    | (?:{_VERBS}|{_ALSO_NOUNS})\ (?!the\b|an?\b|all\b)(?:to\ )?\w+\ \w+[^su\W]s\ (?:an?|the)\ (?!same\b)"""
)
# What stands under these was done, turned down, put off or only shown. As a rule it would be untrue.
_NOT_IN_FORCE = re.compile(
    r"""(?ix) ^\W*(?:good[ -])?examples?\W*$
    | ^\W*(?:bad|wrong|incorrect|anti-?patterns?|history|done|completed|planned|future|ideas|next\ steps)\b
    | \b(?:rejected|abandoned|alternatives|tried|(?:did|does)(?:n['’]t|\ not)\ work|failed\ (?:approaches|attempts)
    | to-?dos?(?!\ (?:app|comment))|roadmap|backlog|wishlist|changelog$
    | (?:recent|latest|past)\ (?:changes|updates|work))\b"""
)
# Under these, "Use floats for money" is what not to do, and "Never use floats" is still an order.
_LISTS_FAULTS = re.compile(r"(?i)\b(?:deprecated|mistakes)\b")
_DESCRIBES = re.compile(rf"(?i)(?:\w+ ){{1,4}}{_FINITE}")
_NAMES_CODE = re.compile(r"[^\s:]*\w[./_(][^\s:]*: ")  # a label such as `auth.py:`, before what that does
_FORBIDS = re.compile(r"(?i)(?:please|do not|don['’]t|never|always|only|you|avoid|keep)\b")
_BANS = re.compile(r"(?i)do not|don['’]t|never")
_DUTY = re.compile(r"(?i)\b(?:must|shall|should (?:always|never|not)|shouldn['’]t)\b")
# What may come before the verb: a label, or a condition.
_LEAD = re.compile(r"(?i)[^:`]{1,40}: |(?:when|whenever|if|before|after|for|in|unless|while)\b[^,]{1,120}, ")
_COMMANDING_HEADING = re.compile(
    r"(?i)\W*(?:do not|don['’]?ts?|never|(?:things|what) to avoid|avoid|forbidden|prohibited|always|dos?\W*$)(?![\w-])"
)
# "Use `make test` to run the tests" says how a thing is done.
_SAYS_HOW = re.compile(r"(?i)use (?:the )?(?:`[^`]+`|\S+)(?: \w+)? to (?!(?:the|an?|avoid|ensure|prevent|keep)\b)")
_POINTS_ELSEWHERE = re.compile(r"(?i)\b(?:these|(?:the|as|\w+ed|\w+s) (?:above|below)(?! \w)|the following)\b")
_ASIDE = re.compile(r"""(?i)`[^`]*`|"[^"]*"|\b(?:that|which|who) (?:must|shall|should)""")


def is_order(words: str, *headings: str, is_item: bool = True) -> bool:
    """Say whether a statement is an order, by its first sentence, in English.

    An order further on comes with a fact, which should not wait for approval.
    """
    if len(words) > _LONGEST_RULE or words.startswith(("```", "|")) or any(map(_NOT_IN_FORCE.search, headings)):
        return False
    first, *rest = re.split(r"(?<=[.!?])\s|\n", re.sub(r"\*+|(?<!\w)_+|_+(?!\w)", "", words))
    first = re.sub(r"^[^\w`]+", "", first)
    if first.endswith("?") or re.match(r"(?i)(?:for )?example\b|e\.g\b", first):
        return False
    if any(map(_LISTS_FAULTS.search, headings)) and not _BANS.match(first):
        return False
    heading = headings[-1] if headings else ""
    if is_item and _COMMANDING_HEADING.match(heading) and not (len(heading.split()) > 2 and _DESCRIBES.match(words)):
        return True
    if re.match(r"\d+[.)] ", words) or STEP.match(words):  # a procedure says how a thing is done
        return False
    if not rest and _POINTS_ELSEWHERE.search(first) and ": " not in first and not _BANS.match(first):
        return False
    if _DUTY.search(_ASIDE.sub("", first)):
        return True
    order = _order_in(first)
    described = sum(len(one) for one in rest if one[:1].isalpha() and not _order_in(one) and not _DUTY.search(one))
    return bool(order) and (bool(_FORBIDS.match(order)) or described <= 2 * len(first))


def _order_in(sentence: str) -> str:
    """Return a sentence's order from its verb on, or an empty string."""
    lead = _LEAD.match(sentence)
    starts = [sentence, sentence[lead.end() :]] if lead else [sentence]
    if _NAMES_CODE.match(sentence) and not _FORBIDS.match(starts[-1]):
        return ""
    for start in starts:
        if _OPENING.match(start) and not (_NAMES_A_THING.match(start) or _SAYS_HOW.match(start)):
            return start
    return ""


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
