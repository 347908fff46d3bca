"""The pages that only read."""

from collections.abc import Sequence
from typing import Any

from starlette.responses import RedirectResponse, Response

from afterword import Hit, Record, clock
from afterword.browse import changesets, details, figures, inbox, preferences, rehearsal
from afterword.browse.wording import in_the_background, repeated
from afterword.checks import Check, check_of, trial
from afterword.errors import InvalidInput, NotFound, Refused, require
from afterword.index import lists
from afterword.recall import listing
from afterword.store import records
from afterword.store.records import FACT_KINDS, REACHES, TIERS, TYPES
from afterword.sync import channels
from afterword.text.encoding import estimate_tokens
from afterword.viewer import sessions
from afterword.viewer.charts import Chart, stacked, timeline
from afterword.viewer.request import PAGE, PageRequest
from afterword.write import revision, skill_doubts

_MOST_HITS = 500
_KINDS: dict[str, dict[str, Any]] = {
    "": {},
    "any": {"types": TYPES},
    "facts": {"types": ["fact"]},
    **{type: {"types": [type]} for type in TYPES},
    **{kind: {"types": ["fact"], "kinds": [kind]} for kind in FACT_KINDS},
}
_SCOPES: dict[str, dict[str, Any]] = {
    "": {},
    "project": {"scope": "project"},
    "user": {"scope": "user"},
    "all": {"all_projects": True},
}


def search(request: PageRequest) -> Response:
    if address := request.address_of(_typed(request, "q") or ""):
        return RedirectResponse(address, 303)
    tiers, window = request.query.getlist("tier") or TIERS[:3], request.window
    try:
        hits, on = _hits(request, *window), _typed(request, "on")
        then = clock.parse(on, end_of_day=True) if on else None
    except (InvalidInput, NotFound) as error:
        return request.page("search", 400, hits=[], tiers=tiers, then=None, error=str(error))
    is_new = not (hits or records.any_in(request.workspace.db, request.workspace.scopes))
    return request.page("search", hits=hits, tiers=tiers, then=then, error="", most=_MOST_HITS, is_new=is_new)


def _hits(request: PageRequest, limit: int, offset: int) -> list[Hit]:
    memory, words, view = request.memory, _typed(request, "q"), _view(request)
    reach, stale = _typed(request, "reach"), bool(_typed(request, "stale"))
    require(reach in (None, *REACHES), "There is no such reach.")
    sources: dict[str, Any] = {name: _typed(request, name) for name in ("branch", "file", "session")}
    if sources["session"] == "last":
        sources["session"] = changesets.latest_session(request.workspace)
    if not words:
        return memory.list_records(limit, offset, **view, **sources, reach=reach, stale=stale)
    # `recall` has none of these filters, so they thin out its hits, which keep their order.
    is_thinned = reach or stale or any(sources.values())
    hits = memory.recall(words, _MOST_HITS if is_thinned else min(offset + limit, _MOST_HITS), **view)
    if any(sources.values()):
        narrowing = listing.narrowing_to(request.workspace, **sources)
        passing = lists.narrowed(request.workspace.db, [hit.record for hit in hits], narrowing)
        hits = [hit for hit in hits if hit.record.seq in passing]
    if reach:
        hits = [hit for hit in hits if hit.record.type == "fact" and hit.record.reach == reach]
    return [hit for hit in hits if hit.stale or not stale][offset : offset + limit]


def _view(request: PageRequest) -> dict[str, Any]:
    """Return the arguments that searching and listing share. What was not chosen is left to their own defaults."""
    kind, scope, tiers = request.query.get("kind", ""), request.query.get("scope", ""), request.query.getlist("tier")
    require(kind in _KINDS and scope in _SCOPES and set(tiers) <= set(TIERS), "There is no such scope, kind or tier.")
    if not kind and tiers and {"warm", "archive"}.isdisjoint(tiers) and not _typed(request, "q"):
        kind = "any"  # `list` keeps to facts, and whoever asks for just these tiers wants the rest
    sense = "known_at" if request.query.get("sense") == "believed" else "as_of"
    given = {"tiers": tiers, sense: _typed(request, "on")} | {
        name: _typed(request, name) for name in ("since", "until")
    }
    return _KINDS[kind] | _SCOPES[scope] | {name: value for name, value in given.items() if value}


def _typed(request: PageRequest, name: str) -> str | None:
    return request.query.get(name, "").strip() or None


