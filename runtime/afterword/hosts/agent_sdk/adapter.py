"""The former path."""

from afterword.hosts.agent_sdk import agent_options as agent_options
