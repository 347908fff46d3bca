"""Giving one clone a project of its own, with what was learned in it."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from afterword import config
from afterword.errors import InvalidInput
from afterword.projects import moves
from afterword.projects.moves import Move
from afterword.repo.checkout import Checkout
from afterword.sessions import state
from afterword.store import changes, notes, projects, records
from afterword.store.changes import Change, Changeset
from afterword.store.database import Database
from afterword.store.records import new_id


def if_they_differ(db: Database, checkout: Checkout, project: str) -> None:
    """Clones of one starter are one project, until their origins name different repositories. The newer one leaves."""
    together = set(moves.together(db, project))
    if not (name := _remote_name(checkout)):
        return
    formerly = {mark.rpartition("/")[2] for kind, mark in projects.marks_of(db, project) if kind == projects.FORMER}
    for other in projects.clones(db, project):
        theirs = _remote_name(other)
        is_another = theirs != name or (formerly - {name} and _left_for_different_owners(checkout, other))
        if theirs and is_another and not {name, theirs} <= together:
            with Change(db, project, "parting", {}).applying() as change:
                if projects.recognise(db, other) == projects.recognise(db, checkout):  # another process may have
                    newer, older = sorted((checkout, other), key=lambda one: -_made_at(one.disk_mark()))
                    keep_settings(db, project, newer)
                    split(change, project, newer)
                    change.text = (
                        f"parted {newer.main_root.name} from {older.main_root.name}, since their origins differ"
                    )
                    moves.file_under(change, projects.identify(db, checkout, learn=False))
                    for side in (newer, older):
                        change.tell_the_person(projects.identify(db, side, learn=False))


def _left_for_different_owners(*pair: Checkout) -> bool:
    """As `client-a/website` and `client-b/website` do. A fork would have been cloned under the name that it has."""
    return _are_strangers(*pair) and all(one.cloned_as() != _remote_name(one) for one in pair)


def _are_strangers(first: Checkout, second: Checkout) -> bool:
    """Neither has the other's origin as a remote, as a fork has its upstream."""
    ours, theirs = first.remote(), second.remote()
    return ours != theirs and ours not in second.remotes() and theirs not in first.remotes()


class Doubt(NamedTuple):
    """Another clone on this machine, which shares this one's memory and perhaps should not, or the other way round."""

    folder: str
    remote: str
    project: str = ""  # its own, if it does not share


def doubts(db: Database, checkout: Checkout, project: str) -> list[Doubt]:
    """Origins alone cannot tell a fork from another owner's repository of the same name, or a rename from a new one."""
    remote, found = checkout.remote(), []
    if remote and _remote_name(checkout) not in moves.together(db, project):
        for other in projects.clones(db, project):
            if (theirs := other.remote()) and _are_strangers(checkout, other):
                found.append(Doubt(str(other.main_root), theirs))
    for id, done in notes.under(db, "regrouped:").items():
        sides, changeset = (done["move"] or [])[:2], changes.get(db, id)
        if remote and project in sides and changeset and changeset.kind == "parting" and not changeset.undone_by:
            side = sides[sides[0] == project]
            same = (one for one in projects.clones(db, side) if one.remote() == remote)
            found += [Doubt(str(one.main_root), remote, side) for one in same]
    return found


def keep_settings(db: Database, project: str, leaving: Checkout) -> None:
    """Before a split, file the project's settings under both sides, so that neither loses an opt-out."""
    folders = list(map(Path, projects.folders(db, project)))
    for side in ([leaving.main_root], [one for one in folders if one != leaving.main_root]):
        config.keep_for_part(db.home.config, folders, side)


def split(change: Change, project: str, leaving: Checkout) -> Move:
    """Give one clone a new project, with what was learned in it."""
    db, local, marks = change.db, projects.local_mark(leaving), projects.marks_of(change.db, project)
    folder, stay = (
        projects.folder_of(leaving),
        [one for one in projects.clones(db, project) if projects.local_mark(one) != local],
    )
    own_marks = [mark for mark in marks if mark[0] in ("disk", "path")]
    if local not in marks or len(own_marks) < 2:
        raise InvalidInput(f"{folder} shares its memory with no other folder. A worktree always shares its clone's.")
    move = learned_in(db, project, leaving, new_id())

    remote = ("remote", leaving.remote())
    is_alone_with_it = all(one.remote() != remote[1] for one in stay)
    taken = [mark for mark in marks if mark == local or (mark == remote and is_alone_with_it)]
    name, folders = projects.get(db, project).name, [one for one in projects.folders(db, project) if one != folder]
    with moves.regrouping(change, [project, move.target], move):
        name = os.path.basename(folders[-1]) if name == leaving.main_root.name and folders else name
        moves.set_identity(db, project, name, folders, [mark for mark in marks if mark not in taken])
        roots = [mark for mark in marks if mark[0] == "root"]
        moves.set_identity(
            db, move.target, os.path.basename(folder), [folder], taken + roots + [remote] * bool(remote[1])
        )
    moves.set_right(change, move)
    for side in move[:2]:  # a merge's question quotes the other side
        for conflict in records.current(db, side, "conflict"):
            if (asked := changes.get(db, conflict.changeset)) and asked.kind == moves.KIND:
                change.archive(conflict, "The projects were split again.")
    return move


def learned_in(db: Database, project: str, clone: Checkout, target: str) -> Move:
    """Return what goes with a clone. What cannot be traced was written while there was only the first, or synced."""
    local, marks = projects.local_mark(clone), projects.marks_of(db, project)
    before_merging = moves.marks_before_merging(db, project)

    def is_first(changeset: Changeset) -> bool:
        then = [mark for mark in before_merging(changeset) or marks if mark[0] in ("disk", "path")]
        return local == min(then, key=lambda mark: _made_at(mark[1]), default=None)

    @cache
    def held_here(id: str) -> bool | None:
        session = state.get(db, id)
        return (
            projects.local_mark(Checkout(session.folder)) == local
            if session and os.path.isdir(session.folder)
            else None
        )

    def made_here(changeset: Changeset) -> bool:
        if "channel" in changeset.origin:
            return False
        if clone := changeset.origin.get(changes.CLONE):
            return clone == projects.clone_name(local)
        by_session = held_here(changeset.origin.get("session", ""))
        return is_first(changeset) if by_session is None else by_session

    made = [
        one.id for one in changes.select(db, "WHERE project = ? AND kind != ?", [project, moves.KIND]) if made_here(one)
    ]
    held = [one.id for one in state.latest(db, project, -1) if held_here(one.id)]
    marked = moves.marked_as_from(db, project)
    versions = [id for id in moves.first_written_by(db, project, made) if id not in marked]
    versions += [id for id, clone in marked.items() if clone == projects.clone_name(local)]
    return Move(project, target, versions, made, held)


def _remote_name(checkout: Checkout) -> str:
    return checkout.remote().rpartition("/")[2]


def _made_at(disk_mark: str) -> int:
    """It holds the time at which git made the repository."""
    parts = disk_mark.split(":")
    return int(parts[2]) if len(parts) == 4 and parts[2].isdigit() else 0
