"""Moving records between projects, and changing which folders belong to which. Ids and histories stay as they are.

Each function is one part of a changeset, and records a regrouping, by which `take_back` reverses it.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby

from afterword.errors import Refused
from afterword.privacy import purge
from afterword.store import arrangements, changes, check_flags, decisions, keywords, projects, records, regroupings
from afterword.store.arrangements import Arrangement
from afterword.store.changes import Change, Changeset
from afterword.store.database import Database
from afterword.store.projects import Mark, Project
from afterword.store.records import FOREVER, Record
from afterword.store.regroupings import Identity, Move, Regrouping
from afterword.text import likeness
from afterword.write import facts
from afterword.write.reconcile import Draft, Writer

KIND = "projects"
_IN = "IN (SELECT value FROM json_each(?))"


@contextmanager
def regrouping(change: Change, involved: Sequence[str], move: Move | None = None, clock: float = 0.0) -> Iterator[None]:
    """Make a move, and record how to undo it. `clock` dates one that was made on another machine.

    Inside, the caller changes the projects' names, folders and marks.
    """
    db = change.db
    before = [identity(db, id) for id in involved]
    yield
    if move:
        move = move._replace(changesets=[id for id in move.changesets if id != change.id])
        refile(db, move)
        _note_arrangement(change, move, {one.id: set(one.marks) for one in before}, clock)
    regroupings.put(db, change.id, before, move)
    change.counts["changed", "project"] += 1


def _note_arrangement(change: Change, move: Move, marks_before: dict[str, set[Mark]], clock: float) -> None:
    """Record the move for the person's other machines. A source that is left with no mark has been merged."""
    db, clock = change.db, clock or arrangements.next_clock(change.db)
    if projects.marks_of(db, move.source):
        arrangements.put(db, Arrangement(change.id, move.target, clock, split_from=move.source))
    else:
        brought = tuple(sorted(marks_before[move.source] - marks_before[move.target]))
        arrangements.put(db, Arrangement(change.id, move.source, clock, merged_into=move.target, marks=brought))


def absorb(
    change: Change, source: Project, target: Project, folder: str, *, instead: bool = False, clock: float = 0.0
) -> None:
    """Merge one project into another, whose own folder is then `folder`.

    With `instead`, the target's earlier plain folder no longer leads to it.
    """
    db = change.db
    marks = [mark for mark in projects.marks_of(db, target.id) if not (instead and mark[0] == "path")]
    marks += projects.marks_of(db, source.id)
    folders = [*projects.folders(db, target.id), *projects.folders(db, source.id), *filter(None, [folder])]
    with regrouping(change, [source.id, target.id], Move.of_everything(db, source.id, target.id), clock):
        set_identity(db, source.id, f"{source.name} (merged)", [], [])
        set_identity(db, target.id, target.name, folders, marks)
    keep_together(db, target.id)


def rearranged_projects(db: Database, changeset: Changeset) -> bool:
    """Say whether a changeset rearranged projects."""
    return regroupings.get(db, changeset.id) is not None


def take_back(change: Change, target: Changeset) -> Move | None:
    """Reverse a changeset's rearrangement, if it made one. Returns what moved back."""
    db = change.db
    done = regroupings.get(db, target.id)
    if done is None or target.undone_by:
        return None
    _refuse_if_overtaken(db, target, list(done.before))
    back = _way_back(db, target, done)
    with regrouping(change, list(done.before), back):
        for earlier in done.before.values():
            set_identity(db, *earlier)
    for id in done.before:
        keep_together(db, id)
    return back


def _way_back(db: Database, changeset: Changeset, done: Regrouping) -> Move | None:
    """Reverse a move. What was learned since goes with its folder, and all of it if a split had made its project."""
    move = done.move
    if move is None:
        return None
    if not done.before[move.target].marks and not done.before[move.target].folders:
        return Move.of_everything(db, move.target, move.source)
    clones = {projects.clone_name(mark) for mark in done.before[move.source].marks}
    later = changes.select(db, "WHERE project = ? AND seq > ?", [move.target, changeset.seq])
    made = [one.id for one in later if one.origin.get(changes.CLONE) in clones and not rearranged_projects(db, one)]
    versions = move.versions + first_written_by(db, move.target, made)
    return Move(move.target, move.source, versions, move.changesets + made, move.sessions)


