"""GitHub Copilot CLI."""

from afterword.hosts.copilot.adapter import HOST as HOST
