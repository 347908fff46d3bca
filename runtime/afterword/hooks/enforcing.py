"""Holding an agent to the approved rules' checks: before each act, and once when it wants to finish."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from afterword.hooks.context import HookContext
from afterword.hooks.events import REMINDER_MARK, Answer
from afterword.sessions import state, stops
from afterword.store import check_flags
from afterword.store.records import Record
from afterword.switch import Switch

if TYPE_CHECKING:
    from afterword.checks import Act


class _Call(NamedTuple):
    acts: list["Act"]
    by_project: list[tuple[list["Act"], list[Record]]]  # the acts as seen from each root, and the rules with a check
    broken: dict[str, Record]  # by id


def before_an_act(hook: HookContext) -> Answer:
    """Stop a tool call that breaks a rule, unless the person has allowed it."""
    call = _judged(hook)
    answer = _answer_to_breaking(hook, call.broken, ascii(call.acts)) if call.broken else Answer()
    if answer.verdict != "deny":
        _note_what_is_owed(hook, call)
    return answer


def lets_through(hook: HookContext) -> bool:
    """Say whether a tool call breaks no rule. It does no harm if the same call then comes to `before_an_act`."""
    call = _judged(hook)
    if not call.broken:
        _note_what_is_owed(hook, call)
    return not call.broken


def _judged(hook: HookContext) -> _Call:
    db, own, checked = hook.db, hook.workspace, check_flags.checked_projects(hook.db)
    if not (set(checked) & set(own.scopes) or hook.has_flag("unchecked")):
        check_flags.settle(db, hook.event.session, own.project)
    if not checked:
        return _Call([], [], {})
    from afterword import checks
    from afterword.hooks import acts

    done = acts.of(hook.event, own.checkout)
    by_project = [(done, check_flags.checked_rules(db, own.scopes))]
    by_project += [one for project in checked if project not in own.scopes for one in _in_another(hook, project, done)]
    broken = {rule.id: rule for seen, rules in by_project for act in seen for rule in checks.judge(act, rules)}
    return _Call(done, by_project, broken)


def _in_another(hook: HookContext, project: str, done: list["Act"]) -> Iterator[tuple[list["Act"], list[Record]]]:
    """Yield the acts as seen from each of a project's checkouts that they name, with its rules, bounded to that."""
    from afterword.scope.neighbours import checkout_with  # which most calls do without

    own = hook.workspace
    for root in check_flags.roots(hook.db, project):
        named = [act for act in done if os.path.basename(root) in f"{act.folder} {act.text}"]
        if own.checkout.root.is_relative_to(root):  # it encloses the session's project, so only its own files count
            files = ((act, checkout_with(own, act.text)) for act in named if act.kind != "command")
            named = [act for act, checkout in files if checkout and str(checkout.root) == root]
        if named and not Switch(hook.db.home, root).off_by():
            rules = check_flags.checked_rules(hook.db, [project])
            seen = [act._replace(root=root, worktrees=()) for act in named]
            yield seen, [rule._replace(package=os.path.join(root, rule.package)) for rule in rules]


def _note_what_is_owed(hook: HookContext, call: _Call) -> None:
    """Follow the checks on finishing from act to act. The activity log would not do, since a pause leaves it empty."""
    if not any("after" in rule.check for _, rules in call.by_project for rule in rules):
        return
    from afterword import checks

    session = hook.event.session
    owed = stops.owed(hook.db, session)
    still_owed = {rule.id for done, rules in call.by_project for rule in checks.unfinished(done, rules, owed)}
    stops.owe(hook.db, session, still_owed - owed)
    stops.release(hook.db, session, owed - still_owed)


def _answer_to_breaking(hook: HookContext, broken: dict[str, Record], act: str) -> Answer:
    """Deny an act, or put it to the person if the agent has just been denied the very same one."""
    from afterword.text.hashing import short_hash

    event, db = hook.event, hook.db
    digest = short_hash(event.session + act, 8)
    with db.transaction():  # of two calls at once, only one gets a single allowance
        session = hook.track()
        allowed = stops.allowances(db, session.id)
        rules = [rule for id, rule in broken.items() if id not in allowed]
        if not rules:
            stops.use_up(db, session.id, broken)
            return Answer()
        can_ask = hook.host.asks_about_acts and not (session.headless or event.subagent)
        asks = can_ask and stops.was_just_stopped(db, session.id, digest)
        ids = [rule.id for rule in rules]
        stops.note(db, session, ids, "asked" if asks else "stopped", digest, event.tool.call if asks else "")
    if asks:
        return Answer(verdict="ask", reason=hook.say("checks/question.md", rules=rules))
    is_attended = hook.host.has_typed_commands and not session.headless
    reason = hook.say("checks/stopped.md", rules=rules, can_ask=can_ask, is_attended=is_attended)
    notice = hook.say("checks/notice.md", rules=rules) if is_attended else ""
    return Answer(verdict="deny", reason=reason, notice=notice)


def before_finishing(hook: HookContext, owed: set[str]) -> Answer | None:
    """Continue the turn, because an edit still lacks what these rules say must follow it."""
    event, db = hook.event, hook.db
    if event.planning or not hook.can_write:
        return None
    session = state.get(db, event.session)
    if session is None or session.guard or session.previewing:  # such a turn may run nothing
        return None
    allowed = stops.allowances(db, session.id)
    checked = check_flags.checked_rules(db, check_flags.checked_projects(db))
    rules = [rule for rule in checked if rule.id in owed and rule.id not in allowed]
    with db.transaction():
        stops.release(db, session.id, owed)
        stops.use_up(db, session.id, owed)
        stops.note(db, session, [rule.id for rule in rules], "stopped")
    if not rules:
        return None
    reminder = hook.say("checks/unfinished.md", rules=rules)
    hook.set_flag("reminded", True)
    return Answer(reminder=f"{REMINDER_MARK} {reminder}")
