"""Superseded by `afterword.refresh`."""

from afterword.workspace import Workspace

IN_A_HURRY, AT_LEISURE = 1.5, 60.0


def notice(workspace: Workspace, seconds: float = IN_A_HURRY) -> None:
    from afterword.refresh import refresh

    refresh(workspace, "list", seconds=seconds)


def notice_if_moved(workspace: Workspace) -> None:
    from afterword.refresh import refresh

    refresh(workspace, "search")
