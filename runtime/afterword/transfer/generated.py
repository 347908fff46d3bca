"""The blocks that other tools write into instruction files, and rewrite as they please. Pure."""

import re

_TAG = re.compile(r"(?m)^<(claude-mem-context|laravel-boost-guidelines|skills_system)(?: [^<>\n]*)?>")
_COMMENT = re.compile(r"(?m)^[ \t]*<!--([^<>\n]{1,200})-->")
# Such markers also fence off what a person wrote, or speak to a formatter.
_NOT_GENERATED = {"manual", "user", "custom", "project", "prettier", "ignore", "markdownlint", "of", "notes", "my"}


def without(text: str) -> tuple[str, list[str]]:
    """With the blocks' lines left blank, so that the others keep their numbers, and the blocks' names."""
    kept, names, at = [], [], 0
    for start, end, name in sorted([*_tagged(text), *_between_comments(text)]):
        if start >= at:
            kept += [text[at:start], "\n" * text.count("\n", start, end)]
            names.append(name)
            at = end
    return "".join(kept) + text[at:], names


def _tagged(text: str) -> list[tuple[int, int, str]]:
    """One that is never closed runs to the end of the file, unless it is an example in a code block."""
    found, at = [], 0
    while tag := _TAG.search(text, at):
        end = text.find(closing := f"</{tag[1]}>", tag.end())
        if end < 0 and text.count("```", 0, tag.start()) % 2:
            break
        at = len(text) if end < 0 else end + len(closing)
        found.append((tag.start(), at, tag[1]))
    return found


def _between_comments(text: str) -> list[tuple[int, int, str]]:
    """`<!-- BEGIN:tool -->` or `<!-- tool start -->`, up to the comment that has `end` with the same first word."""
    found, opened = [], dict[str, int]()
    for comment in _COMMENT.finditer(text):
        words = re.findall("[a-z0-9]+", comment[1].lower())
        name = next((word for word in words if word not in ("begin", "start", "end")), "")
        if not name or not _NOT_GENERATED.isdisjoint(words):
            continue
        if "end" in words and name in opened:
            found.append((opened.pop(name), comment.end(), name))
        elif "begin" in words or "start" in words:
            opened.setdefault(name, comment.start())
    return found
