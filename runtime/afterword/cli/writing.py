"""Commands that store, correct, archive and erase records, and take changes back."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from afterword import Hit, NotFound, Record, clock, limits, rendering
from afterword.api import Memory, remember_and_compare
from afterword.cli import frame
from afterword.cli.filters import matching, with_filters
from afterword.cli.frame import (
    complete_id,
    confirm,
    json_option,
    plain,
    print_json,
    print_records,
    print_table,
    say,
    with_memory,
)
from afterword.cli.menu import main
from afterword.index import maintenance
from afterword.sessions.consent import screened
from afterword.store.records import FACT_KINDS, REACHES, SHORT_ID
from afterword.write import by_hand

if TYPE_CHECKING:
    from afterword.browse.changesets import ChangeDetail
    from afterword.privacy.purge import Erased


@main.command()
@click.argument("text")
@click.option("--key", help="A name for the value. A later fact with the same key replaces this one.")
@click.option(
    "--kind",
    type=click.Choice(FACT_KINDS, case_sensitive=False),
    help="Default: that of the fact that it replaces, else fact.",
)
@click.option("--file", "files", multiple=True, metavar="PATH", help="Code that the fact describes. Repeatable.")
@click.option("--valid-from", metavar="DATE", help="When it became true. Default: now.")
@click.option(
    "--reach",
    type=click.Choice(REACHES, case_sensitive=False),
    help="core: in every briefing. topic: when its subject comes up. once: with its error, file or a close prompt.",
)
@click.option("--why", help="The reason for it.")
@click.option(
    "--scope",
    type=click.Choice(["project", "user", "package", "branch"], case_sensitive=False),
    help="Where it holds. user: in every project. Default: project, or where the fact that it corrects does.",
)
@click.option("--supersedes", multiple=True, metavar="ID", help="A fact that this one replaces. Repeatable.")
@click.option("--quote", metavar="WORDS", help="The person's own words for it, which make it a preference.")
@json_option
@with_memory
def remember(memory: Memory, as_json: bool, quote: str | None, **fact: Any) -> None:
    """Store a fact, or a preference."""
    if quote:
        _remember_preference(memory, quote, fact, as_json=as_json)
        return
    written = remember_and_compare(memory.workspace, fact)
    record = written.record
    if as_json:
        print_records(memory, [record])
    else:
        did = "Remembered" if written.is_new else "Already had"
        click.echo(f"{did} {record.short_id}: {plain(record.text)}{frame.where(record)}")
        for old in written.replaced:
            click.echo(f"  which replaced {old.short_id}: {plain(old.text)}")
    say(written.remarks, err=as_json)
    if record.meant_for and record.scope != "user":
        say([f"It is kept in this project until a person runs: afterword widen {record.short_id}"], err=as_json)
    if written.close and not as_json:
        click.echo("These still hold too. If one is now wrong: afterword forget ID")
        for other in written.close:
            click.echo(f"  {other.short_id}: {plain(other.text)}{frame.where(other)}")


def _remember_preference(memory: Memory, quote: str, fact: dict[str, Any], *, as_json: bool) -> None:
    has_more = any(fact[name] for name in ("key", "files", "valid_from", "reach", "why"))
    if has_more or fact["kind"] not in (None, "preference"):
        raise click.UsageError("A preference takes only --quote, --scope and --supersedes.")
    report = memory.remember_preference(fact["text"], quote, ends=fact["supersedes"], scope=fact["scope"] or "project")
    if as_json:
        print_records(memory, [memory.get(entry.id) for entry in report.entries[:1] if entry.id])
    say(report.text.splitlines(), err=as_json)


@main.command()
@click.argument("id", shell_complete=complete_id)
@click.option("--text")
@click.option("--why", help="The reason for it. An empty value clears this field, or any below.")
@click.option("--key")
@click.option("--kind", type=click.Choice(FACT_KINDS, case_sensitive=False))
@click.option("--reach", type=click.Choice(REACHES, case_sensitive=False))
@click.option(
    "--file", "files", multiple=True, type=click.Path(), metavar="PATH", help="Repeatable. Replaces the list."
)
@click.option("--cue", "cues", multiple=True, metavar="WORDS", help="Words that should find it. Repeatable.")
@click.option("--path", "paths", multiple=True, metavar="GLOB", help="A rule's files. Repeatable.")
@json_option
@with_memory
def edit(memory: Memory, id: str, as_json: bool, **given: Any) -> None:
    """Correct a fact, a rule or a waiting skill. With no option, it opens in $EDITOR."""
    from afterword.cli import editor

    before = memory.get(id)
    edits = {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
    edits = {name: value for name, value in edits.items() if value not in (None, [])}
    record = memory.edit(before.id, **edits) if edits else editor.edit_fields(memory, before)
    if as_json:
        print_records(memory, [record])
    elif record == before:
        click.echo("Nothing was changed.")
    else:
        now = f", which is now {record.short_id}" if record.id != before.id else ""
        click.echo(f"Edited {before.short_id}{now}: {plain(record.text)}")
        click.echo(f"To take it back: afterword undo {record.changeset[:SHORT_ID]}")
    say(record.notices, err=as_json)


@main.command()
@click.argument("id", shell_complete=complete_id)
@json_option
@with_memory
def widen(memory: Memory, id: str, as_json: bool) -> None:
    """Share a fact with every project."""
    record = memory.widen(id)
    if as_json:
        print_records(memory, [record])
    else:
        click.echo(f"Every project now knows {record.short_id}: {plain(record.text)}")


@main.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@json_option
@with_memory
def save(memory: Memory, file: BinaryIO, dry_run: bool, as_json: bool) -> None:
    """Apply a plan, from a JSON file or - for standard input.

    \b
    {"summary": "Moved the API.", "forward": ["Update the proxy"],
     "facts": [{"text": "The API listens on 4000.", "key": "api-port"}],
     "rules": [{"text": "Use pnpm, not npm."}]}
    """
    report = memory.save(limits.load_json(file.read(limits.PLAN_BYTES + 1), "The plan", limits.PLAN_BYTES), dry_run)
    if as_json:
        print_json(report.to_dict())
    else:
        click.echo(report.text)


@main.command()
@with_memory
def reindex(memory: Memory) -> None:
    """Rebuild the keyword index, and embed every record."""
    if lack := maintenance.reindex(memory.workspace):
        click.echo(f"The keyword index is up to date, but search is by keywords only. {plain(lack)}")
    else:
        click.echo("The indexes are up to date.")


@main.command()
@click.argument("ids", nargs=-1, metavar="[ID|KEY]...", shell_complete=complete_id)
@with_filters
@click.option("--reason", help="Kept with it in the archive.")
@click.option("--purge", is_flag=True, help="Erase it, its versions and its quoted words. This cannot be undone.")
@click.option("--one-version", is_flag=True, help="With --purge: leave its other versions.")
@click.option("--words", metavar="TEXT", help="With --purge: erase just these words, wherever they stand.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@json_option
@with_memory
def forget(
    memory: Memory,
    ids: tuple[str, ...],
    filters: dict[str, Any],
    reason: str | None,
    purge: bool,
    one_version: bool,
    words: str | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Move records to the archive, by id or by the filters of `list`."""
    if sum(map(bool, (ids, filters, words))) != 1:
        raise click.UsageError("Give either ids, or filters such as --session last, or --purge --words TEXT.")
    if (words or one_version) and not purge:
        raise click.UsageError("--words and --one-version go with --purge.")
    hits = matching(memory, filters, None) if filters else []
    if filters and not hits:
        if as_json:
            print_json([])
        else:
            click.echo("Nothing matches.")
        return
    ids = ids or tuple(hit.id for hit in hits)
    if purge:

        def erase(dry_run: bool) -> "Erased":
            if words:
                return memory.purge_words(words, dry_run=dry_run)
            return memory.purge(*ids, one_version=one_version, dry_run=dry_run)

        # A script that names what it means has always gone ahead without a question.
        asks = not yes and (bool(filters) or (sys.stdin.isatty() and not as_json))
        run_purge(memory, erase, asks=asks, dry_run=dry_run, as_json=as_json)
        return
    if dry_run or (filters and not yes):
        hits = hits or [Hit(screened(memory.get(id)), 0.0, {}) for id in ids]
        if as_json and dry_run:
            print_json([frame.as_dict(memory, hit) for hit in hits])
        else:
            frame.print_hits(hits, "")
        if dry_run:
            return
        confirm(f"\nForget these {len(hits)}?" if len(hits) > 1 else "\nForget it?", yes)
    _archive(memory, ids, reason, as_json)


