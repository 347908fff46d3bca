"""The briefing's sections: ours, the user's own templates, and installed entry points."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from afterword import rendering
from afterword.errors import StoreError
from afterword.recall.section_texts import FACTS, HABITS, OURS, PREFERENCES, RULES
from afterword.recall.sources import Sources
from afterword.scope import location
from afterword.sessions import state, texts
from afterword.sessions.state import Session
from afterword.text.redaction import redact
from afterword.workspace import Workspace

ENTRY_POINTS = "afterword.sections"
LISTS = (RULES, PREFERENCES, HABITS, FACTS)  # their records are chosen one by one, and count as told
_LONGEST = 1_000_000  # characters that are read of one section
_SESSIONS_TRIED = 20  # for a section's last good text

T = TypeVar("T")


class Section(NamedTuple):
    name: str
    write: Callable[[Sources], str]
    is_custom: bool

    def render(self, sources: Sources) -> str | None:
        """Return its text. If it raises, report that and return None."""
        try:
            text = (self.write(sources) or "")[:_LONGEST].strip()
        except StoreError:
            raise
        except (Exception, SystemExit) as error:
            sources.workspace.home.report_problem(f"The briefing section {self.name}", error)
            return None
        return redact(text) if self.is_custom else text  # ours show only what was redacted when it was stored

    def render_or_last_good(self, sources: Sources) -> str:
        text = self.render(sources)
        return _last_good(sources.workspace, self.name) if text is None else text

    def render_list(
        self, sources: Sources, name: str, items: Sequence[T], room: int, measure: Callable[[str], int]
    ) -> tuple[list[T], str]:
        """Render it with these items as `memory.NAME`, and return the items that it shows, and its text.

        A custom section may be wordier than ours, or leave items out. Those must stay free to come with a prompt.
        """

        def text_for(some: list[T]) -> str | None:
            return self.render(sources.with_only(name, some))

        shown = list(items)
        text = text_for(shown)
        if self.is_custom and text is not None:
            with_none = text_for([])
            shown = [item for item in shown if text_for([item]) != with_none]
            while shown and text_for(shown[:-1]) == text:
                shown.pop()
        while shown and text is not None and measure(text) > room:
            shown.pop()
            text = text_for(shown)
        if text is None:
            shown, text = [], _last_good(sources.workspace, self.name)
        if measure(text) > room:
            text = rendering.whole_lines(text, room, measure)
        return shown, text


def find(workspace: Workspace) -> dict[str, Section]:
    """Return every section by name, in the order of their names."""
    names = {*OURS, *(file.stem for file in (workspace.home.path / "templates" / "briefing").glob("[!.]*.md"))}
    found = {name: named(workspace, name) for name in names}
    for point in _entry_points():
        found[point.name] = Section(point.name, partial(_call_entry_point, point), is_custom=True)
    return dict(sorted(found.items()))


def named(workspace: Workspace, name: str) -> Section:
    """Return the section that the user's template of this name writes, or else ours."""
    path = f"briefing/{name}.md"
    if name in OURS and not os.path.exists(workspace.home.path / "templates" / path):
        return Section(name, OURS[name], is_custom=False)

    def write(sources: Sources) -> str:
        return rendering.render(workspace.home, path, memory=sources)

    return Section(name, write, is_custom=True)


def _call_entry_point(point: Any, sources: Sources) -> str:
    text: str = point.load()(sources)
    return text


def _entry_points() -> Iterable[Any]:
    """Find the installed sections. `importlib.metadata` costs three Python starts, so a cheap test comes first."""
    folders = (folder for folder in sys.path if os.path.isdir(folder) and os.access(folder, os.R_OK))
    if not any(_has_sections(folder, os.stat(folder).st_mtime_ns) for folder in folders):
        return ()
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINTS)


@cache
def _has_sections(folder: str, changed_at: int) -> bool:
    """Say whether a package in a folder names our group. Installing one changes the folder's time."""
    for name in os.listdir(folder):
        if name.endswith("-info"):
            with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb") as listing:
                if ENTRY_POINTS.encode() in listing.read():
                    return True
    return False


class Delivered(NamedTuple):
    """The text of each section that a session was given, and the branch and package that it was for."""

    where: list[str]
    sections: dict[str, str]


def keep(workspace: Workspace, session: Session, sections: dict[str, str]) -> None:
    """Store what a session was given. It is one string, so that a purge empties it whole."""
    stored = json.dumps(Delivered(_where(workspace), sections), ensure_ascii=False)
    texts.put(workspace.db, session.id, "sections", stored)


def delivered(workspace: Workspace, session: Session) -> Delivered:
    stored = texts.get(workspace.db, session.id, "sections")
    return Delivered(*json.loads(stored)) if stored else Delivered([], {})


def _last_good(workspace: Workspace, name: str) -> str:
    """Return a section as the latest session on this branch and in this package was given it."""
    for session in state.latest(workspace.db, workspace.project, _SESSIONS_TRIED):
        given = delivered(workspace, session)
        if given.where == _where(workspace):
            return given.sections.get(name, "")
    return ""


def _where(workspace: Workspace) -> list[str]:
    return [workspace.checkout.line_of_work, location.package(workspace)]
