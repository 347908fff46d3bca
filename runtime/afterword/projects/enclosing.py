"""What the project of an enclosing folder knows about this one: a parent of several repositories, or of a submodule.

Such facts are copied here with their paths shortened, and end when the originals do. A copy can be corrected or
forgotten like any fact, and that changes nothing in the enclosing project.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from afterword.repo.checkout import Checkout
from afterword.scope import visibility
from afterword.scope.visibility import Place
from afterword.store import changes, projects, records
from afterword.store.changes import Change
from afterword.store.database import Database
from afterword.store.records import FOREVER, Record, Scope
from afterword.text import encoding


def follow(db: Database, checkout: Checkout, project: str) -> None:
    """Bring the copies up to date, for each enclosing project that has changed since the last time."""
    for outer, path in _enclosing_projects(db, checkout, project):
        log = changes.log(db, outer, 1, with_visitors=False)
        latest = path, log[0].id if log else ""
        sql = "SELECT path, changeset FROM enclosures WHERE project = ? AND outer_project = ?"
        followed = db.rows(sql, [project, outer]) or [(path, "")]
        if followed == [latest]:
            continue
        origin = {changes.CLONE: projects.clone_name(projects.local_mark(checkout))}
        originals = _facts_about(db, outer, path, checkout)
        with Change(db, project, "enclosing", origin).applying(durable=False) as change:
            _copy(change, outer, path, originals)
            db.execute("INSERT OR REPLACE INTO enclosures VALUES (?, ?, ?, ?)", [project, outer, *latest])


def _copy(change: Change, outer: str, path: str, originals: list[Record]) -> None:
    """Make the copies from one enclosing project stand for these facts and no others."""
    # Every start imports this module, and few get this far.
    from afterword.privacy import tombstones
    from afterword.write import facts
    from afterword.write.reconcile import Draft

    db, project = change.db, change.project
    wanted = {records.copy_id(fact.id, project): fact for fact in originals}
    clause = "WHERE project = ? AND type = 'fact' AND retracted_at IS NULL AND from_enclosing = ?"
    for copy in records.select(db, clause, [project, outer]):
        if copy.id not in wanted and copy.valid_to is None:
            change.restate(copy, "replaced", ended_there=True, valid_to=change.at)
        elif copy.id in wanted and copy.ended_there:
            change.restate(copy, "restored", ended_there=None, valid_to=None)
    for id, fact in wanted.items():
        if tombstones.has(db, id) or db.value("SELECT 1 FROM records WHERE id = ?", [id]):
            continue
        files, code = _from_inside(fact, path)
        details = {
            "from_enclosing": outer,
            "code": code or None,
            "quote": fact.quote or None,
            "said": fact.said or None,
        }
        draft = Draft.of(fact, fact.valid_from)._replace(id=id, scope=Scope(project), files=files, details=details)
        facts.put_fact(change, draft, facts.Source("copy"))


def _enclosing_projects(db: Database, checkout: Checkout, project: str) -> Iterator[tuple[str, str]]:
    """Yield each enclosing project, with the path from its root to ours."""
    root = checkout.main_root
    for folder in root.parents:
        mark = ("path", encoding.storable(folder))
        if Path(folder, ".git").exists():
            mark = projects.local_mark(Checkout(folder))
        for outer in projects.with_mark(db, mark):
            if outer != project:
                yield outer, encoding.storable(root.relative_to(folder).as_posix())


def _facts_about(db: Database, outer: str, path: str, checkout: Checkout) -> list[Record]:
    """Return the facts of the outer project's trunk that are linked to a file in here, or name one that exists."""
    view = visibility.View((outer,), ("fact",), tiers=("warm",), place=Place(outer, package=path))
    condition, values = view.sql(db.now())
    clause = f"""WHERE project = ? AND type = 'fact' AND retracted_at IS NULL AND valid_to = {FOREVER} AND {condition}
                 AND (instr(text, ?) OR doc IN (
                     SELECT doc FROM record_files WHERE project = ? AND (path = ? OR path > ? AND path < ?)))"""
    found = records.select(db, clause, [outer, *values, f"{path}/", outer, path, f"{path}/", f"{path}0"])

    def is_about(fact: Record) -> bool:
        named = re.findall(rf"(?<![\w/.-]){re.escape(path)}/([\w./-]{{0,200}}\w)", fact.text)
        is_linked = any(visibility.is_within(file, path) for file in fact.files)
        return is_linked or any((checkout.root / name).exists() for name in named)

    return [fact for fact in found if not fact.from_enclosing and is_about(fact)]


def _from_inside(fact: Record, path: str) -> tuple[list[str], list[dict[str, Any]]]:
    """Return a fact's files and fingerprints in this project, with their paths as they are from here."""
    start = f"{path}/"
    files = [file.removeprefix(start) for file in fact.files if file.startswith(start)]
    code = [one | {"path": one["path"].removeprefix(start)} for one in fact.code if one["path"].startswith(start)]
    return files, code
