"""What the person has not seen: an agent's write to their own scope, clones parting, or a sync's work."""

from afterword.hooks.context import HookContext
from afterword.store import news


def take(hook: HookContext) -> str:
    return "\n".join(filter(None, [_changes(hook), synced(hook)]))


def synced(hook: HookContext) -> str:
    if hook.event.headless or not news.is_waiting(hook.db, hook.workspace.scopes):
        return ""
    from afterword.recall import arrivals

    return arrivals.synced(hook.workspace)


def _changes(hook: HookContext) -> str:
    db = hook.db
    if hook.event.headless or not (waiting := news.take(db, hook.workspace.scopes, ["unseen"])):
        return ""
    from afterword.store import changes, records

    held, changed, parted = [], [], []
    for _, _, id, project in waiting:
        changeset = changes.get(db, id)
        rows = changes.written(db, id) if changeset and not changeset.undone_by else []
        now = (records.get(db, row.id) for row in rows if row.data.get("meant_for") == "user")
        held += [fact for fact in now if fact and fact.tier != "archive"]
        if changeset and not changeset.undone_by and changeset.kind == "parting":
            parted.append(changeset)
        elif changeset and not changeset.undone_by and project == records.USER:
            theirs = [row for row in rows if row.project == records.USER]
            changed.append((changeset, [row for row in theirs if row.tier != "archive"] or theirs))
    return hook.say("notices/untold.md", held=held, changed=changed, parted=parted)
