"""A Markdown file's statements, each of which can be read alone. Pure."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from afterword.importers import orders
from afterword.importers.job import Item
from afterword.importers.markdown import Document
from afterword.importers.outline import Block, Headings, Layout, blocks, leads_in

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
    found, has_title = blocks(document.body, layout)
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
    if leads_in(before, block) and (before.kind == "paragraph" or block.kind != "paragraph"):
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
