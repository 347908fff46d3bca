"""What the last comparison of memory with each checkout found. Git is asked again only about what has changed since."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from afterword import clock
from afterword.store import records
from afterword.store.records import Record
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.repo.history import History
    from afterword.repo.sighting import Standing, Work

_MOST_COMPARED = 2000  # of the latest records
_HANDOFFS_FOR = 30 * clock.DAY
_MOST_RENAMES = 300
_WITH_WORK = "INDEXED BY records_with_work WHERE project = ? AND work IS NOT NULL AND retracted_at IS NULL"


class Comparison(NamedTuple):
    stamp: str = ""  # of HEAD
    index_stamp: str = ""  # if any standing depends on the files
    head: str = ""
    seq: int = 0  # of the latest record with work
    standings: dict[int, "Standing"] = {}  # by `doc`. The work of every other record is here  # noqa: RUF012
    renames: dict[str, str] = {}  # that HEAD's moves have shown  # noqa: RUF012

    @property
    def lacking(self) -> set[int]:
        """The records whose work the checkout lacks, or may lack."""
        return {doc for doc, one in self.standings.items() if one != "uncommitted"}

    def present_name(self, root: Path, name: str) -> str:
        """Return what a file or folder that is gone is called now, if that is known. A bare file name will do."""
        for _ in range(5):
            if os.path.lexists(root / name):
                return name
            for old, new in reversed(self.renames.items()):
                within = old.removeprefix(name)
                is_a_folder = within.startswith("/") and within != old and new.endswith(within)
                is_the_file = old == name or (old.endswith(f"/{name}") and not new.endswith(f"/{name}"))
                if (is_a_folder or is_the_file) and not os.path.lexists(root / old):
                    name = new.removesuffix(within) if is_a_folder else new
                    break
        return ""


def last(workspace: Workspace) -> Comparison:
    """Return the last comparison with this checkout. A new one starts from that of the project's latest."""
    sql = """SELECT git_dir = ?2, stamp, index_stamp, head, seq, standings, renames FROM comparisons
             WHERE project = ?1 ORDER BY git_dir = ?2 DESC, rowid DESC LIMIT 1"""
    found = workspace.db.rows(sql, [workspace.project, ascii(str(workspace.checkout.git_dir))])
    if not found:
        return Comparison()
    is_own, stamp, index, head, seq, standings, renames = found[0]
    by_doc = {int(doc): standing for doc, standing in json.loads(standings).items()}
    return Comparison(stamp if is_own else "", index, head, seq, by_doc, json.loads(renames))


def keep(workspace: Workspace, found: Comparison) -> None:
    row = [*found[:-2], json.dumps(found.standings), json.dumps(found.renames)]
    git_dir = ascii(str(workspace.checkout.git_dir))
    sql = "INSERT OR REPLACE INTO comparisons VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
    workspace.db.execute(sql, [workspace.project, git_dir, *row])


def latest_work(workspace: Workspace) -> int:
    return int(workspace.db.value(f"SELECT max(seq) FROM records {_WITH_WORK}", [workspace.project]) or 0)


def now(workspace: Workspace, before: Comparison, seconds: float, *, goes_on: bool = False) -> Comparison:
    """Bring a comparison up to date. With `goes_on`, also ask what git had no time for before."""
    db, checkout = workspace.db, workspace.checkout
    stamp, seq = checkout.head_stamp(), latest_work(workspace)
    index, has_moved = checkout.index_stamp(), stamp != before.stamp
    is_unfinished = goes_on and "unasked" in before.standings.values()
    if not (has_moved or is_unfinished or seq > before.seq or before.index_stamp not in ("", index)):
        return before
    from afterword.repo.history import History, Unknown
    from afterword.repo.sighting import Work

    git = History(checkout, workspace.settings.branches.trunks, seconds)
    head = checkout.head()[1] if has_moved else before.head
    clause = f"""{_WITH_WORK} AND (kind != 'handoff' OR valid_from > ?) AND shared = ''
                 AND (seq > ? OR doc IN (SELECT value FROM json_each(?))) ORDER BY seq DESC LIMIT {_MOST_COMPARED}"""
    after = 0 if head != before.head else before.seq
    found = records.select(
        db, clause, [workspace.project, db.now() - _HANDOFFS_FOR, after, json.dumps([*before.standings])]
    )
    works = {one.doc: Work.of(one.work) for one in found}
    renames, touched = before.renames, None
    with suppress(Unknown):
        if before.head and head:
            renames = dict([*renames.items(), *git.renames(before.head, head).items()][-_MOST_RENAMES:])
            paths = {path for work in works.values() for path in work.lines}
            touched = git.lines_between(before.head, head, {*paths, *renames.values()})

    has_switched = stamp.split()[:1] != before.stamp.split()[:1]  # the file HEAD, which names the branch
    standings: dict[int, Standing] = {}
    for record in found if head else ():
        was, work = before.standings.get(record.doc, "here"), works[record.doc]
        if not work.lines or (work.ends_it and record.status != "archived"):
            continue
        is_due = record.seq > before.seq or was == "unasked" or touched is None or work.is_among(touched)
        is_due = is_due or (has_switched and (was == "not yet" or (record.branch != "" and was == "in doubt")))
        if is_due or _may_change_on_disk(work, was, head):
            was = _ask(git, record, work, head, was, is_due=is_due)
        if was != "here":
            standings[record.doc] = was
    depends_on_files = any(_may_change_on_disk(works[doc], was, head) for doc, was in standings.items())
    return Comparison(stamp, index if depends_on_files else "", head, seq, standings, renames)


def _may_change_on_disk(work: "Work", was: "Standing", head: str) -> bool:
    """Say whether a restore or a stash, which leave HEAD where it is, could change how some work stands."""
    return was == "uncommitted" or (was == "taken back" and (work.is_uncommitted or work.base == head))


def _ask(git: "History", record: Record, work: "Work", head: str, was: "Standing", *, is_due: bool) -> "Standing":
    """Compare one record. It is left out only on a sign that it is about its work, and else is just marked."""
    from afterword.repo.history import Unknown
    from afterword.scope import arrival

    if record.kind == "handoff":  # off its own branch, it matters only once it has landed
        record = record.changed(branch=None, landed=True)
    try:
        if was == "taken back" and not (is_due or git.tree_has(work.lines)):
            return was
        found = arrival.standing(git, record, head)
    except Unknown:
        return "unasked" if git.is_out_of_time else "in doubt"
    if found == "reworked":
        if was == "taken back":  # so this may be quite other work on the same lines
            return "in doubt"
        return "uncommitted" if work.base == head else "here"
    is_of_a_change = record.supersedes or record.branch or record.landed or work.ends_it
    if record.code and (is_of_a_change or record.kind != "decision"):  # a decision may be to give the work up
        is_about_it = not git.tree_matches(record.code)
    else:
        is_about_it = bool(is_of_a_change) and not work.is_a_guess
    return "in doubt" if found == "taken back" and not is_about_it else found
