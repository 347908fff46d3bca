"""Skills: which may be proposed, and the file that an approved one becomes."""

import difflib
import hashlib
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from afterword import rendering
from afterword.errors import Refused
from afterword.host_specs import HOSTS, SKILL_FOLDERS, spec_of
from afterword.repo.checkout import Checkout
from afterword.store import projects, records
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text import encoding
from afterword.workspace import Workspace

_PROTECTED_NAMES = {".git", ".ssh", ".gnupg", ".aws", "node_modules", "site-packages"}
_PROTECTED_FOLDERS = ("/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/sbin", "/sys", "/usr", "/System")


def check(workspace: Workspace, name: str, description: str, steps: list[str], host: str = "") -> None:
    """Raise `Refused`, with the reason, if a skill may not be proposed. An approved one's name revises it."""
    approved = approved_version(workspace.db, workspace.project, name)
    if not approved:
        _check_file(workspace, name, host)
    if len(steps) < 3:
        raise Refused("a skill needs three steps or more; a trivial command is better kept as a fact")
    if approved:
        _check_revision(workspace, approved, steps)
        return
    for status in ("active", "pending", "rejected"):
        for other in records.current(workspace.db, workspace.project, "skill", status=status):
            same_work = _plain(" ".join(steps)) == _plain(" ".join(other.steps))
            if same_work or other.key == name or _plain(description) == _plain(other.description):
                raise Refused(f"it duplicates the {status} skill {other.key}")
    for file in _installed(workspace):
        text = _plain(encoding.read_text(file, 1 << 16))
        its_name = file.parent.name if file.name == "SKILL.md" else file.stem
        same_work = f"description {_plain(description)} " in text or all(_plain(step) in text for step in steps)
        if same_work or its_name.lower() == name:
            raise Refused(f"it duplicates the existing skill {file}, and existing skills are read-only")


def _check_revision(workspace: Workspace, approved: Record, steps: list[str]) -> None:
    for other in records.slot(workspace.db, workspace.project, "skill", str(approved.key), workspace.db.now()):
        if other.steps == steps:
            raise Refused(f"it duplicates the {other.status} skill {other.key}")
        if other.status == "pending":
            raise Refused(f"a change to it, {other.short_id}, is already waiting for approval")
    path = path_of(workspace, approved)
    if os.path.isfile(path) and not _is_unedited(workspace, approved, path):
        raise Refused(f"{path} has been edited, so that file is the skill and the change belongs there")


def _is_unedited(workspace: Workspace, skill: Record, path: Path) -> bool:
    """Say whether a file is this skill, or any version of it that was approved. A checkout may have an earlier one."""
    clause = "WHERE project = ? AND type = 'skill' AND key = ? AND +status = 'active'"
    versions = [skill, *records.select(workspace.db, clause, [skill.project, skill.key])]
    text = encoding.read_text(path, 1 << 20).replace("\r\n", "\n")
    return any(text == render(workspace, version) for version in versions)


def named(db: Database, project: str, name: str, first: str = "active") -> Record | None:
    """Find a skill by its name. One that is being revised has several versions, of which `first` is preferred."""
    found = records.slot(db, project, "skill", name, db.now())
    return min(found, key=lambda skill: (skill.status != first, skill.status != "active"), default=None)


def approved_version(db: Database, project: str, name: str) -> Record | None:
    return next((one for one in records.slot(db, project, "skill", name, db.now()) if one.status == "active"), None)


def revised_by(db: Database, record: Record) -> Record | None:
    """Return the approved skill that a proposal would take the place of, if any."""
    is_proposed = record.type == "skill" and record.status != "active"
    return approved_version(db, record.project, str(record.key)) if is_proposed else None


def diff(workspace: Workspace, record: Record) -> list[str]:
    """Return what a proposed revision changes in its skill's file. Any other record has no lines."""
    if not (approved := revised_by(workspace.db, record)):
        return []
    before, after = (render(workspace, skill).splitlines() for skill in (approved, record))
    return list(difflib.unified_diff(before, after, "approved", "proposed", n=1, lineterm=""))


