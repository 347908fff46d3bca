"""A record's audience: which teams may be sent it. It is set when the record is written, and needs no history later.

It is empty for nobody, and otherwise the id of a project. Once projects have been rearranged, an id no longer says
which repositories were together. So sides follow it, each with the digest of a repository's remote: `-DIGEST` for one
that was elsewhere at the time, and `+DIGEST` for one whose team may have the record, whatever id their channel has.
"""

from collections.abc import Collection, Iterable, Sequence

from afterword.store import arrangements, projects, regroupings
from afterword.store.database import Database
from afterword.store.records import Record
from afterword.text.hashing import remote_digest


def of_project(db: Database, project: str, *also: str) -> str:
    """Return the audience of what is learned in a project now. The teams of the remotes in `also` are in it."""
    if not regroupings.has_moves(db, project):
        return project
    held = {mark for _, mark in projects.marks_of(db, project)}
    parted = held & regroupings.remotes(db, split_with=project)
    own = [remote for remote in parted if set(projects.with_mark(db, ("remote", remote))) <= {project}]
    return narrowed(db, _joined(project, (f"+{remote_digest(remote)}" for remote in (*own, *also) if remote)), project)


def narrowed(db: Database, audience: str, project: str) -> str:
    """Take from an audience the repositories that are now apart from a project."""
    if not audience or not regroupings.has_moves(db, project):
        return audience
    apart = regroupings.remotes(db) - {mark for _, mark in projects.marks_of(db, project)}
    id, *sides = audience.split()
    return _joined(id, [*sides, *(f"-{remote_digest(remote)}" for remote in apart)])


def after(db: Database, sources: Sequence[Record]) -> str | None:
    """Return the audience of what stems from these, if there are any: the teams that may have them all."""
    if not sources or not all(one.audience for one in sources):
        return "" if sources else None
    ids, sides = zip(*((id, set(rest)) for id, *rest in (one.audience.split() for one in sources)), strict=True)
    in_all = set(ids).intersection(*(ids_of(db, arrangements.known_as(db, id) or id) | {id} for id in ids))
    left_out = [side for some in sides for side in some if side.startswith("-")]
    return _joined(min(in_all), [*set.intersection(*sides), *left_out]) if in_all else ""


def ids_of(db: Database, project: str) -> set[str]:
    """Return the ids that stand for a project's team: its own on any machine, and those that it was split from."""
    return {id for one in regroupings.lineage(db, project) for id in (one, *arrangements.aliases(db, one))}


def admits(audience: str, ids: Collection[str], *remotes: str) -> bool:
    """Say whether an audience has the team with these `ids_of`, whose repository had these remotes, latest first."""
    id, *sides = audience.split(" ")
    named = (sign for remote in remotes for sign in "-+" if sign + remote_digest(remote) in sides)
    return next(named, "+" if id and id in ids else "-") == "+"


def teams(db: Database, audience: str, project: str) -> dict[str, bool]:
    """Say for the remote of each of a project's repositories whether an audience has its team."""
    remotes = sorted(mark for kind, mark in projects.marks_of(db, project) if kind == "remote")
    ids = ids_of(db, project)
    return {remote: admits(audience, ids, remote) for remote in remotes or [""]}


def is_for_the_team(db: Database, record: Record) -> bool:
    """Say whether a record is for the team of its project, whichever of the project's repositories is theirs."""
    return all(teams(db, record.audience, record.project).values())


def described(db: Database, record: Record) -> str:
    """Return "team", "private", or "team of" and the remotes, if it is for only some of its project's repositories."""
    found = teams(db, record.audience, record.project)
    if all(found.values()):
        return "team"
    return f"team of {', '.join(remote for remote in found if found[remote])}" if any(found.values()) else "private"


def _joined(id: str, sides: Iterable[str]) -> str:
    return " ".join([id, *sorted(set(sides))])
