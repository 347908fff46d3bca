"""Following a package whose folder has been renamed on a trunk."""

from collections.abc import Mapping
from posixpath import dirname

from afterword.repo.checkout import is_manifest
from afterword.scope import location
from afterword.store import marks, records
from afterword.workspace import Workspace


def follow(workspace: Workspace, renames: Mapping[str, str]) -> None:
    """File the facts of each package whose manifest has moved under its new folder."""
    root, moved = workspace.checkout.root, {}
    for old, new in renames.items():
        if is_manifest(old.rpartition("/")[2]) and not (root / old).exists() and (root / new).exists():
            moved[dirname(old)] = dirname(new)
    moved = {old: new for old, new in moved.items() if old and new and old != new}
    if not moved or location.branch(workspace):
        return
    clause = f"""WHERE project = ? AND type = 'fact' AND status IN ('active', 'cold') AND retracted_at IS NULL
                 AND valid_to > ? AND branch = '' AND package IN ({marks([*moved])})"""
    with workspace.change("moved").applying() as change:
        for fact in records.select(workspace.db, clause, [workspace.project, change.at, *moved]):
            change.restate(fact, "moved", package=moved[fact.package])
