"""What every command shares: the project, its options, and output as text or JSON."""

import functools
import json
import shutil
import sys
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from afterword import Hit, Record, clock, rendering
from afterword.cli.menu import project_option
from afterword.errors import AfterwordError
from afterword.home import Home
from afterword.sessions.consent import screened
from afterword.store import audiences

if TYPE_CHECKING:
    from afterword.api import Memory

Command = Callable[..., None]
_PIPED_PROGRESS_SECONDS = 5
_NARROWEST_COLUMN = 20
SCOPES = click.Choice(["project", "user"], case_sensitive=False)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_folder(command: Command) -> Command:
    """Add `--project`, which may also stand before the command, and pass the folder first."""

    @project_option
    @functools.wraps(command)
    def run(project: str | None, **options: Any) -> None:
        command(project or click.get_current_context().find_root().params["project"] or ".", **options)

    return run


def with_memory(command: Command) -> Command:
    """Add `--project`, and pass its open `Memory` first."""

    @functools.wraps(command)
    def run(folder: str, /, **options: Any) -> None:
        from afterword.api import Memory

        with Memory.open(folder) as memory:
            command(memory, **options)

    return with_folder(run)


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, ensure_ascii=False, indent=2))


def print_records(memory: "Memory", found: Iterable[Record]) -> None:
    print_json([as_dict(memory, record) for record in found])


def as_dict(memory: "Memory", shown: Record | Hit, **options: bool) -> dict[str, Any]:
    """Describe a record or a hit for `--json`, with its audience, which only the store can tell."""
    record = shown.record if isinstance(shown, Hit) else shown
    return shown.to_dict(**options) | {"audience": audiences.described(memory.workspace.db, record)}


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """Print rows in columns. On a terminal the last column wraps, and piped each row stays on one line."""
    from rich.cells import cell_len, chop_cells, set_cell_size  # its tables take six Python starts

    table = [[[plain(line) for line in str(cell).split("\n")] for cell in row] for row in [headers, *rows]]
    if len(table) == 1:
        click.echo(empty)
        return
    widths = [max(cell_len(line) for row in table for line in row[at]) + 2 for at in range(len(headers) - 1)]
    room = max(shutil.get_terminal_size().columns - sum(widths), _NARROWEST_COLUMN)
    for row in table:
        *cells, last = row
        if sys.stdout.isatty():
            last = [part for text in last for line in textwrap.wrap(text, room) for part in chop_cells(line, room)]
        for *parts, end in zip_longest(*cells, last, fillvalue=""):
            line = "".join([*map(set_cell_size, parts, widths), end]).rstrip()
            click.echo(click.style(line, dim=True) if row is table[0] else line)


@contextmanager
def progress_bar(*, hidden: bool = False) -> Iterator[tuple[Callable[[str, int, int], None], Callable[[str], None]]]:
    """Yield a function that shows progress, and one that says a line. Piped, progress is an occasional line."""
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

    with bar if console.is_terminal and not hidden else nullcontext():
        yield show, lambda line: console.out(plain(line), highlight=False)


def plain(text: str) -> str:
    """Make stored text safe to print as one line of a terminal."""
    return rendering.line(text, 2000).replace("&lt;", "<")


def say(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(plain(line), err=err)


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    if not sys.stdin.isatty():
        raise click.ClickException("There is no terminal to ask on. Pass --yes to go ahead.")
    click.confirm(question, abort=True)


def print_hits(
    hits: Sequence[Hit], empty: str, *, explain: bool = False, projects: Mapping[str, str] | None = None
) -> None:
    """Print hits as a table, less any column that would be empty. `projects` has the projects' names, by id."""
    columns = {
        "id": [hit.record.short_id for hit in hits],
        "since": [clock.day(hit.record.valid_from) for hit in hits],
        "project": [projects.get(hit.record.project, "(all)") if projects else "" for hit in hits],
        "kind": [kind(hit.record) for hit in hits],
        "key": [key(hit.record) for hit in hits],
        "text": [_text_and_labels(hit, explain) for hit in hits],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    print_table(list(shown), zip(*shown.values(), strict=True), empty)


def key(record: Record) -> str:
    """Return a fact's key, cut to fit a column."""
    text = plain(record.key or "") if record.type == "fact" else ""
    return text if len(text) <= 32 else text[:31] + "…"


def kind(record: Record) -> str:
    return record.kind if record.type == "fact" else record.type


def where(record: Record) -> str:
    """Name, in brackets, the branch and the package that a fact is kept to, if any."""
    names = [f"{name} {value}" for name, value in record.holds_in.data.items() if record.type == "fact"]
    return f" ({plain(', '.join(names))})" if names else ""


def _text_and_labels(hit: Hit, explain: bool) -> str:
    lines = [plain(hit.text)[:600]]
    if hit.record.why:
        lines.append(f"Why: {plain(hit.record.why)}")
    if author := hit.record.origin.get("author"):
        lines.append(f"By {plain(author)}")
    if hit.stale:
        lines.append(f"Stale: the code in {', '.join(hit.record.files)} has changed since. Verify it.")
    if hit.branch:
        lines.append(_about_its_branch(hit))
    if hit.caution:
        lines.append(plain(f"{hit.caution} It replaced: {hit.replaced}" if hit.replaced else hit.caution))
    if hit.record.scope == "user":
        lines.append("For every project.")
    if hit.package:
        lines.append(f"For the package {hit.package}.")
    if hit.project:
        lines.append(f"From the project {hit.project}.")
    if explain:
        shares = (
            f"{name} {share:.2f}" if isinstance(share, float) else f"{name} {share}"
            for name, share in hit.explain.items()
        )
        lines.append(f"Score {hit.score:.2f}: {', '.join(shares)}")
    return "\n".join(lines)


def _about_its_branch(hit: Hit) -> str:
    if hit.record.branch:
        said, other = f"Only on the unmerged branch {hit.branch}.", "Here"
    else:
        said, other = f"Learned on the unmerged branch {hit.branch}.", "It replaced"
    return f"{said} {other}: {hit.replaced}" if hit.replaced else said


def complete_id(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    """Offer a shell the ids and keys of the latest facts, or for a decision the ids of what is waiting."""
    from afterword.api import Memory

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
