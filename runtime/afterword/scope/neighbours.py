"""The other projects that a workspace may use: those that its session has worked in, and those that it is linked to.

Each is opened as a workspace of its own, so that its branch, its settings and its audience are its own too.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.errors import NotFound
from afterword.repo.checkout import Checkout
from afterword.sessions import state
from afterword.store import projects, records
from afterword.store.records import Record
from afterword.text import encoding
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.scope.freshness import Hit


def name(workspace: Workspace) -> str:
    return projects.get(workspace.db, workspace.project).name


def checkout_with(workspace: Workspace, path: str) -> Checkout | None:
    """Return the checkout that has a file, unless it is one of the workspace's own. That runs no program."""
    own, file = workspace.checkout, Path(os.path.realpath(workspace.checkout.root / path))
    found = Checkout(next(filter(os.path.isdir, (file, *file.parents))))
    if found.git_dir:
        return None if found.common_dir == own.common_dir else found
    if file.is_relative_to(own.root):
        return None
    found = projects.rooted(workspace.db, found)
    return found if projects.has_own_memory(workspace.db, found.root) else None


def open_at(workspace: Workspace, checkout: Checkout, *, is_edited: bool = False) -> Workspace | None:
    """Open another checkout's project, unless memory is off there.

    A repository that has none is taken for a dependency, unless the work is plainly there: it lies under the session's
    folder without git, or it is outside the session's repository and is being edited.
    """
    own = workspace.checkout
    is_the_work = own.git_dir is None if checkout.root.is_relative_to(own.root) else is_edited
    if not (is_the_work or projects.recognise(workspace.db, checkout)):
        return None
    return _open(workspace, checkout.root)


def _open(workspace: Workspace, folder: str | Path, project: str | None = None) -> Workspace | None:
    other = Workspace(
        workspace.db, Checkout(folder), project=project, origin=workspace.origin, environment=workspace.environment
    )
    other.asker = workspace.asker
    return None if other.project == workspace.project or other.switch.off_by() else other


def visit(workspace: Workspace, paths: list[str], *, is_edited: bool) -> list[tuple[Workspace, list[str]]]:
    """Sort paths by the project that has them, each from its root, and note each other one as visited."""
    places: dict[Path, tuple[Workspace, list[str]]] = {}
    for path in paths:
        checkout = checkout_with(workspace, path)
        there = (checkout and open_at(workspace, checkout, is_edited=is_edited)) or workspace
        if there is not workspace:
            note_visit(workspace, there.checkout.root)
        places.setdefault(there.checkout.root, (there, []))[1].append(there.checkout.relative(path))
    return list(places.values())


def note_visit(workspace: Workspace, folder: str | Path) -> None:
    row = [workspace.origin["session"], encoding.storable(folder)]
    state.write_unless_held(workspace.db, "INSERT OR REPLACE INTO visits VALUES (?, ?)", row)


def visited(workspace: Workspace) -> list[Workspace]:
    """Open the projects that the session has worked in besides its own, the latest first."""
    sql, session = "SELECT folder FROM visits WHERE session = ? ORDER BY rowid DESC", workspace.origin.get("session")
    folders = workspace.db.column(sql, [session]) if session else []
    return [other for folder in filter(os.path.isdir, folders) if (other := _open(workspace, folder))]


def readable(workspace: Workspace) -> list[Workspace]:
    """Open the projects whose facts may be read here: those visited, then those linked."""
    found = {other.project: other for other in reversed(visited(workspace))}
    for id in _linked(workspace):
        folder = projects.get(workspace.db, id).folder
        if other := _open(workspace, folder if os.path.isdir(folder) else "/", id):
            found.setdefault(id, other)
    return list(found.values())


def _linked(workspace: Workspace) -> list[str]:
    if not workspace.db.value("SELECT 1 FROM project_links LIMIT 1"):
        return []
    from afterword.store import arrangements  # every prompt asks, and few stores have a link

    return arrangements.links(workspace.db, workspace.project)


def find(workspace: Workspace, reference: str) -> Record:
    """Find a record by its id. It may be a fact that the agent was told from another project."""
    try:
        return records.find(workspace.db, reference, workspace.project)
    except NotFound:
        for other in readable(workspace):
            with suppress(NotFound):
                if (record := records.find(workspace.db, reference, other.project)).type == "fact":
                    return record
        raise


def with_their_facts(
    workspace: Workspace, find: Callable[[Workspace], list["Hit"]], own: list["Hit"], limit: int
) -> list["Hit"]:
    """Add to a project's own hits the facts that `find` gives in each project that it may read, and keep the best."""
    theirs = [
        hit._replace(project=name(other))
        for other in readable(workspace)
        for hit in find(other)
        if hit.record.project == other.project and hit.record.kind != "preference" and not hit.record.from_enclosing
    ]
    return sorted([*own, *theirs], key=lambda hit: -hit.score)[:limit] if theirs else own
