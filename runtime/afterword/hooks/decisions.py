"""The typed commands with which a person decides: on rules and skills, on preferences, and on what a rule stopped.

What they typed is their word, so no model and no dialog comes between. The replies go to them alone.
"""

from collections.abc import Callable, Sequence

from afterword import rendering
from afterword.browse import inbox, preferences, trials
from afterword.browse.chosen_project import ChosenProject
from afterword.browse.inbox import Outcome
from afterword.errors import AfterwordError, InvalidInput, NotFound
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, lines
from afterword.sessions import stops
from afterword.store import check_flags, news, records
from afterword.store.records import SHORT_ID, Record
from afterword.write import review, skill_doubts

_MOST_CHECKS = 5  # in one reply, since a host cuts a long one short


def run(hook: HookContext, name: str) -> Answer:
    """Answer the command of this name: rules, preferences, allow or widen."""
    words = hook.event.text.replace(",", " ").split()
    if name != "widen":  # which also takes a fact's key
        words = [word.lower() for word in words]
    if name in _LISTS and words[:1] in ([], ["list"]) and not hook.event.headless:  # whose reader may be an agent
        return Answer(reply=_LISTS[name](hook))
    if not hook.is_persons_word:
        return Answer(reply=hook.say("notices/cannot-ask.md"))
    try:
        return Answer(reply=_DECISIONS[name](hook, words))
    except AfterwordError as error:
        return Answer(reply=str(error))


def _list_rules(hook: HookContext) -> str:
    workspace = hook.workspace
    waiting = records.waiting(hook.db, workspace.scopes)
    active = review.listed(workspace, "rule", "active")
    shown, flagged = _show_checks(hook, waiting[:30]), skill_doubts.in_doubt(workspace, [], every_flagged=True)
    return hook.say("notices/rules.md", waiting=waiting, active=active, trials=shown, flagged=flagged)


def _list_preferences(hook: HookContext) -> str:
    return hook.say("notices/preferences.md", listed=preferences.listed(hook.workspace))


def _rules(hook: HookContext, words: list[str]) -> str:
    if words[:1] == ["retire"]:
        return _retire(hook, words[1:])
    ids = _ids_by_verb(words)
    approve, reject = review.named(hook.workspace, ids.get("approve", ()), ids.get("reject", ()))
    if unseen := _unseen_checks(hook, approve):
        return unseen
    outcome = inbox.review(_project(hook), [one.id for one in approve], [one.id for one in reject])
    if approve:
        news.note_arrival(hook.db)
    return outcome.text


def _ids_by_verb(words: list[str]) -> dict[str, list[str]]:
    """Read a line such as `approve a1 b2 and reject c3`."""
    chosen: dict[str, list[str]] = {}
    verb = ""
    for word in words:
        if word == "and":
            continue
        if word in ("approve", "reject"):
            verb = word
            chosen.setdefault(verb, [])
        elif verb:
            chosen[verb].append(word)
        else:
            break
    if not chosen or not all(chosen.values()):
        raise InvalidInput("Say approve or reject, and then the ids or all. /afterword:rules lists them.")
    return chosen


def _retire(hook: HookContext, ids: list[str]) -> str:
    rules = _active_rules(hook, ids)
    gone = _project(hook).memory.forget_all([rule.id for rule in rules], "Retired by the user")
    news.note_arrival(hook.db)
    said = [f"Retired the rule {rule.short_id}: {rule.text[:300]}" for rule in gone]
    return _with_its_undo(Outcome(lines(*said), gone[0].changeset))


def _preferences(hook: HookContext, words: list[str]) -> str:
    chosen = _project(hook)
    match words:
        case ["drop", *ids] if ids:
            return _with_its_undo(preferences.drop(chosen, ids))
        case ["rule", id]:
            rule = preferences.as_a_rule(chosen, id)
            as_named = rule._replace(id=id)  # the rule has no lasting id until it is written
            return _unseen_checks(hook, [as_named]) or _with_its_undo(preferences.make_rule(chosen, id, rule.check))
    raise InvalidInput("Say drop and the ids, or rule and one id. /afterword:preferences lists them.")


def _allow(hook: HookContext, words: list[str]) -> str:
    for_the_session = "session" in words
    ids = [word for word in words if word not in ("once", "session")]
    if for_the_session and "once" in words:
        raise InvalidInput("Type /afterword:allow for once, or /afterword:allow session. A rule's id may follow.")
    rules = _active_rules(hook, ids)
    stops.allow(hook.db, hook.track(), [rule.id for rule in rules], for_session=for_the_session)
    return hook.say("notices/allowed.md", rules=rules, for_the_session=for_the_session)


def _active_rules(hook: HookContext, ids: list[str]) -> list[Record]:
    """Find active rules. With no id, they are those that the session's latest stopped act broke."""
    checked = check_flags.checked_rules(hook.db, check_flags.checked_projects(hook.db))  # some are other projects'
    named = {id: rule for rule in checked for id in (rule.id, rule.short_id)}
    ids = ids or list(stops.last_stopped(hook.db, hook.event.session))
    rules = [named.get(id) or review.find(hook.workspace, id) for id in ids]
    if not rules:
        raise NotFound("No rule has stopped anything in this session. Give the rule's id.")
    for rule in rules:
        if (rule.type, rule.status) != ("rule", "active"):
            raise NotFound(f"{rule.short_id} is not an active rule.")
    return rules


def _widen(hook: HookContext, ids: list[str]) -> str:
    if not ids:
        raise InvalidInput("Give the id of the fact that every project should know.")
    memory = _project(hook).memory
    return hook.say("notices/widened.md", facts=[memory.widen(id) for id in ids])


def _unseen_checks(hook: HookContext, to_approve: Sequence[Record]) -> str:
    """Show the checks among these that the person has not been shown, if any. Until then, nothing is approved."""
    unseen = [one for one in to_approve if one.status != "active" and trials.is_unseen(hook.workspace, one)]
    if not unseen:
        return ""
    shown, again = unseen[:_MOST_CHECKS], f"/afterword:{hook.event.name} {hook.event.text.strip()}"
    return hook.say("notices/unseen-check.md", records=shown, trials=_show_checks(hook, shown), again=again)


def _show_checks(hook: HookContext, listed: Sequence[Record]) -> dict[str, list[str]]:
    return trials.show(
        hook.workspace, [one for one in listed if trials.has_effects(hook.workspace, one)][:_MOST_CHECKS]
    )


def _project(hook: HookContext) -> ChosenProject:
    return ChosenProject.on_a_persons_word(hook.workspace)


def _with_its_undo(outcome: Outcome) -> str:
    undo = f"To take it back: afterword undo {outcome.changeset[:SHORT_ID]}" if outcome.changeset else ""
    return lines(*(rendering.line(line) for line in outcome.text.splitlines()), undo)


_LISTS: dict[str, Callable[[HookContext], str]] = {"rules": _list_rules, "preferences": _list_preferences}
_DECISIONS: dict[str, Callable[[HookContext, list[str]], str]] = {
    "rules": _rules,
    "preferences": _preferences,
    "allow": _allow,
    "widen": _widen,
}
