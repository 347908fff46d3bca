"""Listing a home's projects, and merging, splitting, renaming, moving or forgetting one. Each is one changeset."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from afterword import clock
from afterword.errors import InvalidInput, NotFound, Refused, require
from afterword.index import maintenance
from afterword.privacy import purge
from afterword.projects import moves
from afterword.projects import split as splitting
from afterword.repo.checkout import Checkout
from afterword.sessions import consent
from afterword.store import arrangements, changes, projects, records
from afterword.store.changes import Change
from afterword.store.projects import Project
from afterword.text.redaction import redact
from afterword.workspace import Workspace
from afterword.write import skills

Teams = Mapping[str, str]  # the name of a team's channel, by the id of the project that it carries


class Listed(NamedTuple):
    project: Project
    facts: int
    written_at: float | None
    remotes: list[str]
    folders: list[str]  # those that are there
    is_here: bool
    links: list[str]  # the names of the projects that it reads

    def to_dict(self) -> dict[str, Any]:
        shown = {name: getattr(self, name) for name in ("facts", "remotes", "folders", "is_here", "links")}
        return self.project._asdict() | shown | {"written_at": self.written_at and clock.iso(self.written_at)}


class Done(NamedTuple):
    """What a command did or would do, in words. `changeset` is empty for a preview."""

    lines: list[str]
    changeset: str


def listed(workspace: Workspace, *, even_if_empty: bool = False) -> list[Listed]:
    """List the projects that hold anything. Any command makes a project of its folder, so many are empty."""
    db, found = workspace.db, []
    for project in projects.every(db):
        marks, is_here = projects.marks_of(db, project.id), project.id == workspace.project
        if is_here or (even_if_empty and marks) or records.any_current_in(db, project.id):
            latest = changes.log(db, project.id, 1)
            remotes = [mark for kind, mark in marks if kind == "remote"]
            folders = [str(one.main_root) for one in projects.clones(db, project.id)]
            facts = records.count(db, project.id, "fact")
            links = [projects.get(db, id).name for id in arrangements.links(db, project.id)]
            found.append(Listed(project, facts, latest[0].at if latest else None, remotes, folders, is_here, links))
    return found


def find(workspace: Workspace, reference: str) -> Project:
    """Find a project by its name, its id or a folder of its, present or past."""
    db, path = workspace.db, os.path.realpath(os.path.expanduser(reference))
    every = [one.project for one in listed(workspace, even_if_empty=True)]
    there = projects.recognise(db, Checkout(path)) if os.path.isdir(path) else None
    found = (
        [one for one in every if len(reference) >= 6 and one.id.startswith(reference.lower())]
        or [one for one in every if one.name.casefold() == reference.casefold()]
        or [one for one in every if one.id == there]
        or [one for one in every if path in projects.folders(db, one.id)]
    )
    found = [one for one in found if records.any_current_in(db, one.id)] or found
    if not found:
        raise NotFound(f"There is no project {reference[:80]!r}. `afterword projects` lists them.")
    if len(found) > 1:
        choices = ", ".join(f"{one.id[:8]} ({one.folder or 'no folder'})" for one in found)
        raise InvalidInput(f"More than one project is {reference!r}. Give its id: {choices}")
    return found[0]


def merge(workspace: Workspace, source: Project, target: Project, *, teams: Teams, dry_run: bool) -> Done:
    require(source.id != target.id, f"Those are already one project, {target.name}.")
    _refuse_with_a_team(teams, source, target)
    with _rearranging(workspace, dry_run) as (change, done):
        ours, theirs = _count(workspace, target.id), _count(workspace, source.id)
        done.lines.append(f"{theirs} of {source.name} join the {ours} of {target.name}.")
        moves.absorb(change, source, target, target.folder)
        change.project = target.id
        disputed = moves.close_doubles(change, target.id, "merge")
        change.text = f"merged {source.name} into {target.name}"
        if source.folder:
            done.lines.append(f"Sessions in {source.folder} use {target.name}.")
        for one in disputed:
            done.lines.append(f"They differ on {one.key}. The later value holds, and the inbox asks.")
    return done


def split(workspace: Workspace, folder: str, *, teams: Teams, dry_run: bool) -> Done:
    leaving = Checkout(folder)
    if projects.rooted(workspace.db, leaving).root != leaving.root:
        return _split_subfolder(workspace, leaving, dry_run)
    project = projects.get(workspace.db, projects.identify(workspace.db, leaving, learn=True))
    _refuse_with_a_team(teams, project)
    with _rearranging(workspace, dry_run) as (change, done):
        if not dry_run:
            splitting.keep_settings(change.db, project.id, leaving)
        move = splitting.split(change, project.id, leaving)
        rest = projects.get(change.db, project.id).name
        change.text = f"split {leaving.main_root.name} from {rest}"
        taken = [f"  {fact.text[:100]}" for fact in records.current(change.db, move.target, "fact", limit=10)]
        own = f"{leaving.main_root} gets a project of its own, with the {_count(workspace, move.target)} learned there."
        done.lines.extend([own, *taken, f"{rest} keeps {_count(workspace, project.id)}."])
    return done


def _split_subfolder(workspace: Workspace, leaving: Checkout, dry_run: bool) -> Done:
    with _rearranging(workspace, dry_run) as (change, done):
        with moves.regrouping(change, [projects.identify(change.db, leaving, learn=True)]):
            change.text = f"gave {leaving.root.name} a project of its own"
        done.lines.append(
            f"{leaving.root} gets a project of its own. What was learned so far stays with the folder above."
        )
    return done


def link(workspace: Workspace, target: Project, *, is_linked: bool, dry_run: bool) -> Done:
    """Let this project read another's facts, or end that."""
    db, own = workspace.db, projects.get(workspace.db, workspace.project)
    require(target.id != own.id, f"{own.name} is this project.")
    was_linked = target.id in arrangements.links(db, own.id)
    require(was_linked != is_linked, f"{own.name} is {'already' if was_linked else 'not'} linked to {target.name}.")
    with _rearranging(workspace, dry_run) as (change, done):
        with moves.regrouping(change, [own.id]):
            db.execute("INSERT INTO project_links VALUES (?, ?, ?, ?)", [change.id, own.id, target.id, is_linked])
        change.text = f"linked {own.name} to {target.name}" if is_linked else f"unlinked {own.name} from {target.name}"
        done.lines.append(
            f"Sessions in {own.name} {'can' if is_linked else 'no longer'} read the facts of {target.name}."
        )
    return done


