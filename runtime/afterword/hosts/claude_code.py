"""Claude Code's hooks. A prompt and a tool call read no transcript, so the reader is imported where it is used."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.hooks.events import Answer, Event, Kind, Tool
from afterword.host_specs import CLAUDE_CODE_EDIT_TOOLS
from afterword.hosts.base import Adapter
from afterword.limits import Row, dig
from afterword.sessions import prompts, state
from afterword.sessions.claude_code_folders import folders_with_slug, has_slug
from afterword.sessions.guard import Role, role_of_ours
from afterword.sessions.state import Session, Span
from afterword.store.database import Database
from afterword.switch import Switch, is_still_off
from afterword.workspace import Workspace

if TYPE_CHECKING:
    from afterword.transcripts import Turn, Usage

TOOL_PREFIX = "mcp__plugin_afterword_memory__"
_NAMESPACE = "afterword:"
_KINDS: dict[str, Kind] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "UserPromptExpansion": "command",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PostToolUseFailure": "tool_failed",
    "MessageDisplay": "display",
    "Stop": "stop",
    "StopFailure": "stop_failed",
    "SubagentStart": "subagent_start",
    "SessionEnd": "end",
}
# A teammate is listed as running while it is idle, and the others are the host's own chores.
_NOT_AWAITED = ("teammate", "dream", "auto-mode scan")
_SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")
_ROLES: dict[str, Role] = {
    "ToolSearch": "entry",
    **dict.fromkeys(("Read", "Grep", "Glob"), "look"),
    **dict.fromkeys(CLAUDE_CODE_EDIT_TOOLS, "edit"),
    **dict.fromkeys(("Bash", "Monitor"), "shell"),
}
_MOST_DIGESTS = 400  # of scheduled prompts
_COMPARED = 500  # characters, since the host may cut a long prompt where it lists one


class ClaudeCode(Adapter):
    name = "claude-code"
    counts_in_shell = checks_typing = asks_about_acts = tells_subagents_before_calls = True
    captures_after_exit = True
    tool_prefix = TOOL_PREFIX

    def parse(self, payload: Mapping[str, Any], environment: Mapping[str, str]) -> Event | None:
        kind = _KINDS.get(dig(payload, "hook_event_name"))
        if kind is None:
            return None
        headless = _is_headless(environment)
        tasks = [one for one in dig(payload, "background_tasks", kind=list) if dig(one, "type") not in _NOT_AWAITED]
        event = Event(
            kind,
            session=dig(payload, "session_id"),
            folder=dig(payload, "cwd"),
            project_folder=environment.get("CLAUDE_PROJECT_DIR", ""),
            transcript=dig(payload, "transcript_path"),
            headless=headless,
            tool=self._tool(dig(payload, "tool_name"), dig(payload, "tool_input", kind=dict))._replace(
                call=dig(payload, "tool_use_id")
            ),
            subagent=dig(payload, "agent_id"),
            planning=payload.get("permission_mode") == "plan",
            can_ask=not headless,
            forks=payload.get("afterword_can_fork") is True,  # our mod adds it
            continued=bool(payload.get("stop_hook_active")),
            busy=any(dig(task, "status") in ("running", "pending", "") for task in tasks),
        )
        event = _following_cd(event, is_new=dig(payload, "source") in ("startup", "resume", "fork"))
        match kind:
            case "start":
                return event._replace(name=dig(payload, "source"))
            case "prompt":
                text = dig(payload, "prompt")
                return event._replace(text=text, typed=not text.lstrip().startswith("<task-notification>"))
            case "command":
                return _command(event._replace(typed=True), dig(payload, "command_name"), dig(payload, "command_args"))
            case "after_tool" if event.tool.name == "Skill":
                name = dig(payload, "tool_response", "commandName") or dig(event.tool.arguments, "skill")
                return _command(event, name, dig(event.tool.arguments, "args"))
            case "after_tool" if event.tool.name in _SCHEDULING_TOOLS:  # an interrupted turn has no stop to list it
                return event._replace(scheduled=(dig(event.tool.arguments, "prompt"),))
            case "tool_failed":
                return None if payload.get("is_interrupt") else event._replace(text=dig(payload, "error"))
            case "display":
                is_whole = payload.get("index") == 0 and payload.get("final")
                return event._replace(text=dig(payload, "delta")) if is_whole else None
            case "stop":
                scheduled = tuple(dig(cron, "prompt") for cron in dig(payload, "session_crons", kind=list))
                return event._replace(text=dig(payload, "last_assistant_message"), scheduled=scheduled)
            case "stop_failed":
                return event._replace(name=dig(payload, "error"))
        return event

    def call_that_started(self, event: Event) -> str:
        about = Path(event.transcript.removesuffix(".jsonl"), "subagents", f"agent-{event.subagent}.meta.json")
        with suppress(OSError, ValueError):  # it is written just after the subagent's start
            return str(dig(json.loads(about.read_bytes()), "toolUseId"))
        return ""

    def handle(self, db: Database, event: Event, environment: Mapping[str, str]) -> Answer:
        """Keep what the host sends by itself from passing as the person's: when it comes, or else at its stop."""
        if event.is_away and _is_away_from_an_off_folder(db, event):
            return Answer()
        if event.typed or event.scheduled or event.kind in ("start", "stop"):
            digests = _remember_schedules(db, event)
            if event.typed and _is_scheduled(digests, event):
                event = event._replace(automatic=True, can_ask=False)
        may_quote = event.kind == "before_tool" and event.tool.role in ("ours_write", "ours_save")
        if event.kind in ("stop", "stop_failed") or may_quote:
            from afterword.transcripts import claude_code as transcript

            sent = transcript.automatic_prompt(event.transcript)
            if sent and (session := state.get(db, event.session)):
                from afterword.sessions import activity

                activity.take_back(db, session.id, session.prompted_at, prompts.own_words(sent))
        return super().handle(db, event, environment)

    def render(self, payload: Mapping[str, Any], answer: Answer) -> dict[str, Any] | None:
        if answer.reply:
            # The model is later shown a `stopReason`, but not this.
            return {"decision": "block", "reason": answer.reply}
        specific: dict[str, Any] = {}
        if answer.offer:
            specific["additionalContext"] = f"run /{_NAMESPACE}capture -q -s {answer.offer}"
        elif answer.reminder or answer.context:
            specific["additionalContext"] = answer.reminder or answer.context
        if answer.verdict != "pass":
            specific |= {"permissionDecision": answer.verdict, "permissionDecisionReason": answer.reason}
        if answer.arguments is not None:
            specific["updatedInput"] = answer.arguments
        if answer.hide:
            specific["displayContent"] = ""
        output: dict[str, Any] = {"systemMessage": answer.notice} if answer.notice else {}
        if answer.ending:
            output |= {"continue": False, "stopReason": answer.ending}
        if specific:
            output["hookSpecificOutput"] = {"hookEventName": payload["hook_event_name"], **specific}
        return output or None

    def turns(self, rows: Iterable[Row]) -> Iterator["Turn"]:
        from afterword.transcripts import claude_code as transcript

        return transcript.turns(rows)

    def usage(self, session: Session, span: Span) -> "Usage":
        from afterword.transcripts import claude_code as transcript

        return transcript.usage(session, span)

    def continued_by_another(self, session: Session, span: Span) -> bool:
        from afterword.transcripts import claude_code as transcript

        return transcript.continued_by_another(session, span)

    def ancestors(self, session: Session) -> tuple[list[str], float | None]:
        from afterword.transcripts import claude_code as transcript

        return transcript.lineage(session.transcript, session.id)

    def capture_after_exit(self, workspace: Workspace, session: Session, span: Span) -> None:
        import asyncio  # both are too slow for a hook

        from afterword.hosts import after_exit

        asyncio.run(after_exit.capture(workspace, session, span, TOOL_PREFIX))

    def _tool(self, name: str, arguments: dict[str, Any]) -> Tool:
        if name.startswith(self.tool_prefix):
            name = name.removeprefix(self.tool_prefix)
            return Tool(role_of_ours(name, arguments), name, arguments)
        role: Role = _ROLES.get(name, "other")
        if name == "Skill" and _ours(dig(arguments, "skill")):
            role = "entry"
        file = dig(arguments, "file_path") or dig(arguments, "notebook_path")
        task = "prompt" if name in ("Agent", "Task") else ""
        return Tool(role, name, arguments, (file,) if file else (), dig(arguments, "command"), task=task)


