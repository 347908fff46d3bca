"""The MCP server, and the tools that it shares with hosts that run us in their own process."""
