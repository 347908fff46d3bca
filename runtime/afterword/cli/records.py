"""Commands that write, find and take back records."""

from typing import TYPE_CHECKING, Any, BinaryIO

import click

from afterword import Hit, Record, clock, limits, rendering
from afterword.cli.frame import json_option, main, plain, print_json, print_table, with_memory
from afterword.facade import FACT_KINDS, REACHES, SHORT_ID, TIERS
from afterword.sessions.consent import screened

if TYPE_CHECKING:
    from afterword.memory import Memory

_SCOPES = click.Choice(["project", "user"], case_sensitive=False)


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
@json_option
@with_memory
def remember(memory: "Memory", as_json: bool, **fact: Any) -> None:
    """Store a fact."""
    from afterword.facade import facts

    written = facts.remember(memory, **fact)
    record = written.record
    if as_json:
        print_json([record.to_dict()])
    else:
        did = "Remembered" if written.is_new else "Already had"
        click.echo(f"{did} {record.short_id}: {plain(record.text)}{_where(record)}")
        for old in written.replaced:
            click.echo(f"  which replaced {old.short_id}: {plain(old.text)}")
    for remark in written.remarks:
        click.echo(plain(remark), err=as_json)
    if written.close and not as_json:
        click.echo("These still hold too. If one is now wrong: afterword forget ID")
        for other in written.close:
            click.echo(f"  {other.short_id}: {plain(other.text)}{_where(other)}")


@main.command()
@click.argument("query")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True)
@click.option("--as-of", metavar="DATE", help="What was true then.")
@click.option("--known-at", metavar="DATE", help="What the store believed then.")
@click.option("--tier", "tiers", multiple=True, type=click.Choice(TIERS), help="Repeatable. Default: all but archive.")
@click.option("--kind", "kinds", multiple=True, help="A fact's kind or an entity's category. Repeatable.")
@click.option("--scope", type=_SCOPES)
@click.option("--since", metavar="DATE", help="Only what became true on or after this date.")
@click.option("--until", metavar="DATE", help="Only what became true on or before this date.")
@click.option("--explain", is_flag=True, help="Show why each hit ranked where it did.")
@json_option
@with_memory
def recall(memory: "Memory", tiers: tuple[str, ...], explain: bool, as_json: bool, **search: Any) -> None:
    """Search memory."""
    hits = memory.recall(**search, tiers=tiers or TIERS[:3])
    if as_json:
        print_json([hit.to_dict(explain=explain) for hit in hits])
        return
    rows = [
        (hit.record.short_id, clock.day(hit.record.valid_from), _kind(hit.record), _told(hit, explain)) for hit in hits
    ]
    print_table(("id", "since", "kind", "text"), rows, "Nothing found.")


@main.command()
@click.argument("id_or_key", metavar="ID|KEY")
@json_option
@with_memory
def history(memory: "Memory", id_or_key: str, as_json: bool) -> None:
    """Show every version of a record, earliest first."""
    versions = [screened(record) for record in memory.history(id_or_key)]
    if as_json:
        print_json([record.to_dict() for record in versions])
        return
    rows = [
        (
            r.short_id,
            clock.minute(r.valid_from),
            clock.minute(r.valid_to) if r.valid_to else "",
            _standing(r),
            r.text + _where(r),
        )
        for r in versions
    ]
    print_table(("id", "from", "until", "status", "text"), rows, "")


@main.command()
@click.argument("id")
@click.option("--reason", help="Kept with it in the archive.")
@click.option("--purge", is_flag=True, help="Erase it and all its versions from every file. This cannot be undone.")
@json_option
@with_memory
def forget(memory: "Memory", id: str, reason: str | None, purge: bool, as_json: bool) -> None:
    """Move a record to the archive."""
    if purge:
        erased = memory.purge(id)
        if as_json:
            mentions = [record.id for record in erased.mentions]
            print_json({"ids": erased.ids, "backups": [str(file) for file in erased.backups], "mentions": mentions})
            return
        click.echo(f"Erased {len(erased.ids)} version{'s' * (len(erased.ids) != 1)}.")
        for file in erased.backups:
            click.echo(f"This backup still holds it: {file}")
        for other in erased.mentions:
            click.echo(f"The {other.type} {other.short_id} quotes it: afterword forget {other.short_id} --purge")
        return
    record = screened(memory.forget(id, reason))
    if as_json:
        print_json([record.to_dict()])
    else:
        click.echo(f"Archived {record.short_id}: {plain(record.text)}\n`afterword undo` brings it back.")


