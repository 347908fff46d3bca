"""Agents built on the Claude Agent SDK."""