def _refuse_if_overtaken(db: Database, target: Changeset, involved: Sequence[str]) -> None:
    """Refuse an undo if later changesets rearranged the same projects, unless they cancel out."""
    ids = {id for project in involved for id in regroupings.changesets_of(db, project)}
    found = changes.select(db, f"WHERE id {_IN} AND seq > ?", [json.dumps(list(ids)), target.seq])
    later = [changes.chain_of(db, changeset)[-1] for changeset in found]
    for first in sorted(later, key=lambda one: -one.seq):
        if later.count(first) % 2:
            name = (first.undone_by or first.id)[: records.SHORT_ID]
            raise Refused(f"That cannot be undone, because {name} rearranged the same project later. Undo that first.")


def restore_each_side(change: Change, move: Move) -> None:
    """After records have changed sides, give each side its own values back, and one under each key."""
    _reopen(change, move)
    for side in (move.source, move.target):
        close_doubles(change, side, "split")


def keep_together(db: Database, project: str) -> None:
    """Note that a person wants a project's clones together. With these origins they never part by themselves."""
    here = [("remote", clone.remote()) for clone in projects.clones(db, project)]
    names = projects.remote_names([*here, *projects.marks_of(db, project)])  # some may not be cloned here yet
    db.execute_many("INSERT OR IGNORE INTO kept_together VALUES (?, ?)", [(project, name) for name in names])


def set_identity(db: Database, id: str, name: str, folders: Sequence[str], marks: Iterable[Mark]) -> None:
    """Replace a project's name, folders and marks. The last of the folders is the present one."""
    db.execute("DELETE FROM project_marks WHERE project = ?", [id])
    projects.register(db, Project(id, name, ""), marks)
    db.execute("UPDATE projects SET name = ?, folder = ? WHERE id = ?", [name, folders[-1] if folders else "", id])
    projects.set_earlier_folders(db, id, folders[:-1])


def file_under(change: Change, project: str) -> None:
    """Put a changeset in the log of the project that the person is now in."""
    change.project = project
    change.db.execute("UPDATE changesets SET project = ? WHERE id = ?", [project, change.id])


def close_doubles(change: Change, project: str, writer: Writer) -> list[Record]:
    """Let the latest hold, of the records under one key or with the same words. Returns the facts now in dispute."""
    clause = """WHERE project = ? AND retracted_at IS NULL AND valid_to = ? AND status IN ('active', 'cold')
                AND type IN ('fact', 'entity', 'state', 'skill') ORDER BY valid_from, doc"""

    def slot(record: Record) -> tuple[str, ...]:
        name = record.plain_key or f" {likeness.plain(record.text, loosely=True)}"
        return record.type, record.branch, record.package, name

    disputed = []
    for _, group in groupby(sorted(records.select(change.db, clause, [project, FOREVER]), key=slot), slot):
        *others, latest = group
        if latest.type != "fact":
            for record in others:
                change.close(record, by=latest.id)
        elif others:
            draft = Draft.of(latest, change.at)._replace(stored=latest, rivals=others)
            if facts.put_fact(change, draft, facts.Source(writer)).disputed:
                disputed.append(latest)
    return disputed