def target(workspace: Workspace, name: str, host: str = "") -> Path:
    """Say where a skill's file goes, for the host that proposed it. Only settings can send it out of the repository."""
    if len(name) > 64 or not re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", name):
        raise Refused(
            "a name is up to 64 lower-case letters, digits and single hyphens, so that it stays in its folder"
        )
    settings, root = workspace.settings.skills, workspace.checkout.root
    if settings.host != "auto":
        host = settings.host
    elif not host:
        host = workspace.origin.get("host", "")
    chosen = Path(settings.folder or spec_of(host).skill_folder).expanduser()
    folder = (root / chosen).resolve()
    path = (folder / (f"{name}/SKILL.md" if settings.format == "skill" else f"{name}.md")).resolve()
    leaves_root = not Path(os.path.normpath(root / chosen)).is_relative_to(root)
    if not path.is_relative_to(folder) or not (leaves_root or folder.is_relative_to(root)):
        raise Refused(f"a link leads from {chosen} to {path}, outside the skills' folder")
    ours = (workspace.home.path, *(rendering.PLUGIN_ROOT / part for part in ("skills", "commands")))
    system = () if path.is_relative_to(root) else map(Path, _PROTECTED_FOLDERS)
    inside = path.relative_to(root) if path.is_relative_to(root) else path
    if _PROTECTED_NAMES & set(inside.parts) or any(path.is_relative_to(p.resolve()) for p in (*ours, *system)):
        raise Refused(f"{path} is a protected path")
    return path


def path_of(workspace: Workspace, skill: Record) -> Path:
    return target(workspace, str(skill.key), skill.origin.get("host", ""))


def write(workspace: Workspace, skill: Record) -> Path:
    """Write a skill's file, but never over another skill or an edit."""
    path, text = path_of(workspace, skill), render(workspace, skill)
    try:
        if path.is_file() and _is_unedited(workspace, skill, path):
            path.write_bytes(text.encode())
        else:
            _check_file(workspace, str(skill.key), skill.origin.get("host", ""))
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", newline="") as file:
                file.write(text)
    except OSError as error:
        raise Refused(f"{path} cannot be written ({error.strerror}). Make its folder writable") from error
    row = [skill.id, encoding.storable(path), _digest(text.encode())]
    workspace.db.execute("INSERT OR REPLACE INTO skill_files VALUES (?, ?, ?)", row)
    return path


def follow(workspace: Workspace, changed: Iterable[Record]) -> list[str]:
    """Bring these skills' files into line with the store, and return a sentence for each file."""
    said: list[str] = []
    skills = [(one, records.get(workspace.db, one.id)) for one in changed if one.type == "skill"]
    active = [now for _, now in skills if now and (now.status, now.valid_to) == ("active", None)]
    for skill, now in skills:
        holder = approved_version(workspace.db, skill.project, str(skill.key))
        if now not in active and not (holder and holder not in active):
            said += [line for line, _ in _remove(workspace, skill)]
    for skill in active:
        try:
            said.append(f"Wrote {write(workspace, skill)}.")
        except Refused as error:
            said.append(f"The skill {skill.key} was not written: {error}.")
    return said


def follow_everywhere(
    db: Database, changed: Iterable[Record], blanked: Iterable[Record] = (), *, is_asked: bool = True
) -> list[str]:
    """Do as `follow` does, in each skill's own project. Those that are `blanked` have lost words to a purge.

    Unless a person has asked for the change here, a file that git tracks is left for git to bring up to date.
    """
    said = []
    for workspace, found in _by_project(db, changed, is_asked):
        said += follow(workspace, found)  # together, since a revision takes over its earlier version's file
    for workspace, found in _by_project(db, blanked, is_asked):
        for skill in found:
            stays = [line for line, is_removed in _remove(workspace, skill) if not is_removed]
            said += stays or follow(workspace, [skill])
    return said


