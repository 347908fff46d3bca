"""Skills: which may be proposed, and the file that an approved one becomes."""

import os
import re
from pathlib import Path

from afterword import rendering
from afterword.errors import Refused
from afterword.store import records
from afterword.store.records import Record
from afterword.workspace import Workspace

NATIVE_FOLDERS = {
    "claude-code": ".claude/skills",
    "codex": ".agents/skills",
    "cursor": ".cursor/skills",
    "oh-my-pi": ".omp/skills",
    "hermes": ".agents/skills",
}
_PROTECTED_NAMES = {".git", ".ssh", ".gnupg", ".aws", "node_modules", "site-packages"}
_PROTECTED_FOLDERS = ("/bin", "/boot", "/dev", "/etc", "/lib", "/proc", "/sbin", "/sys", "/usr", "/System")


def check(workspace: Workspace, name: str, description: str, steps: list[str]) -> None:
    """Raises `Refused`, with the reason, if this may not be proposed."""
    _check_file(workspace, name)
    if len(steps) < 3:
        raise Refused("a skill needs three steps or more; a trivial command is better kept as a fact")
    for status in ("active", "pending", "rejected"):
        for other in records.current(workspace.db, workspace.project, "skill", status=status):
            same_work = _plain(" ".join(steps)) == _plain(" ".join(other.data.get("steps", ())))
            if same_work or other.key == name or _plain(description) == _plain(other.data.get("description", "")):
                raise Refused(f"it duplicates the {status} skill {other.key}")
    for file in _installed(workspace):
        with file.open(encoding="utf-8", errors="replace") as opened:
            text = _plain(opened.read(1 << 16))
        if name == (file.parent.name if file.name == "SKILL.md" else file.stem).lower() or (
            f"description {_plain(description)} " in text or all(_plain(step) in text for step in steps)
        ):
            raise Refused(f"it duplicates the existing skill {file}, and existing skills are read-only")


def target(workspace: Workspace, name: str) -> Path:
    """Where a skill's file goes. Only the person's settings can send it outside the repository."""
    if len(name) > 64 or not re.fullmatch("[a-z0-9]+(-[a-z0-9]+)*", name):
        raise Refused(
            "a name is up to 64 lower-case letters, digits and single hyphens, so that it stays in its folder"
        )
    settings, root = workspace.settings.skills, workspace.checkout.root
    host = workspace.origin.get("host", "") if settings.host == "auto" else settings.host
    chosen = Path(settings.folder or NATIVE_FOLDERS.get(host, NATIVE_FOLDERS["claude-code"])).expanduser()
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


def write(workspace: Workspace, skill: Record) -> Path:
    """Never overwrites. Writing the same skill again is harmless."""
    path, text = target(workspace, str(skill.key)), render(workspace, skill)
    if path.is_file() and path.read_bytes() == text.encode():
        return path
    _check_file(workspace, str(skill.key))
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8", newline="") as file:
        file.write(text)
    return path


def render(workspace: Workspace, skill: Record) -> str:
    import yaml

    fields = {"triggers": [], "parameters": {}, "steps": [], "safety": [], "example": "", "body": ""} | skill.data
    # Some readers end the frontmatter at any three hyphens, wherever they are.
    description = re.sub("-{3,}", "—", rendering.line(fields["description"], 1024))
    header = yaml.safe_dump(
        {"name": skill.key, "description": description}, allow_unicode=True, sort_keys=False, width=9999
    )
    header = header if workspace.settings.skills.format == "skill" else ""
    text = rendering.render(workspace.home, "skill.md", name=skill.key, header=header, skill=fields)
    # Claude Code runs !`this` and ```! blocks as shell commands when it loads a skill.
    return text.replace("!`", "! `").replace("```!", "``` !") + "\n"


def _check_file(workspace: Workspace, name: str) -> None:
    if (path := target(workspace, name)).exists():
        raise Refused(f"{path} exists, and existing skills are read-only")
    if (rendering.PLUGIN_ROOT / "commands" / f"{name}.md").exists():
        raise Refused(f"/{name} is one of Afterword's own commands")


def _installed(workspace: Workspace) -> list[Path]:
    root = workspace.checkout.root
    folders = [base / folder for base in (root, Path.home()) for folder in set(NATIVE_FOLDERS.values())]
    folders.append(root / ".claude/commands")
    if workspace.settings.skills.folder:
        folders.append(root / Path(workspace.settings.skills.folder).expanduser())
    found = (file for folder in folders for pattern in ("*/SKILL.md", "*.md") for file in folder.glob(pattern))
    return sorted(file for file in found if file.is_file() and os.access(file, os.R_OK))


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))
