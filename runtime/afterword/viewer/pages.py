"""The pages that only read."""

import itertools
from typing import NamedTuple

from starlette.responses import Response

from afterword import clock, limits, rendering
from afterword.briefing import builder
from afterword.config import HOSTS
from afterword.errors import InvalidInput, NotFound
from afterword.hooks.events import adapter
from afterword.recall.freshness import Freshness
from afterword.recall.hits import Hit
from afterword.recall.search import Searcher
from afterword.store import activity, browsing, changes, ledger, notes, records, sessions
from afterword.store.records import FACT_KINDS, TIERS, TYPES, USER, View
from afterword.text.redaction import redact
from afterword.viewer import charts, inbox
from afterword.viewer.request import PageRequest

_MOST_VERSIONS = 40
_MOST_ROWS = 200
_MOST_HITS = 500


class _Entry(NamedTuple):
    """A capture, a write that was no capture, or a capture that wrote nothing."""

    at: float
    span: sessions.Span | None
    change: changes.Changeset | None


def overview(request: PageRequest) -> Response:
    db, scopes = request.db, request.workspace.scopes
    days = ledger.last_days(request.number("days", 30, 366))
    costs, growth = ledger.costs(db, scopes, days), ledger.growth(db, scopes, days)

    def chart(**fields: str) -> charts.Chart:
        return charts.stacked(days, {name: [getattr(costs[d], field) for d in days] for name, field in fields.items()})

    return request.page(
        "overview",
        held=ledger.holdings(db, scopes),
        costs=costs,
        total=ledger.total(list(costs.values())),
        growth=charts.stacked(days, dict(reversed(growth.items()))),
        injected=chart(injected="injected_tokens_estimate"),
        captures=chart(saved="saved", missed="missed", dropped="dropped"),
        tokens=chart(input="input_tokens", output="output_tokens", cached="cached_tokens"),
        problem=request.workspace.home.problem(),
    )


def search(request: PageRequest) -> Response:
    words, (limit, offset) = request.query.get("q", "").strip(), request.window
    limits.check_json(words, "The query")
    try:
        view = _view(request)
    except InvalidInput as error:
        return request.page("search", 400, hits=[], tiers=TIERS[:3], then=None, error=str(error))
    if words:
        hits = Searcher(request.workspace).search(words, view, min(offset + limit, _MOST_HITS))[offset:]
    else:
        hits = [Hit(record, 0.0, {}) for record in browsing.newest(request.db, view, limit, offset)]
        hits = list(map(Freshness(request.workspace).label, hits))
    then = view.as_of if view.known_at is None else view.known_at
    if then is not None or not request.folder:  # staleness is about today's code, on this machine
        hits = [Hit(hit.record, hit.score, {}) for hit in hits]
    return request.page("search", hits=hits, tiers=view.tiers, then=then, error="")


def _view(request: PageRequest) -> View:
    query = request.query

    def timestamp(name: str, end_of_day: bool = True) -> float | None:
        return clock.parse(query[name], end_of_day=end_of_day) if query.get(name, "").strip() else None

    scopes = {
        "": request.workspace.scopes,
        "project": (request.project_id,),
        "user": (USER,),
        "all": (*request.projects, USER),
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
        as_of=None if believed else timestamp("on"),
        known_at=timestamp("on") if believed else None,
        since=timestamp("since", end_of_day=False),
        until=timestamp("until"),
    )


def record(request: PageRequest) -> Response:
    db = request.db
    found = records.find(db, request.id, request.workspace.project, undone=True)
    versions = records.lineage(db, found)
    place = [version.id for version in versions].index(found.id)
    start = max(0, min(place - _MOST_VERSIONS // 2, len(versions) - _MOST_VERSIONS))
    rows = browsing.beliefs(db, found.id, _MOST_VERSIONS)
    is_live = found.tier != "archive" and not found.retracted_at
    return request.page(
        "record",
        record=found,
        hit=Freshness(request.workspace).hit(found) if is_live and request.folder else Hit(found, 0.0, {}),
        is_live=is_live,
        stretches=charts.timeline(versions[start : start + _MOST_VERSIONS], db.now()),
        version_count=len(versions),
        first=rows[0],
        beliefs=[(row, _changeset(request, row.changeset)) for row in rows],
        undone_by=_changeset(request, found.retracted_by),
        session=sessions.get(db, rows[0].origin.get("session", "")),
        uses=browsing.uses(db, found.id, 5),
        proposal=inbox.proposal(request, found) if found.status == "pending" and is_live else None,
    )


def _changeset(request: PageRequest, id: str | None) -> changes.Changeset | None:
    """A record from another machine may name one that this store never had."""
    try:
        return changes.find(request.db, id or "", request.project_id)
    except NotFound:
        return None


def session_list(request: PageRequest) -> Response:
    return request.page("sessions", summaries=browsing.session_page(request.db, request.project_id, *request.window))


def session(request: PageRequest) -> Response:
    db, found = request.db, sessions.get(request.db, request.id)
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
    return request.page(
        "session",
        summary=browsing.summarize(db, found),
        entries=sorted(entries, key=lambda entry: entry.at),
        rows=rows,
        deliveries=deliveries,
        briefing=notes.get(db, f"briefing:{found.id}", ""),
    )


def change_list(request: PageRequest) -> Response:
    found = browsing.changesets(request.db, request.project_id, *request.window)
    return request.page(
        "changes", changesets=[(change, browsing.last_written(request.db, change.id)) for change in found]
    )


def change(request: PageRequest) -> Response:
    db = request.db
    found = changes.find(db, request.id, request.project_id)
    return request.page(
        "change",
        change=found,
        written=changes.written(db, found.id, _MOST_ROWS),
        removed=browsing.retracted(db, found.id, _MOST_ROWS),
        most=_MOST_ROWS,
        session=sessions.get(db, found.origin.get("session", "")),
    )


def briefing(request: PageRequest) -> Response:
    workspace, now = request.workspace, clock.now()
    latest = sessions.latest(request.db, workspace.project, 1)
    host = workspace.origin["host"] = latest[0].host if latest else "claude-code"
    text = redact(builder.build(workspace, adapter(host).context_cap if host in HOSTS else builder.HOST_CAP).text)
    return request.page(
        "briefing",
        text=text,
        clock=rendering.render(workspace.home, "clock.md", now=now, began=now),
        tokens=rendering.estimate_tokens(text),
        budget=workspace.settings.briefing.tokens,
        branch=workspace.checkout.line_of_work,
        host=host,
    )
