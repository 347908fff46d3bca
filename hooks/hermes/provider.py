"""Afterword as a Hermes MemoryProvider. It runs in Hermes's interpreter, so it imports none of Afterword's code."""

import hashlib
import json
import os
import re
import weakref
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agent.memory_provider import MemoryProvider
from agent.runtime_cwd import resolve_agent_cwd

from .bridge import BRIDGE, Message

_READ_ONLY = "Only the primary agent writes to memory. Nothing was written."
# Hermes runs each hook on a thread of its own, with a copy of the turn's context.
RUNNING: "ContextVar[Turn]" = ContextVar("afterword_turn")
PROVIDERS: "weakref.WeakSet[Afterword]" = weakref.WeakSet()


@dataclass
class Turn:
    id: str = ""  # Hermes tells this, and the session's present id, only to a plugin's hooks
    session: str = ""
    is_from_a_bot: bool = False
    answer: str = ""  # for the person, in place of the model's last words
    brief: str = ""  # the prompt of the capture that was offered
    is_capturing: bool = False  # that prompt has reached the model
    is_displaced: bool = False  # another plugin's has instead


def is_disabled() -> bool:
    return os.environ.get("AFTERWORD_DISABLE", "0") not in ("", "0")


def file_name(session: str) -> str:
    """Our ids must serve as file names, and a client of Hermes's API server can choose any."""
    is_plain = re.fullmatch(r"\w[\w.:-]{0,127}", session, re.ASCII)
    return session if is_plain else hashlib.sha256(ascii(session).encode()).hexdigest()


