"""All that is known of one record."""

from contextlib import suppress
from typing import NamedTuple

from afterword.errors import InvalidInput, NotFound
from afterword.facade.projects import ChosenProject
from afterword.scope import location
from afterword.scope.freshness import Freshness
from afterword.scope.hits import Hit
from afterword.sessions import state
from afterword.store import changes, lineage, records
from afterword.store.changes import Changeset
from afterword.store.records import Record
from afterword.viewer import browsing

_MOST_VERSIONS = 40
_MOST_USES = 5


class Detail(NamedTuple):
    hit: Hit  # the record, with its labels
    is_live: bool
    versions: list[Record]  # those nearest to this one, earliest first
    version_count: int
    beliefs: list[tuple[Record, Changeset | None]]  # this version's rows, earliest first, and what wrote each
    undone_by: Changeset | None
    session: state.Session | None  # in which it was first recorded
    uses: tuple[int, list[browsing.Use]]  # how often a model was given it, and the latest times
    read_at: float  # by the store's clock, which is never before any of these times


def detail(chosen: ChosenProject, id: str) -> Detail:
    """Also of a record that was undone."""
    workspace, db = chosen.workspace, chosen.workspace.db
    found = records.find(db, id, workspace.project, undone=True)
    versions = lineage.versions(db, found)
    place = [version.id for version in versions].index(found.id)
    start = max(0, min(place - _MOST_VERSIONS // 2, len(versions) - _MOST_VERSIONS))
    rows = browsing.beliefs(db, found.id, _MOST_VERSIONS)
    is_live = found.tier != "archive" and not found.retracted_at
    return Detail(
        hit=Freshness(workspace).hit(found) if is_live and chosen.folder else Hit(found, 0.0, {}),
        is_live=is_live,
        versions=versions[start : start + _MOST_VERSIONS],
        version_count=len(versions),
        beliefs=[(row, _changeset(chosen, row.changeset)) for row in rows],
        undone_by=_changeset(chosen, found.retracted_by),
        session=state.get(db, rows[0].origin.get("session", "")),
        uses=browsing.uses(db, found.id, _MOST_USES),
        read_at=db.now(),
    )


def with_id(chosen: ChosenProject, id: str) -> Record | Changeset | None:
    """What an id in a message stands for."""
    with suppress(NotFound, InvalidInput):
        return records.find(chosen.workspace.db, id, chosen.id, undone=True)
    with suppress(InvalidInput):
        return _changeset(chosen, id)
    return None


def narrower_scopes(chosen: ChosenProject) -> dict[str, str]:
    """The branch and the package that a new fact could be kept to, where there is one."""
    names = {"branch": location.branch(chosen.workspace), "package": location.package(chosen.workspace)}
    return {scope: name for scope, name in names.items() if name}


def _changeset(chosen: ChosenProject, id: str | None) -> Changeset | None:
    """A record from another machine may name one that this store never had."""
    try:
        return changes.find(chosen.workspace.db, id or "", chosen.id)
    except NotFound:
        return None
