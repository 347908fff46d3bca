"""Commands that find and show records."""

from typing import TYPE_CHECKING, Any

import click

from afterword import NotFound, clock, rendering
from afterword.cli import describing
from afterword.cli.completion import complete_id
from afterword.cli.filters import SCOPES, matching, with_filters
from afterword.cli.frame import json_option, main, plain, print_json, print_table, with_memory
from afterword.facade import SHORT_ID, TIERS
from afterword.sessions.consent import screened

if TYPE_CHECKING:
    from afterword.memory import Memory


@main.command()
@click.argument("words", nargs=-1, required=True, metavar="QUERY")
@click.option("--limit", type=click.IntRange(1), default=10, show_default=True)
@click.option("--as-of", metavar="DATE", help="What was true then.")
@click.option("--known-at", metavar="DATE", help="What the store believed then.")
@click.option("--tier", "tiers", multiple=True, type=click.Choice(TIERS), help="Repeatable. Default: all but archive.")
@click.option("--kind", "kinds", multiple=True, help="A fact's kind or an entity's category. Repeatable.")
@click.option("--scope", type=SCOPES)
@click.option("--since", metavar="DATE", help="Only what became true on or after this date.")
@click.option("--until", metavar="DATE", help="Only what became true on or before this date.")
@click.option("--all", "all_projects", is_flag=True, help="Search every project.")
@click.option("--explain", is_flag=True, help="Show why each hit ranked where it did.")
@json_option
@with_memory
def recall(
    memory: "Memory", words: tuple[str, ...], tiers: tuple[str, ...], explain: bool, as_json: bool, **search: Any
) -> None:
    """Search memory."""
    hits = memory.recall(" ".join(words), **search, tiers=tiers or TIERS[:3])
    if as_json:
        print_json([hit.to_dict(explain=explain) for hit in hits])
        return
    empty = "Nothing found. Try other words" + ", or --all for every project" * (not search["all_projects"]) + "."
    describing.print_hits(hits, empty, explain=explain, projects=_names(memory) if search["all_projects"] else None)


@main.command("list")
@with_filters
@click.option("--archived", is_flag=True, help="What was forgotten or replaced, instead of what holds.")
@click.option("--all", "all_projects", is_flag=True, help="Of every project.")
@click.option("--limit", type=click.IntRange(0), default=50, show_default=True, help="0 lists all.")
@json_option
@with_memory
def list_(
    memory: "Memory", filters: dict[str, Any], archived: bool, all_projects: bool, limit: int, as_json: bool
) -> None:
    """List what is remembered, latest first. To search by words: recall."""
    tiers = TIERS[3:] if archived else TIERS[:3]
    hits = matching(memory, filters, limit + 1 if limit else None, tiers=tiers, all_projects=all_projects)
    shown = hits[: limit or None]
    if as_json:
        print_json([hit.to_dict() for hit in shown])
    else:
        empty = "Nothing matches." if filters or archived else 'No facts yet. To add one: afterword remember "TEXT"'
        describing.print_hits(shown, empty, projects=_names(memory) if all_projects else None)
    if len(hits) > len(shown):
        click.echo(f"These are the latest {limit}. --limit 0 lists all.", err=True)


@main.command()
@click.argument("id", metavar="ID|KEY", shell_complete=complete_id)
@json_option
@with_memory
def show(memory: "Memory", id: str, as_json: bool) -> None:
    """Show one record in full: where it holds, where it came from, and how often it was used."""
    from afterword.facade import records
    from afterword.facade.projects import ChosenProject

    versions = memory.history(id)
    named = next((one for one in versions if one.id.startswith(id.strip(" []").lower())), None)
    if named is None:
        try:
            named = memory.get(id)
        except NotFound:
            named = versions[-1]
    found = records.detail(ChosenProject(memory.workspace, memory.workspace.project, agent=""), named.id)
    record = screened(found.hit.record)
    if as_json:
        print_json([found.hit._replace(record=record).to_dict() | {"times_given": found.uses[0]}])
        return
    first, change = found.beliefs[0]
    writer = [change.kind if change else "", *(first.origin.get(name, "") for name in ("source", "host", "agent"))]
    is_fact, uses = record.type == "fact", found.uses
    fields = {
        "id": record.id,
        "kind": describing.kind(record),
        "key": record.key if is_fact else record.data.get("name"),
        "status": describing.standing(record) + ", stale: its code has changed" * found.hit.stale,
        "reason": record.data.get("reason"),
        "claimed": record.data.get("claim"),
        "against": record.data.get("fact", "")[:SHORT_ID],
        "why": record.why,
        "holds in": ("every project" if record.scope == "user" else "this project") + describing.where(record),
        "reach": is_fact and record.reach,
        "files": ", ".join(record.files or record.data.get("paths", ())),
        "cues": "; ".join(record.data.get("cues", ())),
        "since": clock.minute(record.valid_from),
        "until": record.valid_to and clock.minute(record.valid_to),
        "audience": ("the team" if record.audience else "private") if record.type in ("fact", "rule") else None,
        "author": first.origin.get("author"),
        "written by": ", ".join(filter(None, writer)),
        "on branch": first.origin.get("branch"),
        "session": first.origin.get("session"),
        "versions": found.version_count > 1 and f"{found.version_count}. See: afterword history {record.short_id}",
        "bring back": record.status == "archived" and f"afterword undo {record.changeset[:SHORT_ID]}",
        "given": f"{uses[0]} time{'s' * (uses[0] != 1)}, last on {clock.day(uses[1][0].at)}" if uses[0] else "never",
    }
    click.echo("\n".join(rendering.line(line, len(line) + 1).replace("&lt;", "<") for line in record.text.splitlines()))
    click.echo()
    for name, value in fields.items():
        if value:
            click.echo(f"{click.style(f'{name:<11}', dim=True)}{plain(str(value))}")


@main.command()
@click.argument("id_or_key", metavar="ID|KEY", shell_complete=complete_id)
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
            describing.standing(r),
            r.text + describing.where(r),
        )
        for r in versions
    ]
    print_table(("id", "from", "until", "status", "text"), rows, "")


def _names(memory: "Memory") -> dict[str, str]:
    from afterword.facade.projects import ChosenProject

    return {id: plain(one.name) for id, one in ChosenProject(memory.workspace, "", agent="").projects.items()}
