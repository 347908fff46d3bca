"""The pages that only read."""

import itertools
from typing import NamedTuple

from starlette.responses import Response

from afterword import clock, limits, rendering
from afterword.briefing import builder
from afterword.config import HOSTS
from afterword.errors import InvalidInput, NotFound
from afterword.hosts.events import adapter
from afterword.recall.freshness import Freshness
from afterword.recall.hits import Hit
from afterword.recall.search import Searcher
from afterword.redaction import redact
from afterword.store import activity, browsing, changes, ledger, notes, records, sessions
from afterword.store.records import FACT_KINDS, TIERS, TYPES, USER, View
from afterword.viewer import charts, inbox
from afterword.viewer.visit import Visit

_MOST_VERSIONS = 40
_MOST_ROWS = 200
_MOST_HITS = 500


class _Entry(NamedTuple):
    """A capture, a write that was no capture, or a capture that wrote nothing."""

    at: float
    span: sessions.Span | None
    change: changes.Changeset | None


def overview(visit: Visit) -> Response:
    db, scopes = visit.db, visit.workspace.scopes
    days = ledger.last_days(visit.number("days", 30, 366))
    costs, growth = ledger.costs(db, scopes, days), ledger.growth(db, scopes, days)

    def chart(**fields: str) -> charts.Chart:
        return charts.stacked(days, {name: [getattr(costs[d], field) for d in days] for name, field in fields.items()})

    return visit.page(
        "overview",
        held=ledger.holdings(db, scopes),
        costs=costs,
        total=ledger.total(list(costs.values())),
        growth=charts.stacked(days, dict(reversed(growth.items()))),
        injected=chart(injected="injected_tokens_estimate"),
        captures=chart(saved="saved", missed="missed", dropped="dropped"),
        tokens=chart(input="input_tokens", output="output_tokens", cached="cached_tokens"),
        problem=visit.workspace.home.problem(),
    )


def search(visit: Visit) -> Response:
    words, (limit, offset) = visit.query.get("q", "").strip(), visit.window
    limits.check_json(words, "The query")
    try:
        view = _view(visit)
    except InvalidInput as error:
        return visit.page("search", 400, hits=[], tiers=TIERS[:3], then=None, error=str(error))
    if words:
        hits = Searcher(visit.workspace).search(words, view, min(offset + limit, _MOST_HITS))[offset:]
    else:
        hits = [Hit(record, 0.0, {}) for record in browsing.newest(visit.db, view, limit, offset)]
        hits = list(map(Freshness(visit.workspace).label, hits))
    then = view.as_of if view.known_at is None else view.known_at
    if then is not None or not visit.folder:  # staleness is about today's code, on this machine
        hits = [Hit(hit.record, hit.score, {}) for hit in hits]
    return visit.page("search", hits=hits, tiers=view.tiers, then=then, error="")


def _view(visit: Visit) -> View:
    query = visit.query

    def moment(name: str, end_of_day: bool = True) -> float | None:
        return clock.parse(query[name], end_of_day=end_of_day) if query.get(name, "").strip() else None

    scopes = {
        "": visit.workspace.scopes,
        "project": (visit.project_id,),
        "user": (USER,),
        "all": (*visit.projects, USER),
    }
    scope, kind, tiers = query.get("scope", ""), query.get("kind", ""), tuple(query.getlist("tier")) or TIERS[:3]
    if scope not in scopes or kind not in ("", *TYPES, *FACT_KINDS) or not set(tiers) <= set(TIERS):
        raise InvalidInput("There is no such scope, kind or tier.")
    believed = query.get("sense") == "believed"
    return View(
        scopes[scope],
        TYPES if not kind else (kind,) if kind in TYPES else ("fact",),
        (kind,) if kind and kind not in TYPES else (),
        tiers,
        as_of=None if believed else moment("on"),
        known_at=moment("on") if believed else None,
        since=moment("since", end_of_day=False),
        until=moment("until"),
    )


