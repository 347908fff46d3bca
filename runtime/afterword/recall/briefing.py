"""Building a session's briefing within its budget, and handing it over.

`build` chooses the rules, preferences and facts that fit, and then renders them. It writes nothing. `deliver` records
what a session was given.
"""

from collections.abc import Collection
from typing import NamedTuple

from afterword import clock, rendering
from afterword.host_specs import spec_of
from afterword.recall import sections
from afterword.recall.section_texts import CONFLICTS, FACTS, HABITS, HANDOFF, PREFERENCES, RULES, WARNINGS
from afterword.recall.sections import LISTS, Section
from afterword.recall.sources import Sources, is_core
from afterword.recall.unasked import RULES_REASON
from afterword.scope.freshness import Hit
from afterword.sessions import activity, texts
from afterword.sessions.state import Session
from afterword.store.records import Record
from afterword.text.encoding import byte_length, estimate_tokens, utf16_length
from afterword.workspace import Workspace

RESERVE = 900  # of the host's cap, for the frame, the clock and a line about a problem
_OF_THE_CONVERSATION = 0.65  # of `recall.tokens`. The rest is for what the task turns out to need
_PREFERENCES_SHARE = 0.82  # of the budget
_SHARE = 0.3  # of the budget, for each section that is no list
_LEAST_SHARE = 600  # bytes
_OLD_SHARE = 400  # bytes, for a handoff or conflicts that nobody has touched lately
_LATELY = 3 * clock.DAY
_CORE_SHARE = 0.45  # of what the preferences leave
_FILLED = 0.92  # of the budget. Facts that are neither core nor at hand fill a briefing only this far
_FRAME = 200  # bytes, for what wraps the notes
_HEADING = 36  # bytes, above the rules or the facts
_PREFERENCE_HEADINGS = 190  # bytes
_MORE_RULES = 100  # for the line that says how many did not fit


class Briefing(NamedTuple):
    text: str
    rules: list[Record]
    preferences: list[Hit]
    facts: list[Hit]
    sections: dict[str, str]  # each one's text, by name

    @property
    def record_ids(self) -> list[str]:
        return [rule.id for rule in self.rules] + [hit.id for hit in (*self.preferences, *self.facts)]


def build(workspace: Workspace, cap: int | None = None, in_host_memory: Collection[str] | None = None) -> Briefing:
    """Choose and render what a new session is told. `cap` and `in_host_memory` default to those of its host.

    Rules come first, and only the host's cap limits them. Preferences have the first claim on the budget, and core
    facts have room set aside. The other sections each get a share, warnings first, and the remaining facts some of
    what those leave.
    """
    workspace.switch.require_on()
    cap = cap or spec_of(workspace.origin.get("host", "")).context_cap
    sources, found = Sources(workspace, in_host_memory), sections.find(workspace)
    rendered = dict.fromkeys(found, "")

    rules, rendered[RULES] = _rules(found[RULES], sources, cap)
    budget = _budget(workspace, cap, rendered[RULES])
    preferences, lists = _preferences(found, sources, int(budget * _PREFERENCES_SHARE))
    rendered |= lists
    room = budget - sum(map(byte_length, lists.values()))

    sizes = {hit.id: byte_length(rendering.fact_line(hit, files=False)) + 1 for hit in sources.facts}
    core = sum(sizes[hit.id] for hit in sources.facts if is_core(hit.record))
    set_aside = min(core, int(room * _CORE_SHARE)) + _HEADING if core else 0
    old = _old_sections(sources)
    for name in sorted(found.keys() - set(LISTS), key=lambda name: (name != WARNINGS, name in old, name)):
        share = _OLD_SHARE if name in old else max(int(budget * _SHARE), _LEAST_SHARE)
        text = found[name].render_or_last_good(sources)
        rendered[name] = rendering.whole_lines(text, min(room - set_aside, share), byte_length)
        if rendered[name]:
            room -= byte_length(rendered[name]) + 2

    fitting = _facts_that_fit(sources, sizes, room - _HEADING, spare=int(budget * (1 - _FILLED)))
    facts, rendered[FACTS] = found[FACTS].render_list(sources, "facts", fitting, room, byte_length)
    return Briefing(_joined(rendered), rules, preferences, facts, rendered)


def for_a_subagent(workspace: Workspace, cap: int) -> Briefing:
    """Build what a subagent is given: the rules and the preferences. No host gives it the host's own memory."""
    sources = Sources(workspace, in_host_memory=())
    found = {name: sections.named(workspace, name) for name in (RULES, PREFERENCES, HABITS)}
    rules, text = _rules(found[RULES], sources, cap)
    preferences, lists = _preferences(found, sources, int(_budget(workspace, cap, text) * _PREFERENCES_SHARE))
    rendered = {RULES: text, **lists}
    return Briefing(_joined(rendered), rules, preferences, [], rendered)


def _budget(workspace: Workspace, cap: int, rules: str) -> int:
    """Return the room for all but the rules, in bytes, which bound the UTF-16 units of the host's cap."""
    settings = workspace.settings
    tokens = min(settings.briefing.tokens, int(settings.recall.tokens * _OF_THE_CONVERSATION))
    return max(min(tokens * 4, cap - RESERVE - utf16_length(rules)) - _FRAME, 0)