def _following_cd(event: Event, *, is_new: bool) -> Event:
    """Find where the person has put the session.

    `/cd` fires no hook, and CLAUDE_PROJECT_DIR stays. But it files the transcript under the new folder's name, which
    the agent's own `cd` does not.
    """
    filed_under = os.path.basename(os.path.dirname(event.transcript))
    if not filed_under.startswith("-") or has_slug(event.project_folder, filed_under):
        return event
    for folder in map(str, (event.folder, *Path(event.folder).parents)):
        if has_slug(folder, filed_under):
            return event._replace(project_folder=folder)
    return event._replace(is_away=not is_new)


def _is_away_from_an_off_folder(db: Database, event: Event) -> bool:
    """Say whether a session that was off is still filed under a folder that is."""
    if not is_still_off(db.home, event.session):
        return False
    folders = folders_with_slug(os.path.basename(os.path.dirname(event.transcript)))
    return any(Switch(db.home, folder).off_by() for folder in folders)


def _is_headless(environment: Mapping[str, str]) -> bool:
    if attended := environment.get("CLAUDE_CODE_SESSION_ATTENDED"):
        return attended == "0"
    return environment.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk-")


def _ours(name: str) -> str:
    """Return the bare name, if this command or skill is ours. A bare `save` may well be someone else's."""
    name = name.removeprefix("/")
    return name.removeprefix(_NAMESPACE) if name.startswith(_NAMESPACE) or name == "capture" else ""


