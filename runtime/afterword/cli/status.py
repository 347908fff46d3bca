"""The command that shows what memory holds and what it cost."""

from typing import TYPE_CHECKING, Any

import click

from afterword.cli.frame import json_option, main, plain, print_json, print_table, with_memory

if TYPE_CHECKING:
    from afterword.memory import Memory

_COLUMNS = {
    "injected_tokens_estimate": "injected",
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
def status(memory: "Memory", days: int, every_project: bool, as_json: bool) -> None:
    """Show what memory holds, and what it cost by day."""
    from afterword.viewer import figures

    report = figures.status(memory.workspace, days, every_project=every_project)
    if as_json:
        print_json(report)
    else:
        _print_holdings(report)
        _print_costs(report["days"], report["total"])


def _print_holdings(report: dict[str, Any]) -> None:
    click.echo(f"Project  {plain(report['project'] or 'all of them')}")
    if report["off"]:
        click.echo(f"Memory   off in {plain(report['off'])} (`afterword on` turns it back on)")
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
        click.echo(f"\nNothing was injected or captured {'in ' * (len(days) > 1)}{period}.")
        return
    shown = [day for day in days if any(day[name] for name in total)] + [total | {"day": "total"}]
    rows = [["day", *_COLUMNS.values()]]
    rows += [[day["day"], *(f"{'~' * name.endswith('estimate')}{day[name]:,}" for name in _COLUMNS)] for day in shown]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    click.echo("\n".join([f"\nCost, {period}", click.style(lines[0], dim=True), *lines[1:], ""]))
    click.echo("Injected tokens are an estimate (~). Input, cached and output are the host's own counts.")
    if total["uncounted"]:
        click.echo(f"The host gave no count for {_listed({'capture': total['uncounted']})}.")
    if total["digests"]:
        click.echo(f"The counts include {_listed({'model-worded digest': total['digests']})}.")
    if total["traces"]:
        click.echo(f"Uncaptured work also got {_listed({'trace': total['traces']})}, which no model wrote.")


def _listed(counts: dict[str, int]) -> str:
    from afterword.viewer.wording import counted

    return ", ".join(counted(number, noun) for noun, number in counts.items())
