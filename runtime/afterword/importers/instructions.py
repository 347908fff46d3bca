"""CLAUDE.md and its relatives. What plainly tells an agent what to do is a pending rule, and the rest are facts."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from afterword.errors import require
from afterword.host_specs import SPECS
from afterword.importers import instruction_watch, markdown, places, statements
from afterword.importers.job import Item, Job
from afterword.repo.checkout import Checkout
from afterword.store import USER
from afterword.text import frontmatter

_FOLLOW_INCLUDES = frozenset(name for name, spec in SPECS.items() if spec.follows_includes)
# A host's spec names the files that it loads at the top. Below that, it goes by a folder's name or a file's.
_BELOW_THE_TOP = {
    **dict.fromkeys((".claude", "CLAUDE.md", "CLAUDE.local.md"), "claude-code"),
    **dict.fromkeys((".cursor", ".cursorrules", "AGENTS.md"), "cursor"),
    "GEMINI.md": "gemini",
}
_MOST_HOPS = 4
_PROSE = (".md", ".mdc", ".markdown", ".txt", "")


class _Reading(NamedTuple):
    """A file, and whom it is for. One that is included is for whatever the file that includes it is for."""

    file: Path
    name: str
    project: str
    paths: tuple[str, ...]
    hosts: frozenset[str]
    within: Path | None  # the folder that its includes must stay in


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    files = []
    for path in paths:
        files += places.instructions_in(Checkout(path)) if path.is_dir() else [path]
    readings: dict[object, _Reading] = {}
    for file in files:
        with job.reading(str(file.absolute())):
            for reading in _with_includes(job, _reading_of(job, file.absolute())):
                key = (reading.file.resolve(), reading.project, reading.paths)
                first = readings.setdefault(key, reading)
                readings[key] = first._replace(hosts=first.hosts | reading.hosts)
    for reading in job.each(readings.values()):
        with job.reading(str(reading.file)):
            yield from _items(job, reading)


def read_followed(job: Job) -> Iterator[Item]:
    """Read every file that was imported. One that came in through another's include is read only in that way."""
    here = job.workspace
    known = [(project, name) for project in here.scopes for name in instruction_watch.followed(job.db, project)]
    loaded = [*places.instructions_in(Checkout(here.checkout.root), seconds=0.5), *places.users_instructions()]
    files = [instruction_watch.path_of(here, name) for _, name in known] + list(filter(_included_by, loaded))
    included = {one for file in files for one in _included_by(file)}
    found = read(job, [file for file in dict.fromkeys(files) if file in loaded or file.resolve() not in included])
    return (item for item in found if (item.project, item.origin["file"]) in known)


def _reading_of(job: Job, file: Path) -> _Reading:
    checkout, inside = Checkout(file.parent), PurePosixPath(file.name)
    root = checkout.root if checkout.git_dir else job.workspace.checkout.root
    located, within = checkout.folder / file.name, None
    if host := places.users_instructions().get(file):
        project, hosts = USER, {host}
    elif located.is_relative_to(root):
        is_named = job.path is not None and not job.path.is_dir()
        require(is_named or file.resolve().is_relative_to(root), "it links out of the project. Name it to import it")
        inside, within = PurePosixPath(located.relative_to(root)), root
        project = job.workspace.project if job.mapping else job.placing.project_at(str(root))
        hosts = set() if job.mapping else hosts_that_load(located, inside)  # no host loads it in another project
    else:
        project, hosts, within = job.workspace.project, set(), checkout.folder
    paths = _globs(markdown.load(file).header)
    if not paths and inside.parent.parts and not inside.parts[0].startswith("."):
        paths = [f"{inside.parent}/**"]
    name = places.from_home(file) if project == USER else str(inside)
    return _Reading(file, name, project, tuple(paths), frozenset(hosts), within)


