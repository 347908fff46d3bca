"""What waits for a person: proposals with their evidence, open conflicts, and facts whose code has changed."""

import time
from typing import NamedTuple

from starlette.responses import Response

from afterword.briefing.sources import disputes
from afterword.errors import Refused
from afterword.recall.freshness import Freshness
from afterword.store import browsing, records, sessions
from afterword.store.records import Record
from afterword.viewer.request import MOST_CONFLICTS, PAGE, PageRequest
from afterword.write import skills

# Staleness is found by reading files and asking git, so one page looks only so far, and offers to go on.
_CHECKED_FACTS = 300
_CHECKING_SECONDS = 1.0


class Proposal(NamedTuple):
    record: Record
    first: Record  # as it was proposed, before any edit
    session: sessions.Session | None = None
    summary: str = ""  # of the work in which it came up
    prompts: tuple[str, ...] = ()
    file: str = ""  # a skill's, as it would be written
    path: str = ""
    obstacle: str = ""


def page(request: PageRequest) -> Response:
    waiting = records.waiting(request.db, request.workspace.scopes)
    conflicts = disputes(request.workspace, MOST_CONFLICTS)
    stale, unchecked_before = _stale(request)
    limit, offset = request.window
    return request.page(
        "inbox",
        proposals=[proposal(request, record) for record in waiting[offset : offset + PAGE]],
        proposal_count=len(waiting),
        conflicts=conflicts[offset : offset + PAGE],
        conflict_count=len(conflicts),
        has_more=max(len(waiting), len(conflicts)) >= offset + limit,
        stale=stale,
        unchecked_before=unchecked_before,
    )


def proposal(request: PageRequest, record: Record) -> Proposal:
    db = request.db
    first = records.lineage(db, record)[0] if record.supersedes else record
    first = browsing.beliefs(db, first.id, 1)[0]
    found = Proposal(record, first, sessions.get(db, first.origin.get("session", "")))
    if not request.is_person:  # the evidence tends to repeat the words that are being withheld
        return found
    entry = browsing.last_written(db, first.changeset)
    is_a_save = entry and entry.kind in ("capture", "session_save") and isinstance(entry.body, dict)
    found = found._replace(
        summary=str(entry.body.get("summary") or "") if entry and is_a_save else "",
        prompts=tuple(browsing.prompts_before(db, first.origin.get("session", ""), first.recorded_at, 3)),
    )
    if record.type == "rule":
        return found
    found = found._replace(file=skills.render(request.workspace, record))
    try:
        require_checkout(request)
        return found._replace(
            path=request.workspace.checkout.relative(str(skills.target(request.workspace, str(record.key))))
        )
    except Refused as error:
        return found._replace(obstacle=str(error))


def require_checkout(request: PageRequest) -> None:
    if request.folder is None:
        raise Refused(f"This needs the files of {request.project.name}. Run `afterword ui` in its folder.")


def _stale(request: PageRequest) -> tuple[list[Record], int | None]:
    """The stale facts found, and the place to go on from if some were left unchecked."""
    if request.folder is None:
        return [], None
    before = request.number("before", 1) if "before" in request.query else None
    facts = browsing.about_code(request.db, request.project_id, before, _CHECKED_FACTS + 1)
    freshness, deadline = Freshness(request.workspace), time.monotonic() + _CHECKING_SECONDS
    stale: list[Record] = []
    for place, fact in enumerate(facts):
        if place == _CHECKED_FACTS or len(stale) == PAGE or (place and time.monotonic() > deadline):
            return stale, fact.doc + 1
        if freshness.hit(fact).stale:
            stale.append(fact)
    return stale, None