def run_purge(
    memory: Memory, purge: Callable[[bool], "Erased"], *, asks: bool, dry_run: bool = False, as_json: bool = False
) -> None:
    """Preview a purge if that is wanted, ask, and carry it out. `purge` takes whether this is a dry run."""
    from afterword import erase

    def show(erased: "Erased", preview: bool) -> None:
        if as_json:
            print_json(erase.to_dict(erased))
        else:
            click.echo(erase.describe(memory.workspace, erased, preview=preview))

    if asks or dry_run:
        planned = purge(True)
        show(planned, preview=True)
        if dry_run or erase.is_empty(planned):
            return
        confirm("\nErase for good?", yes=False)
    show(purge(False), preview=False)


def _archive(memory: Memory, ids: Sequence[str], reason: str | None, as_json: bool) -> None:
    were_gone = {record.id for record in map(memory.get, ids) if by_hand.is_forgotten(memory.workspace, record)}
    archived = memory.forget_all(ids, reason)
    shown = [screened(record) for record in archived]
    newly_gone = [record for record in shown if record.id not in were_gone]
    if as_json:
        print_records(memory, shown)
    elif len(shown) > 10:
        click.echo(f"Archived {len(newly_gone)} records.")
    else:
        say(f"{'Already archived' if one.id in were_gone else 'Archived'} {one.short_id}: {one.text}" for one in shown)
    say(archived.notices, err=as_json)
    if newly_gone and not as_json:
        them = "them" if len(shown) > 1 else "it"
        click.echo(f"To bring {them} back: afterword undo {newly_gone[0].changeset[:SHORT_ID]}")