def _command(event: Event, name: str, arguments: str) -> Event | None:
    if not _ours(name) or (event.typed and not name.startswith(_NAMESPACE)):
        return None
    return event._replace(kind="command", name=_ours(name), text=arguments)


def _remember_schedules(db: Database, event: Event) -> set[str]:
    """Store the digests of the prompts that are scheduled now, and return them with the earlier ones.

    Nothing in a scheduled prompt's own payload tells it from a typed one. A schedule that runs once leaves every list
    before its prompt arrives, so one that has gone is not forgotten.
    """
    earlier = {digest for (digest,) in db.rows("SELECT digest FROM scheduled_prompts")}
    now = _digests(event, [*event.scheduled, *_durable_prompts(event.project_folder or event.folder)])
    if not now.issubset(earlier):
        add = "INSERT OR REPLACE INTO scheduled_prompts SELECT value FROM json_each(?)"
        newest = "SELECT rowid FROM scheduled_prompts ORDER BY rowid DESC LIMIT ?"
        trim = f"DELETE FROM scheduled_prompts WHERE rowid NOT IN ({newest})"
        state.write_unless_held(db, add, [json.dumps(sorted(now))])
        state.write_unless_held(db, trim, [_MOST_DIGESTS])
    return now | earlier


def _is_scheduled(digests: set[str], event: Event) -> bool:
    """Say whether a prompt or a command is one of those that `_remember_schedules` returned."""
    lines = [event.text]
    if event.kind == "command":
        lines = [f"/{namespace}{event.name} {event.text}" for namespace in ("afterword:", "")]
    return bool(digests) and not digests.isdisjoint(_digests(event, lines))


def _durable_prompts(folder: str) -> list[str]:
    """Read the prompts that outlive their session. A stop does not list these."""
    with suppress(OSError, ValueError), open(os.path.join(folder, ".claude", "scheduled_tasks.json"), "rb") as file:
        return [dig(task, "prompt") for task in dig(json.load(file), "tasks", kind=list)]
    return []


def _digests(event: Event, prompts: Iterable[str]) -> set[str]:
    """Hash each prompt for the session, which a resume keeps, and for the host's process, which `/clear` keeps."""
    texts = [" ".join(prompt[:_COMPARED].split()) for prompt in prompts if prompt]
    if not texts:
        return set()
    from afterword.text.hashing import short_hash

    return {short_hash(ascii((owner, text)), 8) for owner in (event.session, event.host_pid) if owner for text in texts}


HOST = ClaudeCode()
