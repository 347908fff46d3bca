"""Hermes."""

from afterword.hosts.hermes.adapter import HOST as HOST
