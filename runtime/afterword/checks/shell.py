"""Reading a command line as a shell does, with tree-sitter's grammar of Bash. Nothing is run or expanded."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from afterword.checks import paths, programs

if TYPE_CHECKING:
    from tree_sitter import Language, Node

_LONGEST = 100_000  # bytes of a line that are read
_MOST_MARKS = 1500  # pipes and brackets that are read. On some lines the parser's time is their square
_DEEPEST = 5  # shells within shells, and prefixes before prefixes
_MARK = re.compile(rb"\||=\(|\$\{")
_OWN_SHELL = ("subshell", "command_substitution", "process_substitution")
_SIMPLE = ("command", "declaration_command", "unset_command")
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_ENDS_IN_A_COMMAND = ("list", "pipeline", "negated_command")
_WRITING = (">", ">>", ">|", "&>", "&>>")
_ESCAPE = re.compile(r"\\(?:\n|(.))")
_ESCAPE_IN_QUOTES = re.compile(r'\\(?:\n|([$`"\\]))')
_HOME = re.compile(r"^\$(HOME|\{HOME\})(?=/|$)")


@dataclass
class Command:
    """One simple command, without its variables, quotes and redirections. Files and the folder are absolute."""

    words: list[str]
    folder: str  # empty after a `cd` to somewhere that only running it would tell
    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    given_text: str = ""  # what the line itself says that it writes: a here-document, or the arguments of `echo`


@dataclass
class _Shell:
    folder: str
    home: str

    def resolve(self, files: list[str]) -> list[str]:
        named = (_HOME.sub("~", file) for file in files)
        resolved = (paths.absolute(file, self.folder, self.home) for file in named if not file.startswith(("$", "`")))
        return list(filter(None, resolved))


def commands(line: str, folder: str, home: str) -> list[Command]:
    """Return every simple command of a line. A command behind a prefix or inside `bash -c` is listed as well."""
    return list(_read(line, _Shell(folder, home), _DEEPEST)) if has_parser() else []


def has_parser() -> bool:
    """Return whether the parser is installed. A runtime is built without it where it has no wheel."""
    try:
        _bash()
    except ImportError:
        return False
    return True


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _read(line: str, outer: _Shell, depth: int) -> Iterator[Command]:
    from tree_sitter import Parser

    source = _bounded(line)
    waiting = [(Parser(_bash()).parse(source).root_node, outer, list["Node"]())]
    while waiting:
        node, shell, redirects = waiting.pop()
        children, heir = node.named_children, None
        if node.type in _OWN_SHELL:
            shell = _Shell(shell.folder, shell.home)
        if node.type == "redirected_statement":
            redirects = redirects + [child for child in children if child.type in _REDIRECTS]
            heir = node.child_by_field_name("body")
        elif node.type in _ENDS_IN_A_COMMAND and children:
            heir = children[-1]  # the grammar hangs the last command's redirections on the whole list
        elif node.type == "command_substitution":
            redirects = [child for child in children if child.type in _REDIRECTS]  # $(<file)
        if node.type in _SIMPLE:
            yield from _simple(node, redirects, source, shell, depth)
        elif redirects and heir is None:
            yield from _run([], redirects, shell, depth)
        waiting += [(child, shell, redirects if child == heir else []) for child in reversed(children)]


def _bounded(line: str) -> bytes:
    """Cut a line to what can be parsed in a moment."""
    source = line.encode(errors="replace")[:_LONGEST]
    for count, mark in enumerate(_MARK.finditer(source)):
        if count == _MOST_MARKS:
            return source[: mark.start()] + b"\n"
    return source + b"\n"


def _simple(node: "Node", outer: list["Node"], source: bytes, shell: _Shell, depth: int) -> Iterator[Command]:
    redirects = [child for child in node.children if child.type in _REDIRECTS] + outer
    parts = [child for child in node.children if child.type not in (*_REDIRECTS, "subshell", "comment")]
    for redirect in redirects:  # the grammar takes the words after a redirection for a part of it
        parts += redirect.children_by_field_name("destination")[1:] + redirect.children_by_field_name("argument")
    if node.type == "command":
        parts = [part for part in parts if part.type != "variable_assignment"]
    lines, end = [list[str]()], None
    for part in sorted(parts, key=lambda part: part.start_byte):
        gap = b" " if end is None else source[end : part.start_byte].replace(b"\\\n", b"")
        word, end = _word(part), part.end_byte
        # After a long pipeline, or before a backslash, the grammar may run one line into the next.
        if (b"\n" in gap and not gap.strip()) or _text(part).startswith("\n"):
            lines.append([word.lstrip("\n")])
        elif gap:
            lines[-1].append(word)
        else:
            lines[-1][-1] += word
    for words in lines:
        yield from _run(programs.without_variables(words), redirects if words is lines[-1] else [], shell, depth)


def _run(words: list[str], redirects: list["Node"], shell: _Shell, depth: int) -> Iterator[Command]:
    """Yield a command and those that it starts, and follow it if it changes the folder."""
    reads, writes, given = _redirected(redirects)
    command = Command(words, shell.folder, shell.resolve(reads), shell.resolve(writes), given)
    yield command
    if not words:
        return
    if words[0] in ("echo", "printf"):
        command.given_text = " ".join(words[1:])
    if words[0] in ("cd", "pushd", "popd"):
        target = words[-1] if len(words) > 1 else "~"
        is_known = words[0] != "popd" and target != "-" and "$" not in _HOME.sub("", target)
        shell.folder = "".join(shell.resolve([target])) if is_known else ""
    reads, writes = programs.files(words)
    command.reads += shell.resolve(reads)
    command.writes += shell.resolve(writes)
    if depth and (inner := programs.wrapped(words)):
        yield from _run(inner, redirects, shell, depth - 1)
    elif depth and (script := programs.script(words, given)):
        yield from _read(script, _Shell(shell.folder, shell.home), depth - 1)


def _redirected(redirects: list["Node"]) -> tuple[list[str], list[str], str]:
    """Return the files that redirections read, those that they write, and the text that they give as input."""
    reads, writes, given = list[str](), list[str](), ""
    for redirect in redirects + [inner for one in redirects for inner in one.children_by_field_name("redirect")]:
        operator = next((child.type for child in redirect.children if not child.is_named), "")
        target = redirect.children_by_field_name("destination")[:1]
        if operator == "<":
            reads += map(_word, target)
        elif operator in _WRITING:
            writes += map(_word, target)
        elif operator == "<<<":
            given = "".join(map(_word, redirect.named_children[-1:]))
        elif redirect.type == "heredoc_redirect":
            given = "".join(_text(child) for child in redirect.children if child.type == "heredoc_body")
    return reads, writes, given


def _word(node: "Node") -> str:
    """Return a word without its quotes. An expansion stays as it is written."""
    text = _text(node)
    match node.type:
        case "word":
            return _ESCAPE.sub(r"\1", text)
        case "raw_string":
            return text[1:-1]
        case "string":
            return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1])
        case "ansi_c_string":
            return re.sub(r"\\[nt\\'\"]", lambda escape: codecs.decode(escape[0], "unicode_escape"), text[2:-1])
        case "command_name" | "concatenation" | "variable_assignment":
            return "".join(map(_word, node.children))
    return text


def _text(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
