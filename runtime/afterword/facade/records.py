"""Looking through records a page at a time, and all that is known of one."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword import clock
from afterword.errors import InvalidInput, NotFound
from afterword.facade.projects import ChosenProject
from afterword.recall.freshness import Freshness
from afterword.recall.hits import Hit
from afterword.recall.search import Searcher
from afterword.store import browsing, changes, lineage, records, sessions
from afterword.store.changes import Changeset
from afterword.store.records import FACT_KINDS, TIERS, TYPES, USER, Record, View

_MOST_HITS = 500
_MOST_VERSIONS = 40
_MOST_USES = 5


class Results(NamedTuple):
    hits: list[Hit]
    then: float | None  # the past time that they are for, if any


class Detail(NamedTuple):
    hit: Hit  # the record, with its labels
    is_live: bool
    versions: list[Record]  # those nearest to this one, earliest first
    version_count: int
    beliefs: list[tuple[Record, Changeset | None]]  # this version's rows, earliest first, and what wrote each
    undone_by: Changeset | None
    session: sessions.Session | None  # in which it was first recorded
    uses: tuple[int, list[browsing.Use]]  # how often a model was given it, and the latest times
    read_at: float  # by the store's clock, which is never before any of these times


def view(
    chosen: ChosenProject,
    *,
    scope: str,
    kind: str,
    tiers: Sequence[str],
    on: str,
    believed: bool,
    since: str,
    until: str,
) -> View:
    """A person's filters, any of which may be blank. `kind` is a record's type or a fact's kind.

    `on` asks what was true that day, or with `believed` what the store believed then.
    """

    def timestamp(text: str, end_of_day: bool = True) -> float | None:
        return clock.parse(text, end_of_day=end_of_day) if text.strip() else None

    scopes = {"": chosen.workspace.scopes, "project": (chosen.id,), "user": (USER,), "all": (*chosen.projects, USER)}
    if scope not in scopes or kind not in ("", *TYPES, *FACT_KINDS) or not set(tiers) <= set(TIERS):
        raise InvalidInput("There is no such scope, kind or tier.")
    return View(
        scopes[scope],
        TYPES if not kind else (kind,) if kind in TYPES else ("fact",),
        (kind,) if kind and kind not in TYPES else (),
        tuple(tiers) or TIERS[:3],
        as_of=None if believed else timestamp(on),
        known_at=timestamp(on) if believed else None,
        since=timestamp(since, end_of_day=False),
        until=timestamp(until),
    )


def search(chosen: ChosenProject, words: str, within: View, limit: int, offset: int) -> Results:
    """With no words, the latest come first."""
    workspace = chosen.workspace
    if words:
        hits = Searcher(workspace).search(words, within, min(offset + limit, _MOST_HITS))[offset:]
    else:
        hits = list(map(Freshness(workspace).hit, browsing.newest(workspace.db, within, limit, offset)))
    then = within.as_of if within.known_at is None else within.known_at
    if then is not None or not chosen.folder:  # staleness is about today's code, on this machine
        hits = [Hit(hit.record, hit.score, {}) for hit in hits]
    return Results(hits, then)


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
        session=sessions.get(db, rows[0].origin.get("session", "")),
        uses=browsing.uses(db, found.id, _MOST_USES),
        read_at=db.now(),
    )


def _changeset(chosen: ChosenProject, id: str | None) -> Changeset | None:
    """A record from another machine may name one that this store never had."""
    try:
        return changes.find(chosen.workspace.db, id or "", chosen.id)
    except NotFound:
        return None