def _by_project(db: Database, found: Iterable[Record], with_tracked: bool) -> Iterator[tuple[Workspace, list[Record]]]:
    """Yield each project's workspace with its skills, if it has a folder here."""
    skills = [record for record in found if record.type == "skill"]
    for project in dict.fromkeys(skill.project for skill in skills):
        if os.path.isdir(folder := projects.get(db, project).folder):
            workspace = Workspace(db, Checkout(folder), project=project)
            its_own = (one for one in skills if one.project == project)
            yield workspace, [one for one in its_own if with_tracked or not _is_tracked(workspace, one)]


def _is_tracked(workspace: Workspace, skill: Record) -> bool:
    checkout = workspace.checkout
    inside = [str(path) for path in _places(workspace, skill) if path.is_relative_to(checkout.root)]
    return bool(inside and checkout.git_dir) and checkout.git("ls-files", "--", *inside) != ""


def _places(workspace: Workspace, skill: Record) -> set[Path]:
    places = set(map(Path, workspace.db.column("SELECT path FROM skill_files WHERE skill = ?", [skill.id])))
    for host in HOSTS:  # version 0.1 kept no list of files, and chose their folder by who approved
        with suppress(Refused):
            places.add(target(workspace, str(skill.key), host))
    return places


def _remove(workspace: Workspace, skill: Record) -> Iterator[tuple[str, bool]]:
    """Remove a skill's unedited files. For each file, yield a sentence and whether it went."""
    places = _places(workspace, skill)
    with workspace.db.transaction():
        written = dict(workspace.db.rows("SELECT path, digest FROM skill_files WHERE skill = ?", [skill.id]))
        workspace.db.execute("DELETE FROM skill_files WHERE skill = ?", [skill.id])
    for path in sorted(filter(os.path.isfile, places)):
        try:
            if _digest(path.read_bytes()) == written.get(str(path)) or _is_unedited(workspace, skill, path):
                path.unlink()
                if path.name == "SKILL.md" and not any(path.parent.iterdir()):
                    path.parent.rmdir()
                yield f"Removed {path}.", True
            elif written.get(str(path)) or (not written and skill.status in ("active", "archived")):
                yield f"{path} stays, because it has been edited.", False
        except OSError as error:
            yield f"{path} stays, because it cannot be removed: {error.strerror}.", False


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def render(workspace: Workspace, skill: Record) -> str:
    import yaml

    # Some readers end the frontmatter at any three hyphens, wherever they are.
    description = re.sub("-{3,}", "—", rendering.line(skill.description, 1024))
    header = yaml.safe_dump(
        {"name": skill.key, "description": description}, allow_unicode=True, sort_keys=False, width=9999
    )
    header = header if workspace.settings.skills.format == "skill" else ""
    text = rendering.render(workspace.home, "skill.md", name=skill.key, header=header, skill=skill)
    # Claude Code runs !`this` and ```! blocks as shell commands when it loads a skill.
    return text.replace("!`", "! `").replace("```!", "``` !") + "\n"


def _check_file(workspace: Workspace, name: str, host: str) -> None:
    if os.path.exists(path := target(workspace, name, host)):
        raise Refused(f"{path} exists, and existing skills are read-only")
    if (rendering.PLUGIN_ROOT / "commands" / f"{name}.md").exists():
        raise Refused(f"/{name} is one of Afterword's own commands")


def _installed(workspace: Workspace) -> list[Path]:
    root = workspace.checkout.root
    folders = [base / folder for base in (root, Path.home()) for folder in SKILL_FOLDERS]
    folders.append(root / ".claude/commands")
    if workspace.settings.skills.folder:
        folders.append(root / Path(workspace.settings.skills.folder).expanduser())
    found = (file for folder in folders for pattern in ("*/SKILL.md", "*.md") for file in folder.glob(pattern))
    return sorted(file for file in found if file.is_file() and os.access(file, os.R_OK))


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", unicodedata.normalize("NFC", text).casefold()))
