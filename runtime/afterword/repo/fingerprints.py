"""Fingerprints of the code that a fact describes, and the renames of its files. No code reaches the store."""

import os
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from afterword.repo.checkout import Checkout
from afterword.text import encoding
from afterword.text.hashing import short_hash

FILE_LIMIT = 4 << 20
_BLOCK_LINES = 80
_MOST_NAMES = 12
_MOST_PLACES = 6
_KEYWORDS = "def|class|function|func|fn|const|let|var|val|type|interface|struct|enum|trait|define|TABLE|ENV|ARG"


def take(checkout: Checkout, path: str, fact: str) -> dict[str, Any] | None:
    """Fingerprint the places in a file that hold the identifiers which the fact names, else the whole file."""
    lines = read(checkout, path)
    if lines is None:
        return None
    places = []
    for name, code_shaped in list(_names(fact.replace(path, " ")).items())[: _MOST_NAMES * 4]:
        mentions = _mentions(lines, name)
        defining = re.compile(rf"\b(?:{_KEYWORDS})\s+{name}\b|^[\s\w.\"'$*<>-]*?\b{name}[\"']?\s*(?::|=(?!=))")
        chosen = [at for at in mentions if defining.search(lines[at][:300])]
        if not chosen and code_shaped:
            chosen = mentions
        places += [[name, _block(lines, at)] for at in chosen[:_MOST_PLACES]]
    if places:
        return {"path": path, "places": places[: _MOST_NAMES * _MOST_PLACES]}
    return {"path": path, "whole": _hash(lines)}


def matches(fingerprint: dict[str, Any], lines: list[str]) -> bool:
    if "places" not in fingerprint:
        return bool(fingerprint.get("whole") == _hash(lines))
    return all(
        any(_block(lines, at) == block for at in _mentions(lines, name)) for name, block in fingerprint["places"]
    )


def read(checkout: Checkout, path: str) -> list[str] | None:
    """Return a file's lines that are not blank, or None if it is gone or is no ordinary file inside the checkout."""
    try:
        file = (checkout.root / path).resolve()
        if not file.is_relative_to(checkout.root) or not os.path.isfile(file):
            return None
        with file.open("rb") as opened:
            text = encoding.decode(opened.read(FILE_LIMIT))
    except (OSError, ValueError, RuntimeError):
        return None
    return lines_of(text)


def lines_of(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def _names(fact: str) -> dict[str, bool]:
    """Return each possible identifier, and whether it is surely one. A word in capitals may be a mere acronym."""
    names: dict[str, bool] = {}
    quoted = " ".join(re.findall(r"`([^`]{1,200})`", fact))
    for name, call in re.findall(r"\b([A-Za-z_]\w{1,79})\b(\()?", fact[:4000], re.ASCII):
        if call or "_" in name or re.search("[a-z][A-Z]", name) or re.search(rf"\b{name}\b", quoted):
            names[name] = True
        elif name.isupper():
            names.setdefault(name, False)
    return names


def _mentions(lines: list[str], name: str) -> list[int]:
    whole = re.compile(rf"\b{re.escape(name)}\b")
    return [at for at, line in enumerate(lines) if name in line and whole.search(line)]


def _block(lines: list[str], start: int) -> str:
    return _hash(list(_statement(lines, start)))


def _statement(lines: list[str], start: int) -> Iterator[str]:
    """Yield a line with what hangs from it: a constant's one line, or a function with its body."""
    yield lines[start]
    depth = len(lines[start]) - len(lines[start].lstrip())
    for line in lines[start + 1 : start + _BLOCK_LINES]:
        indent = len(line) - len(line.lstrip())
        if indent < depth or (indent == depth and not line.lstrip().startswith((")", "]", "{", "}", "- "))):
            return
        yield line


def _hash(lines: list[str]) -> str:
    return short_hash(" ".join(" ".join(lines).split()), 6)


class Renames:
    """The files that git has seen renamed. It asks git each question once, so make one for each recall."""

    def __init__(self, checkout: Checkout) -> None:
        self._git = cache(checkout.git)
        self.has_failed = False  # git left a question unanswered

    def since(self, commit: str, path: str) -> str:
        """Return what a file is called now."""
        for old, new in self._listed(f"{commit}..HEAD"):
            if old == path:
                path = new
        return path

    def recent(self) -> list[tuple[str, str]]:
        return self._listed("--max-count=30")

    def old_names(self, paths: list[str]) -> list[str]:
        """Return what these files were called before recent renames. A fact is filed under the name it was given."""
        names = set(paths)
        for old, new in reversed(self.recent() if paths else []):
            if new in names:
                names.add(old)
        return sorted(names - set(paths))

    def _listed(self, commits: str) -> list[tuple[str, str]]:
        """Return the renames in these commits and then in the index, earliest first."""
        listed = ("-M", "--name-status", "-z")
        committed = self._git("log", "--reverse", "--format=", *listed, commits, "--")
        staged = self._git("diff", "--cached", *listed, "--")
        self.has_failed = self.has_failed or committed is None or staged is None
        return re.findall(r"(?:^|[\0\n])R\d+\0([^\0]+)\0([^\0]+)", f"{committed or ''}\0{staged or ''}")
