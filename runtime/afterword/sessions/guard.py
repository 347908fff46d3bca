"""What a tool call may do during a capture or a preview. Pure."""

from typing import Literal

# ours_*: this plugin's MCP tools. entry: its own skills, and loading tools. look: reading files.
Role = Literal["ours_read", "ours_save", "ours_write", "ours_asks", "entry", "look", "edit", "shell", "other"]
Verdict = Literal["allow", "deny", "ask", "pass"]

# Arguments that a hook adds to calls of our tools, because the server cannot tell who is calling.
SESSION_ARGUMENT, PROOF_ARGUMENT = "_session", "_proof"

# Every tool of ours. The catalog holds only their words, and would cost a hook its YAML parser.
TOOL_ROLES: dict[str, Role] = {
    "memory_save": "ours_save",
    "memory_search": "ours_read",
    "memory_remember": "ours_write",
    "memory_recall": "ours_read",
    "memory_list": "ours_read",
    "memory_forget": "ours_write",
    "memory_set_state": "ours_write",
    "memory_get_state": "ours_read",
    "memory_record_event": "ours_write",
    "memory_review": "ours_asks",
    "memory_configure": "ours_asks",
}
_UNGUARDED: dict[Role, Verdict] = {"ours_write": "allow", "ours_asks": "ask"}


def role_of_ours(tool: str, arguments: dict[str, object]) -> Role:
    if tool == "memory_configure" and not arguments.get("settings"):
        return "ours_read"
    return TOOL_ROLES.get(tool, "ours_write")


def judge(guard: str, role: Role, *, subagent: bool) -> Verdict:
    """Decide about a tool call. `pass` leaves it to the person's own permissions."""
    if role in ("ours_read", "ours_save", "entry"):
        return "allow"
    if subagent or not guard:
        return _UNGUARDED.get(role, "pass")
    if role == "ours_write" and guard == "capture":
        return "allow"
    return "pass" if role == "look" else "deny"
