"""The pages that only read."""

from collections.abc import Sized

from starlette.responses import Response

from afterword import rendering
from afterword.facade import changes, records, sessions, sync
from afterword.hooks.events import adapter
from afterword.recall import rehearsal
from afterword.viewer import charts, figures, inbox
from afterword.viewer.request import PAGE, PageRequest


def overview(request: PageRequest) -> Response:
    days, held, growth, costs, total = figures.overview(request.workspace, request.number("days", 14, 366))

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
    chosen, offset = request.chosen, request.offset("page")
    stale, unchecked_before = request.site.inbox.look(chosen)
    if request.folder and "before" in request.query:
        stale, unchecked_before = inbox.stale(chosen, request.number("before", 1))
    (proposed, conflicts, branches), held = inbox.waiting(chosen), inbox.held(chosen)
    sections: dict[str, Sized] = {
        "proposals": proposed,
        "conflicts": conflicts,
        "branches": branches,
        "held": held,
        "stale": stale,
    }
    counts, shown = {name: len(items) for name, items in sections.items()}, slice(offset, offset + PAGE)
    return request.page(
        "inbox",
        counts=counts,
        proposals=[inbox.proposal(chosen, record) for record in proposed[shown]],
        conflicts=[
            (conflict, fact, inbox.rival(chosen, conflict), inbox.choices(conflict, fact))
            for conflict, fact in conflicts[shown]
        ],
        branches=branches[shown],
        held=held[shown],
        stale=stale[shown],
        has_more=max(counts.values()) > shown.stop,
        unchecked_before=unchecked_before,
    )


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
    detail = sessions.detail(request.workspace, request.id, PAGE, request.offset("captured"), request.offset("page"))
    return request.page("session", **detail._asdict())


def change_list(request: PageRequest) -> Response:
    return request.page("changes", changesets=changes.listed(request.workspace, *request.window))


def change(request: PageRequest) -> Response:
    return request.page("change", **changes.detail(request.workspace, request.id, *request.window)._asdict())


def briefing(request: PageRequest) -> Response:
    workspace = request.workspace
    start = rehearsal.start(workspace, lambda host: adapter(host).context_cap)
    return request.page(
        "briefing",
        **start._asdict(),
        tokens=rendering.estimate_tokens(start.briefing),
        budget=workspace.settings.briefing.tokens,
        branch=workspace.checkout.line_of_work,
    )