class Afterword(MemoryProvider):  # type: ignore[misc]
    name = "afterword"

    def __init__(self) -> None:
        BRIDGE.join()
        self._leave = weakref.finalize(self, BRIDGE.leave)  # a gateway drops agents without shutting them down
        self._description: Message = {}
        self._session = self._folder = self._block = self._platform = ""
        with suppress(OSError):
            self._folder = str(resolve_agent_cwd().absolute())
        self.turn, self.is_guarded = Turn(), False
        self.lacks_tools = False  # the `memory` toolset is off
        self.usage: Counter[str] = Counter()  # the latest capture's tokens
        self._read_only = False
        self._show: Callable[[str], object] | None = None
        self._roots: dict[str, str] = {}  # a compression may give a session a new id; we keep the first
        self._pending: list[str] = []  # text for the next prefetch
        self._unsynced: list[str] = []  # prompts whose turns have not been synced
        self._is_open = self._is_ending = self._is_compressing = self._is_stale = False

    def is_available(self) -> bool:
        return not is_disabled()

    def initialize(self, session_id: str, **kwargs: Any) -> None:
        self._read_only = (kwargs.get("agent_context") or "primary") != "primary"
        self._show, self._platform = kwargs.get("warning_callback"), kwargs.get("platform") or "cli"
        PROVIDERS.add(self)
        self._start(session_id, "resume")  # which briefs a session that we have not seen

    def system_prompt_block(self) -> str:
        """The same string object, until a compression or another conversation changes its bytes."""
        self._rebuild_if_stale()
        return self._block

    def prefetch(self, query: str, *, session_id: str = "") -> str:
        self._unsynced.append(query)
        self._is_open, self._is_ending = True, False
        self.turn.answer = self.send("prompt", session_id, text=query, platform=self._platform).get("reply", "")
        pending, self._pending = self._pending, []
        return "\n\n".join(pending)

    def sync_turn(
        self, user_content: str, assistant_content: str, *, session_id: str = "", messages: list[Message] | None = None
    ) -> None:
        heard = user_content in self._unsynced
        self._is_open = True
        self.send("turn", session_id, asked=user_content, answered=assistant_content, heard=heard)
        if heard:  # those before it were interrupted, and will never be synced
            del self._unsynced[: self._unsynced.index(user_content) + 1]
        if self._is_ending:
            self._end()

    def get_tool_schemas(self) -> list[Message]:
        return [
            {"name": tool["name"], "description": tool["description"], "parameters": tool["schema"]}
            for tool in self._tools()
        ]

    def handle_tool_call(self, tool_name: str, args: Message, **kwargs: Any) -> str:
        if self._read_only and all(tool["name"] != tool_name for tool in self._tools()):
            return json.dumps({"error": "Refused", "message": _READ_ONLY, "code": "REFUSED"})
        given = {name: value for name, value in (args or {}).items() if not name.startswith("_")}
        reply = BRIDGE.ask({"event": "call", **self._where(), "tool": tool_name, "arguments": given})
        result = reply.get("result") or {"error": "StoreError", "message": reply.get("failure"), "code": "ERROR"}
        return json.dumps({"ok": True, "report": result} if isinstance(result, str) else result, ensure_ascii=False)

    def on_turn_start(self, turn_number: int, message: str, **kwargs: Any) -> None:
        self._is_compressing = self._is_stale = False  # a compression that failed says nothing more
        self.turn = Turn(is_from_a_bot=bool(kwargs.get("author_is_bot")))
        RUNNING.set(self.turn)

    def on_pre_compress(self, messages: list[Message]) -> str:
        self._is_compressing = self._is_stale = True
        return ""

    def on_session_end(self, messages: list[Message]) -> None:
        """Hermes also calls this during a compression, and may call it before the last turn has been synced."""
        self._is_ending = not self._is_compressing
        if self._is_ending and not self._unsynced:
            self._end()

    def on_session_switch(
        self, new_session_id: str, *, parent_session_id: str = "", reset: bool = False, **kwargs: Any
    ) -> None:
        reason, parent = kwargs.get("reason"), self._session
        if reason == "compression":
            self._roots[new_session_id] = parent
            self._is_stale |= not self._is_compressing
            self._is_compressing = False
            self._rebuild_if_stale()
        elif reset or self._id(new_session_id) != parent:
            self._end()
            self._pending, self._block = [], self._block if reason == "branch" else ""
            self._start(new_session_id, "clear" if reset else "fork" if reason == "branch" else "resume", parent)

    def shutdown(self) -> None:
        self._end()
        PROVIDERS.discard(self)
        self._leave()

    def has_session(self, session: str) -> bool:
        return self._id(session) == self._session

    def may_have_checks(self, call: object) -> bool:
        """runtime/afterword/store/check_flags.py keeps these files."""
        live = self._describe().get("live")
        try:
            with open(f"{live}/checks", encoding="utf-8") as file:
                names = file.read().splitlines()
        except OSError:
            return False
        return not os.path.exists(f"{live}/{self._session}.unchecked") or any(name in str(call) for name in names)

    def _start(self, session: str, source: str, parent: str = "") -> None:
        self._session, self._is_open = self._id(session), True
        reply = self.send("start", name=source, parent=parent)
        if "briefing" in reply:
            guidance = "" if self._read_only else self._describe().get("guidance")
            block = "\n\n".join(filter(None, [guidance, reply["briefing"]]))
            self._block = self._block if block == self._block else block
        self._tell(reply.get("failure"))

    def _tell(self, notice: str | None) -> None:
        if self._show and notice:
            with suppress(Exception):
                self._show(notice)

    def _rebuild_if_stale(self) -> None:
        if self._is_stale:
            self._is_stale = False
            self._start(self._session, "compact")

    def _end(self) -> None:
        was_open, self._is_open, self._is_ending, self._unsynced = self._is_open, False, False, []
        if was_open:
            self.send("end")

    def send(self, event: str, session: str = "", **fields: Any) -> Message:
        state = {"read_only": self._read_only, "displaced": self.turn.is_displaced, "usage": dict(self.usage)}
        state["automatic"] = self.turn.is_from_a_bot
        reply = BRIDGE.ask({"event": event, **self._where(session), **state, **fields})
        self.is_guarded = reply.get("guarded", self.is_guarded)
        self._tell(reply.get("notice"))
        if context := reply.get("context"):
            self._pending.append(context)
        return reply

    def _where(self, session: str = "") -> Message:
        return {"session": self._id(session) if session else self._session, "folder": self._folder}

    def _id(self, session: str) -> str:
        return self._roots.get(session) or file_name(session)

    def _describe(self) -> Message:
        if "tools" not in self._description:
            self._description = BRIDGE.ask({"event": "describe"})
        return self._description

    def _tools(self) -> list[Message]:
        return [tool for tool in self._describe().get("tools", ()) if tool["read_only"] or not self._read_only]