def record(visit: Visit) -> Response:
    db = visit.db
    found = records.find(db, visit.id, visit.workspace.project, undone=True)
    versions = records.lineage(db, found)
    place = [version.id for version in versions].index(found.id)
    start = max(0, min(place - _MOST_VERSIONS // 2, len(versions) - _MOST_VERSIONS))
    rows = browsing.beliefs(db, found.id, _MOST_VERSIONS)
    is_live = found.tier != "archive" and not found.retracted_at
    return visit.page(
        "record",
        record=found,
        hit=Freshness(visit.workspace).hit(found) if is_live and visit.folder else Hit(found, 0.0, {}),
        is_live=is_live,
        stretches=charts.timeline(versions[start : start + _MOST_VERSIONS], db.now()),
        version_count=len(versions),
        first=rows[0],
        beliefs=[(row, _changeset(visit, row.changeset)) for row in rows],
        undone_by=_changeset(visit, found.retracted_by),
        session=sessions.get(db, rows[0].origin.get("session", "")),
        uses=browsing.uses(db, found.id, 5),
        proposal=inbox.proposal(visit, found) if found.status == "pending" and is_live else None,
    )


def _changeset(visit: Visit, id: str | None) -> changes.Changeset | None:
    """A record from another machine may name one that this store never had."""
    try:
        return changes.find(visit.db, id or "", visit.project_id)
    except NotFound:
        return None


def session_list(visit: Visit) -> Response:
    return visit.page("sessions", summaries=browsing.session_page(visit.db, visit.project_id, *visit.window))


def session(visit: Visit) -> Response:
    db, found = visit.db, sessions.get(visit.db, visit.id)
    if found is None:
        raise NotFound("There is no such session.")
    injections = activity.injections(db, found.id)
    named = browsing.by_id(db, {injection.record for injection in injections})
    deliveries = []
    for (at, reason), group in itertools.groupby(injections, lambda injection: (injection.at, injection.reason)):
        parts = list(group)
        given = [named[part.record] for part in parts if part.record in named]
        deliveries.append({"at": at, "reason": reason, "tokens": sum(part.tokens for part in parts), "records": given})
    spans = sessions.spans_of(db, found.id)
    written = {change.id: change for change in browsing.changesets_of(db, found, 50)}
    rows = {id: changes.written(db, id, 20) for id in written}
    entries = [_Entry(span.offered_at, span, written.pop(span.changeset or "", None)) for span in spans]
    entries += [_Entry(change.at, None, change) for change in written.values()]
    return visit.page(
        "session",
        summary=browsing.summarize(db, found),
        entries=sorted(entries, key=lambda entry: entry.at),
        rows=rows,
        deliveries=deliveries,
        briefing=notes.get(db, f"briefing:{found.id}", ""),
    )


def change_list(visit: Visit) -> Response:
    found = browsing.changesets(visit.db, visit.project_id, *visit.window)
    return visit.page("changes", changesets=[(change, browsing.last_written(visit.db, change.id)) for change in found])


def change(visit: Visit) -> Response:
    db = visit.db
    found = changes.find(db, visit.id, visit.project_id)
    return visit.page(
        "change",
        change=found,
        written=changes.written(db, found.id, _MOST_ROWS),
        removed=browsing.retracted(db, found.id, _MOST_ROWS),
        most=_MOST_ROWS,
        session=sessions.get(db, found.origin.get("session", "")),
    )


def briefing(visit: Visit) -> Response:
    workspace, now = visit.workspace, clock.now()
    latest = sessions.latest(visit.db, workspace.project, 1)
    host = workspace.origin["host"] = latest[0].host if latest else "claude-code"
    text = redact(builder.build(workspace, adapter(host).context_cap if host in HOSTS else builder.HOST_CAP).text)
    return visit.page(
        "briefing",
        text=text,
        clock=rendering.render(workspace.home, "clock.md", now=now, began=now),
        tokens=rendering.estimate_tokens(text),
        budget=workspace.settings.briefing.tokens,
        branch=workspace.checkout.line_of_work,
        host=host,
    )