def _reopen(change: Change, move: Move) -> None:
    """After a split, reopen on each side what the other replaced or forgot."""
    db = change.db
    sql = """SELECT DISTINCT r.id FROM records AS r JOIN changesets AS c ON c.id = r.changeset
             WHERE r.project IN (?1, ?2) AND c.project IN (?1, ?2) AND c.project != r.project AND r.seq != r.doc
             AND c.undoes IS NULL AND c.kind NOT IN ('projects', 'parting', 'rearranged')"""
    for id in db.column(sql, [move.source, move.target]):
        *earlier, last = records.select(db, "WHERE id = ? ORDER BY seq", [id])
        writers = [(row, changes.get(db, row.changeset)) for row in (*earlier, last)]
        own = [row for row, by in writers if row.seq == row.doc or not by or by.project == row.project]
        if own and last.retracted_at is None and last.has_ended and not own[-1].has_ended:
            change.retract(last, "restored")
            change.reassert(own[-1])
    # And what lost to the other's in a merge, with the question about it.
    clause = """WHERE project IN (?1, ?2) AND retracted_at IS NULL AND status = 'active' AND (
                    SELECT project FROM records AS heir
                    WHERE heir.id = CASE WHEN r.type = 'conflict' THEN r.fact ELSE r.replaced_by END LIMIT 1
                ) = CASE WHEN r.project = ?1 THEN ?2 ELSE ?1 END"""
    for record in records.select(db, clause, [move.source, move.target]):
        if record.type != "conflict":
            change.restate(record, "restored", replaced_by=None, valid_to=None)
        elif record.valid_to is None:
            change.archive(record, "Its fact is now in another project.")


def first_written_by(db: Database, project: str, changesets: Sequence[str]) -> list[str]:
    sql = f"SELECT id FROM records WHERE changeset {_IN} AND seq = doc AND +project = ?"
    return db.column(sql, [json.dumps(list(changesets)), project])


def marks_before_merging(db: Database, project: str) -> Callable[[Changeset], list[Mark]]:
    """Return a function that gives, for a changeset older than a merge, the marks of the project it was made in."""
    merges = []
    for id in regroupings.changesets_of(db, project):
        merge, done = changes.get(db, id), regroupings.get(db, id)
        if merge and not (merge.undone_by or merge.undoes) and done and done.move and done.move.target == project:
            source, target = done.before[done.move.source], done.before[project]
            merges.append((merge.seq, set(done.move.changesets), source, target))

    def marks_of(changeset: Changeset) -> list[Mark]:
        for _, moved, source, _ in merges:
            if changeset.id in moved:
                return source.marks
        for seq, _, _, target in merges:
            if changeset.seq < seq:
                return target.marks
        return []

    return marks_of


def marked_as_from(db: Database, project: str) -> dict[str, str]:
    """Return the clone of each version that says which it is from, whichever clone wrote it."""
    sql = f"""SELECT id, json_extract(origin, '$.{changes.CLONE}') AS clone FROM records
              WHERE project = ? AND seq = doc AND clone != ''"""
    return dict(db.rows(sql, [project]))


def identity(db: Database, id: str) -> Identity:
    name = db.value("SELECT name FROM projects WHERE id = ?", [id]) or ""
    return Identity(id, name, projects.folders(db, id), projects.marks_of(db, id))


def refile(db: Database, move: Move) -> None:
    """File under the target whatever a move lists that is in its source."""
    source, target, versions = move.source, move.target, json.dumps(move.versions)
    firsts = records.select(db, f"WHERE id {_IN} AND seq = doc AND +project = ?", [versions, source])
    decisions.mark_unresolved(db, firsts)
    keywords.move(db, firsts, target)
    for table, column, ids in (
        ("records", "id", move.versions),
        ("changesets", "id", move.changesets),
        ("format_one_saves", "changeset", move.changesets),
        ("sessions", "id", move.sessions),
        ("spans", "session", move.sessions),
        ("activity", "session", move.sessions),
        ("injections", "session", move.sessions),
        ("stops", "session", move.sessions),
    ):
        sql = f"UPDATE {table} SET project = ? WHERE +project = ? AND {column} {_IN}"
        db.execute(sql, [target, source, json.dumps(ids)])
    check_flags.look_again(db.home)
    purge.drop_vectors_later(db, [record.doc for record in firsts])  # they are filed by project
