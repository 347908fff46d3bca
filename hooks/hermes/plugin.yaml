name: afterword
kind: exclusive
description: Local memory, shared with Claude Code, Codex and other coding agents
