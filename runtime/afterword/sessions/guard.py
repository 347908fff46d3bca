"""What a tool call may do during a capture or a preview. Pure."""

from typing import Literal

# ours_*: this plugin's MCP tools. entry: its own skills, and loading tools. look: reading files.
Role = Literal["ours_read", "ours_save", "ours_write", "ours_asks", "entry", "look", "edit", "shell", "other"]
Verdict = Literal["allow", "deny", "ask", "pass"]

# Arguments that a hook adds to calls of our tools, because the server cannot tell who is calling.
SESSION_ARGUMENT, PROOF_ARGUMENT = "_session", "_proof"

_READS = ("memory_search", "memory_recall", "memory_list", "memory_get_state")


def role_of_ours(tool: str, arguments: dict[str, object]) -> Role:
    if tool in _READS or (tool == "memory_configure" and not arguments.get("settings")):
        return "ours_read"
    if tool in ("memory_review", "memory_configure"):
        return "ours_asks"
    return "ours_save" if tool == "memory_save" else "ours_write"


def judge(guard: str, role: Role, *, subagent: bool) -> Verdict:
    """`pass` leaves the call to the user's own permissions."""
    if role in ("ours_read", "ours_save", "entry"):
        return "allow"
    if subagent or not guard:
        return "allow" if role == "ours_write" else "ask" if role == "ours_asks" else "pass"
    if role == "ours_write" and guard == "capture":
        return "allow"
    return "pass" if role == "look" else "deny"