def _joined(rendered: dict[str, str]) -> str:
    """Join the sections. Only what the person approved or said stands outside the wrapper of the notes."""
    theirs = (RULES, PREFERENCES)
    notes = "\n\n".join(text for name, text in rendered.items() if text and name not in theirs)
    parts = [*(rendered[name] for name in theirs), rendering.as_notes(notes)]
    return "\n\n".join(filter(None, parts))


def _preferences(found: dict[str, Section], sources: Sources, room: int) -> tuple[list[Hit], dict[str, str]]:
    """Choose the preferences that fit, from the top, and render the person's own apart from the others."""
    fitting, used = set(), _PREFERENCE_HEADINGS
    for hit in sources.all_preferences:
        size = byte_length(rendering.preference_line(hit)) + 1
        if used + size <= room:
            fitting.add(hit.id)
            used += size
    told, rendered = [], {}
    for section, name in ((PREFERENCES, "preferences"), (HABITS, "habits")):
        chosen = [hit for hit in getattr(sources, name) if hit.id in fitting]
        shown, rendered[section] = found[section].render_list(sources, name, chosen, room, byte_length)
        told += shown
        room -= byte_length(rendered[section])
    return told, rendered


def _old_sections(sources: Sources) -> set[str]:
    """Name the sections about unfinished work that nobody has touched lately. They get little room, and get it last."""
    latest = {
        HANDOFF: sources.handoff.at if sources.handoff else 0,
        CONFLICTS: max((dispute.conflict.valid_from for dispute in sources.conflicts), default=0),
    }
    return {name for name, at in latest.items() if 0 < at < sources.workspace.db.now() - _LATELY}


def _rules(section: Section, sources: Sources, cap: int) -> tuple[list[Record], str]:
    """Choose the rules that fit under the host's cap, from the top, and render them."""
    room = cap - RESERVE - _MORE_RULES
    fitting, used = [], _HEADING
    for rule in sources.rules:
        used += utf16_length(rendering.rule_line(rule)) + 1
        if used > room:
            break
        fitting.append(rule)
    shown, text = section.render_list(sources, "rules", fitting, room, utf16_length)
    if left_out := len(sources.rules) - len(fitting):
        text += f"\n- ({left_out} more did not fit. `afterword rules list --status active` shows them all.)"
    return shown, text


def _facts_that_fit(sources: Sources, sizes: dict[str, int], room: int, spare: int) -> list[Hit]:
    """Choose facts from the top. One that does not fit is passed over, since a shorter one may.

    One that is neither core nor at hand must leave `spare` bytes, because a prompt chooses such facts better.
    """
    chosen = []
    for hit in sources.facts:
        is_needed = is_core(hit.record) or hit.id in sources.facts_at_hand
        if sizes[hit.id] <= (room if is_needed else room - spare):
            chosen.append(hit)
            room -= sizes[hit.id]
    return chosen


def deliver(workspace: Workspace, session: Session, cap: int | None = None) -> str:
    """Build a session's briefing, record that it was given, and return its text."""
    db, built = workspace.db, build(workspace, cap)
    before = texts.get(db, session.id, "briefing")
    if before not in (None, built.text):
        workspace.home.log(f"Briefing rebuilt for session {session.id}: {len(before)} -> {len(built.text)} chars")
    with db.transaction():
        keep(workspace, session, built)
        record(workspace, session, "briefing", built)
    return built.text


def keep(workspace: Workspace, session: Session, built: Briefing) -> None:
    """Store a briefing as the one that a session now has."""
    texts.put(workspace.db, session.id, "briefing", built.text)
    sections.keep(workspace, session, built.sections)


def record(workspace: Workspace, session: Session, reason: str, built: Briefing, subagent: str = "") -> None:
    """Note a briefing's size and its records among what a session was given. Its rules are noted apart."""
    of_rules = estimate_tokens(built.sections[RULES])
    if of_rules:
        sizes = [("", of_rules), *((rule.id, 0) for rule in built.rules)]
        activity.note_injection(workspace.db, session, RULES_REASON, sizes, subagent)
    if of_rest := estimate_tokens(built.text) - of_rules:
        sizes = [("", of_rest), *((hit.id, 0) for hit in (*built.preferences, *built.facts))]
        activity.note_injection(workspace.db, session, reason, sizes, subagent)


def was_delivered(workspace: Workspace, session: Session) -> bool:
    return texts.get(workspace.db, session.id, "briefing") is not None


def inherit(workspace: Workspace, parent: Session, fork: Session) -> None:
    """Record that a fork's context already holds all that its parent was given."""
    db = workspace.db
    kinds: list[texts.Kind] = ["briefing", "sections"]
    for kind in kinds:
        if (text := texts.get(db, parent.id, kind)) is not None:
            texts.put(db, fork.id, kind, text)
    activity.note_injection(db, fork, "fork", [(id, 0) for id in activity.already_injected(db, parent)])


def clock_lines(workspace: Workspace, session: Session) -> str:
    return rendering.clock_lines(clock.now(), session.began_at)