@main.command()
@click.argument("id")
@json_option
@with_memory
def widen(memory: "Memory", id: str, as_json: bool) -> None:
    """Share a fact with every project."""
    record = memory.widen(id)
    if as_json:
        print_json([record.to_dict()])
    else:
        click.echo(f"Every project now knows {record.short_id}: {plain(record.text)}")


@main.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Say what would happen, and write nothing.")
@json_option
@with_memory
def save(memory: "Memory", file: BinaryIO, dry_run: bool, as_json: bool) -> None:
    """Apply a plan, from a JSON file or - for standard input."""
    report = memory.save(limits.load_json(file.read(limits.PLAN_BYTES + 1), "The plan", limits.PLAN_BYTES), dry_run)
    if as_json:
        print_json(report.to_dict())
    else:
        click.echo(report.text)


@main.command()
@json_option
@with_memory
def brief(memory: "Memory", as_json: bool) -> None:
    """Print the briefing that a new session would get."""
    text = memory.briefing()
    if as_json:
        print_json({"text": text})
    elif text:
        click.echo(text)
    else:
        click.echo("Nothing is remembered for this project yet.", err=True)


@main.command()
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
@json_option
@with_memory
def log(memory: "Memory", limit: int, as_json: bool) -> None:
    """List changesets, latest first."""
    found = memory.log(limit)
    if as_json:
        print_json([changeset.to_dict() for changeset in found])
        return
    from afterword.facade import changes

    rows = []
    for change in found:
        about = changes.main_record(memory.workspace, change)
        words = f" · {rendering.line(screened(about).text, 80)}" if about else ""
        what = change.text + " (undone)" * bool(change.undone_by) + words
        rows.append((change.id[:SHORT_ID], clock.minute(change.at), change.kind, what))
    print_table(("id", "when", "kind", "what"), rows, "Nothing has been written yet.")


@main.command()
@click.argument("changeset", required=False)
@json_option
@with_memory
def undo(memory: "Memory", changeset: str | None, as_json: bool) -> None:
    """Take back a changeset, by default the latest."""
    done = memory.undo(changeset)
    if as_json:
        print_json([done.to_dict()])
    else:
        again = f"afterword undo {done.id[:SHORT_ID]}"
        if done.is_redo:
            click.echo(f"{done.text[0].upper()}{done.text[1:]}. To take it back: {again}")
        else:
            from afterword.facade import changes

            undone = changes.detail(memory.workspace, str(done.undoes), 0).change
            click.echo(f"Undid {undone.id[:SHORT_ID]} ({undone.kind}): {done.text}. To redo: {again}")


@main.command()
@with_memory
def reindex(memory: "Memory") -> None:
    """Rebuild the keyword index, and embed every record."""
    from afterword.facade import indexes

    if lack := indexes.reindex(memory):
        click.echo(f"The keyword index is up to date, but search is by keywords only. {plain(lack)}")
    else:
        click.echo("The indexes are up to date.")


def _kind(record: Record) -> str:
    return record.kind if record.type == "fact" else record.type


def _where(record: Record) -> str:
    names = [f"{name} {value}" for name, value in record.holds_in.data.items() if record.type == "fact"]
    return f" ({plain(', '.join(names))})" if names else ""


def _standing(record: Record) -> str:
    if record.retracted_at:
        return "undone"
    if record.status != "active":
        return record.status
    return "replaced" if record.tier == "archive" else "future" if record.valid_from > clock.now() + 1 else "current"


def _told(hit: Hit, explain: bool) -> str:
    lines = [plain(hit.text)[:600]]
    if hit.record.why:
        lines.append(f"Why: {plain(hit.record.why)}")
    if author := hit.record.origin.get("author"):
        lines.append(f"By {plain(author)}")
    if hit.stale:
        lines.append(f"Stale: the code in {', '.join(hit.record.files)} has changed since. Verify it.")
    if hit.branch and hit.record.branch:
        lines.append(f"Only on the unmerged branch {hit.branch}." + f" Here: {hit.replaced}" * bool(hit.replaced))
    elif hit.branch:
        lines.append(
            f"Learned on the unmerged branch {hit.branch}." + f" It replaced: {hit.replaced}" * bool(hit.replaced)
        )
    if hit.package:
        lines.append(f"For the package {hit.package}.")
    if explain:
        shares = (
            f"{name} {share:.2f}" if isinstance(share, float) else f"{name} {share}"
            for name, share in hit.explain.items()
        )
        lines.append(f"Score {hit.score:.2f}: {', '.join(shares)}")
    return "\n".join(lines)
