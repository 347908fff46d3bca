"""A model call that nobody watches, through the Claude Agent SDK. It spends the user's own usage."""

import asyncio
import json
import os
import shutil
import tempfile
from contextlib import aclosing
from pathlib import Path
from typing import Any, NamedTuple

from afterword.bootstrap import extras
from afterword.errors import AfterwordError

# The keys of Claude Code's settings that say how to sign in and reach the model, apart from `env`.
_SIGN_IN = (
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "proxyAuthHelper",
    "modelOverrides",
)


class Outcome(NamedTuple):
    text: str
    usages: list[dict[str, Any]]
    failure: str


async def ask(prompt: str, *, seconds: float, max_turns: int, **options: Any) -> Outcome:
    """Ask the model. The call loads no plugin or hook of the user's, so it cannot recurse, and leaves no session.

    It has no built-in tool unless `tools` is given.
    """
    try:
        extras.require("claude_agent_sdk")
        theirs = _user_settings()
    except AfterwordError as error:
        return Outcome("", [], str(error))
    # Inside a session these are set already, and a project's own settings may have overridden them.
    env = {name: str(value) for name, value in theirs.get("env", {}).items() if name not in os.environ}
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:  # other users can read a command line
        json.dump({key: theirs[key] for key in _SIGN_IN if key in theirs}, file)
        file.flush()
        return await _query(prompt, seconds, env, max_turns=max_turns, settings=file.name, **options)


def _user_settings() -> dict[str, Any]:
    """Read the user's own settings, and never a project's, which could name any command and may not be trusted."""
    file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "settings.json"
    try:
        found = dict(json.loads(file.read_bytes().strip() or "{}"))
        return found | {"env": dict(found.get("env") or {})}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:  # going on might bill another account than the one named there
        raise AfterwordError(f"Cannot read how to sign in from {file}: {error}") from error


async def _query(prompt: str, seconds: float, env: dict[str, str], **options: Any) -> Outcome:
    from claude_agent_sdk import AssistantMessage, ClaudeAgentOptions, ResultMessage, query

    options.setdefault("tools", [])
    settings = ClaudeAgentOptions(
        cli_path=shutil.which("claude"),  # the user's own, else the SDK's copy
        setting_sources=[],
        strict_mcp_config=True,
        permission_mode="dontAsk",
        env=env | {"AFTERWORD_DISABLE": "1"},
        extra_args={"no-session-persistence": None},
        **options,
    )
    text, failure = "", ""
    usages: dict[object, dict[str, Any]] = {}
    messages: Any = query(prompt=prompt, options=settings)
    try:
        async with aclosing(messages), asyncio.timeout(seconds):
            async for message in messages:
                if isinstance(message, AssistantMessage):
                    usages[message.message_id] = message.usage or {}
                elif isinstance(message, ResultMessage):
                    if message.usage:  # the total, which replaces the parts
                        usages = {None: message.usage}
                    if message.is_error:
                        text, failure = "", message.result or message.subtype
                    else:
                        text, failure = message.result or "", ""
    except TimeoutError:
        failure = f"no answer within {seconds:g} s"
    except Exception as error:  # the SDK raises a plain Exception when the CLI exits with an error
        failure = failure or str(error)
    return Outcome(text, list(usages.values()), failure)