def _with_includes(job: Job, first: _Reading) -> list[_Reading]:
    """Add the files that one includes, as Claude Code does, which asks before it leaves the project.

    Code and data have no statements, and are left out.
    """
    found, latest = {first.file.resolve(): first}, [first]
    for _ in range(_MOST_HOPS):
        named, latest = [file for reading in latest for file in _included_by(reading.file)], []
        for file in dict.fromkeys(file for file in named if file not in found):
            if first.within and not file.is_relative_to(first.within):
                job.skip(str(file), f"{first.name} includes it from outside the project. Name it to import it")
            elif file.suffix.lower() not in _PROSE or (file.name.startswith(".") and not file.suffix):
                job.result.left_out["included files that are not prose"] += 1
            else:
                name = file.relative_to(first.within).as_posix() if first.within else places.from_home(file)
                found[file] = first._replace(file=file, name=name, hosts=first.hosts & _FOLLOW_INCLUDES)
                latest.append(found[file])
    return list(found.values())


def _included_by(file: Path) -> list[Path]:
    """List the files that one includes. `@alice` and `@scope/package` name no file, and so include nothing."""
    with suppress(OSError, ValueError):  # it is reported when its turn comes
        names = markdown.includes(markdown.without_generated(markdown.load(file).body)[0])
        named = (file.resolve().parent / os.path.expanduser(name) for name in names)
        return [one.resolve() for one in named if os.path.isfile(one)]
    return []


def _items(job: Job, reading: _Reading) -> Iterator[Item]:
    file, paths, hosts = reading.file, list(reading.paths), sorted(reading.hosts)
    document, common = markdown.load(file), job.item_for(file, reading.project, reading.name)
    body, blocks = markdown.without_generated(document.body)
    job.result.left_out.update(f"blocks that a tool generated ({name})" for name in blocks)
    has_subject = file.name.lower() not in (*places.INSTRUCTION_NAMES, "readme.md")
    scope = f"For {', '.join(paths)}: " if paths else ""
    yield common
    for statement in statements.statements(document._replace(body=body), title_is_subject=has_subject):
        item = statement.as_fact(common)
        if statement.is_order:
            proposal = {"why": f"From {reading.name}.", "paths": paths, "loaded_by": hosts}
            yield item._replace(type="rule", kind="", status="pending", data=proposal)
        else:
            data = {"loaded_by": hosts, **item.data}
            yield item._replace(text=scope + item.text, also=tuple(scope + one for one in item.also), data=data)


def hosts_that_load(file: Path, inside: PurePosixPath) -> set[str]:
    """Name the hosts that are known to load a file. A wrong name would keep it from a host that never sees it."""
    hosts = {name for name, spec in SPECS.items() if str(inside) in spec.instruction_files}
    if host := _BELOW_THE_TOP.get(inside.parts[0]) or _BELOW_THE_TOP.get(file.name):
        hosts.add(host)
    if inside.parts[0] == ".github" and file.name.endswith(".instructions.md"):
        with suppress(OSError, ValueError):
            if "applyto" in markdown.load(file).header:  # one that names no paths is attached only by hand
                hosts.add("copilot")
    if file.name == "CLAUDE.md" and (file.parent / "AGENTS.md").exists():  # OpenCode then reads that instead
        hosts.discard("opencode")
    if file.name == "AGENTS.md":  # Claude Code reads it where there is no CLAUDE.md, or where that includes it
        claudes = [own for name in SPECS["claude-code"].instruction_files if (own := file.parent / name).is_file()]
        if any(file.resolve() in _included_by(own) for own in claudes) or (not claudes and len(inside.parts) == 1):
            hosts.add("claude-code")
    return hosts


def _globs(header: dict[str, object]) -> list[str]:
    """Return the globs that a rule file's header limits it to, under any tool's name for them."""
    given = next(filter(None, map(header.get, ("globs", "paths", "applyto", "filematchpattern"))), [])
    if isinstance(given, str) and given.startswith("[") and given.endswith("]"):
        given = given[1:-1]
    lines = [line for line in (given if isinstance(given, list) else [given]) if isinstance(line, str)]
    globs = [glob.strip(" \"'") for line in lines for glob in frontmatter.split_commas(line)]
    is_for_all = str(header.get("alwaysapply")).lower() == "true" or not {"*", "**", "**/*"}.isdisjoint(globs)
    return [] if is_for_all else list(filter(None, globs))
