"""A model call that nobody watches, through the Claude Agent SDK. It spends the user's own usage."""

import asyncio
import shutil
from contextlib import aclosing
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    text: str
    usages: list[dict[str, Any]]
    failure: str


async def ask(prompt: str, *, seconds: float, max_turns: int, **options: Any) -> Outcome:
    """The call loads no plugin, hook or built-in tool, so it cannot recurse, and it leaves no session behind."""
    from claude_agent_sdk import AssistantMessage, ClaudeAgentOptions, ResultMessage, query

    settings = ClaudeAgentOptions(
        cli_path=shutil.which("claude"),  # the user's own, else the SDK's copy
        tools=[],
        setting_sources=[],
        strict_mcp_config=True,
        permission_mode="dontAsk",
        max_turns=max_turns,
        env={"AFTERWORD_DISABLE": "1"},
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
                    usages = {None: message.usage} if message.usage else usages
                    text, failure = (
                        ("", message.result or message.subtype) if message.is_error else (message.result or "", "")
                    )
    except TimeoutError:
        failure = f"no answer within {seconds:g} s"
    except Exception as error:  # the SDK raises a plain Exception when the CLI exits with an error
        failure = failure or str(error)
    return Outcome(text, list(usages.values()), failure)
