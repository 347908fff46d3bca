"""The `status` command: whether memory helps, what it holds, and what it cost."""

from collections.abc import Sequence
from typing import Any

import click

from afterword import clock, rendering
from afterword.api import Memory
from afterword.browse import figures
from afterword.browse.wording import counted, in_the_background, repeated
from afterword.cli.frame import json_option, plain, print_json, print_table, with_memory
from afterword.cli.menu import main
from afterword.store.records import SHORT_ID

_MOST_ROWS = 5  # of a list. The JSON has all
_COUNTS = {
    "saved": "saved",
    "missed": "missed",
    "dropped": "dropped",
    "input_tokens": "input",
    "cached_tokens": "cached",
    "output_tokens": "output",
}


@main.command()
@click.option("--days", type=click.IntRange(1, 3660), default=14, show_default=True)
@click.option("--all", "every_project", is_flag=True, help="Sum over every project.")
@json_option
@with_memory
def status(memory: Memory, days: int, every_project: bool, as_json: bool) -> None:
    """Show how often you had to repeat yourself, what memory holds, and what it cost."""
    report = figures.status(memory.workspace, days, every_project=every_project)
    if as_json:
        print_json(report)
        return
    click.echo(f"Project  {plain(report['project'] or 'all of them')}")
    if report["off"]:
        click.echo(f"Memory   off in {plain(report['off'])} (`afterword on` turns it back on)")
    _print_repeats(report["weeks"], report["repeated_although_told"])
    _print_stops(report["stops"])
    _print_models_word(report["models_word"]["used"], report["models_word"]["wrong"])
    click.echo()
    _print_holdings(report)
    _print_costs(report["days"], report["total"])
    if spent := in_the_background(**report["background"]):
        click.echo(spent)


def _print_repeats(weeks: list[dict[str, Any]], although_told: list[dict[str, Any]]) -> None:
    click.echo(f"\n{repeated([week['repeats'] for week in weeks])}")
    if any(week["repeats"] for week in weeks):
        rows = [(week["monday"], week["sessions"], week["repeats"], week["although_told"]) for week in weeks]
        print_table(("week of", "sessions", "repeats", "although told"), rows, "")
    if although_told:
        click.echo("\nRepeated although the agent had been told")
        _print_some(("id", "times", ""), [(one["id"][:SHORT_ID], one["times"], one["text"]) for one in although_told])


def _print_stops(rules: list[dict[str, Any]]) -> None:
    if not rules:
        return
    rows = []
    for rule in rules:
        times = rule["overruled_at"]
        overruled = f"{len(times)}, last on {clock.day(clock.parse(times[-1]))}" if times else "never"
        rows.append((rule["id"][:SHORT_ID], rule["stopped"], rule["asked"], overruled, rule["text"]))
    click.echo("\nWhat your rules stopped")
    _print_some(("id", "stopped", "asked you", "you overruled", ""), rows)


def _print_models_word(used: list[dict[str, Any]], wrong: list[dict[str, Any]]) -> None:
    for verdict, notes in (("used", used), ("found wrong", wrong)):
        if notes:
            click.echo(f"\nNotes that the model says it {verdict}. This is its word, which nobody has checked")
            _print_some(("id", "sessions", ""), [(one["id"][:SHORT_ID], one["times"], one["text"]) for one in notes])


def _print_some(headers: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print_table(headers, [(*row[:-1], rendering.line(row[-1], 200)) for row in rows[:_MOST_ROWS]], "")
    if len(rows) > _MOST_ROWS:
        click.echo(f"And {len(rows) - _MOST_ROWS} more, which --json lists.")


def _print_holdings(report: dict[str, Any]) -> None:
    click.echo(f"Store    {report['home']} ({report['store_bytes'] / 1e6:,.1f} MB)")
    click.echo(f"Search   {report['search']}")
    if report["advice"]:
        click.echo(f"         {report['advice']}")
    for channel in report["sync"]:
        click.echo(f"Sync     {channel['name']}: {plain(channel['summary'])}")
    if report["problem"]:
        click.echo(f"Problem  {plain(report['problem'])} (`afterword doctor` says more)")
    click.echo()
    rows = [(tier, f"{sum(held.values()):>7,}", _listed(held)) for tier, held in report["records"].items()]
    print_table(("tier", "records", ""), rows, "")
    if report["pending"]:
        click.echo(f"\nAwaiting approval: {_listed(report['pending'])}. `afterword review` goes through the inbox.")


def _print_costs(days: Any, total: Any) -> None:
    period = f"the last {len(days)} days" if len(days) > 1 else "today"
    if not any(total.values()):
        when = f"in {period}" if len(days) > 1 else period
        click.echo(f"\nNothing was injected or captured {when}.")
        return
    busy_days = [day for day in days if any(day[name] for name in total)]
    rows = [["day", "injected", *_COUNTS.values()]]
    for day in [*busy_days, total | {"day": "total"}]:
        rows.append([day["day"], f"~{day['injected_tokens_estimate']:,}", *(f"{day[name]:,}" for name in _COUNTS)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    click.echo("\n".join([f"\nCost, {period}", click.style(lines[0], dim=True), *lines[1:], ""]))
    click.echo("Injected tokens are an estimate (~). Input, cached and output are the host's own counts.")
    if total["uncounted"]:
        click.echo(f"The host gave no count for {counted(total['uncounted'], 'capture')}.")
    if total["digests"]:
        click.echo(f"The counts include {counted(total['digests'], 'model-worded digest')}.")
    if total["traces"]:
        click.echo(f"Uncaptured work also got {counted(total['traces'], 'trace')}, which no model wrote.")


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(counted(number, noun) for noun, number in counts.items())