def overview(request: PageRequest) -> Response:
    db, scopes = request.workspace.db, request.workspace.scopes
    days = figures.last_days(request.number("days", 14, 366))
    costs = figures.costs_by_day(db, scopes, days)

    def chart(**fields: str) -> Chart:
        return stacked(days, {name: [getattr(costs[d], field) for d in days] for name, field in fields.items()})

    did = figures.effects(db, scopes, len(days))
    by_week = {
        "untold": [week.repeats - week.although_told for week in did.weeks],
        "told": [week.although_told for week in did.weeks],
    }
    return request.page(
        "overview",
        effects=did,
        background=in_the_background(**figures.background(request.workspace, scopes, days)),
        headline=repeated([week.repeats for week in did.weeks]),
        repeats=stacked([week.monday for week in did.weeks], by_week),
        channels=channels.statuses(db),
        held=figures.holdings(db, scopes),
        costs=costs,
        total=figures.total_cost(costs),
        growth=stacked(days, dict(reversed(figures.growth(db, scopes, days).items()))),
        injected=chart(injected="injected_tokens_estimate"),
        captures=chart(saved="saved", missed="missed", dropped="dropped"),
        tokens=chart(input="input_tokens", output="output_tokens", cached="cached_tokens"),
        problem=request.workspace.home.problem(),
    )


def inbox_page(request: PageRequest) -> Response:
    chosen, offset = request.chosen, request.offset("page")
    stale, unchecked_before = request.site.inbox.look(chosen)
    if request.folder and "before" in request.query:
        stale, unchecked_before = inbox.stale(chosen, request.number("before", 1))
    proposed, conflicts, branches, held = waiting = inbox.waiting(chosen)
    counts, shown = waiting.counts | {"stale": len(stale)}, slice(offset, offset + PAGE)
    return request.page(
        "inbox",
        counts=counts,
        trials=_trials(request, proposed[shown]),
        proposals=[inbox.proposal(chosen, record) for record in proposed[shown]],
        conflicts=[
            (conflict, fact, records.get(chosen.workspace.db, conflict.rival), inbox.choices(conflict, fact))
            for conflict, fact in conflicts[shown]
        ],
        branches=branches[shown],
        held=held[shown],
        stale=stale[shown],
        has_more=max(counts.values()) > shown.stop,
        unchecked_before=unchecked_before,
    )


def preference_list(request: PageRequest) -> Response:
    listed, offset = preferences.listed(request.workspace), request.offset("page")
    shown = listed[offset : offset + PAGE]
    return request.page("preferences", count=len(listed), preferences=shown, trials=_trials(request, shown))


def _trials(request: PageRequest, shown: Sequence[Record]) -> dict[str, tuple[Check | None, trial.Trial | None]]:
    """Try the checks of these records. An agent is shown none, since nobody may have approved them."""
    checked = [record for record in shown if record.check and request.is_person]
    return {record.id: (check_of(record), trial.of(request.workspace, record)) for record in checked}


def _is_editable(request: PageRequest, found: Record) -> bool:
    try:
        revision.require_editable(request.workspace, found)
    except Refused:
        return False
    return found.type == "fact" or (found.type == "rule" and request.is_person)


def record(request: PageRequest) -> Response:
    detail = details.record_detail(request.workspace, request.id, has_checkout=bool(request.folder))
    found = detail.hit.record
    return request.page(
        "record",
        **detail._asdict(),
        record=found,
        is_editable=_is_editable(request, found),
        trials=_trials(request, [found] if detail.is_live else []),
        doubt=skill_doubts.flag(request.workspace, found) if request.folder else "",
        first=detail.beliefs[0][0],
        stretches=timeline(detail.versions, detail.read_at),
        proposal=inbox.proposal(request.chosen, found) if found.status == "pending" and detail.is_live else None,
    )


def session_list(request: PageRequest) -> Response:
    return request.page("sessions", summaries=sessions.page(request.workspace.db, request.project_id, *request.window))


def session(request: PageRequest) -> Response:
    detail = sessions.detail(request.workspace, request.id, PAGE, request.offset("captured"), request.offset("page"))
    return request.page("session", **detail._asdict())


def change_list(request: PageRequest) -> Response:
    return request.page("changes", changesets=changesets.page(request.workspace, *request.window))


def change(request: PageRequest) -> Response:
    return request.page("change", **changesets.detail(request.workspace, request.id, *request.window)._asdict())


def briefing(request: PageRequest) -> Response:
    workspace = request.workspace
    start = rehearsal.at_start(workspace)
    return request.page(
        "briefing",
        **start._asdict(),
        tokens=estimate_tokens(start.briefing),
        budget=workspace.settings.briefing.tokens,
        branch=workspace.checkout.line_of_work,
    )
