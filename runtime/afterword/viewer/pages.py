"""The pages that only read."""

from starlette.responses import Response

from afterword import clock, limits, rendering
from afterword.errors import InvalidInput
from afterword.facade import TIERS, changes, figures, inbox, records, sessions, sync
from afterword.hooks.events import adapter
from afterword.viewer import charts
from afterword.viewer.request import PAGE, PageRequest

_MOST_ROWS = 200


def overview(request: PageRequest) -> Response:
    days, held, growth, costs, total = figures.overview(request.workspace, request.number("days", 30, 366))

    def chart(**fields: str) -> charts.Chart:
        return charts.stacked(days, {name: [getattr(costs[d], field) for d in days] for name, field in fields.items()})

    return request.page(
        "overview",
        channels=sync.statuses(request.workspace),
        held=held,
        costs=costs,
        total=total,
        growth=charts.stacked(days, dict(reversed(growth.items()))),
        injected=chart(injected="injected_tokens_estimate"),
        captures=chart(saved="saved", missed="missed", dropped="dropped"),
        tokens=chart(input="input_tokens", output="output_tokens", cached="cached_tokens"),
        problem=request.workspace.home.problem(),
    )


def inbox_page(request: PageRequest) -> Response:
    inbox.follow_branches(request.chosen)
    proposed, conflicts, branches = inbox.waiting(request.chosen)
    before = request.number("before", 1) if request.folder and "before" in request.query else None
    stale, unchecked_before = inbox.stale(request.chosen, before, PAGE)
    limit, offset = request.window
    return request.page(
        "inbox",
        proposals=[inbox.proposal(request.chosen, record) for record in proposed[offset : offset + PAGE]],
        proposal_count=len(proposed),
        conflicts=conflicts[offset : offset + PAGE],
        conflict_count=len(conflicts),
        has_more=max(len(proposed), len(conflicts)) >= offset + limit,
        branches=branches,
        stale=stale,
        unchecked_before=unchecked_before,
    )


def search(request: PageRequest) -> Response:
    query = request.query
    words, (limit, offset) = query.get("q", "").strip(), request.window
    limits.check_json(words, "The query")
    typed = {name: query.get(name, "") for name in ("scope", "kind", "on", "since", "until")}
    try:
        view = records.view(
            request.chosen, tiers=query.getlist("tier"), believed=query.get("sense") == "believed", **typed
        )
    except InvalidInput as error:
        return request.page("search", 400, hits=[], tiers=TIERS[:3], then=None, error=str(error))
    hits, then = records.search(request.chosen, words, view, limit, offset)
    return request.page("search", hits=hits, tiers=view.tiers, then=then, error="")


def record(request: PageRequest) -> Response:
    detail = records.detail(request.chosen, request.id)
    found = detail.hit.record
    return request.page(
        "record",
        **detail._asdict(),
        record=found,
        first=detail.beliefs[0][0],
        stretches=charts.timeline(detail.versions, detail.read_at),
        proposal=inbox.proposal(request.chosen, found) if found.status == "pending" and detail.is_live else None,
    )


def session_list(request: PageRequest) -> Response:
    return request.page("sessions", summaries=sessions.listed(request.workspace, *request.window))


def session(request: PageRequest) -> Response:
    return request.page("session", **sessions.detail(request.workspace, request.id)._asdict())


def change_list(request: PageRequest) -> Response:
    return request.page("changes", changesets=changes.listed(request.workspace, *request.window))


def change(request: PageRequest) -> Response:
    return request.page(
        "change", **changes.detail(request.workspace, request.id, _MOST_ROWS)._asdict(), most=_MOST_ROWS
    )


def briefing(request: PageRequest) -> Response:
    workspace, now = request.workspace, clock.now()
    host, text = sessions.next_briefing(workspace, lambda host: adapter(host).context_cap)
    return request.page(
        "briefing",
        text=text,
        clock=rendering.render(workspace.home, "clock.md", now=now, began=now),
        tokens=rendering.estimate_tokens(text),
        budget=workspace.settings.briefing.tokens,
        branch=workspace.checkout.line_of_work,
        host=host,
    )
