"""Claude Code's side of a session, played against a scratch copy of the plugin: its real hooks and its real server."""

import json
import os
import re
import subprocess
import uuid
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters, types

from afterword.bootstrap import staging
from afterword.errors import AfterwordError
from afterword.hosts.claude_code.adapter import TOOL_PREFIX

_PASSED_ON = ("PATH", "LANG", "TZ", "LD_LIBRARY_PATH")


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
            for handler in group["hooks"] if re.search(group.get("matcher", ""), fields.get("tool_name", "")) else []:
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
        """One of the host's own tools, which is not really run. Returns the reason, if a hook refused it."""
        if "file_path" in arguments:
            arguments = arguments | {"file_path": str(self._stage.project / arguments["file_path"])}
        answer = self.fire("PreToolUse", tool_name=tool, tool_input=arguments)
        if answer.get("permissionDecision") == "deny":
            return str(answer["permissionDecisionReason"])
        self.fire("PostToolUse", tool_name=tool, tool_input=arguments)
        return ""

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """One of our tools, through the hook and then the server that the manifest names."""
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
