"""What a hook shows the person once: what a capture kept, its conflicts, changes made unasked, and a sync's work."""

from collections import Counter

from afterword.hooks import offers
from afterword.hooks.context import HookContext
from afterword.hooks.events import lines
from afterword.sessions.state import Session, Span
from afterword.store import USER, news, records
from afterword.store.records import Record


def after_a_turn(hook: HookContext, session: Session, span: Span | None) -> str:
    """Return the notices for the end of a turn. `session` and its latest `span` are as they were during it."""
    captured = ""
    if span and span.is_quiet and span.changeset and span.token != session.announced:
        captured = _left_by_capture(hook, span)
    return lines(captured, offers.after_a_turn(hook), unseen_changes(hook), synced(hook))


def _left_by_capture(hook: HookContext, span: Span) -> str:
    """Show a quiet capture's conflicts. The code does it, so they appear whatever the model says."""
    conflicts = records.current(hook.db, hook.workspace.project, "conflict")
    opened = [conflict for conflict in reversed(conflicts) if conflict.origin.get("span") == span.token]
    return hook.say("notices/conflicts.md", conflicts=opened) if opened else ""


def kept(hook: HookContext, span: Span) -> str:
    """Count what a span's save wrote. It quotes nothing, because a host may show the line to the model."""
    from afterword.store import changes

    written = changes.written(hook.db, span.changeset) if span.changeset else []
    counts = Counter(noun for record in written if (noun := _noun(record)))
    has_handoff = any(record.type == "state" for record in written)
    return hook.say("notices/captured.md", span=span, counts=sorted(counts.items()), has_handoff=has_handoff)


def _noun(record: Record) -> str:
    if record.has_ended or record.type in ("event", "state"):
        return ""
    if record.status == "pending":
        return f"proposed {record.type}"
    if record.type == "fact" and record.kind == "preference":
        return "preference"
    return "note" if record.type == "entity" else record.type


def unseen_changes(hook: HookContext) -> str:
    """Show clones that were split, an agent's writes that were for every project, and preferences it dropped."""
    db = hook.db
    if hook.event.headless:
        return ""
    items = news.take(db, hook.workspace.scopes, ["unseen"])
    if not items:
        return ""
    from afterword.store import changes

    kept_in_project, changed, parted, dropped = [], [], [], []
    for _, _, id, project in items:
        changeset = changes.get(db, id)
        if not changeset or changeset.undone_by:
            continue
        written = changes.written(db, changeset.id)
        for row in written:
            fact = records.get(db, row.id) if row.meant_for == "user" else None
            if fact and not fact.has_ended and not fact.quote:  # `offers` shows those
                kept_in_project.append(fact)
            if row.quote and row.type == "fact" and row.status == "archived" and row.project != USER:
                dropped.append(row)
        if changeset.kind == "parting":
            parted.append(changeset)
        elif project == USER:
            in_user_scope = [row for row in written if row.project == USER]
            added = [row for row in in_user_scope if not row.has_ended]
            changed.append((changeset, added or in_user_scope))
    return hook.say("notices/untold.md", held=kept_in_project, changed=changed, parted=parted, dropped=dropped)


def synced(hook: HookContext) -> str:
    """Show what a sync sent, withdrew or rearranged."""
    if hook.event.headless or not news.is_waiting(hook.db, hook.workspace.scopes):
        return ""
    from afterword.sync import notices

    return notices.synced(hook.workspace)


def corrections(hook: HookContext) -> str:
    """Show what a sync has corrected."""
    from afterword.sync import notices

    return notices.corrections(hook.workspace)


def imports_on_offer(hook: HookContext) -> str:
    """Show what there is to bring in, once in a project."""
    workspace = hook.workspace
    if hook.event.headless or not news.first_time(hook.db, workspace.project, "imports"):
        return ""
    from afterword.importers import offering
    from afterword.store import changes

    latest = changes.log(hook.db, workspace.project, 50, with_visitors=False)
    imports = [one for one in latest if one.kind == "import" and not one.undone_by]
    sources = [one.origin.get("source", "") for one in imports]
    return offering.offer(workspace.home, workspace.checkout, hook.host.name, imported=sources)


def latest_problem(hook: HookContext) -> str:
    """Show the latest failure of a hook or of a background job."""
    home = hook.workspace.home
    problem = home.problem()
    if not problem:
        return ""
    home.mark_problem_told()
    return hook.say("notices/problem.md", problem=problem)
