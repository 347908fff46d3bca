"""The official MCP client, talking to our real server in its own process."""

import anyio
from mcp import Client, StdioServerParameters


def with_client(machine, scenario, **options):
    """Run `scenario(client)`, an async function, and return its result."""

    async def run():
        command, *arguments = [*machine.command, "mcp"]
        server = StdioServerParameters(command=command, args=arguments, env=machine.env, cwd=machine.project)
        async with Client(server, **options) as client:
            return await scenario(client)

    return anyio.run(run)
