"""The `review` command, which goes through the inbox one question at a time."""

import sys
from typing import TYPE_CHECKING

import click

from afterword import AfterwordError
from afterword.cli.frame import main, plain, say, with_memory
from afterword.sessions import consent

if TYPE_CHECKING:
    from afterword.api import Memory


@main.command(short_help="Decide on what is waiting for you.")
@with_memory
def review(memory: "Memory") -> None:
    """Go through proposed rules and skills, conflicts, deleted branches and stale facts."""
    from afterword.browse import inbox
    from afterword.cli.questions import Question, Questions

    consent.require_person("review the inbox")
    waiting = list(Questions(memory))
    if not waiting:
        click.echo("Nothing is waiting.")
        return
    if not sys.stdin.isatty():
        say(f"{question.title}: {question.lines[0]}" for question in waiting)
        raise click.ClickException(
            "There is no terminal to ask on. Use `afterword ui`, or `approve`, `reject`, `branches` and `widen`."
        )
    click.echo("Press the key in brackets. It needs no Enter.")
    for place, first in enumerate(waiting, 1):
        question: Question | None = first
        while question:
            click.secho(f"\n{place} of {len(waiting)}: {plain(question.title)}", bold=True)
            for line in question.lines:
                click.echo(f"  {plain(line)}")
            choice = _ask([*question.choices, "skip", "quit"])
            if choice == "quit":
                return
            if choice == "skip":
                break
            asked = question
            try:
                question = asked.choices[choice]()
            except inbox.Outdated as error:
                click.echo(plain(str(error)), err=True)
                question = Questions(memory).as_it_is_now(asked)
            except (AfterwordError, click.ClickException) as error:
                click.echo(str(error), err=True)


def _ask(choices: list[str]) -> str:
    click.echo("  ".join(f"[{choice[0]}]{choice[1:]}" for choice in choices) + " ", nl=False)
    keys = {choice[0]: choice for choice in choices} | {"\x1b": "quit"}
    while not (choice := keys.get(_key(click.getchar()))):
        click.echo("\a", nl=False)
    click.echo(choice)
    return choice


def _key(read: str) -> str:
    """Return the key that was pressed. An arrow key stays whole, because it begins as Esc does."""
    return read if read.startswith("\x1b") else read[:1].lower()
