"""How rules and checks name files, and how their globs take them in. Nothing here looks at the disk."""

import posixpath
import re
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARD = re.compile(r"[*?\[]")
_ROUTE = re.compile(r"\[+(?:\.\.\.)?[^\W\d]\w+\]+")  # a folder such as `[id]` or `[[...slug]]`
_MOST_CHOICES = 64


def absolute(path: str, folder: str, home: str) -> str:
    """Resolve `~`, `..` and a relative path. The answer is empty if that takes a folder which is not known."""
    if path == "~" or path.startswith("~/"):
        path, folder = path[2:], home
    joined = posixpath.join(folder, path)
    return posixpath.normpath(joined) if joined.startswith("/") else ""


def within(path: str, folder: str) -> str | None:
    """Return the rest of a path that is in a folder, which is empty for the folder itself, or else None."""
    prefix = folder.rstrip("/") + "/"
    return path[len(prefix) :] if f"{path}/".startswith(prefix) else None


def covers(glob: str, path: str, root: str, home: str) -> bool:
    """Return whether a glob takes in an absolute path, or a folder above it.

    As in `.gitignore`, a bare name holds at any depth of the project, and one with a slash starts at its root.
    """
    for start, parts in _readings(glob, root, home):
        rest = within(path, start)
        if rest is not None and _matches(parts, rest.split("/")):
            return True
    return False


def reaches(glob: str, folder: str, root: str, home: str) -> bool:
    """Return whether a folder is in the part of the tree that a glob is about: `web/src` is, for `web/**/*.ts`."""
    for choice in _choices(glob):
        fixed = list(takewhile(lambda part: not _WILDCARD.search(part), choice.split("/")))
        if fixed and posixpath.splitext(choice)[1] and "/".join(fixed) == choice:  # it names one file
            fixed.pop()
        if not fixed or covers("/".join(fixed), folder, root, home):
            return True
    return False


@lru_cache(maxsize=2048)
def _readings(glob: str, root: str, home: str) -> list[tuple[str, list[str]]]:
    """Return each folder that a glob may start from, with the glob's parts from there."""
    readings = []
    for choice in _choices(glob):
        start = root
        if choice.startswith("~/"):
            start, choice = home, choice[2:]
        elif choice.startswith("/"):  # the disk's root, or the project's as in `.gitignore`
            readings.append(("/", _parts(choice)))
        elif "/" not in choice.rstrip("/"):
            choice = f"**/{choice}"
        parts = _parts(choice)
        while parts[:1] == [".."]:
            start, parts = posixpath.dirname(start), parts[1:]
        readings.append((start, parts))
    return readings


def _parts(glob: str) -> list[str]:
    glob = re.sub(r"(?<![^/])\*\*(?=[^/*])", "**/*", glob)  # people write `src/**.ts`
    return [part for part in posixpath.normpath(glob).split("/") if part not in ("", ".")]


def _choices(glob: str) -> list[str]:
    """Spell out a glob's braces. Commas outside them part several globs, as editors' rule files have it."""
    done, waiting = list[str](), [glob]
    while waiting and len(done) < _MOST_CHOICES:
        one = waiting.pop()
        if found := _CHOICE.search(one):
            waiting += [one[: found.start()] + option + one[found.end() :] for option in found[1].split(",")]
        else:
            done += filter(None, map(str.strip, one.split(",")))
    return done


def _matches(parts: list[str], names: list[str]) -> bool:
    """Match a glob's parts against the start of a path's. It keeps every way at once, so it never backtracks."""
    places = [0]
    for part in parts:
        if part == "**":
            places = list(range(places[0], len(names) + 1))
            continue
        places = [at + 1 for at in places if at < len(names) and _fits(names[at], part)]
        if not places:
            return False
    return True


def _fits(name: str, part: str) -> bool:
    """Match one name. Web frameworks put brackets in names, so those are also taken as written, escaped or not."""
    as_written = re.sub(r"\\([\[\]()])", r"\1", part).replace("[", "[[]")
    return fnmatchcase(name, as_written) or (not _ROUTE.fullmatch(part) and fnmatchcase(name, part))
