"""Erasing for good: a page that shows what will go, and the confirmation of just that."""

import hashlib
from itertools import groupby

from starlette.responses import RedirectResponse, Response

from afterword.facade import purges
from afterword.viewer.request import Notice, PageRequest


def ask(request: PageRequest) -> Response:
    """For the records that were ticked."""
    return RedirectResponse(request.url("/erase", id=request.ids, back=request.back), 303)


def preview(request: PageRequest, error: str = "") -> Response:
    planned = _purge(request, dry_run=True)
    lines = _told(request, planned, preview=True).splitlines()
    return request.page(
        "erase",
        409 if error else 200,
        blocks=[(is_list, list(some)) for is_list, some in groupby(lines, lambda line: line.startswith("  "))],
        has_other_versions=any(record.id not in request.ids for record in planned.versions),
        seen=_digest(planned),
        error=error,
    )


def erase(request: PageRequest) -> Response:
    if request.form.get("seen") != _digest(_purge(request, dry_run=True)):
        return preview(
            request, "Memory has changed since you looked, so nothing was erased. This is what would go now."
        )
    erased = _purge(request, dry_run=False)
    request.site.notices.clear()  # they may quote it
    back = "" if request.back.startswith("/records/") else request.back
    return request.tell(Notice(_told(request, erased, preview=False)), back or "/memory")


def _purge(request: PageRequest, *, dry_run: bool) -> purges.Erased:
    return request.memory.purge(*request.ids, one_version=bool(request.query.get("one_version")), dry_run=dry_run)


def _told(request: PageRequest, erased: purges.Erased, *, preview: bool) -> str:
    return purges.told(request.memory, erased, preview=preview).replace("&lt;", "<")  # the page does its own escaping


def _digest(planned: purges.Erased) -> str:
    ids = sorted(planned.ids), sorted(record.id for record in planned.blanked)
    return hashlib.sha256(repr(ids).encode()).hexdigest()[:16]
