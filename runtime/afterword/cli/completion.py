"""Completion in bash, zsh and fish."""

import os

import click
from click.shell_completion import CompletionItem, get_completion_class

from afterword.cli.frame import main, plain
from afterword.errors import AfterwordError
from afterword.home import Home

_SHELLS = ("bash", "zsh", "fish")


@main.command()
@click.argument("shell", required=False, type=click.Choice(_SHELLS))
def completion(shell: str | None) -> None:
    """Print a shell's completion script.

    \b
    bash:  eval "$(afterword completion bash)"   in ~/.bashrc
    zsh:   eval "$(afterword completion zsh)"    in ~/.zshrc, after compinit
    fish:  afterword completion fish | source    in ~/.config/fish/config.fish
    """
    shell = shell or os.path.basename(os.environ.get("SHELL", ""))
    if shell not in _SHELLS or not (completer := get_completion_class(shell)):
        raise click.UsageError(f"Name the shell: {', '.join(_SHELLS)}.")
    click.echo(completer(main, {}, "afterword", "_AFTERWORD_COMPLETE").source())


def complete_id(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    """The ids and keys of the latest facts, or for a decision the ids of what is waiting."""
    from afterword.memory import Memory
    from afterword.sessions.consent import screened

    if not Home().database.exists():
        return []
    try:
        with Memory.open(context.params.get("project") or context.find_root().params.get("project") or ".") as memory:
            if context.info_name in ("approve", "reject"):
                found = [screened(record) for record in memory.rules("pending") + memory.skills("pending")]
            else:
                found = [hit.record for hit in memory.list_records(200)] + memory.rules()
    except AfterwordError:
        return []
    names = [(name, one) for one in found for name in (one.short_id, one.key) if name and name.startswith(start)]
    # A shell would read anything else as syntax.
    return [CompletionItem(name, help=plain(one.text)[:70]) for name, one in names if _is_one_word(name)]


def _is_one_word(name: str) -> bool:
    return all(character.isalnum() or character in "-_./" for character in name)
