"""Building a session's briefing within its budget, and handing it over."""

import os
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from afterword import clock, rendering
from afterword.errors import StoreError
from afterword.recall.sources import Sources
from afterword.sessions import activity
from afterword.sessions.state import Session
from afterword.store import notes
from afterword.text.redaction import redact
from afterword.workspace import Workspace

HOST_CAP = 10_000  # UTF-16 units, for one hook's context
ENTRY_POINTS = "afterword.sections"
_RULES, _FACTS = "10-rules", "90-facts"
_SHARE = 0.3  # of the budget, for each section but the rules and the facts
_CORE_SHARE = 0.45
_OF_THE_CONVERSATION = 0.65  # the rest is for what the task turns out to need
RESERVE = 900  # for the frame, the clock and a line about a problem

Section = Callable[[Sources], str]


class Briefing(NamedTuple):
    text: str
    held: list[str]  # the ids of the rules and facts in it


def build(workspace: Workspace, cap: int = HOST_CAP) -> Briefing:
    """Rules come first, and may pass the budget, though never the host's cap.

    Core facts have room set aside. The other sections each get a share, and the remaining facts what those leave.
    """
    workspace.switch.require_on()
    sources, settings = Sources(workspace), workspace.settings
    tokens = min(settings.briefing.tokens, int(settings.recall.tokens * _OF_THE_CONVERSATION))
    budget = min(tokens * 4, cap - RESERVE) - 200  # in bytes, which bound UTF-16 units
    texts = {name: _render(workspace, name, section, sources) for name, section in _sections(workspace)}
    rules = _rules_within(workspace, texts.pop(_RULES, ""), cap - RESERVE)
    facts = re.split(r"\n(?=\W{0,4}\[\w{8}\]|[-*#] )", texts.get(_FACTS, ""))  # each with any lines that hang from it
    core = [f"[{hit.record.short_id}]" for hit in sources.facts if hit.record.reach == "core"]
    set_aside = min(sum(_size(line) + 1 for line in facts if any(id in line for id in core)), int(budget * _CORE_SHARE))
    room = budget - _size(rules) - (set_aside and set_aside + _size(facts[0]) + 1)
    for name in (name for name in texts if name != _FACTS):
        texts[name] = rendering.whole_lines(texts[name], min(room, max(int(budget * _SHARE), 600)), _size)
        room -= _size(texts[name]) + 2 if texts[name] else 0
    if _FACTS in texts:
        texts[_FACTS] = _packed(
            facts,
            budget - _size(rules) - sum(_size(text) + 2 for name, text in texts.items() if text and name != _FACTS),
        )
    notes_text = "\n\n".join(filter(None, texts.values()))
    text = "\n\n".join(filter(None, [rules, rendering.render(workspace.home, "notes.md", notes=notes_text)]))
    held = [rule.id for rule in sources.rules if rendering.line(rule.text, 2000) in rules]
    return Briefing(text, held + [hit.id for hit in sources.facts if f"[{hit.record.short_id}]" in notes_text])


def rules_only(workspace: Workspace, cap: int = HOST_CAP) -> Briefing:
    """What a subagent is given."""
    sources = Sources(workspace)
    text = _rules_within(workspace, _template(workspace, f"briefing/{_RULES}.md", sources), cap - RESERVE)
    return Briefing(text, [rule.id for rule in sources.rules if rendering.line(rule.text, 2000) in text])


def _packed(lines: list[str], room: int) -> str:
    """From the top. An item that does not fit is passed over, since a shorter one may."""
    kept = []
    for line in lines:
        if _size(line) < room:
            kept.append(line)
            room -= _size(line) + 1
    if len(lines) == 1:  # a user's template with no items that we can tell apart
        return kept[0] if kept else rendering.whole_lines(lines[0], room, _size)
    return "" if len(kept) < len(lines) and all(line.startswith("#") for line in kept) else "\n".join(kept)


