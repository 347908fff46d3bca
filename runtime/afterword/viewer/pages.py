"""The pages that only read."""

import itertools
from collections.abc import Mapping, Sequence, Sized
from typing import Any, NamedTuple

from starlette.responses import Response

from afterword import Hit, Record, clock, rendering
from afterword.errors import InvalidInput, require
from afterword.facade import FACT_KINDS, REACHES, TIERS, TYPES, sync
from afterword.hooks.events import adapter
from afterword.recall import why
from afterword.browse import figures, inbox, queries
from afterword.viewer.request import PAGE, PageRequest


class Band(NamedTuple):
    """One series in a stack. `tops` and `bottoms` are measured down from the plot's top."""

    name: str
    values: Sequence[int]
    tops: list[float]
    bottoms: list[float]

    @property
    def line(self) -> str:
        return _points(self.tops)

    @property
    def area(self) -> str:
        return f"{self.line} {' '.join(reversed(_points(self.bottoms).split()))}"


class Chart(NamedTuple):
    days: Sequence[str]
    bands: list[Band]
    ceiling: int
    is_empty: bool


class Stretch(NamedTuple):
    record: Record
    start: float
    width: float


def stacked(days: Sequence[str], series: Mapping[str, Sequence[int]]) -> Chart:
    highest = max(map(sum, zip(*series.values(), strict=True)))
    round_numbers = (step * 10**power for power in itertools.count() for step in (2, 4, 6, 8, 10, 12, 16))
    ceiling = next(number for number in round_numbers if number >= highest)
    bands, bottoms = [], [100.0] * len(days)
    for name, values in series.items():
        tops = [round(bottom - 100 * value / ceiling, 2) for bottom, value in zip(bottoms, values, strict=True)]
        bands.append(Band(name, values, tops, bottoms))
        bottoms = tops
    return Chart(days, bands, ceiling, not highest)


def timeline(versions: Sequence[Record], now: float) -> list[Stretch]:
    """Each version's window, on an axis from the first one's start until now or the last edge after it."""
    first = min(record.valid_from for record in versions)
    last = max(now, *(record.valid_to or record.valid_from for record in versions))
    scale = 100 / max(last - first, 1e-6)
    stretches = []
    for record in versions:
        width = max(((record.valid_to or record.retracted_at or last) - record.valid_from) * scale, 1)
        stretches.append(Stretch(record, round(min((record.valid_from - first) * scale, 99), 2), round(width, 2)))
    return stretches


def _points(heights: Sequence[float]) -> str:
    """Through the middle of each day's column, and level from there to both edges."""
    middles = (f"{100 * (place + 0.5) / len(heights):.2f},{height}" for place, height in enumerate(heights))
    return f"0,{heights[0]} {' '.join(middles)} 100,{heights[-1]}"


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
    tiers, window = request.query.getlist("tier") or TIERS[:3], request.window
    try:
        hits, on = _hits(request, *window), _typed(request, "on")
        then = clock.parse(on, end_of_day=True) if on else None
    except InvalidInput as error:
        return request.page("search", 400, hits=[], tiers=tiers, then=None, error=str(error))
    return request.page("search", hits=hits, tiers=tiers, then=then, error="", most=_MOST_HITS)


def _hits(request: PageRequest, limit: int, offset: int) -> list[Hit]:
    memory, words, view = request.memory, _typed(request, "q"), _view(request)
    reach, stale = _typed(request, "reach"), bool(_typed(request, "stale"))
    require(reach in (None, *REACHES), "There is no such reach.")
    sources: dict[str, Any] = {name: _typed(request, name) for name in ("branch", "file", "session")}
    if not words:
        return memory.list_records(limit, offset, **view, **sources, reach=reach, stale=stale)
    # `recall` has none of these filters, so they thin out its hits, which keep their order.
    is_thinned = reach or stale or any(sources.values())
    hits = memory.recall(words, _MOST_HITS if is_thinned else min(offset + limit, _MOST_HITS), **view)
    if any(sources.values()):
        view.setdefault("types", TYPES)
        listed = {hit.id for hit in memory.list_records(None, **view, **sources)}
        hits = [hit for hit in hits if hit.id in listed]
    if reach:
        hits = [hit for hit in hits if hit.record.type == "fact" and hit.record.reach == reach]
    return [hit for hit in hits if hit.stale or not stale][offset : offset + limit]


def _view(request: PageRequest) -> dict[str, Any]:
    """The arguments that searching and listing share. What was not chosen is left to their own defaults."""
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
    days, held, growth, costs, total = figures.overview(request.workspace, request.number("days", 14, 366))

    def chart(**fields: str) -> Chart:
        return stacked(days, {name: [getattr(costs[d], field) for d in days] for name, field in fields.items()})

    return request.page(
        "overview",
        channels=sync.statuses(request.workspace),
        held=held,
        costs=costs,
        total=total,
        growth=stacked(days, dict(reversed(growth.items()))),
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
    detail = queries.record_detail(request.chosen, request.id)
    found = detail.hit.record
    return request.page(
        "record",
        **detail._asdict(),
        record=found,
        first=detail.beliefs[0][0],
        stretches=timeline(detail.versions, detail.read_at),
        proposal=inbox.proposal(request.chosen, found) if found.status == "pending" and detail.is_live else None,
    )


def session_list(request: PageRequest) -> Response:
    return request.page("sessions", summaries=queries.list_sessions(request.workspace, *request.window))


def session(request: PageRequest) -> Response:
    detail = queries.session_detail(
        request.workspace, request.id, PAGE, request.offset("captured"), request.offset("page")
    )
    return request.page("session", **detail._asdict())


def change_list(request: PageRequest) -> Response:
    return request.page("changes", changesets=queries.list_changes(request.workspace, *request.window))


def change(request: PageRequest) -> Response:
    return request.page("change", **queries.change_detail(request.workspace, request.id, *request.window)._asdict())


def briefing(request: PageRequest) -> Response:
    workspace = request.workspace
    start = why.start(workspace, lambda host: adapter(host).context_cap)
    return request.page(
        "briefing",
        **start._asdict(),
        tokens=rendering.estimate_tokens(start.briefing),
        budget=workspace.settings.briefing.tokens,
        branch=workspace.checkout.line_of_work,
    )
