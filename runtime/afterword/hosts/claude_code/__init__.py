"""Claude Code."""

from afterword.hosts.claude_code.adapter import _KINDS as _KINDS
from afterword.hosts.claude_code.adapter import HOST as HOST
from afterword.hosts.claude_code.adapter import TOOL_PREFIX as TOOL_PREFIX
from afterword.transcripts import claude_code as transcript

__all__ = ["transcript"]
