"""Telling a person what a purge will do, or has done."""

from typing import Any

from afterword import rendering
from afterword.api import Memory
from afterword.privacy.purge import Erased
from afterword.text.secrets import BLANK

__all__ = ["Erased", "is_empty", "to_dict", "told"]


def is_empty(erased: Erased) -> bool:
    return not (erased.versions or erased.blanked or erased.logged or erased.backups)


def told(memory: Memory, erased: Erased, *, preview: bool) -> str:
    values = {"erased": erased, "preview": preview, "notices": memory.notices, "scopes": memory.workspace.scopes}
    return rendering.render(memory.workspace.home, "erased.md", around=_around_the_blank, **values)


def to_dict(erased: Erased) -> dict[str, Any]:
    listed = {name: [record.id for record in getattr(erased, name)] for name in ("mentions", "blanked")}
    return {"ids": erased.ids, "backups": [str(file) for file in erased.backups], **listed, "logged": erased.logged}


def _around_the_blank(text: str) -> str:
    start = text.find(BLANK) - 50
    return f"…{text[start:]}" if start > 0 else text
