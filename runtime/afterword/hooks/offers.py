"""The notices that the person may answer: new preferences, proposals that wait, and what may hold in every project.

Each is found by reading the store, so it appears whoever wrote it, and whether or not the person was there then.
"""

from collections.abc import Sequence

from afterword.hooks.context import HookContext
from afterword.hooks.events import lines
from afterword.host_specs import spec_of
from afterword.store import USER, news, records
from afterword.store.records import Record

_MOST_SHOWINGS = 3  # of one proposal. After that it waits in silence
_MOST_PROPOSALS = 3  # in one notice


def after_a_turn(hook: HookContext) -> str:
    """Show what the person has never been shown."""
    return _show(hook, most_showings=1)


def at_a_start(hook: HookContext) -> str:
    """Show what the person has never been shown, and remind them of proposals, a few times each."""
    return _show(hook, most_showings=_MOST_SHOWINGS)


def _show(hook: HookContext, most_showings: int) -> str:
    if hook.event.headless or not hook.can_write or not spec_of(hook.host.name).shows_notices:
        return ""  # whoever reads a headless run's output may be an agent, which is told no proposal
    waiting = records.waiting(hook.db, hook.workspace.scopes)
    waiting = [record for record in waiting if not record.is_loaded_by(hook.host.name)]  # it follows those already
    shown = _due(hook, waiting, most_showings)[:_MOST_PROPOSALS]
    as_proposals = {id for record in shown for id in record.sources}
    unseen = _take(hook, "preference")
    new = [one for one in unseen if one.id not in as_proposals and not _is_their_own_change(hook, one)]
    everywhere = _take(hook, "everywhere", "meant_for = 'user' AND quote != ''")
    return lines(
        _new_preferences(hook, new) if new else "",
        hook.say("notices/everywhere.md", offered=everywhere) if everywhere else "",
        _proposals(hook, waiting, shown) if shown else "",
    )


def _due(hook: HookContext, waiting: Sequence[Record], most_showings: int) -> list[Record]:
    """Count one more showing of each proposal that has not had its last, and return those, latest first."""
    db, showings = hook.db, [f"waiting {number}" for number in range(1, most_showings + 1)]
    finished = news.told(db, USER, showings[-1]) if waiting else set()
    unfinished = [record for record in reversed(waiting) if record.id not in finished]
    if not unfinished:
        return []
    with db.transaction():
        return [one for one in unfinished if any(news.first_time(db, USER, showing, one.id) for showing in showings)]


def _proposals(hook: HookContext, waiting: Sequence[Record], shown: Sequence[Record]) -> str:
    tried = {}
    if checked := [record for record in shown if record.check]:
        from afterword.browse import trials

        unseen = [record for record in checked if trials.is_unseen(hook.workspace, record)]
        stays = spec_of(hook.host.name).keeps_notices
        tried = trials.show(hook.workspace, unseen[:1], is_sure_to_be_seen=stays)  # more would fill the screen
    return hook.say("notices/waiting.md", waiting=waiting, shown=shown, trials=tried)


def _take(hook: HookContext, topic: str, condition: str = "TRUE") -> list[Record]:
    """Return the vouched preferences that have not been shown under this topic, and mark them as shown."""
    db, found = hook.db, []
    untold, values = news.untold(USER, topic)
    for scope in hook.workspace.scopes:
        found += records.vouched_preferences(db, scope, (f"{condition} AND {untold}", values))
    if not found:
        return []
    with db.transaction():
        return [record for record in found if news.first_time(db, USER, topic, record.id)]


def _is_their_own_change(hook: HookContext, preference: Record) -> bool:
    """Say whether the person edited or widened it. A model's new wording is shown, since it is told as theirs."""
    from afterword.store import changes  # most stops have no new preference to show

    change = changes.get(hook.db, preference.changeset)
    return bool(preference.quote and change and change.kind in ("edit", "widen"))


def _new_preferences(hook: HookContext, new: Sequence[Record]) -> str:
    """Show these with the lines that they ended, so that none is lost unseen."""
    from afterword.store import changes

    ended = {
        one.id: [old for old in changes.written(hook.db, one.changeset) if old.replaced_by == one.id] for one in new[:5]
    }
    return hook.say("notices/new-preferences.md", new=new, ended=ended)
