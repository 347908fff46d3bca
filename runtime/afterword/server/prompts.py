"""Capture prompts from the server: as MCP prompts where no hook runs, and by key where a hook cannot hide one."""

import os
import re
from functools import cache
from typing import Any

import yaml

from afterword.capture import prompt
from afterword.errors import NotFound
from afterword.host_specs import spec_of
from afterword.rendering import PLUGIN_ROOT
from afterword.sessions import state, tracker, writing
from afterword.workspace import Workspace

_HOST = "mcp"


def offered(workspace: Workspace, token: str) -> str | None:
    """Return the prompt for a span that a hook has offered, if there is such a span."""
    span = state.span(workspace.db, token)
    session = state.get(workspace.db, span.session) if span else None
    if not span or not session:
        return None
    writing.refuse_if_paused(session)
    if span.kind == "auto" and spec_of(session.host).hook_can_end_turn:
        with tracker.tracking(workspace, session.id, session.host, move=False) as tracked:
            tracked.set(direct=span.token)
        session = tracked.session
    return prompt.compose(workspace, session, span, prompt.ROOM, preview=session.previewing)


def begin(workspace: Workspace, session: str, kind: str, *, preview: bool) -> str:
    """Offer a span of the kind "manual" or "save", and return its prompt. The session lasts as long as this process."""
    with tracker.tracking(workspace, session, _HOST) as tracked:
        span = tracked.offer(kind)
        tracked.set(previewing=preview, host_pid=os.getpid(), ended_at=None)
    return prompt.compose(workspace, tracked.session, span, prompt.ROOM, preview=preview)


def end_preview(workspace: Workspace, session: str) -> None:
    """End a preview once it has given its report, since a server cannot see a turn end."""
    with tracker.tracking(workspace, session, _HOST) as tracked:
        tracked.set(previewing=False)


def material(workspace: Workspace, key: str) -> str | None:
    """Return what /afterword:learn asks the model to fetch, or None for any other key."""
    span = state.span(workspace.db, key.removeprefix("learn:")) if key.startswith("learn:") else None
    if not span or span.kind != "learn":
        return None
    writing.refuse_if_paused(state.get(workspace.db, span.session))
    from afterword.capture import learn_material  # with the importers, which few sessions need

    return learn_material.hand_over(workspace, span)


@cache
def words() -> dict[str, Any]:
    loaded: dict[str, Any] = yaml.safe_load((PLUGIN_ROOT / "templates/hosts/mcp.yaml").read_text(encoding="utf-8"))
    return loaded


def span_named(tool: str, arguments: dict[str, Any]) -> str:
    """Return the token in the call that `templates/hosts/offer.md` asks for, or that the server's instructions do."""
    argument = {"memory_get_state": "key", "memory_search": "query"}.get(tool, "")
    found = re.fullmatch(r"brief:(\w+)", str(arguments.get(argument)).strip())
    return found[1] if found else ""


class Prompts:
    """With no hooks there is no session to go by, so the first prompt starts one that lasts as long as the server."""

    def __init__(self) -> None:
        self.session = self._folder = ""

    def session_for(self, folder: str) -> str:
        """Return the session, or nothing once the client's roots have moved to another project."""
        return self.session if folder in ("", self._folder) else ""

    def begin(self, workspace: Workspace, name: str) -> str:
        if name not in words()["prompts"]:
            raise NotFound(f"There is no prompt {name[:60]!r}.")
        self.session = self.session or f"mcp-{os.urandom(8).hex()}"
        self._folder = str(workspace.checkout.folder)
        text = begin(workspace, self.session, "manual" if name == "capture" else "save", preview=name == "preview")
        return text.replace("`/save run`", "the `save` prompt").replace("`/afterword:setup`", "`afterword setup`")
