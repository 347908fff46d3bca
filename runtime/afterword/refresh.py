"""Bringing memory up to date with git and the disk. A way in calls `refresh`, and nothing below one does.

Hooks call it at every start and prompt, so each step first makes a cheap test, and imports its code only after that.
"""

from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from afterword import rendering
from afterword.errors import InvalidInput, StoreError
from afterword.scope import branch_records, comparison, location, neighbours
from afterword.sessions.state import Session
from afterword.store import news, projects
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.sharing.following import Reading

Occasion = Literal["open", "search", "list", "write", "briefing", "start"]
IN_A_HURRY, AT_LEISURE = 1.5, 60.0  # seconds for git
_FOR_THE_LOCK = 0.1  # seconds. A search is not kept waiting by another process's write


def refresh(
    workspace: Workspace, occasion: Occasion, *, session: Session | None = None, seconds: float = IN_A_HURRY
) -> "tuple[str, Reading | None]":
    """Follow whatever has changed that the caller's next step depends on.

    - `open`, once for a new process or session: the project's other clones, a move of its folder, and the projects
      that enclose it. This can change `workspace.project`.
    - `search`: which records' work this checkout has, and the branches if its HEAD has moved. The same for
      each other project that it reads.
    - `list` and `write`: the same, and the branches in any case.
    - `briefing`: that, the shared files and imported instructions. Given a session, also Claude Code's memory.
    - `start`: as for a briefing, and it makes a notice of what the person has yet to be told.

    It returns that notice, which then counts as told, and how the shared files were read, if there was reason to look.
    What there is no time for waits for the next call, and so does everything if the store cannot be written.
    """
    if workspace.switch.off_by():
        return "", None
    if occasion == "open":
        _follow_project(workspace)
    elif workspace.checkout.git_dir:
        _follow_git(workspace, occasion, seconds)
    for other in neighbours.readable(workspace) if occasion not in ("open", "write") else ():
        if other.checkout.git_dir:
            _follow_git(other, "search", seconds)
    if occasion not in ("briefing", "start"):
        return "", None
    shared = _follow_shared_files(workspace, seconds)
    if not (session and session.is_paused):
        _follow_instructions(workspace)
    if session:
        _follow_claude_memory(workspace, session)
    if occasion == "briefing":
        return "", shared
    notices = [_newly_set_aside(workspace)]
    if not (session and session.headless):
        notices.append(_doubts_about_clones(workspace))
    if shared:
        from afterword.sharing import following

        notices.append(following.take_notice(workspace, shared))
    return "\n".join(filter(None, notices)), shared


def loaded_by_host(workspace: Workspace, host: str) -> list[str]:
    """Return the ids of the picked-up facts that a host loads from its own memory, so that they are not told twice."""
    from afterword.importers import claude_watch

    return claude_watch.loaded_by(workspace, host)


def _follow_project(workspace: Workspace) -> None:
    from afterword.projects import enclosing, moved_folders

    db, checkout = workspace.db, workspace.checkout
    with suppress(StoreError, InvalidInput):
        if workspace.clone:
            from afterword.projects import split

            split.split_clones_with_different_origins(db, checkout, workspace.project)
            workspace.project = projects.identify(db, checkout, learn=False)
        if checkout.git_dir is None:
            moved_folders.follow(db, checkout.root, workspace.project)
        workspace.reload_settings()
        enclosing.follow(db, checkout, workspace.project)


def _follow_branches(workspace: Workspace, seconds: float) -> None:
    from afterword.scope import known_branches

    if not known_branches.has_any(workspace):
        return
    from afterword.branches import following
    from afterword.repo.history import Unknown

    with suppress(StoreError, Unknown):
        following.Follower(workspace, seconds, is_hurried=seconds <= IN_A_HURRY).run()


def _follow_git(workspace: Workspace, occasion: Occasion, seconds: float) -> None:
    before = comparison.last(workspace)
    has_moved = not before.stamp or before.stamp != workspace.checkout.head_stamp()
    if occasion != "search":
        _follow_branches(workspace, seconds)
    may_have_arrived = occasion == "search" and has_moved and branch_records.may_have_arrived(workspace)
    if not (may_have_arrived or before.head or occasion == "write" or comparison.latest_work(workspace)):
        return
    with suppress(StoreError), workspace.db.waiting_at_most(_FOR_THE_LOCK):
        if may_have_arrived:
            _follow_branches(workspace, seconds)
        found = comparison.now(workspace, before, seconds, goes_on=True)
        if found != before:
            if found.renames and has_moved:
                from afterword.branches import moved_packages

                moved_packages.follow(workspace, found.renames)
            comparison.keep(workspace, found)


def _follow_shared_files(workspace: Workspace, seconds: float) -> "Reading | None":
    from afterword.sharing import trust

    if not trust.may_have_files(workspace):
        return None
    from afterword.sharing import following

    return following.look(workspace, seconds)


def _follow_instructions(workspace: Workspace) -> None:
    from afterword.importers import instruction_watch

    edited = instruction_watch.edited(workspace)
    if edited and location.branch(workspace):  # a branch's edit waits for its merge
        edited = [(project, name) for project, name in edited if project != workspace.project]
    if edited:
        from afterword.importers import pickup

        with suppress(StoreError):
            pickup.reread_instructions(workspace, edited)


def _follow_claude_memory(workspace: Workspace, session: Session) -> None:
    if not workspace.settings.capture.claude_memory:
        return
    from afterword.importers import claude_watch

    try:
        if session.host == claude_watch.HOST:
            claude_watch.start_watching(workspace.db)
        folder = claude_watch.folder_of(workspace)
        if folder is None or session.is_paused:
            return
        stamps = claude_watch.stamps_in(folder)
        if claude_watch.has_changed(workspace, folder, stamps):
            from afterword.importers import pickup

            pickup.run(workspace, folder, stamps)
    except StoreError:  # a store that cannot be written can still brief, and the next start tries again
        return
    except Exception as error:
        workspace.home.report_problem("Picking up Claude Code's memory", error)


def _newly_set_aside(workspace: Workspace) -> str:
    """Tell of each set-aside fact once. The inbox keeps the question."""
    db, project = workspace.db, workspace.project
    facts = [one for one in branch_records.set_aside(db, project) if one.type == "fact"]
    untold = [fact for fact in facts if news.first_time(db, project, "set aside", str(fact.seq))]
    return _render(workspace, "notices/set-aside.md", facts=untold) if untold else ""


def _doubts_about_clones(workspace: Workspace) -> str:
    """Tell of each clone once that perhaps should not share this one's memory, or perhaps should."""
    from afterword.store import regroupings

    db, project = workspace.db, workspace.project
    if db.is_only_reading or not (workspace.clone or regroupings.parted_from(db, project)):
        return ""
    from afterword.projects import split

    doubts = split.doubts(db, workspace.checkout, project)
    untold = [doubt for doubt in doubts if news.first_time(db, project, "clones", ascii(doubt))]
    return _render(workspace, "notices/clones.md", doubts=untold) if untold else ""


def _render(workspace: Workspace, template: str, **values: object) -> str:
    return rendering.render(workspace.home, template, **values)
