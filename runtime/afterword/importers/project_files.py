"""What a checkout's own files say about running and testing it, and its instruction files."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path, PurePosixPath

from afterword.importers import places
from afterword.importers.instructions import hosts_that_load
from afterword.repo.checkout import Checkout
from afterword.text import encoding

_READ = 200_000  # characters of a file
_GUIDES = ("[Rr][Ee][Aa][Dd][Mm][Ee]*", "CONTRIBUTING*", ".github/CONTRIBUTING*", "DEVELOP*", "HACKING*")
_ABOUT_RUNNING = r"(?i)test|\brun|develop|build|set ?up|install|start|lint|contribut|usage|command"
_FENCED = r"(?ms)^ *(```|~~~).*?^ *\1"
_SHELL_BLOCK = r"(?m)^ *(?:```|~~~) *(?:sh|bash|zsh|shell|console|powershell)\b"
# The lines that name a task or a command, in each kind of file.
_TASK_LINES = {
    ("[Mm]akefile", "[Jj]ustfile"): r"^[\w-]+\b[^:=\n]*:(?!=).*(?:\n[ \t]+\S.*){0,2}",
    (".github/workflows/*.y*ml",): r"(?<=run: )(?![|>]).+|(?<=run: [|>]\n)(?:[ \t]+\S.*\n){1,4}",
    (".gitlab-ci.yml", "Taskfile.y*ml"): r"(?:script|cmds):\n(?:[ \t]+- .*\n){1,4}",
    (
        "pyproject.toml",
        "tox.ini",
    ): r"^\[(?:tool\.(?:pytest|poe|hatch\.envs|tox)|testenv|project\.scripts).*(?:\n[^\[\n].*){0,5}",
}
_TELLING = """uv.lock poetry.lock pnpm-lock.yaml yarn.lock bun.lock package-lock.json Cargo.toml go.mod Gemfile pom.xml
    build.gradle build.gradle.kts mix.exs composer.json compose.yaml docker-compose.yml noxfile.py"""


def instructions(checkout: Checkout, host: str) -> list[tuple[Path, bool]]:
    """List the project's own instruction files, each with whether this host loads it by itself."""
    found = places.instructions_in(Checkout(checkout.root), 1.0)
    own = (file for file in found if host in hosts_that_load(file, PurePosixPath(file.relative_to(checkout.root))))
    loaded = {file.resolve() for file in own}  # AGENTS.md is often a link to CLAUDE.md
    return [(file, file.resolve() in loaded) for file in found]


def how_to_run(checkout: Checkout) -> Iterator[tuple[str, str]]:
    """Yield excerpts about running the project, each after its file's name."""
    root = checkout.root
    if present := [name for name in _TELLING.split() if (root / name).exists()]:
        yield "files at the top", ", ".join(present)
    for file in _matching(root, _GUIDES)[:3]:
        first, *sections = _sections(read(checkout, file))
        wanted = [text[:900] for text in sections if _is_about_running(text)]
        yield checkout.relative(str(file)), "\n".join([first[:600], *wanted])
    with suppress(ValueError, AttributeError, KeyError, TypeError):
        scripts = json.loads(read(checkout, root / "package.json"))["scripts"]
        yield "package.json", "\n".join(f"script {name}: {command}" for name, command in scripts.items())
    for patterns, lines in _TASK_LINES.items():
        for file in _matching(root, patterns)[:3]:
            found = re.findall(lines, read(checkout, file), re.MULTILINE)
            yield checkout.relative(str(file)), "\n".join(dict.fromkeys(text.strip() for text in found))


def _sections(text: str) -> list[str]:
    """Split a text at its headings. A comment in a block of code is no heading."""
    starts = [found.start() for found in re.finditer(f"{_FENCED}|^(?=#{{1,3}} )", text) if not found[0]]
    return [text[start:end].strip() for start, end in pairwise(sorted({0, *starts, len(text)}))] or [""]


def _is_about_running(section: str) -> bool:
    """Say whether a section is about running, by its heading or, in any language, by its commands."""
    heading = section.partition("\n")[0]
    has_commands = re.search(_SHELL_BLOCK, section) or ("```" in section and not heading.isascii())
    return bool(has_commands or re.search(_ABOUT_RUNNING, heading))


def read(checkout: Checkout, file: Path) -> str:
    """Read the start of a file, or nothing if it is a link that leads out of the checkout."""
    with suppress(OSError):
        if file.is_file() and file.resolve().is_relative_to(checkout.root):
            return encoding.read_text(file, _READ)
    return ""


def _matching(root: Path, patterns: tuple[str, ...]) -> list[Path]:
    return [file for pattern in patterns for file in sorted(root.glob(pattern)) if file.is_file()]
