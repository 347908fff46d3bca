"""Building a session's briefing within its budget, and handing it over.

`build` chooses the rules and facts that fit, and then renders them. It writes nothing. `deliver` records what a
session was given.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from afterword import clock, rendering
from afterword.host_specs import spec_of
from afterword.recall import sections
from afterword.recall.sections import FACTS, RULES, Section
from afterword.recall.sources import Sources
from afterword.scope.freshness import Hit
from afterword.sessions import activity, texts
from afterword.sessions.state import Session
from afterword.store.records import Record
from afterword.text.encoding import byte_length
from afterword.workspace import Workspace

RESERVE = 900  # of the host's cap, for the frame, the clock and a line about a problem
_OF_THE_CONVERSATION = 0.65  # of `recall.tokens`. The rest is for what the task turns out to need
_SHARE = 0.3  # of the budget, for each section but the rules and the facts
_LEAST_SHARE = 600  # bytes
_CORE_SHARE = 0.45
_FRAME = 200  # bytes, for what wraps the notes
_HEADING = 36  # bytes, above the rules or the facts
_MORE_RULES = 100  # for the line that says how many did not fit


class Briefing(NamedTuple):
    text: str
    rules: list[Record]
    facts: list[Hit]
    sections: dict[str, str]  # each one's text, by name

    @property
    def record_ids(self) -> list[str]:
        return [rule.id for rule in self.rules] + [hit.id for hit in self.facts]


def build(workspace: Workspace, cap: int | None = None, in_host_memory: Collection[str] | None = None) -> Briefing:
    """Choose and render what a new session is told. `cap` and `in_host_memory` default to those of its host.

    Rules come first, and may pass the budget, though never the host's cap. Core facts have room set aside. The other
    sections each get a share, and the remaining facts what those leave.
    """
    workspace.switch.require_on()
    cap = cap or spec_of(workspace.origin.get("host", "")).context_cap
    sources, found, settings = Sources(workspace, in_host_memory), sections.find(workspace), workspace.settings
    tokens = min(settings.briefing.tokens, int(settings.recall.tokens * _OF_THE_CONVERSATION))
    budget = min(tokens * 4, cap - RESERVE) - _FRAME  # in bytes, which bound UTF-16 units
    rendered = dict.fromkeys(found, "")

    rules, rendered[RULES] = _rules(found[RULES], sources, cap)
    room = budget - byte_length(rendered[RULES])

    fact_line = _macro(workspace, "fact")
    sizes = {hit.id: byte_length(fact_line(hit, files=False)) + 1 for hit in sources.facts}
    core = sum(sizes[hit.id] for hit in sources.facts if hit.record.reach == "core")
    set_aside = min(core, int(budget * _CORE_SHARE)) + _HEADING if core else 0
    share = max(int(budget * _SHARE), _LEAST_SHARE)
    for name, section in found.items():
        if name in (RULES, FACTS):
            continue
        text = section.render_or_last_good(sources)
        rendered[name] = rendering.whole_lines(text, min(room - set_aside, share), byte_length)
        if rendered[name]:
            room -= byte_length(rendered[name]) + 2

    fitting = _facts_that_fit(sources.facts, sizes, room - _HEADING)
    facts, rendered[FACTS] = found[FACTS].render_list(sources, "facts", fitting, room, byte_length)

    notes = "\n\n".join(text for name, text in rendered.items() if text and name != RULES)
    parts = [rendered[RULES], rendering.render(workspace.home, "notes.md", notes=notes)]
    return Briefing("\n\n".join(filter(None, parts)), rules, facts, rendered)


def rules_only(workspace: Workspace, cap: int) -> Briefing:
    """Build what a subagent is given."""
    rules, text = _rules(sections.template(workspace, RULES), Sources(workspace), cap)
    return Briefing(text, rules, [], {RULES: text})


def _rules(section: Section, sources: Sources, cap: int) -> tuple[list[Record], str]:
    """Choose the rules that fit under the host's cap, from the top, and render them."""
    rule_line, room = _macro(sources.workspace, "rule"), cap - RESERVE - _MORE_RULES
    fitting, used = [], _HEADING
    for rule in sources.rules:
        used += rendering.utf16_length(rule_line(rule)) + 1
        if used > room:
            break
        fitting.append(rule)
    shown, text = section.render_list(sources, "rules", fitting, room, rendering.utf16_length)
    if left_out := len(sources.rules) - len(fitting):
        text += "\n" + rendering.render(sources.workspace.home, "more-rules.md", count=left_out)
    return shown, text


def _facts_that_fit(best_first: Sequence[Hit], sizes: dict[str, int], room: int) -> list[Hit]:
    """Choose facts from the top. One that does not fit is passed over, since a shorter one may."""
    chosen = []
    for hit in best_first:
        if sizes[hit.id] <= room:
            chosen.append(hit)
            room -= sizes[hit.id]
    return chosen


def _macro(workspace: Workspace, name: str) -> Callable[..., str]:
    """Return the macro that words one rule or fact, by which its size is known before it is chosen."""
    lines = rendering.environment(workspace.home.path).get_template("lines.md").module
    macro: Callable[..., str] = getattr(lines, name)
    return macro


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
    """Note a briefing's size and its records among what a session was given."""
    if built.text:
        sizes = [("", rendering.estimate_tokens(built.text)), *((id, 0) for id in built.record_ids)]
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
    """Return the lines that follow a briefing. They are not part of it, because they differ every time."""
    return rendering.render(workspace.home, "clock.md", now=clock.now(), began=session.began_at)
