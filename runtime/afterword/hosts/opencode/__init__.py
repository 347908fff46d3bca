"""OpenCode."""

from afterword.hosts.opencode.adapter import HOST as HOST
