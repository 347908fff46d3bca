"""Channels: joining and leaving them, syncing while a person watches, and how each is doing."""

from typing import Any

from afterword.merge import lines
from afterword.sessions import consent
from afterword.sync import channels, joining, running
from afterword.sync.channels import Channel
from afterword.sync.joining import add, enter_key, key_of, planned, remove, rotate
from afterword.sync.notices import corrections, synced
from afterword.sync.running import OnProgress, Outcome
from afterword.workspace import Workspace

__all__ = [
    "OnProgress",
    "Outcome",
    "add",
    "corrections",
    "enter_key",
    "key_of",
    "planned",
    "preview",
    "remove",
    "rotate",
    "run",
    "statuses",
    "synced",
    "waiting",
]


def run(workspace: Workspace, name: str | None, on_progress: OnProgress) -> list[Outcome]:
    return running.run(workspace.db, name, on_progress)


def statuses(workspace: Workspace) -> list[dict[str, Any]]:
    return channels.statuses(workspace.db)


def preview(workspace: Workspace, channel: Channel) -> list[dict[str, Any]]:
    """The very lines that would be sealed and sent."""
    return [lines.of_version(*version) for version in joining.preview(workspace, channel)]


def waiting(workspace: Workspace) -> dict[str, list[dict[str, Any]]]:
    consent.require_person("see what would be sent")  # it has the rules that nobody has approved
    return {channel.name: preview(workspace, channel) for channel in channels.every(workspace.home)}
