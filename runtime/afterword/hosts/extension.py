"""What the adapters share for hosts whose plugin of ours has native tools and commands, through `hooks/bridge.ts`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from afterword.home import Home
from afterword.hooks.events import Event, Tool
from afterword.hosts import command_files, names
from afterword.hosts.bridged import BridgedHost, Message
from afterword.sessions.transcripts import dig

if TYPE_CHECKING:
    from afterword.server.toolbox import Toolbox


class ExtensionHost(BridgedHost):
    checks_typing = True
    reports_clears = False

    def tool(self, payload: Mapping[str, Any]) -> Tool:
        raise NotImplementedError

    def describe(self, home: Home) -> Message:
        return {"commands": [command._asdict() for command in command_files.commands()]}

    def exchange(self, toolbox: "Toolbox", payload: Message) -> Message:
        answer = super().exchange(toolbox, payload)
        if token := answer.get("offer"):
            # The continuation is hidden, so it can carry the prompt that elsewhere takes a call of our skill.
            asked = {"event": "command", "name": "capture", "text": names.quiet_capture(token), "unasked": True}
            answer["brief"] = self.respond(toolbox.home, payload | asked).get("context", "")
        return answer | {"guarded": toolbox.home.live(payload["session"], "guard").exists()}

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event:
        is_attended = payload.get("mode") == "tui"
        event = super().parse(payload, environment)
        return event._replace(
            transcript=dig(payload, "transcript"),
            headless=not is_attended,
            tool=self.tool(payload),
            subagent=dig(payload, "subagent"),
            typed=event.typed and not payload.get("unasked"),
            planning=bool(payload.get("planning")),
            can_ask=is_attended and not payload.get("subagent"),
            continued=bool(payload.get("continued")),
            busy=bool(payload.get("busy")),
        )
