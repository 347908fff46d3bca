"""Codex."""

from afterword.hosts.codex.adapter import HOST as HOST
from afterword.transcripts import codex as transcript

__all__ = ["transcript"]
