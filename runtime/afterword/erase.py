"""A purge as a person asks for it: the store first, then the indexes and the files, and what to tell them."""

from collections.abc import Callable
from typing import Any

from afterword import background_sync, rendering
from afterword.index import maintenance
from afterword.merge import journal
from afterword.privacy import purge
from afterword.privacy.purge import Erased, Quoted
from afterword.sharing import publishing
from afterword.store.records import Record
from afterword.text.secrets import BLANK
from afterword.workspace import Workspace
from afterword.write import skills


def run(
    workspace: Workspace,
    versions: list[Record],
    words: Callable[[], Quoted] | None,
    *,
    dry_run: bool,
    with_heirs: bool = False,
) -> Erased:
    """Erase these versions or words everywhere. The result's notices are about files that held it."""
    db = workspace.db
    now = db.now() if dry_run else journal.clock_now(db)
    erased = purge.erase(db, versions, now, words=words, with_heirs=with_heirs, dry_run=dry_run)
    notices = []
    if not dry_run:
        maintenance.erase(db, erased.docs)
        notices = skills.follow_everywhere(db, erased.versions, erased.blanked)
        background_sync.start(workspace.home)
    if erased.spans_in:
        for file in publishing.files_holding(workspace.checkout, erased.spans_in):
            notices.append(f"This shared file still holds it, and is yours to edit: {file}")
    erased.notices = notices
    return erased


def is_empty(erased: Erased) -> bool:
    return not (erased.versions or erased.blanked or erased.logged or erased.backups)


def describe(workspace: Workspace, erased: Erased, *, preview: bool) -> str:
    """Say what a purge will do, or has done."""
    values = {"erased": erased, "preview": preview, "notices": erased.notices, "scopes": workspace.scopes}
    return rendering.render(workspace.home, "erased.md", around=_around_the_blank, **values)


def to_dict(erased: Erased) -> dict[str, Any]:
    return {
        "ids": erased.ids,
        "backups": [str(file) for file in erased.backups],
        "mentions": [record.id for record in erased.mentions],
        "blanked": [record.id for record in erased.blanked],
        "unchecked": [record.id for record in erased.unchecked],
        "logged": erased.logged,
    }


def _around_the_blank(text: str) -> str:
    start = text.find(BLANK) - 50
    return f"…{text[start:]}" if start > 0 else text
