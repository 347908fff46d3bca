"""The Memory page. With words it is `afterword recall`, and without them `afterword list`."""

from typing import Any

from starlette.responses import Response

from afterword import Hit, clock
from afterword.errors import InvalidInput, require
from afterword.facade import FACT_KINDS, REACHES, TIERS, TYPES
from afterword.viewer.request import PageRequest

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
