"""What every command shares: the project, its options, output as text or JSON, and errors as exit codes."""

import functools
import io
import json
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import click
from click.shell_completion import CompletionItem

from afterword import Hit, InvalidInput, Record, __version__, clock, rendering
from afterword.errors import AfterwordError
from afterword.facade import FACT_KINDS, REACHES, TYPES
from afterword.home import Home

if TYPE_CHECKING:
    from afterword.api import Memory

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
        from afterword.api import Memory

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


def print_hits(
    hits: Sequence[Hit], empty: str, *, explain: bool = False, projects: Mapping[str, str] | None = None
) -> None:
    """`projects` are the names of those that the hits may be from. A column that would be empty is left out."""
    columns = {
        "id": [hit.record.short_id for hit in hits],
        "since": [clock.day(hit.record.valid_from) for hit in hits],
        "project": [projects.get(hit.record.project, "(all)") if projects else "" for hit in hits],
        "kind": [kind(hit.record) for hit in hits],
        "key": [key(hit.record) for hit in hits],
        "text": [told(hit, explain) for hit in hits],
    }
    shown = {name: cells for name, cells in columns.items() if any(cells)}
    print_table(list(shown), zip(*shown.values(), strict=True), empty)


def key(record: Record) -> str:
    text = plain(record.key or "") if record.type == "fact" else ""
    return text if len(text) <= 32 else text[:31] + "…"


def kind(record: Record) -> str:
    return record.kind if record.type == "fact" else record.type


def where(record: Record) -> str:
    names = [f"{name} {value}" for name, value in record.holds_in.data.items() if record.type == "fact"]
    return f" ({plain(', '.join(names))})" if names else ""


def standing(record: Record) -> str:
    if record.retracted_at:
        return "undone"
    if record.status != "active" and (record.status, record.tier) != ("pending", "archive"):
        return record.status
    return "replaced" if record.tier == "archive" else "future" if record.valid_from > clock.now() + 1 else "current"


def told(hit: Hit, explain: bool) -> str:
    lines = [plain(hit.text)[:600]]
    if hit.record.why:
        lines.append(f"Why: {plain(hit.record.why)}")
    if author := hit.record.origin.get("author"):
        lines.append(f"By {plain(author)}")
    if hit.stale:
        lines.append(f"Stale: the code in {', '.join(hit.record.files)} has changed since. Verify it.")
    if hit.branch and hit.record.branch:
        lines.append(f"Only on the unmerged branch {hit.branch}." + f" Here: {hit.replaced}" * bool(hit.replaced))
    elif hit.branch:
        lines.append(
            f"Learned on the unmerged branch {hit.branch}." + f" It replaced: {hit.replaced}" * bool(hit.replaced)
        )
    if hit.record.scope == "user":
        lines.append("For every project.")
    if hit.package:
        lines.append(f"For the package {hit.package}.")
    if explain:
        shares = (
            f"{name} {share:.2f}" if isinstance(share, float) else f"{name} {share}"
            for name, share in hit.explain.items()
        )
        lines.append(f"Score {hit.score:.2f}: {', '.join(shares)}")
    return "\n".join(lines)


SCOPES = click.Choice(["project", "user"], case_sensitive=False)
_KINDS = click.Choice([*FACT_KINDS, *TYPES[1:]], case_sensitive=False)
_OPTIONS = {
    "kinds": click.option(
        "--kind", "kinds", multiple=True, type=_KINDS, help="Repeatable. Default: every kind of fact."
    ),
    "reach": click.option("--reach", type=click.Choice(REACHES, case_sensitive=False)),
    "branch": click.option("--branch", metavar="NAME", help="Only what was learned on this branch."),
    "file": click.option("--file", metavar="PATH", type=click.Path(), help="Only what is about this file or folder."),
    "since": click.option("--since", metavar="DATE", help="Only what became true on or after this date."),
    "until": click.option("--until", metavar="DATE", help="Only what became true on or before this date."),
    "session": click.option("--session", metavar="ID", help="Only what this session wrote. `last` is the latest."),
    "stale": click.option("--stale", is_flag=True, help="Only facts whose code has changed."),
    "scope": click.option("--scope", type=SCOPES),
}


def with_filters(command: Command) -> Command:
    """Passes those that were given as `filters`."""

    @functools.wraps(command)
    def run(*arguments: Any, **options: Any) -> None:
        given = {name: options.pop(name) for name in _OPTIONS}
        if blank := [name for name, value in given.items() if isinstance(value, str) and not value.strip()]:
            raise click.UsageError(f"--{blank[0]} is empty.")
        command(*arguments, filters={name: value for name, value in given.items() if value}, **options)

    return functools.reduce(lambda command, option: option(command), reversed(_OPTIONS.values()), run)


def matching(memory: "Memory", filters: dict[str, Any], limit: int | None, **more: Any) -> list[Hit]:
    from afterword.browse import queries

    filters, kinds = dict(filters), filters.get("kinds", ())
    if filters.get("session") == "last":
        filters["session"] = queries.latest_session(memory.workspace)
    types, filters["kinds"] = (
        [one for one in kinds if one not in FACT_KINDS],
        [one for one in kinds if one in FACT_KINDS],
    )
    found = memory.list_records(limit, **filters, **more) if filters["kinds"] or not types else []
    filters |= {"kinds": (), "types": types}
    found += memory.list_records(limit, **filters, **more) if types else []
    return sorted(found, key=lambda hit: -hit.record.valid_from)[:limit]


def edit_fields(memory: "Memory", record: Record) -> Record:
    """The text stands below the other fields, so that it needs no quoting. A mistake reopens what was typed."""
    import yaml

    from afterword.facade import facts

    fields = facts.editable(record)
    text = fields.pop("text", None)
    page = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=100)
    page += "" if text is None else f"---\n{text}\n"
    while (typed := click.edit(page, extension=".yaml", require_save=False)) and typed.strip() and typed != page:
        try:
            return memory.edit(record.id, **_read(typed, has_text=text is not None))
        except InvalidInput as error:
            click.echo("\n".join(map(plain, str(error).splitlines())), err=True)
            if not sys.stdin.isatty() or not click.confirm("Edit it again?", default=True):
                raise click.ClickException(f"Nothing was changed. You wrote:\n{typed}") from None
            page = typed + "\n"
    return record


def _read(typed: str, *, has_text: bool) -> dict[str, object]:
    import yaml

    head, found, text = f"\n{typed}".partition("\n---\n") if has_text else (typed, "", "")
    if has_text and not found:
        raise InvalidInput("Keep the line with three hyphens. The text goes below it.")
    try:
        fields = yaml.load(head, yaml.BaseLoader) or {}  # every value stays text: `key: no` is no boolean
    except yaml.YAMLError as error:
        raise InvalidInput(f"The fields are not valid YAML. Quote a value that has a colon in it.\n{error}") from None
    if not isinstance(fields, dict) or "id" in fields:
        raise InvalidInput("Write each field as `name: value`.")
    return fields | ({"text": text.strip()} if has_text else {})


def complete_id(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:
    """The ids and keys of the latest facts, or for a decision the ids of what is waiting."""
    from afterword.api import Memory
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
