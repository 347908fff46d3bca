"""Agents built on the Claude Agent SDK."""

from afterword.hosts.agent_sdk.adapter import HOST as HOST
from afterword.hosts.agent_sdk.adapter import agent_options as agent_options