def _rules_within(workspace: Workspace, text: str, room: int) -> str:
    kept = rendering.whole_lines(text, room - 100, rendering.utf16_length)
    left_out = text.count("\n") - kept.count("\n")
    return f"{kept}\n{rendering.render(workspace.home, 'more-rules.md', count=left_out)}" if left_out else kept


def _sections(workspace: Workspace) -> list[tuple[str, Section]]:
    """Our templates, the user's and the installed entry points, in the order of their names."""
    sections: dict[str, Section] = {}
    for folder in (rendering.PLUGIN_ROOT, workspace.home.path):
        for file in (folder / "templates" / "briefing").glob("[!.]*.md"):
            sections[file.stem] = partial(_template, workspace, f"briefing/{file.name}")
    for point in _entry_points():
        sections[point.name] = partial(lambda point, sources: point.load()(sources), point)
    return sorted(sections.items())


def _entry_points() -> Iterable[Any]:
    """`importlib.metadata` costs three Python starts, so it is asked only if some package names our group."""
    folders = (folder for folder in sys.path if os.path.isdir(folder) and os.access(folder, os.R_OK))
    packages = (f"{folder}/{name}" for folder in folders for name in os.listdir(folder))
    listings = (f"{package}/entry_points.txt" for package in packages if package.endswith("-info"))
    if not any(ENTRY_POINTS.encode() in Path(file).read_bytes() for file in filter(os.path.isfile, listings)):
        return ()
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINTS)


def _template(workspace: Workspace, name: str, sources: Sources) -> str:
    return rendering.render(workspace.home, name, memory=sources)


def _render(workspace: Workspace, name: str, section: Section, sources: Sources) -> str:
    """A section that raises gives its last good text."""
    note = f"section:{workspace.project}:{sources.branch}:{sources.place.package}:{name}"
    last_good: str = notes.get(workspace.db, note, "")
    try:
        text = (section(sources) or "")[: HOST_CAP * 100].strip()
    except StoreError:
        raise
    except (Exception, SystemExit) as error:
        workspace.home.report_problem(f"The briefing section {name}", error)
        return last_good
    if text != last_good:
        text = redact(text)  # a user's section may draw on anything
        with suppress(StoreError):  # a store that cannot be written can still brief
            notes.put(workspace.db, note, text)
    return text


def _size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def deliver(workspace: Workspace, session: Session, kept: str | None = None, cap: int = HOST_CAP) -> str:
    """Build, then compare bytes. An in-process host passes the text it `kept`, and gets that object back if equal."""
    db, note = workspace.db, f"briefing:{session.id}"
    built = build(workspace, cap)
    text = built.text
    before: str | None = notes.get(db, note) if kept is None else kept
    if before == text:
        text = before
    elif before is not None:
        workspace.home.log(f"Briefing rebuilt for session {session.id}: {len(before)} -> {len(text)} chars")
    with db.transaction():
        notes.put(db, note, text)
        record(workspace, session, "briefing", built)
    return text


def was_delivered(workspace: Workspace, session: Session) -> bool:
    return notes.get(workspace.db, f"briefing:{session.id}") is not None


def inherit(workspace: Workspace, parent: Session, fork: Session) -> None:
    """A fork's context already holds all that its parent was given."""
    db = workspace.db
    if (text := notes.get(db, f"briefing:{parent.id}")) is not None:
        notes.put(db, f"briefing:{fork.id}", text)
    activity.note_injection(db, fork, "fork", [(id, 0) for id in activity.already_injected(db, parent)])


def record(workspace: Workspace, session: Session, reason: str, built: Briefing, subagent: str = "") -> None:
    if built.text:
        sizes = [("", rendering.estimate_tokens(built.text)), *((id, 0) for id in built.held)]
        activity.note_injection(workspace.db, session, reason, sizes, subagent)


def clock_lines(workspace: Workspace, session: Session) -> str:
    """Outside the comparison, because it differs every time."""
    return rendering.render(workspace.home, "clock.md", now=clock.now(), began=session.began_at)
