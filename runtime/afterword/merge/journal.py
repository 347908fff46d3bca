"""Turning this store's own writes into decisions. It is done when they are needed, so a save pays nothing for it."""

from collections.abc import Callable
from functools import cache

from afterword.merge import resolving
from afterword.store import changes, decisions, exchange, regroupings
from afterword.store.changes import Changeset
from afterword.store.database import Database
from afterword.store.decisions import Decision
from afterword.store.records import Record

_PAGE = 500


def is_kept(db: Database) -> bool:
    """Say whether this store has ever merged."""
    return decisions.progress(db).journaled_row is not None


def upto(db: Database) -> int:
    """Return the last row that the decisions account for."""
    return decisions.progress(db).journaled_row or 0


def catch_up(db: Database) -> None:
    """Turn the latest rows and undos into decisions, in short transactions unless the caller holds one."""
    clock_of = cache(lambda changeset, at: decisions.next_clock(db, at))  # a changeset may run over several pages
    while True:
        with db.transaction():
            rows = exchange.rows_after(db, upto(db), _PAGE)
            _record_rows(db, rows, clock_of)
            if len(rows) < _PAGE:
                _record_undos(db)
                return
        changes.give_way(db)


def clock_now(db: Database) -> float:
    """Return the clock for a decision that writes no row. It comes after every write so far."""
    if not is_kept(db):
        return db.now()
    catch_up(db)
    with db.transaction():
        catch_up(db)
        return decisions.next_clock(db, db.now())


def skip_written(db: Database) -> None:
    """Pass over the rows written since `catch_up` in this transaction, which only follow from decisions."""
    decisions.set_progress(db, journaled_row=exchange.last_row(db))


def _record_rows(db: Database, rows: list[Record], clock_of: Callable[[str, float], float]) -> None:
    changeset_of = cache(lambda id: changes.get(db, id))
    for row in rows:
        changeset = changeset_of(row.changeset)
        is_repair = bool(changeset and changeset.undoes and _repairs_a_move(db, changeset, row))
        if changeset is None or not changeset.undoes or is_repair:
            before = None if row.seq == row.doc else decisions.last_row(db, row.id, row.seq)
            step = exchange.earlier_in_changeset(db, row) if before else 0
            clock = row.recorded_at if _is_old_import(changeset) else clock_of(row.changeset, row.recorded_at)
            decision = resolving.of_row(before, row, step, clock)
            if before and changeset and (is_repair or _is_tidying(changeset, before, row)):
                decision.data["private"] = True
            if not decisions.put(db, row.id, decision, row.changeset):
                decisions.mark_unresolved(db, [row])
        if row.retracted_by and _is_old_import(changeset_of(row.retracted_by)):
            history = exchange.rows_of(db, row.id)
            if history[-1].seq == row.seq:
                decisions.put(db, row.id, resolving.taking_back(row, history[0].changeset), row.retracted_by)
    if rows or not is_kept(db):
        decisions.set_progress(db, journaled_row=rows[-1].seq if rows else 0)


def _is_tidying(changeset: Changeset, before: Record, row: Record) -> bool:
    """Say whether a row is no team's business. What an import does because of a committed file is."""
    follows_a_commit = row.audience != before.audience or (row.source_gone and not row.uncommitted)
    return changeset.kind in changes.PRIVATE_KINDS and not (changeset.kind == "import" and follows_a_commit)


def _repairs_a_move(db: Database, undo: Changeset, row: Record) -> bool:
    """Say whether an undo's row does more than take back. After a merge of projects, each side gets its own values."""
    if not regroupings.get(db, undo.id):
        return False
    was_touched = any(undo.undoes in (one.changeset, one.retracted_by) for one in exchange.rows_of(db, row.id))
    return not was_touched or exchange.earlier_in_changeset(db, row) > 0


def _record_undos(db: Database) -> None:
    done, last = decisions.progress(db).journaled_undo, changes.last(db)
    for undo in changes.undos_after(db, done):
        first, clock = changes.chain_of(db, undo)[-1], decisions.next_clock(db, undo.at)
        declines = _is_old_import(first) or (changes.MERGED in first.origin and first.kind != "correction")
        for version, targets in decisions.applied_in(db, undo.undoes or "").items():
            data: dict[str, object] = {"of": targets, "own": True} if declines else {"of": targets}
            data |= {"here": True} if first.kind == "sync" else {}  # an import's undo goes to one's other machines
            decisions.put(db, version, Decision(clock, undo.id, 0, "undo", data), undo.id)
    if last != done:
        decisions.set_progress(db, journaled_undo=last)


def _is_old_import(changeset: Changeset | None) -> bool:
    """Version 0.1 merged an export by its rows. They keep the other store's times."""
    origin = changeset.origin if changeset else {}
    return origin.get("source") == "jsonl" and changes.MERGED not in origin
