"""An agent that shares this project's memory with Claude Code, Codex and the other hosts.

python examples/agent.py "Remember that staging has no export queue."
python examples/agent.py "What should I know about staging?"
"""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, query

from afterword import agent_options


async def main(prompt: str) -> None:
    options = ClaudeAgentOptions(**agent_options(".", allowed_tools=["Read", "Grep", "Glob"]))
    async for message in query(prompt=prompt, options=options):
        if isinstance(message, ResultMessage):
            print(message.result)


if __name__ == "__main__":
    asyncio.run(main(" ".join(sys.argv[1:]) or "What do you remember about this project?"))
