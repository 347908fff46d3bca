"""Turning a caller's filters into a view, listing what is in it, and labelling hits from other projects."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from afterword import clock
from afterword.clock import When
from afterword.errors import InvalidInput, NotFound
from afterword.index import lists
from afterword.recall.search import Searcher
from afterword.repo.checkout import Checkout
from afterword.scope import location, neighbours
from afterword.scope.freshness import Freshness, Hit
from afterword.scope.visibility import View
from afterword.store import USER, changes, projects
from afterword.store.changes import Changeset
from afterword.store.projects import Project
from afterword.store.records import REACHES, TIERS, TYPES
from afterword.switch import Switch
from afterword.workspace import Workspace


def checked(what: str, given: str | Sequence[str] | None, allowed: Sequence[str]) -> tuple[str, ...]:
    """Return one name or several as a tuple, and refuse any that is not allowed."""
    names = _as_tuple(given)
    for name in names:
        if name not in allowed:
            raise InvalidInput(f"There is no {what} {name!r}. Choose from {', '.join(allowed)}.")
    return names


def readable_projects(workspace: Workspace) -> list[Project]:
    """Return every project in the store. Those in which memory is off are left out unless a person asks."""
    found = projects.every(workspace.db)
    if workspace.asker == "person":
        return found
    return [project for project in found if not _is_off(workspace, project)]


def is_readable(workspace: Workspace, project: str) -> bool:
    """Say whether the asker may read what is in a project, by the same rule as `readable_projects`."""
    if workspace.asker == "person" or project in workspace.scopes:
        return True
    return not any(one.id == project and _is_off(workspace, one) for one in projects.every(workspace.db))


def find_changeset(workspace: Workspace, reference: str | None) -> Changeset:
    """Find a changeset of any project that the asker may read. With no reference, find this project's latest."""
    found = changes.find(workspace.db, reference, workspace.project)
    if not is_readable(workspace, found.project):
        raise NotFound(f"There is no changeset {reference!r}.")
    return found


def view(
    workspace: Workspace,
    *,
    types: Sequence[str],
    kinds: Sequence[str],
    tiers: Sequence[str],
    scope: str | None,
    all_projects: bool,
    as_of: When | None,
    known_at: When | None,
    since: When | None,
    until: When | None,
) -> View:
    """Check the filters that `Memory.recall` and `Memory.list_records` share, and make a view of them."""
    checked("scope", scope, ("project", "user"))
    scopes = []
    if scope != "user":
        scopes = [project.id for project in readable_projects(workspace)] if all_projects else [workspace.project]
    if scope != "project":
        scopes.append(USER)
    return View(
        tuple(scopes),
        checked("type", types, TYPES),
        _as_tuple(kinds),
        checked("tier", tiers, TIERS),
        as_of=_end_of(as_of),
        known_at=_end_of(known_at),
        since=None if since is None else clock.parse(since),
        until=_end_of(until),
        place=None if scope == "user" or all_projects else location.place(workspace),
        elsewhere=True,
    )


def newest(
    workspace: Workspace,
    within: View,
    limit: int | None,
    offset: int,
    *,
    reach: str | None,
    branch: str | None,
    file: str | os.PathLike[str] | None,
    session: str | None,
    stale: bool,
) -> list[Hit]:
    """List one page of the records in a view, latest first."""
    checked("reach", reach, REACHES)
    narrowing = narrowing_to(workspace, branch, file, session)
    if stale and not file:
        narrowing = narrowing._replace(file=".")  # only a fact about files can be stale
    # Reach and staleness are known only from the record, so with those SQL cannot skip the earlier pages.
    skipped = 0 if reach or stale else offset
    found = lists.newest(workspace.db, within, narrowing, skipped)
    wanted = (record for record in found if not reach or (record.type == "fact" and record.reach == reach))
    start = offset - skipped
    end = None if limit is None else start + limit
    here = Freshness(workspace, within.place)
    if stale:
        hits = label_other_projects(workspace, map(here.hit, wanted))
        return list(islice((hit for hit in hits if hit.stale), start, end))
    return list(label_other_projects(workspace, map(here.hit, islice(wanted, start, end))))


def search(workspace: Workspace, query: str, within: View, limit: int) -> list[Hit]:
    """Search a view. One of this project's facts also takes in the facts of the projects that it may read."""
    own = list(label_other_projects(workspace, Searcher(workspace).search(query, within, limit)))
    if within.place is None or "fact" not in within.types:
        return own

    def find(other: Workspace) -> list[Hit]:
        theirs = within._replace(projects=(other.project,), types=("fact",), place=location.place(other))
        return Searcher(other).search(query, theirs._replace(elsewhere=False), limit)

    return neighbours.with_their_facts(workspace, find, own, limit)


def label_other_projects(workspace: Workspace, hits: Iterable[Hit]) -> Iterator[Hit]:
    """Compare each fact of another project with that project's own folder, if that is on this machine."""
    by_project: dict[str, Freshness | None] = dict.fromkeys(workspace.scopes)
    for hit in hits:
        project = hit.record.project
        if project not in by_project:
            by_project[project] = _freshness_in(workspace, project)
        theirs = by_project[project]
        yield theirs.label(hit) if theirs else hit


def _freshness_in(workspace: Workspace, project: str) -> Freshness | None:
    folder = Path(projects.get(workspace.db, project).folder)
    if not (folder.is_absolute() and os.path.isdir(folder)):
        return None
    return Freshness(Workspace(workspace.db, Checkout(folder), project=project, environment=workspace.environment))


def _is_off(workspace: Workspace, project: Project) -> bool:
    return bool(project.folder and Switch(workspace.home, project.folder).off_by())


def narrowing_to(
    workspace: Workspace, branch: str | None, file: str | os.PathLike[str] | None, session: str | None
) -> lists.Narrowing:
    if not file:
        return lists.Narrowing(branch, None, session)
    near = workspace.checkout.folder / file  # as in any command, a path is from the current folder first
    path = workspace.checkout.relative(os.fspath(near if os.path.exists(near) else file))
    return lists.Narrowing(branch, path, session)


def _as_tuple(given: str | Sequence[str] | None) -> tuple[str, ...]:
    if not given:
        return ()
    return (given,) if isinstance(given, str) else tuple(given)


def _end_of(when: When | None) -> float | None:
    return None if when is None else clock.parse(when, end_of_day=True)