def rename(workspace: Workspace, project: Project, name: str, *, dry_run: bool) -> Done:
    name = " ".join(redact(name).split())
    require(1 <= len(name) <= 200 and name.isprintable(), "A project's name is 1 to 200 printable characters.")
    others = [one.project.name.casefold() for one in listed(workspace) if one.project.id != project.id]
    require(name.casefold() not in others, f"Another project is called {name}.")
    with _rearranging(workspace, dry_run) as (change, done):
        db, id = change.db, project.id
        with moves.regrouping(change, [id]):
            moves.set_identity(db, id, name, projects.folders(db, id), projects.marks_of(db, id))
        change.text = f"renamed {project.name} to {name}"
        done.lines.append(f"{project.name} is called {name}.")
    return done


def move(workspace: Workspace, project: Project, folder: str, *, dry_run: bool) -> Done:
    db, checkout = workspace.db, Checkout(folder)
    there, root = projects.get(db, projects.identify(db, checkout, learn=True)), projects.folder_of(checkout)
    require(there.id != project.id, f"{root} already has the memory of {project.name}.")
    if records.any_current_in(db, there.id):
        raise Refused(
            f"{root} has a memory of its own. To join them: afterword projects merge {project.id[:8]} {there.id[:8]}"
        )
    with _rearranging(workspace, dry_run) as (change, done):
        moves.absorb(change, there, project, root, instead=True)
        change.text = f"moved {project.name} to {os.path.basename(root)}"
        done.lines.append(f"Sessions in {root} get the {_count(workspace, project.id)} of {project.name}.")
    return done


def forget(workspace: Workspace, project: Project, *, dry_run: bool) -> Done:
    with _rearranging(workspace, dry_run) as (change, done):
        facts = _count(workspace, project.id)
        done.lines.append(f"All of {project.name} goes to the archive: {facts}, and its other records.")
        for record in records.all_current_in(change.db, project.id):
            change.archive(record, "Its project was forgotten")
        require(change.counts, f"{project.name} holds nothing.")
        change.text = f"forgot {project.name}"
        if workspace.home.channels.exists():
            done.lines.append("It is forgotten on your other machines too. A team keeps all that it has.")
    return done


@contextmanager
def _rearranging(workspace: Workspace, dry_run: bool) -> Iterator[tuple[Change, Done]]:
    """Yield one changeset, which a dry run rolls back, and the report for the caller to add its lines to."""
    db = workspace.db
    if not dry_run:
        consent.require_person("rearrange projects")
    with workspace.change(moves.KIND).applying(dry_run=dry_run) as change:
        done = Done([], "" if dry_run else change.id)
        yield change, done
        here = projects.rooted(db, Checkout(workspace.checkout.folder))
        moves.file_under(change, projects.identify(db, here, learn=False))
    if not dry_run:
        workspace.project = change.project
        maintenance.erase(db, purge.erase(db).docs)
        done.lines.extend(skills.follow_everywhere(db, changes.skills_touched(db, change.id)))


def _count(workspace: Workspace, project: str) -> str:
    facts = records.count(workspace.db, project, "fact")
    return "1 fact" if facts == 1 else f"{facts:,} facts"


def _refuse_with_a_team(teams: Teams, *involved: Project) -> None:
    for project in involved:
        if project.id in teams:
            raise Refused(f"That would change what a team is sent. First: afterword sync remove {teams[project.id]}")
