"""Commands that find and show records, and what an agent is told."""

from typing import TYPE_CHECKING, Any

import click

from afterword import NotFound, Record, clock, limits, rendering
from afterword.api import Memory
from afterword.browse.wording import counted, standing
from afterword.checks import check_of
from afterword.cli import frame
from afterword.cli.filters import matching, with_filters
from afterword.cli.frame import SCOPES, complete_id, json_option, plain, print_json, print_table, say, with_memory
from afterword.cli.menu import main
from afterword.host_specs import HOSTS
from afterword.sessions.consent import screened
from afterword.store import projects
from afterword.store.records import SHORT_ID, TIERS
from afterword.write.by_hand import is_named_by_id

if TYPE_CHECKING:
    from afterword.browse.details import RecordDetail

_LIVE_TIERS = ("hot", "warm", "cold")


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
    memory: Memory, words: tuple[str, ...], tiers: tuple[str, ...], explain: bool, as_json: bool, **search: Any
) -> None:
    """Search memory."""
    hits = memory.recall(" ".join(words), **search, tiers=tiers or _LIVE_TIERS)
    if as_json:
        print_json([frame.as_dict(memory, hit, explain=explain) for hit in hits])
    elif search["all_projects"]:
        frame.print_hits(hits, "Nothing found. Try other words.", explain=explain, projects=_project_names(memory))
    else:
        frame.print_hits(hits, "Nothing found. Try other words, or --all for every project.", explain=explain)


@main.command("list")
@with_filters
@click.option("--archived", is_flag=True, help="What was forgotten or replaced, instead of what holds.")
@click.option("--all", "all_projects", is_flag=True, help="Of every project.")
@click.option("--limit", type=click.IntRange(0), default=50, show_default=True, help="0 lists all.")
@json_option
@with_memory
def list_(
    memory: Memory, filters: dict[str, Any], archived: bool, all_projects: bool, limit: int, as_json: bool
) -> None:
    """List what is remembered, latest first. To search by words: recall."""
    tiers = ("archive",) if archived else _LIVE_TIERS
    hits = matching(memory, filters, limit + 1 if limit else None, tiers=tiers, all_projects=all_projects)
    shown = hits[: limit or None]
    if as_json:
        print_json([frame.as_dict(memory, hit) for hit in shown])
    else:
        empty = "Nothing matches." if filters or archived else 'No facts yet. To add one: afterword remember "TEXT"'
        frame.print_hits(shown, empty, projects=_project_names(memory) if all_projects else None)
    if len(hits) > len(shown):
        click.echo(f"These are the latest {limit}. --limit 0 lists all.", err=True)


@main.command()
@click.argument("id", metavar="ID|KEY", shell_complete=complete_id)
@json_option
@with_memory
def show(memory: Memory, id: str, as_json: bool) -> None:
    """Show one record in full: where it holds, where it came from, and how often it was used."""
    from afterword.browse import details

    found = details.record_detail(memory.workspace, _version_named(memory, id).id)
    record = screened(found.hit.record)
    if as_json:
        print_json([frame.as_dict(memory, found.hit._replace(record=record)) | {"times_given": found.times_given}])
        return
    for line in record.text.splitlines():
        click.echo(rendering.line(line, len(line) + 1).replace("&lt;", "<"))
    click.echo()
    for name, value in _fields_to_show(record, found).items():
        if value:
            click.echo(f"{click.style(f'{name:<11}', dim=True)}{plain(str(value))}")


def _version_named(memory: Memory, reference: str) -> Record:
    """Find the version that an id names. For a key, find the current one, or else the last that there was."""
    versions = memory.history(reference)
    for version in versions:
        if is_named_by_id(version, reference):
            return version
    try:
        return memory.get(reference)
    except NotFound:
        return versions[-1]


