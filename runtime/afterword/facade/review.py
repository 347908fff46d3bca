"""One rule or skill, as a person looks at it and decides. An id will do to name it, and so will a skill's name."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from afterword import rendering
from afterword.errors import NotFound
from afterword.sessions import consent
from afterword.store.records import Record
from afterword.write import review, skills

if TYPE_CHECKING:
    from afterword.api import Memory


def chosen(memory: "Memory", verb: str, types: Sequence[str], ids: Sequence[str]) -> list[Record]:
    """The word "all" stands for those of these types that are waiting. An agent's shell is refused."""
    consent.require_person(f"{verb} a {' or a '.join(types)}")
    found = review.named(memory.workspace, ids, ())[0]
    return [record for record in found if record.type in types or "all" not in map(str.lower, ids)]


def question(memory: "Memory", approve: Sequence[Record]) -> str:
    return rendering.render(memory.workspace.home, "notices/ask-review.md", approve=approve, reject=())


def retire(memory: "Memory", id: str, reason: str | None) -> Record:
    """Unlike `Memory.forget`, it refuses any other type of record."""
    return memory.forget(review.find(memory.workspace, id).id, reason)


def skill(memory: "Memory", id: str) -> Record:
    """In an agent's shell, one that nobody has approved comes without its words."""
    found = consent.screened(review.find(memory.workspace, id))
    if found.type != "skill":
        raise NotFound(f"{found.short_id} is a rule, not a skill.")
    return found


def skill_text(memory: "Memory", found: Record) -> str:
    """The skill as its file would be, unless its words were withheld."""
    return skills.render(memory.workspace, found).rstrip() if found.data else found.text


def skill_folders(root: Path) -> list[str]:
    """The hosts' own skill folders that a checkout has."""
    return [folder for folder in dict.fromkeys(skills.NATIVE_FOLDERS.values()) if (root / folder).is_dir()]
