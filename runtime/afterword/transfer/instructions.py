"""CLAUDE.md, AGENTS.md and Cursor's rules. What tells an agent what to do is a pending rule, and the rest are facts."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from afterword.errors import require
from afterword.repo.checkout import Checkout
from afterword.sharing import block
from afterword.store.records import USER
from afterword.transfer import markdown
from afterword.transfer.job import Item, Job, folder_from

_NAMES = ("claude.md", "claude.local.md", "agents.md", ".cursorrules")
_IN_FOLDERS = (".claude/CLAUDE.md", ".claude/rules/**/*.md", ".cursor/rules/**/*.mdc", ".cursor/rules/**/*.md")
_LONGEST_RULE = 2000
_ORDER = re.compile(
    r"(?i)\b(?:must|should|shall|do not|don['’]ts?)\b"
    r"|(?:^|[.:,;!] |\byou )[\W_]*(?:always|never|only|no|please|avoid|prefer|use|run|keep|make|ensure|write|add|follow"
    r"|put|check|ask|do|be|call|treat|update|remove|create|include|read|return|wrap|validate|mock|handle|leave|stop"
    r"|(?:commit|test|format|name|document|import|log|push|place|set|start) (?:the|a|an|all|every|each|with|your|to))"
    r"[*_]* "
)
_INCLUDE = re.compile(r"(?:@\S+\s*)+")


def found(root: Path) -> list[Path]:
    return _in_project(Checkout(root)) + [file for file in _users_own() if file.is_file()]


def read(job: Job, paths: list[Path]) -> Iterator[Item]:
    files = [file.absolute() for path in paths for file in (_in_project(Checkout(path)) if path.is_dir() else [path])]
    for done, file in enumerate(files):
        job.progress(done, len(files))
        with job.reading(str(file)):
            yield from _items(job, file)


def _items(job: Job, file: Path) -> Iterator[Item]:
    checkout, inside = Checkout(file.parent), PurePosixPath(file.name)
    root = checkout.root if checkout.git_dir else job.workspace.checkout.root
    located = checkout.folder / file.name
    if host := _users_own().get(file):
        project, hosts = USER, [host]
    elif located.is_relative_to(root):
        is_named = job.path is not None and not job.path.is_dir()
        require(is_named or file.resolve().is_relative_to(root), "it links out of the project. Name it to import it")
        project, inside = job.project_at(str(root)), PurePosixPath(located.relative_to(root))
        hosts = _hosts_that_load(located, inside)
    else:
        project, hosts = job.workspace.project, []

    document, modified = markdown.load(file), file.stat().st_mtime
    paths = _globs(document.header)
    if not paths and inside.parent.parts and not inside.parts[0].startswith("."):
        paths = [f"{inside.parent}/**"]
    for line, heading, text in markdown.statements(document._replace(body=block.without(document.body))):
        if _INCLUDE.fullmatch(text):
            continue
        item = Item(f"{file}, line {line}", project, project, "fact", text, "fact", at=modified)
        item = item._replace(origin={"file": str(inside)})
        if _ORDER.search(text) and len(text) <= _LONGEST_RULE:
            proposal = {"why": f"From {inside}.", "paths": paths, "loaded_by": hosts}
            yield item._replace(type="rule", kind="", status="pending", data=proposal)
        else:
            scope = f"For {', '.join(paths)}: " if paths else ""
            yield item._replace(text=scope + text, data={"loaded_by": hosts, "cues": [heading] if heading else []})


def _hosts_that_load(file: Path, inside: PurePosixPath) -> list[str]:
    """Only hosts that are known to. A wrong name here would keep something from a host that never sees it."""
    if inside.parts[0] == ".cursor" or file.name == ".cursorrules":
        return ["cursor"]
    if inside.parts[0] == ".claude" or file.name in ("CLAUDE.md", "CLAUDE.local.md"):
        return ["claude-code"]
    if file.name != "AGENTS.md":
        return []
    hosts = ["codex", "cursor", "hermes", "oh-my-pi"] if len(inside.parts) == 1 else ["cursor"]
    # Claude Code reads it where there is no CLAUDE.md, or where that includes it.
    claudes = [file.parent / name for name in ("CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md")]
    texts = [own.read_text(encoding="utf-8-sig", errors="replace") for own in claudes if own.is_file()]
    is_included = any(re.search(r"(?<!\S)@(\.\.?/)?AGENTS\.md", text) for text in texts)
    return ["claude-code", *hosts] if is_included or (not texts and len(inside.parts) == 1) else hosts


def _globs(header: dict[str, object]) -> list[str]:
    given = header.get("globs") or header.get("paths") or []
    if str(header.get("alwaysapply")).lower() == "true":
        return []
    listed = given if isinstance(given, list) else re.findall(r"(?:\{[^{}]*\}|[^,])+", str(given))
    return [glob.strip() for glob in listed if isinstance(glob, str) and glob.strip()]


def _in_project(checkout: Checkout) -> list[Path]:
    """Those at the top, and those below it that git does not ignore."""
    folder = checkout.folder
    listed = checkout.git("ls-files", "-zco", "--exclude-standard", "--", "*/CLAUDE.md", "*/AGENTS.md") or ""
    below = [checkout.root / name for name in sorted(listed.split("\0")) if name]
    files = [file for file in sorted(folder.iterdir()) if file.name.lower() in _NAMES]
    files += [file for pattern in _IN_FOLDERS for file in sorted(folder.glob(pattern))]
    return [file for file in dict.fromkeys(files + below) if file.is_relative_to(folder) and file.is_file()]


def _users_own() -> dict[Path, str]:
    return {
        folder_from("CLAUDE_CONFIG_DIR", ".claude") / "CLAUDE.md": "claude-code",
        folder_from("CODEX_HOME", ".codex") / "AGENTS.md": "codex",
    }
