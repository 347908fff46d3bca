"""Cursor."""

from afterword.hosts.cursor.adapter import HOST as HOST
