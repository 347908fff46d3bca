"""Gemini CLI."""

from afterword.hosts.gemini.adapter import HOST as HOST
