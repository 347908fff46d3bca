"""The hooks and commands that a memory provider cannot have. runtime/afterword/hosts/hermes.py decides."""

import json
import re
import subprocess
from collections.abc import Callable
from functools import partial
from typing import Any

from hermes_cli.plugins import get_plugin_manager

from .bridge import ROOT, Message
from .provider import PROVIDERS, RUNNING, Afterword, file_name, is_disabled

_NUDGES = ("_pre_verify_synthetic", "_verification_stop_synthetic")  # on a message that continues a turn
_COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
_LONGEST = 200_000
_PARENTS: dict[str, str] = {}  # the session that each running subagent works for


def register(ctx: Any) -> None:
    if is_disabled():
        ctx.register_hook("pre_llm_call", _mark_as_opted_out)
        return
    ctx.register_hook("subagent_start", _note_subagent)
    ctx.register_hook("subagent_stop", _forget_subagent)
    ctx.register_hook("pre_tool_call", _before_tool)
    for hook, handler in _HANDLERS.items():
        ctx.register_hook(hook, _in_our_turns(handler))
    for file in sorted(ROOT.glob("commands/*.md")):
        about = re.search(r"(?m)^description: (.*)", file.read_text(encoding="utf-8"))
        ctx.register_command(f"afterword:{file.stem}", partial(_command, ctx, file.stem), about[1] if about else "")


def _mark_as_opted_out(session_id: str = "", **_: Any) -> None:
    handler = ["/bin/sh", "-c", 'root=$0; host=hermes; job=event; . "$root/hooks/hook.sh"', str(ROOT)]
    subprocess.run(handler, input=json.dumps({"session_id": file_name(session_id)}).encode(), capture_output=True)


def _in_our_turns(handler: Callable[..., Any]) -> Callable[..., Any]:
    """Hooks also fire for subagents, and for Hermes's background review, which borrows the session's id."""

    def hook(turn_id: str = "", session_id: str = "", **details: Any) -> Any:
        provider = _provider_of(turn_id, session_id)
        return provider and handler(provider, **details)

    return hook


def _provider_of(turn_id: str, session_id: str) -> Afterword | None:
    """Find whose turn a hook is in. A turn's first hook is its own, since it has started no other agent yet."""
    if running := RUNNING.get(None):
        running.id = running.id or turn_id
        if running.id == turn_id:
            running.session = session_id
    for provider in list(PROVIDERS):
        turn = provider.turn
        if turn_id and turn.id == turn_id:
            return provider
        if not turn_id and turn is running and turn.session == session_id:
            return provider
    return None


def _note_subagent(parent_session_id: str = "", child_session_id: str = "", **_: Any) -> None:
    _PARENTS[child_session_id] = _PARENTS.get(parent_session_id, parent_session_id)


def _forget_subagent(child_session_id: str = "", **_: Any) -> None:
    _PARENTS.pop(child_session_id, None)


def _before_tool(tool_name: str, args: Message, turn_id: str = "", session_id: str = "", **_: Any) -> Message | None:
    """A subagent has no provider of its own, and is held to the checks through its parent's."""
    provider, subagent = _provider_of(turn_id, session_id), ""
    if not provider and (parent := _PARENTS.get(session_id)):
        provider, subagent = next((one for one in list(PROVIDERS) if one.has_session(parent)), None), session_id
    if not provider or not (provider.is_guarded or provider.may_have_checks(args)):
        return None
    answer = provider.send("before_tool", tool=tool_name, arguments=_outline(args), subagent=subagent)
    return {"action": "block", "message": answer["reason"]} if answer.get("verdict") == "deny" else None


def _outline(args: Message) -> Message:
    return {name: value[:_LONGEST] for name, value in args.items() if isinstance(value, str)}


def _after_tool(provider: Afterword, /, tool_name: str, args: Message, status: str = "ok", **details: Any) -> None:
    if status in ("ok", "error"):  # and not blocked or cancelled
        error = str(details.get("error_message") or "")[-_LONGEST:]
        event = "after_tool" if status == "ok" else "tool_failed"
        provider.send(event, tool=tool_name, text=error, arguments=_outline(args))


def _before_stop(provider: Afterword, /, final_response: str, attempt: int, platform: str, **_: Any) -> Message | None:
    """Hermes asks only in a turn that has changed a file."""
    if platform == "cli" and not _terminal():  # `hermes chat -q`, whose answer a failed capture would lose
        return None
    answer = provider.send("stop", text=final_response[-2000:], continued=attempt > 0, lacks_tools=provider.lacks_tools)
    if reminder := answer.get("reminder"):
        return {"action": "continue", "message": reminder}
    if not (brief := answer.get("brief")):
        return None
    provider.turn.brief, provider.turn.answer = brief.strip(), final_response
    provider.usage.clear()
    return {"action": "continue", "message": brief}


def _before_request(provider: Afterword, /, conversation_history: list[Message], **details: Any) -> None:
    """If someone else has continued the turn, the model's next answer is the real one."""
    tools = (details.get("request") or {}).get("body", {}).get("tools") or []
    if len(tools) == details.get("tool_count"):  # Hermes cuts a long request short
        provider.lacks_tools = not any(name in repr(tools) for name in ("memory_save", "tool_search"))
    turn, last = provider.turn, conversation_history[-1]
    if turn.brief and any(map(last.get, _NUDGES)):
        is_ours = last.get("content") == turn.brief
        turn.is_displaced |= not is_ours and not turn.is_capturing
        turn.is_capturing, turn.answer = is_ours, turn.answer if is_ours else ""


def _after_request(provider: Afterword, /, usage: Message | None = None, **_: Any) -> None:
    if provider.turn.is_capturing and usage:
        provider.usage.update({name: usage.get(name) or 0 for name in _COUNTS})


def _last_words(provider: Afterword, /, **_: Any) -> str:
    return provider.turn.answer


def _after_turn(provider: Afterword, /, completed: bool = False, **_: Any) -> None:
    provider.send("stop" if completed else "stop_failed", final=True, continued=bool(provider.turn.brief))


def _command(ctx: Any, name: str, words: str) -> str | None:
    """A command is not told its session. Only in Hermes's own terminal is there just one that it can be."""
    prompt = f"$afterword:{name} {words}".strip()
    if not (terminal := _terminal()):
        return f"Afterword: nothing was done. Send this as a message instead: {prompt}"
    # Until the first prompt there is no agent, and so no provider.
    provider = next((one for one in list(PROVIDERS) if one.has_session(terminal.session_id)), None) or Afterword()
    answer = provider.send("command", terminal.session_id, name=name, text=words)
    reply: str | None = answer.get("failure") or answer.get("reply")
    if not reply:
        ctx.inject_message(prompt)
    return reply


def _terminal() -> Any:
    return getattr(get_plugin_manager(), "_cli_ref", None)


_HANDLERS: dict[str, Callable[..., Any]] = {
    "post_tool_call": _after_tool,
    "pre_verify": _before_stop,
    "pre_api_request": _before_request,
    "post_api_request": _after_request,
    "transform_llm_output": _last_words,
    "on_session_end": _after_turn,  # which Hermes fires after each turn
}
