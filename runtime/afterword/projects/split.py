"""Giving one clone a project of its own, with what was learned in it."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from afterword import config
from afterword.errors import InvalidInput
from afterword.projects import moves
from afterword.repo.checkout import Checkout
from afterword.sessions import state
from afterword.store import changes, new_id, projects, records, regroupings
from afterword.store.changes import Change, Changeset
from afterword.store.database import Database
from afterword.store.regroupings import Move


def split_clones_with_different_origins(db: Database, checkout: Checkout, project: str) -> None:
    """Split off clones whose origins name different repositories. Until then, clones of one starter are one project."""
    name = _remote_name(checkout)
    if not name:
        return
    together = projects.kept_together(db, project)
    former = [mark for kind, mark in projects.marks_of(db, project) if kind == projects.FORMER]
    had_another_name = any(projects.repository_name(remote) != name for remote in former)
    for other in projects.clones(db, project):
        theirs = _remote_name(other)
        if not theirs or {name, theirs} <= together:
            continue
        if theirs != name or (had_another_name and _left_for_different_owners(checkout, other)):
            _split_off_the_newer(db, project, checkout, other)


def _split_off_the_newer(db: Database, project: str, checkout: Checkout, other: Checkout) -> None:
    with Change(db, project, "parting", {}).applying() as change:
        if projects.recognise(db, other) != projects.recognise(db, checkout):
            return  # another process has got there first
        newer, older = sorted((checkout, other), key=lambda one: -_made_at(one.disk_mark()))
        keep_settings(db, project, newer)
        split(change, project, newer)
        change.text = f"parted {newer.main_root.name} from {older.main_root.name}, since their origins differ"
        moves.file_under(change, projects.identify(db, checkout, learn=False))
        for side in (newer, older):
            change.tell_the_person(projects.identify(db, side, learn=False))


def _left_for_different_owners(*pair: Checkout) -> bool:
    """Say whether two clones went ways like `client-a/website` and `client-b/website`.

    A fork would have been cloned under the name that it has.
    """
    return _are_strangers(*pair) and all(one.cloned_as() != _remote_name(one) for one in pair)


def _are_strangers(first: Checkout, second: Checkout) -> bool:
    """Say whether neither has the other's origin as a remote, as a fork has its upstream."""
    ours, theirs = first.remote(), second.remote()
    return ours != theirs and ours not in second.remotes() and theirs not in first.remotes()


class Doubt(NamedTuple):
    """Another clone on this machine, which shares this one's memory and perhaps should not, or the other way round."""

    folder: str
    remote: str
    project: str = ""  # its own, if it does not share


def doubts(db: Database, checkout: Checkout, project: str) -> list[Doubt]:
    """List the clones that the person should decide about.

    Origins alone cannot tell a fork from another owner's repository of the same name, or a rename from a new one.
    """
    remote, found = checkout.remote(), []
    if not remote:
        return []
    if _remote_name(checkout) not in projects.kept_together(db, project):
        for other in projects.clones(db, project):
            if other.remote() and _are_strangers(checkout, other):
                found.append(Doubt(str(other.main_root), other.remote()))
    for parted in regroupings.parted_from(db, project):
        for other in projects.clones(db, parted):
            if other.remote() == remote:
                found.append(Doubt(str(other.main_root), remote, parted))
    return found


def keep_settings(db: Database, project: str, leaving: Checkout) -> None:
    """Before a split, file the project's settings under both sides, so that neither loses an opt-out."""
    folders = list(map(Path, projects.folders(db, project)))
    for side in ([leaving.main_root], [one for one in folders if one != leaving.main_root]):
        config.keep_for_part(db.home.config, folders, side)


def split(change: Change, project: str, leaving: Checkout) -> Move:
    """Give one clone a new project, with what was learned in it."""
    db = change.db
    local, folder, marks = projects.local_mark(leaving), projects.folder_of(leaving), projects.marks_of(db, project)
    if local not in marks or len(projects.local_marks(marks)) < 2:
        raise InvalidInput(f"{folder} shares its memory with no other folder. A worktree always shares its clone's.")
    move = learned_in(db, project, leaving, new_id())

    remote = leaving.remote()
    staying = [one for one in projects.clones(db, project) if projects.local_mark(one) != local]
    taken = [local]
    if all(one.remote() != remote for one in staying):
        taken.append(("remote", remote))
    new_marks = [local, *(mark for mark in marks if mark[0] == "root")]
    if remote:
        new_marks.append(("remote", remote))
    name, folders = projects.get(db, project).name, [one for one in projects.folders(db, project) if one != folder]
    if name == leaving.main_root.name and folders:
        name = os.path.basename(folders[-1])
    with moves.regrouping(change, [project, move.target], move):
        moves.set_identity(db, project, name, folders, [mark for mark in marks if mark not in taken])
        moves.set_identity(db, move.target, os.path.basename(folder), [folder], new_marks)
    moves.restore_each_side(change, move)
    for side in (move.source, move.target):  # a merge's question quotes the other side
        for conflict in records.current(db, side, "conflict"):
            asked = changes.get(db, conflict.changeset)
            if asked and asked.kind == moves.KIND:
                change.archive(conflict, "The projects were split again.")
    return move


def learned_in(db: Database, project: str, clone: Checkout, target: str) -> Move:
    """Return what goes with a clone. What cannot be traced was written while there was only the first, or synced."""
    local, marks = projects.local_mark(clone), projects.marks_of(db, project)
    before_merging = moves.marks_before_merging(db, project)

    def is_first(changeset: Changeset) -> bool:
        then = projects.local_marks(before_merging(changeset) or marks)
        return local == min(then, key=lambda mark: _made_at(mark[1]), default=None)

    @cache
    def held_here(id: str) -> bool | None:
        """Say whether a session ran in this clone, or None if that cannot be told."""
        session = state.get(db, id)
        if session is None or not os.path.isdir(session.folder):
            return None
        return projects.local_mark(Checkout(session.folder)) == local

    def made_here(changeset: Changeset) -> bool:
        if "channel" in changeset.origin:
            return False
        if clone := changeset.origin.get(changes.CLONE):
            return clone == projects.clone_name(local)
        by_session = held_here(changeset.origin.get("session", ""))
        return is_first(changeset) if by_session is None else by_session

    written = changes.select(db, "WHERE project = ? AND kind != ?", [project, moves.KIND])
    made = [one.id for one in written if made_here(one)]
    held = [one.id for one in state.latest(db, project, -1) if held_here(one.id)]
    marked = moves.marked_as_from(db, project)
    versions = [id for id in moves.first_written_by(db, project, made) if id not in marked]
    versions += [id for id, clone in marked.items() if clone == projects.clone_name(local)]
    return Move(project, target, versions, made, held)


def _remote_name(checkout: Checkout) -> str:
    return projects.repository_name(checkout.remote())


def _made_at(disk_mark: str) -> int:
    """Return the time at which git made the repository, which its disk mark holds."""
    parts = disk_mark.split(":")
    return int(parts[2]) if len(parts) == 4 and parts[2].isdigit() else 0
