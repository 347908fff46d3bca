"""The `completion` command. Each new shell waits for it, so this imports little."""

import os

import click
from click.shell_completion import get_completion_class

from afterword.cli.menu import main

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
