"""`afterword demo`: Claude Code's side of a session, played against the real hooks and server in a scratch folder."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import textwrap
import uuid
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import anyio
import click
import yaml
from mcp import Client, StdioServerParameters, types

from afterword.bootstrap import staging
from afterword.errors import AfterwordError
from afterword.hosts.claude_code import TOOL_PREFIX
from afterword.rendering import PLUGIN_ROOT

_PASSED_ON = ("PATH", "LANG", "TZ", "LD_LIBRARY_PATH")
_MARGIN = 13
_DEMO_COLOURS = {"you": "cyan", "agent": "magenta", "afterword": "green"}


class Stage:
    """A plugin, a home and a project, all inside `folder`. Nothing of the user's own is read or changed."""

    def __init__(self, folder: Path, files: dict[str, str]) -> None:
        self.plugin, self.project = folder / "plugin", folder / "shop"
        staging.stage(self.plugin)
        staging.equip(self.plugin)
        for name, text in files.items():
            (self.project / name).parent.mkdir(parents=True, exist_ok=True)
            (self.project / name).write_text(text, encoding="utf-8")
        self.env = {name: os.environ[name] for name in _PASSED_ON if name in os.environ} | {
            "HOME": str(folder),
            "AFTERWORD_HOME": str(folder / "memory"),
            "AFTERWORD_RECALL_MODEL": "none",  # so that nothing is downloaded
            "AFTERWORD_DISABLE": "0",  # a server that lacks it takes its parent's
            "CLAUDE_PLUGIN_ROOT": str(self.plugin),
            "CLAUDE_PROJECT_DIR": str(self.project),
            "CLAUDE_CODE_SESSION_ATTENDED": "1",
        }

    def manifest(self, name: str) -> Any:
        return json.loads((self.plugin / name).read_text(encoding="utf-8"))


class Session:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._id = stage, str(uuid.uuid4())
        self._env = stage.env | {"CLAUDE_CODE_SESSION_ID": self._id}

    def fire(self, event: str, **fields: Any) -> dict[str, Any]:
        """Run each handler that `hooks.json` names for this event. Returns their answers as one."""
        payload = {"session_id": self._id, "cwd": str(self._stage.project), "hook_event_name": event, **fields}
        answers: dict[str, Any] = {}
        for group in self._stage.manifest("hooks/hooks.json")["hooks"].get(event, []):
            if not re.search(group.get("matcher", ""), fields.get("tool_name", "")):
                continue
            for handler in group["hooks"]:
                done = subprocess.run(
                    ["sh", "-c", handler["command"]],
                    input=json.dumps(payload).encode(),
                    env=self._env,
                    cwd=self._stage.project,
                    stdout=subprocess.PIPE,
                )
                answer = json.loads(done.stdout or "{}")
                answers |= answer | answer.get("hookSpecificOutput", {})
        return answers

    def use(self, tool: str, arguments: dict[str, Any]) -> str:
        """Pretend to run one of the host's own tools. Returns the reason, if a hook refused it."""
        if "file_path" in arguments:
            arguments = arguments | {"file_path": str(self._stage.project / arguments["file_path"])}
        answer = self.fire("PreToolUse", tool_name=tool, tool_input=arguments)
        if answer.get("permissionDecision") == "deny":
            return str(answer["permissionDecisionReason"])
        self.fire("PostToolUse", tool_name=tool, tool_input=arguments)
        return ""

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """Call one of our tools, through the hook and then the server that the manifest names."""
        allowed = self.fire("PreToolUse", tool_name=TOOL_PREFIX + tool, tool_input=arguments)
        entry = self._stage.manifest(".claude-plugin/plugin.json")["mcpServers"]["memory"]
        server = StdioServerParameters(
            command=entry["command"],
            args=[word.replace("${CLAUDE_PLUGIN_ROOT}", str(self._stage.plugin)) for word in entry["args"]],
            env=self._env,
            cwd=self._stage.project,
        )

        async def ask() -> types.CallToolResult:
            async with Client(server) as client:
                return await client.call_tool(tool, allowed.get("updatedInput", arguments))

        result = anyio.run(ask)
        text = "\n".join(block.text for block in result.content if isinstance(block, types.TextContent))
        if result.is_error:
            raise AfterwordError(f"{tool} failed: {text}")
        return text


def play() -> None:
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
        _heading("6. An approved rule stops the mistake")
        _stop(Session(stage), recording["mistake"])
    click.echo("\nThe scratch folder is gone. To use this in your own work: afterword install")


def _work(session: Session, turns: list[dict[str, Any]]) -> str:
    """Play the turns, and return what the last stop asked for."""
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


def _capture(session: Session, offer: str, recording: dict[str, Any]) -> str:
    """Play the capture turn, and return the save's report."""
    asked = re.fullmatch(r"run /\S+ -q -s (\w+)", offer)
    if not asked:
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


def _correct(session: Session, correction: dict[str, Any]) -> None:
    for words in ("list", "approve all"):
        _say("you", f"/afterword:rules {words}")
        typed = session.fire("UserPromptExpansion", command_name="afterword:rules", command_args=words)
        _say("afterword", typed.get("reason", ""))
    _say("you", correction["prompt"])
    session.fire("UserPromptSubmit", prompt=correction["prompt"])
    _say("agent", "(1 memory_remember)", dim=True)
    for line in session.call("memory_remember", correction["fact"]).splitlines()[:2]:
        _say("afterword", line.strip())


def _stop(session: Session, mistake: dict[str, Any]) -> None:
    session.fire("SessionStart", source="startup")
    _say("you", mistake["prompt"])
    session.fire("UserPromptSubmit", prompt=mistake["prompt"])
    for command in mistake["commands"]:
        reason = session.use("Bash", {"command": command})
        _say("agent", f"({'tries' if reason else 'runs'} {command})", dim=True)
        _say("afterword", reason)


def _width() -> int:
    return max(40, min(shutil.get_terminal_size().columns, 100) - 1)


def _paragraph(text: str) -> None:
    click.echo(textwrap.fill(text, _width()))


def _heading(text: str) -> None:
    click.secho(f"\n── {text} ".ljust(_width() + 1, "─"), bold=True)


def _say(speaker: str, text: str, dim: bool = False) -> None:
    wrapper = textwrap.TextWrapper(_width() - _MARGIN, break_on_hyphens=False)
    for line in (line for part in text.removeprefix("Afterword: ").splitlines() for line in wrapper.wrap(part)):
        click.echo(
            click.style(f"  {speaker}".ljust(_MARGIN), fg=_DEMO_COLOURS.get(speaker)) + click.style(line, dim=dim)
        )
        speaker = ""


def _block(lines: Iterable[str]) -> None:
    for line in lines:
        hanging = "    " if line.startswith("- ") else "  "
        filled = textwrap.fill(line, _width(), initial_indent="  ", subsequent_indent=hanging, break_on_hyphens=False)
        click.secho(filled, fg="yellow" if line.startswith("#") else None)