def _fields_to_show(record: Record, found: "RecordDetail") -> dict[str, object]:
    """Return the lines of `show` by their labels. Those with no value are not printed."""
    first, change = found.beliefs[0]
    writer = [change.kind if change else "", *(first.origin.get(name, "") for name in ("source", "host", "agent"))]
    check = check_of(record)
    is_fact = record.type == "fact"
    status = standing(record)
    if found.hit.stale:
        status += ", stale: its code has changed"
    if found.holds_again:
        status += ", but it holds again here, because that work was taken back"
    given = "never"
    if found.times_given:
        given = f"{counted(found.times_given, 'time')}, last on {clock.day(found.latest_uses[0].at)}"
    audience = found.audience if found.audience == "private" else f"the {found.audience}"
    return {
        "id": record.id,
        "kind": frame.kind(record),
        "key": record.key if is_fact else record.name,
        "status": status,
        "caution": found.hit.caution,
        "reason": record.reason,
        "claimed": record.claim,
        "against": record.fact[:SHORT_ID],
        "why": record.why,
        "you said": record.quote,
        "said": record.said and f"{counted(len(record.said), 'time')}, last on {clock.day(record.said[-1])}",
        "check": check and check.described,
        "holds in": ("every project" if record.scope == "user" else "this project") + frame.where(record),
        "ships": record.ships,
        "reach": is_fact and record.reach,
        "files": ", ".join(record.files or record.paths),
        "cues": "; ".join(record.cues),
        "since": clock.minute(record.valid_from),
        "until": record.valid_to and clock.minute(record.valid_to),
        "audience": audience if record.type in ("fact", "rule") else None,
        "author": first.origin.get("author"),
        "written by": ", ".join(filter(None, writer)),
        "on branch": first.origin.get("branch"),
        "session": first.origin.get("session"),
        "versions": found.version_count > 1 and f"{found.version_count}. See: afterword history {record.short_id}",
        "bring back": record.status == "archived" and f"afterword undo {record.changeset[:SHORT_ID]}",
        "given": given,
    }


@main.command()
@click.argument("id_or_key", metavar="ID|KEY", shell_complete=complete_id)
@json_option
@with_memory
def history(memory: Memory, id_or_key: str, as_json: bool) -> None:
    """Show every version of a record, earliest first."""
    versions = [screened(record) for record in memory.history(id_or_key)]
    if as_json:
        frame.print_records(memory, versions)
        return
    rows = []
    for record in versions:
        since, until = clock.minute(record.valid_from), clock.minute(record.valid_to) if record.valid_to else ""
        rows.append((record.short_id, since, until, standing(record), record.text + frame.where(record)))
    print_table(("id", "from", "until", "status", "text"), rows, "")


def _project_names(memory: Memory) -> dict[str, str]:
    return {project.id: plain(project.name) for project in projects.every(memory.workspace.db)}


_host_option = click.option("--host", type=click.Choice(HOSTS), help="Default: that of the latest session.")


@main.command()
@_host_option
@json_option
@with_memory
def brief(memory: Memory, host: str | None, as_json: bool) -> None:
    """Print what a new session would be sent at its start."""
    from afterword.browse import rehearsal

    start = rehearsal.at_start(memory.workspace, host)
    if as_json:
        print_json({"text": start.briefing, "sent": start.sent, "host": start.host})
    elif start.briefing:
        click.echo(start.sent)
    else:
        is_blank = not (memory.list_records(1) or memory.rules())
        why = f"{start.host} is sent only the time. To see why: afterword why PROMPT --fact ID"
        click.echo("Nothing is remembered for this project yet." if is_blank else why, err=True)


@main.command()
@click.argument("prompt")
@click.option("--fact", metavar="ID", shell_complete=complete_id, help="Say why this one is given or not.")
@_host_option
@json_option
@with_memory
def why(memory: Memory, prompt: str, fact: str | None, host: str | None, as_json: bool) -> None:
    """Say what a session's first prompt would be given, and why."""
    from afterword.browse import rehearsal

    limits.check_json(prompt, "The prompt")
    named = screened(memory.get(fact)) if fact else None
    reply = rehearsal.at_first_prompt(memory.workspace, host, prompt, named)
    if as_json:
        given = [frame.as_dict(memory, record) | {"because": reason} for record, reason in reply.given]
        briefed = [frame.as_dict(memory, record) for record in reply.briefed]
        print_json(
            {"host": reply.host, "sent": reply.sent, "given": given, "briefed": briefed, "verdict": reply.verdict}
        )
        return
    if reply.given:
        rows = [(record.short_id, f"{plain(record.text)[:300]}\nBecause {reason}.") for record, reason in reply.given]
        print_table(("id", "given with the prompt"), rows, "")
    elif reply.briefed:
        click.echo("The prompt would be given nothing more.")
    else:
        click.echo("The prompt would be given nothing.")
    if reply.briefed:
        click.echo()
        print_table(
            ("id", "fits too, and is already in the briefing"), [(r.short_id, r.text[:300]) for r in reply.briefed], ""
        )
    if named:
        click.echo(f"\n{named.short_id}: {plain(named.text)[:300]}")
    elif not reply.given and not reply.verdict:
        click.echo("No other fact that holds here is close enough to it. To ask about one: --fact ID")
    if reply.verdict:
        say([reply.verdict])
