name: afterword
kind: standalone
description: Local memory, shared with Claude Code, Codex and other coding agents
