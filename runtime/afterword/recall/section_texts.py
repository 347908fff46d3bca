"""How each of our own sections of the briefing is worded.

These are functions and not templates, because importing Jinja2 would be a third of a session's start.
"""

from collections.abc import Callable

from afterword import clock, rendering
from afterword.recall.sources import Sources
from afterword.rendering import line, under
from afterword.write.handoffs import Handoff

RULES, PREFERENCES, HABITS, FACTS = "10-rules", "15-preferences", "16-habits", "90-facts"
HANDOFF, WARNINGS, CONFLICTS = "20-handoff", "30-warnings", "40-conflicts"


def _rules(memory: Sources) -> str:
    return under("## Rules that the user approved", map(rendering.rule_line, memory.rules))


def _preferences(memory: Sources) -> str:
    heading = (
        "## What the user has told you in earlier sessions\n"
        "Work this way without being asked again, unless they now say otherwise."
    )
    return under(heading, map(rendering.preference_line, memory.preferences))


def _habits(memory: Sources) -> str:
    heading = "## How to work here (noted by an agent, not the user's words)"
    return under(heading, map(rendering.preference_line, memory.habits))


def _handoff(memory: Sources) -> str:
    handoff = memory.handoff
    if not handoff:
        return ""
    commits, traces = memory.since_handoff
    lines = [f"Summary: {line(handoff.summary, 500)}"] if handoff.summary else []
    if traces and (outcome := traces[-1].body.get("last answer")):
        lines.append(f"Last outcome since: {line(outcome, 160)}")
    lines += [f"- After the merge: {line(step, 200)}" for step in handoff.after_merge[:4]]
    lines += [f"- Next: {line(step, 200)}" for step in handoff.forward[:8]]  # the newest. A capture is shown them all
    later = []
    if commits:
        later.append(f"{len(commits)} commits" if commits[1:] else "1 commit")
    if traces:
        later.append(
            f"{len(traces)} sessions that were not captured" if traces[1:] else "a session that was not captured"
        )
    since = f"; since then, {' and '.join(later)}" if later else ""
    return under(f"## Where {_place(handoff, 'the work')} left off ({clock.day(handoff.at)}{since})", lines)


def _place(handoff: Handoff, unnamed: str) -> str:
    branch = line(handoff.branch, 80) or unnamed
    return f"{line(handoff.package, 80)}/ on {branch}" if handoff.package else branch


def _warnings(memory: Sources) -> str:
    warnings = memory.handoff.warnings if memory.handoff else []
    return under("## Warnings", (f"- {line(warning, 200)}" for warning in warnings[:12]))


def _conflicts(memory: Sources) -> str:
    heading = f"## Open conflicts\nWhen the user answers one, call memory_save with {rendering.HOW_TO_SETTLE}:"
    return under(heading, map(rendering.dispute_line, memory.conflicts[:5]))


def _priorities(memory: Sources) -> str:
    lines = []
    for number, item in enumerate(memory.priorities[:30], 1):
        mark = " (untouched for over 14 days)" if item["stale"] else ""
        lines.append(f"{number}. {line(item['title'], 120)}{mark}")
    return under("## Priorities", lines)


def _branches(memory: Sources) -> str:
    lines = []
    for other in memory.other_branches:
        gist = other.summary or next(iter(other.forward), "")
        lines.append(f"- {_place(other, 'no branch')} ({clock.day(other.at)}): {line(gist, 160)}")
    has_packages = any(other.package for other in memory.other_branches)
    return under("## Other branches and packages" if has_packages else "## Other branches", lines)


def _entities(memory: Sources) -> str:
    return under("## Entities", (f"- {line(entity.text, 140)}" for entity in memory.entities[:5]))


def _facts(memory: Sources) -> str:
    return under("## Facts (memory_search finds more)", (rendering.fact_line(hit, files=False) for hit in memory.facts))


OURS: dict[str, Callable[[Sources], str]] = {
    RULES: _rules,
    PREFERENCES: _preferences,
    HABITS: _habits,
    HANDOFF: _handoff,
    WARNINGS: _warnings,
    CONFLICTS: _conflicts,
    "50-priorities": _priorities,
    "60-branches": _branches,
    "70-entities": _entities,
    FACTS: _facts,
}
