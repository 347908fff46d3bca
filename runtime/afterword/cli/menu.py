"""The command `afterword` itself: its list of commands, and errors as exit codes."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from afterword import __version__, rendering
from afterword.errors import AfterwordError

project_option = click.option(
    "--project",
    type=click.Path(exists=True, file_okay=False),
    help="Act on this project, not that of the current folder.",
)

# The sections of `--help`. Each command has its module, which is imported only to run it, and its line, unless hidden.
JOBS = {
    "Every day": {
        "remember": ("writing", "Store a fact, or a preference."),
        "recall": ("reading", "Search memory."),
        "list": ("reading", "List what is remembered, latest first."),
        "forget": ("writing", "Move records to the archive."),
        "undo": ("writing", "Take back your last change."),
        "review": ("review", "Decide on what is waiting for you."),
    },
    "Look closer": {
        "show": ("reading", "Show one record in full."),
        "history": ("reading", "Show every version of a record, earliest first."),
        "log": ("writing", "List changesets, latest first."),
        "brief": ("reading", "Print what a new session would be sent at its start."),
        "why": ("reading", "Say what a session's first prompt would be given, and why."),
        "status": ("status", "Show whether memory helps, and its cost."),
        "ui": ("serving", "Review, search and undo in your browser."),
    },
    "Correct and decide": {
        "edit": ("writing", "Correct a fact, a rule or a waiting skill."),
        "widen": ("writing", "Share a fact with every project."),
        "save": ("writing", "Apply a plan, from a JSON file or - for standard input."),
        "approve": ("rules", "Activate rules and skills that are waiting."),
        "reject": ("rules", "Turn down rules and skills that are waiting."),
        "preferences": ("rules", "What you said about how you want things done."),
        "rules": ("rules", "Standing instructions."),
        "skills": ("rules", "Procedures extracted from repeated work."),
    },
    "Projects and teams": {
        "projects": ("projects", "List projects, or rearrange them."),
        "branches": ("projects", "List each branch's own facts, or keep or drop them."),
        "share": ("sync", "Share facts and rules as files in the repository."),
        "sync": ("sync", "Sync with every channel now."),
        "off": ("settings", "Turn memory off for a project or a folder."),
        "on": ("settings", "Turn memory back on."),
    },
    "Move and keep data": {
        "import": ("import_export", "Bring in memory from another tool, or from an export."),
        "export": ("import_export", "Write memory out, as JSONL or Markdown."),
        "backup": ("upkeep", "Copy the store, with every project in it."),
        "restore": ("upkeep", "Replace the store with a backup, by default the latest."),
    },
    "Set up": {
        "install": ("install", "Turn Afterword on in one host, or in all that are found."),
        "uninstall": ("install", "Turn Afterword off in one host, or in all."),
        "setup": ("settings", "Set up /save and skills."),
        "config": ("settings", "Show the settings, or change one."),
        "doctor": ("install", "Check the install, hooks, store, indexes and model."),
        "completion": ("completion", "Print a shell's completion script."),
        "demo": ("install", "Watch one session being remembered by the next."),
    },
    "Upkeep and servers": {
        "sleep": ("upkeep", "Run a pass of the sleep cycle now."),
        "engine": ("upkeep", "Run the sleep cycle until interrupted."),
        "reindex": ("writing", "Rebuild the keyword index, and embed every record."),
        "mcp": ("serving", "Serve the memory tools over standard input and output."),
        "bridge": ("serving", ""),
    },
}
MODULES = {name: module for commands in JOBS.values() for name, (module, _) in commands.items()}


class _Main(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        widest = max(map(len, self.commands))
        for job, commands in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(name.ljust(widest), line) for name, (_, line) in commands.items() if line])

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
@project_option
@click.version_option(__version__, prog_name="afterword")
def main(project: str | None) -> None:
    """Memory for coding agents."""


class _NotLoaded(click.Command):
    """Stands for a command until it is run. Importing its module puts the real command in its place."""

    def make_context(self, *arguments: Any, **options: Any) -> click.Context:
        import_module(f"afterword.cli.{MODULES[str(self.name)]}")
        return main.commands[str(self.name)].make_context(*arguments, **options)


for commands in JOBS.values():
    for name, (_, line) in commands.items():
        main.add_command(_NotLoaded(name, short_help=line, hidden=not line))
