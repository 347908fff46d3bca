"""Commands that show what an agent is told, and why."""

from typing import TYPE_CHECKING

import click

from afterword import limits
from afterword.cli.completion import complete_id
from afterword.cli.frame import json_option, main, plain, print_json, print_table, say, with_memory
from afterword.config import HOSTS
from afterword.sessions.consent import screened

if TYPE_CHECKING:
    from afterword.memory import Memory

_host_option = click.option("--host", type=click.Choice(HOSTS), help="Default: that of the latest session.")


@main.command()
@_host_option
@json_option
@with_memory
def brief(memory: "Memory", host: str | None, as_json: bool) -> None:
    """Print what a new session would be sent at its start."""
    from afterword.recall import rehearsal

    start = rehearsal.start(memory.workspace, _cap_of, host)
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
def why(memory: "Memory", prompt: str, fact: str | None, host: str | None, as_json: bool) -> None:
    """Say what a session's first prompt would be given, and why."""
    from afterword.recall import rehearsal

    limits.check_json(prompt, "The prompt")
    named = screened(memory.get(fact)) if fact else None
    reply = rehearsal.first_prompt(memory.workspace, _cap_of, prompt, host, named)
    if as_json:
        given = [record.to_dict() | {"because": reason} for record, reason in reply.given]
        briefed = [record.to_dict() for record in reply.briefed]
        print_json(
            {"host": reply.host, "sent": reply.sent, "given": given, "briefed": briefed, "verdict": reply.verdict}
        )
        return
    if reply.given:
        rows = [(record.short_id, f"{plain(record.text)[:300]}\nBecause {reason}.") for record, reason in reply.given]
        print_table(("id", "given with the prompt"), rows, "")
    else:
        click.echo("The prompt would be given nothing" + " more" * bool(reply.briefed) + ".")
    if reply.briefed:
        click.echo()
        print_table(
            ("id", "fits too, and is already in the briefing"), [(r.short_id, r.text[:300]) for r in reply.briefed], ""
        )
    if named:
        click.echo(f"\n{named.short_id}: {plain(named.text)[:300]}")
    elif not reply.given and not reply.verdict:
        click.echo("No other fact that holds here is close enough to it. To ask about one: --fact ID")
    say(filter(None, [reply.verdict]))


def _cap_of(host: str) -> int:
    from afterword.hooks.events import adapter

    return adapter(host).context_cap