@main.command()
@click.argument("id", required=False, shell_complete=complete_id)
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@json_option
@with_memory
def log(memory: Memory, id: str | None, limit: int, as_json: bool) -> None:
    """List changesets, latest first: all, or those that touched one record. A changeset's id shows what it wrote."""
    from afterword.browse import changesets

    workspace = memory.workspace
    if id is None:
        found = [changesets.headline(workspace.db, change) for change in memory.log(limit)]
    else:
        try:
            found = changesets.touching(workspace, memory.history(id), limit)
        except NotFound as no_record:
            try:
                _print_one(memory, changesets.detail(workspace, id, 1000), as_json)
            except NotFound:
                raise no_record from None
            return
    if as_json:
        print_json([change.to_dict() for change, _, _ in found])
        return
    rows = []
    for line in found:
        change = line.change
        notes = "; ".join(filter(None, [line.counts, "undone" if change.undone_by else ""]))
        what = line.act + _quote(line.subject, ": ") + (f" ({notes})" if notes else "")
        rows.append((change.id[:SHORT_ID], clock.minute(change.at), "redo" if change.is_redo else change.kind, what))
    print_table(("id", "when", "kind", "what"), rows, "Nothing has been written yet.")


def _print_one(memory: Memory, detail: "ChangeDetail", as_json: bool) -> None:
    change, written = detail.headline.change, [screened(record) for record in (*detail.written, *detail.removed)]
    if as_json:
        print_json([change.to_dict() | {"records": [frame.as_dict(memory, record) for record in written]}])
        return
    say([f"{change.id[:SHORT_ID]}, {clock.minute(change.at)}, {detail.headline.act}: {change.text}", ""])
    rows = []
    for record in written:
        left_as = "replaced" if record.valid_to and record.status == "active" else record.status
        rows.append((record.short_id, frame.kind(record), frame.key(record), left_as, rendering.line(record.text, 300)))
    print_table(("id", "kind", "key", "left as", "text"), rows, "Its records have been purged.")


@main.command()
@click.argument("changeset", required=False)
@json_option
@with_memory
def undo(memory: Memory, changeset: str | None, as_json: bool) -> None:
    """Take back a changeset, by default your own latest, and never an automatic one."""
    from afterword.browse import changesets

    done = memory.undo(changeset)
    again = f"afterword undo {done.id[:SHORT_ID]}"
    if as_json:
        print_json([done.to_dict()])
    elif done.is_redo:
        click.echo(f"{done.text[0].upper()}{done.text[1:]}. To take it back: {again}")
    else:
        undone, _, about = changesets.detail(memory.workspace, str(done.undoes), 0).headline
        say([f"Undid {undone.id[:SHORT_ID]} ({undone.kind}): {done.text}{_quote(about, ' · ')}"])
        click.echo(f"To redo: {again}")
    say(done.notices, err=as_json)


def _quote(record: Record | None, lead: str) -> str:
    """Return the start of a record's words, to follow what a changeset did."""
    from afterword.browse.wording import gist

    return lead + rendering.line(gist(screened(record)), 80) if record else ""
