"""What a capture's prompt asked about. Once that capture has saved, later ones are not asked the same."""

from collections.abc import Mapping, Sequence

from afterword.recall.talk import Remark
from afterword.sessions import state
from afterword.sessions.state import Span
from afterword.store import notes
from afterword.workspace import Workspace

_MOST_REMEMBERED = 500


def keep(workspace: Workspace, span: Span, stale: Mapping[str, str], talk: Sequence[Remark]) -> None:
    """`stale` has each fact's id, with a mark of the code as it now is."""
    said = {remark.session: remark.at for remark in sorted(talk)}
    notes.put(workspace.db, f"shown:{span.session}", [span.token, stale, said])


def asked(workspace: Workspace) -> dict[str, str]:
    """The stale facts that a capture has been asked about, with the code's mark then."""
    return dict(notes.get(workspace.db, f"asked:{workspace.project}", {}))


def settle(workspace: Workspace, span: Span) -> None:
    """Call it inside the save's transaction."""
    db = workspace.db
    token, stale, said = notes.take(db, f"shown:{span.session}") or ("", {}, {})
    if token != span.token:
        return
    if stale:
        notes.put(db, f"asked:{workspace.project}", [*(asked(workspace) | stale).items()][-_MOST_REMEMBERED:])
    for id, at in said.items():
        if session := state.get(db, id):
            state.put(db, session._replace(covered_at=max(at, session.covered_at or 0)))
