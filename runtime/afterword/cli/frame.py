"""What every command shares: the project, output as text or JSON, and the one place where errors become exits."""

import functools
import io
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import click

from afterword import __version__, rendering
from afterword.errors import AfterwordError

Command = Callable[..., None]
_PIPED_PROGRESS_SECONDS = 5
_FOLDER = click.Path(exists=True, file_okay=False)
_ABOUT_PROJECT = "Act on this project, not that of the current folder."


class _Main(click.Group):
    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name = args[0]
        is_for_the_chat = name in (file.stem for file in (rendering.PLUGIN_ROOT / "commands").glob("*.md"))
        if is_for_the_chat and name not in self.commands and not ctx.resilient_parsing:
            raise click.UsageError(f"That is a command for your agent's chat. There, type /afterword:{name}", ctx)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="replace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (AfterwordError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Main, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.option("--project", type=_FOLDER, help=_ABOUT_PROJECT)
@click.version_option(__version__, prog_name="afterword")
def main(project: str | None) -> None:
    """Memory for coding agents."""


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_folder(command: Command) -> Command:
    """Adds `--project`, which may also stand before the command, and passes the folder first."""

    @click.option("--project", type=_FOLDER, help=_ABOUT_PROJECT)
    @functools.wraps(command)
    def run(project: str | None, **options: Any) -> None:
        command(project or click.get_current_context().find_root().params["project"] or ".", **options)

    return run


def with_memory(command: Command) -> Command:
    """Adds `--project`, and passes its open `Memory` first."""

    @functools.wraps(command)
    def run(folder: str, /, **options: Any) -> None:
        from afterword.memory import Memory

        with Memory.open(folder) as memory:
            command(memory, **options)

    return with_folder(run)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """On a terminal the last column wraps. Piped, each row stays on one line."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="dim")
    for header in headers:
        table.add_column(header, no_wrap=header != headers[-1], overflow="fold")
    for row in rows:
        table.add_row(*(Text("\n".join(map(plain, str(cell).split("\n")))) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table if table.rows else Text(empty))
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()))


@contextmanager
def progress_bar() -> Iterator[tuple[Callable[[str, int, int], None], Callable[[str], None]]]:
    """A way to show progress, and one to say a line meanwhile. Off a terminal, progress is a line every few seconds."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    task, told_at = bar.add_task("", total=None), time.monotonic()

    def show(doing: str, done: int, total: int) -> None:
        nonlocal told_at
        if console.is_terminal:
            bar.update(task, description=doing, completed=done, total=total or None)
        elif total and time.monotonic() - told_at > _PIPED_PROGRESS_SECONDS:
            told_at = time.monotonic()
            click.echo(f"{doing}: {done / total:.0%}", err=True)

    with bar if console.is_terminal else nullcontext():
        yield show, lambda line: console.out(plain(line), highlight=False)


def plain(text: str) -> str:
    """Stored text for a terminal."""
    return rendering.line(text, 2000).replace("&lt;", "<")


def say(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(plain(line), err=err)


def confirm(question: str, yes: bool) -> None:
    if not yes and not sys.stdin.isatty():
        raise click.ClickException("There is no terminal to ask on. Pass --yes to go ahead.")
    if not yes:
        click.confirm(question, abort=True)
