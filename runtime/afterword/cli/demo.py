"""A tour that needs no account."""

import re
import shutil
import tempfile
import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from afterword.cli.frame import main
from afterword.errors import AfterwordError
from afterword.rendering import PLUGIN_ROOT

if TYPE_CHECKING:
    from afterword.setup.demo import Session

_MARGIN = 13
_COLOURS = {"you": "cyan", "agent": "magenta", "afterword": "green"}


@main.command()
def demo() -> None:
    """Watch one session being remembered by the next. Needs no account, and touches nothing of yours."""
    import yaml

    from afterword.setup.demo import Session, Stage

    recording = yaml.safe_load((PLUGIN_ROOT / "templates" / "demo" / "recording.yaml").read_text(encoding="utf-8"))
    _paragraph(
        "The model's part is a recording, written for this demo. The hooks, the MCP server and the store are the "
        "real ones, running in a scratch folder."
    )
    with tempfile.TemporaryDirectory(prefix="afterword-demo-") as folder:
        stage = Stage(Path(folder).resolve(), recording["files"])
        first = Session(stage)
        _heading("1. A session does some work")
        offer = _work(first, recording["turns"])
        _heading("2. It stops, and takes one quiet turn")
        report = _capture(first, offer, recording)
        _heading("3. What was saved")
        _block(line for line in report.splitlines() if line.startswith("- "))
        first.fire("SessionEnd", reason="prompt_input_exit")
        _heading("4. The next session starts with this briefing")
        second = Session(stage)
        start = second.fire("SessionStart", source="startup")
        _block(line for line in start.get("additionalContext", "").splitlines() if line)
        click.echo()
        _say("afterword", start.get("systemMessage", ""))
        _heading("5. You have the last word")
        _correct(second, recording["correction"])
    click.echo("\nThe scratch folder is gone. To use this in your own work: afterword install")


def _work(session: "Session", turns: list[dict[str, Any]]) -> str:
    """Returns what the last stop asked for."""
    answer = session.fire("SessionStart", source="startup")
    for turn in turns:
        _say("you", turn["prompt"])
        session.fire("UserPromptSubmit", prompt=turn["prompt"])
        calls = [call for step in turn["tools"] for call in step.items()]
        for tool, arguments in calls:
            session.use(tool, arguments)
        counts = Counter(tool for tool, _ in calls)
        _say("agent", "(" + ", ".join(f"{count} {tool}" for tool, count in counts.items()) + ")", dim=True)
        _say("", turn["answer"])
        answer = session.fire("Stop", last_assistant_message=turn["answer"], stop_hook_active=False)
    return str(answer.get("additionalContext", ""))


def _capture(session: "Session", offer: str, recording: dict[str, Any]) -> str:
    """Returns the save's report."""
    from afterword.hosts.claude_code.adapter import TOOL_PREFIX

    if not (asked := re.fullmatch(r"run /\S+ -q -s (\w+)", offer)):
        raise AfterwordError("The Stop hook offered no capture. `afterword doctor` looks for the cause.")
    _say("afterword", offer)
    session.call("memory_search", {"query": f"brief:{asked[1]}"})
    for tool, arguments in recording["stray"].items():
        _say("agent", f"(strays back to the work: {arguments['command']})", dim=True)
        _say("afterword", session.use(tool, arguments))
    _say("agent", "(1 memory_save)", dim=True)
    report = session.call("memory_save", {"span": asked[1], **recording["plan"]})
    ending = session.fire("PostToolUse", tool_name=f"{TOOL_PREFIX}memory_save", tool_input={})
    _say("afterword", ending.get("stopReason", "").partition("\n")[0])
    return report


def _correct(session: "Session", correction: dict[str, Any]) -> None:
    _say("you", "/afterword:rules approve all")
    typed = session.fire("UserPromptExpansion", command_name="afterword:rules", command_args="approve all")
    _say("afterword", typed.get("reason", ""))
    _say("you", correction["prompt"])
    session.fire("UserPromptSubmit", prompt=correction["prompt"])
    _say("agent", "(1 memory_remember)", dim=True)
    for line in session.call("memory_remember", correction["fact"]).splitlines()[:2]:
        _say("afterword", line.strip())


def _width() -> int:
    return max(40, min(shutil.get_terminal_size().columns, 100) - 1)


def _paragraph(text: str) -> None:
    click.echo(textwrap.fill(text, _width()))


def _heading(text: str) -> None:
    click.secho(f"\n── {text} ".ljust(_width() + 1, "─"), bold=True)


def _say(speaker: str, text: str, dim: bool = False) -> None:
    for line in textwrap.wrap(text.removeprefix("Afterword: "), _width() - _MARGIN, break_on_hyphens=False):
        click.echo(click.style(f"  {speaker}".ljust(_MARGIN), fg=_COLOURS.get(speaker)) + click.style(line, dim=dim))
        speaker = ""


def _block(lines: Iterable[str]) -> None:
    for line in lines:
        hanging = "    " if line.startswith("- ") else "  "
        filled = textwrap.fill(line, _width(), initial_indent="  ", subsequent_indent=hanging, break_on_hyphens=False)
        click.secho(filled, fg="yellow" if line.startswith("#") else None)
