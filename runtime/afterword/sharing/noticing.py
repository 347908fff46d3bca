"""Superseded by `afterword.refresh`."""

from afterword.workspace import Workspace

FOLDER = ".afterword"
IN_A_HURRY, AT_LEISURE = 1.5, 60.0


def notice(workspace: Workspace, seconds: float = IN_A_HURRY) -> None:
    from afterword.refresh import refresh

    refresh(workspace, "briefing", seconds=seconds)


def at_a_start(workspace: Workspace) -> str:
    from afterword.refresh import refresh

    return refresh(workspace, "start").notice
